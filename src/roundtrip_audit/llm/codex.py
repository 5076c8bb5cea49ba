"""OpenAI's `codex exec` command line as a transport."""

import json
import logging
import os
import shutil
import signal
import subprocess
import threading
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Reply, Request, refusals
from roundtrip_audit.llm.refusals import Moderated, RateLimited, Rejected, TryLater, says
from roundtrip_audit.records import Json

HOPELESS = (
    r"unauthorized|not logged in|(log|sign) ?in again|refresh.token|(invalid|incorrect).api.key"
    r"|usage.limit|insufficient_quota|quota exceeded|out of credits|upgrade to|newer version"
    r"|unexpected argument|error loading config|invalid_json_schema|unsupported.(value|parameter)"
    r"|model_not_found|model.{0,80}(not supported|does not exist)|status:? 40[124]\b"
)
POLL_SECONDS = 0.5
LOGIN = "auth.json"
INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None while codex runs
    out: str
    err: str

    @property
    def events(self) -> dict[str, Json]:
        """The last event of each type."""
        events = {}
        for line in self.out.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                event = json.loads(line)
                events[event["type"]] = event
        return events

    @property
    def failure(self) -> str | None:
        """The event that failed the turn, if any. An `error` may be only a reconnection."""
        events = self.events
        error = None if "turn.completed" in events else events.get("error")
        event = events.get("turn.failed", error)
        return json.dumps(event, ensure_ascii=False) if event else None

    @property
    def doomed(self) -> bool:
        failure = self.failure or ""
        retrying = "Reconnecting" in failure
        return "turn.failed" in self.events or (says(failure, HOPELESS) and not retrying)


class CodexHome:
    """The user's codex folder. Calls use its login but avoid its AGENTS.md, which no flag hides."""

    def __init__(self) -> None:
        self.path = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()
        files = (self.path / name for name in INSTRUCTIONS)
        self.instructions = [file for file in files if file.is_file() and file.stat().st_size]
        self.has_key = bool(os.environ.get("CODEX_API_KEY"))
        self.store = self._store()
        # A keyring files the login under the home's path, so no other home can reach it.
        in_file = self.store != "keyring" and (self.path / LOGIN).exists()
        self.movable = self.has_key or in_file
        self._warned = threading.Lock()  # taken once, and never released

    def _store(self) -> str:
        """Find where the login is kept, which codex forgets when it ignores the user's config."""
        with suppress(OSError, ValueError, KeyError):
            config = tomllib.loads((self.path / "config.toml").read_text("utf-8"))
            return str(config["cli_auth_credentials_store"])
        return "file" if (self.path / LOGIN).exists() else "auto"

    def warn_of_instructions(self) -> None:
        if self.instructions and not self.movable and self._warned.acquire(blocking=False):
            log.warning(
                "codex will read %s with every pair, as a keyring login works only in that folder. "
                "To judge without it, set $CODEX_HOME to an empty folder and run `codex login`.",
                self.instructions[0],
            )

    @contextmanager
    def without_instructions(self, spare: Path) -> Iterator[tuple[Path, str]]:
        """Yield a CODEX_HOME to run in, without AGENTS.md if possible, and its login store."""
        if not (self.instructions and self.movable):
            yield self.path, self.store
            return
        spare.mkdir()
        link = spare / LOGIN
        link.symlink_to(self.path / LOGIN)
        try:
            yield spare, "file"
        finally:
            if link.exists() and not link.is_symlink():  # renewing a login voids the old one
                shutil.copy(link, self.path / LOGIN)


class CodexTransport:
    overhead_tokens = 9_700  # the agent's own instructions, as its users report

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings, self.home = settings, CodexHome()

    def identity(self) -> Json:
        model, effort = self.settings.model, self.settings.reasoning_effort
        return {"backend": "codex", "model": model, "reasoning_effort": effort}

    def probe(self) -> str:
        usage = self._run(["exec", "--help"], self.home.path)
        if usage.status == 0 and "Usage:" in usage.out and "--ignore-user-config" not in usage.out:
            raise AuditError("This `codex` is too old to have --ignore-user-config; upgrade it")
        if self.home.has_key:
            return "codex is installed, and will use $CODEX_API_KEY"
        login = self._run(["login", "status"], self.home.path)
        if login.status != 0:
            raise AuditError(
                f"`codex login status` says: {_tail(login.out + login.err)}. Run `codex login`."
            )
        self.home.warn_of_instructions()
        return "codex is installed and logged in"

    def send(self, request: Request) -> Reply:
        self.home.warn_of_instructions()
        with TemporaryDirectory() as scratch:
            # codex is an agent that can read files, so it starts in a folder with no labels.
            empty, schema, answer = (Path(scratch, name) for name in ("work", "schema", "answer"))
            empty.mkdir()
            schema.write_text(json.dumps(request.schema))
            with self.home.without_instructions(Path(scratch, "home")) as (home, store):
                arguments = self._arguments(empty, schema, answer, store)
                outcome = self._run(arguments, home, f"{request.instructions}\n\n{request.data}")
            text = answer.read_text("utf-8", "replace") if answer.exists() else ""
        if outcome.status != 0 or outcome.failure:
            raise self._explain(outcome)
        usage = outcome.events.get("turn.completed", {}).get("usage") or {}
        fault = None if text.strip() else "the reply is empty"
        return Reply(text, usage.get("input_tokens"), usage.get("output_tokens"), fault)

    def _explain(self, outcome: Outcome) -> Exception:
        said = outcome.failure or outcome.err  # stderr has harmless errors too, so it comes second
        if outcome.status is None and not outcome.failure:
            return TryLater(f"no reply within {self.settings.timeout:g} s")
        printed = outcome.failure or outcome.out
        cause = f"codex failed: {_tail(printed)}; stderr: {_tail(outcome.err)}"
        if says(said, HOPELESS):
            return AuditError(f"The judge stopped, as {cause}")
        if says(said, rf"{refusals.RATE_LIMIT}|status:? 429\b"):
            return RateLimited(cause, refusals.delay_in(said))
        if says(said, refusals.MODERATION):
            return Moderated(cause)
        return Rejected(cause) if says(said, refusals.CONTEXT) else TryLater(cause)

    def _arguments(self, folder: Path, schema: Path, answer: Path, store: str) -> list[str]:
        model, effort = self.settings.model, self.settings.reasoning_effort
        return [
            *("exec", "--json", "--color", "never"),
            *("--sandbox", "read-only", "--ephemeral", "--ignore-user-config"),
            *("--cd", str(folder), "--skip-git-repo-check"),
            *("--output-schema", str(schema), "--output-last-message", str(answer)),
            *("-c", "project_doc_max_bytes=0", "-c", "web_search=disabled"),
            *("-c", "features.shell_tool=false", "-c", f"cli_auth_credentials_store={store}"),
            *(("--model", model) if model else ()),
            *(("-c", f"model_reasoning_effort={effort}") if effort else ()),
            "-",
        ]

    def _run(self, arguments: list[str], home: Path, prompt: str = "") -> Outcome:
        """Run codex until it exits, fails for good or times out, polling its output meanwhile."""
        if (executable := shutil.which("codex")) is None:
            raise AuditError("The backend is codex, but there is no `codex` on the PATH")
        deadline = time.monotonic() + self.settings.timeout
        # With this variable, codex would take the user's login to another server.
        environment = {name: os.environ[name] for name in os.environ if name != "OPENAI_BASE_URL"}
        with TemporaryDirectory() as scratch:
            given, out, err = (Path(scratch, name) for name in ("given", "out", "err"))
            given.write_text(prompt, "utf-8", "replace")
            with given.open() as stdin, out.open("w") as stdout, err.open("w") as stderr:
                process = subprocess.Popen(
                    [Path(executable).absolute(), *arguments],
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=scratch,
                    # codex refuses a CODEX_HOME that does not exist yet.
                    env=environment | ({"CODEX_HOME": str(home)} if home.exists() else {}),
                    process_group=0,  # `codex` is a launcher, and its child must end with it
                )
            try:
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
                    streams = (file.read_text("utf-8", "replace") for file in (out, err))
                    outcome = Outcome(process.returncode, *streams)
                    if outcome.status is not None or outcome.doomed or time.monotonic() > deadline:
                        return outcome
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()


def _tail(stream: str) -> str:
    for variable in ("CODEX_API_KEY", "OPENAI_API_KEY"):
        if key := os.environ.get(variable):
            stream = stream.replace(key, "[key]")
    return " ".join(stream.split())[-400:] or "(nothing)"
