"""What the Snakefile needs besides its rules: the checked settings, and its three hooks."""

import atexit
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from glob import glob
from pathlib import Path
from typing import Any, ClassVar

from roundtrip_audit.config.hardware import free_gb, need_to_write
from roundtrip_audit.config.loading import LOCAL, has_own_settings, load_config
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError, one_line
from roundtrip_audit.notices import quiet
from roundtrip_audit.pipeline import ownership, receipts
from roundtrip_audit.pipeline.runner import begin, opened, settings_digest
from roundtrip_audit.plugins.watch import HOW_TO_KEEP
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import digest
from roundtrip_audit.stages import Job, all_jobs
from roundtrip_audit.stages.inputs import Sources
from roundtrip_audit.stages.preflight import check_settings
from roundtrip_audit.store.artifacts import write_text

STATE = Path(".snakemake", "roundtrip-audit")
STARTED = time.time()
VANISHED = (
    "If the run was interrupted, the same command carries on from here. A job that ends without "
    "a message has most likely run out of memory: try a lower `batch_size` or `precision`."
)


def has_settings_file() -> bool:
    """Whether Snakemake can read ./config.yaml. If it can't, `load_config` still does."""
    with one_message(), suppress(UnicodeError):
        return has_own_settings() and bool(read_yaml(LOCAL)) and bool(LOCAL.read_text("utf-8"))
    return False


class Study:
    """A study's state while Snakemake runs. It writes nothing outside .snakemake before `start`."""

    # These two are for `roundtrip-audit run`, which shares Snakemake's process.
    last: ClassVar["Study | None"] = None
    at_start: ClassVar[list[Callable[[], None]]] = []

    def __init__(self, overrides: Mapping[str, Any], workflow: Any) -> None:
        # Rules find `roundtrip-audit` beside this Python, even if its environment is not active.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        with one_message():
            for file in workflow.configfiles:  # Snakemake keeps the last of two equal keys
                read_yaml(Path(file))
            self.config = load_config(overrides=overrides, beside_an_application=True)
            with suppress(FileNotFoundError):
                self.config.out.stat()  # Snakemake gives a traceback if it can't be a folder
        self.workflow, self.folder, self.prefix = workflow, Path.cwd(), Path()
        self.needed: dict[str, Job] = {}  # the jobs that the targets depend on
        self.has_started = self.repeats_own_code = False
        Study.last = self

    def settle(self, report: str) -> Path:
        """Apply any Snakemake module prefix to `out`, then write and return the settings file."""
        depth = len(self.config.out.parts)
        self.prefix = Path() if self.config.out.is_absolute() else Path(report).parents[depth]
        changes: dict[str, Any] = {"out": self.prefix / self.config.out}
        pairs = self.config.pairs
        if self.prefix.parts and isinstance(pairs, str) and "://" not in pairs and not glob(pairs):  # noqa: PTH207
            changes["pairs"] = str(self.prefix / pairs)  # where another rule may make it
        self.config = self.config.model_copy(update=changes)
        self.jobs = {job.name: job for job in all_jobs(self.config)}
        self.receipts = STATE / digest(str(self.config.out))
        file = STATE / f"settings-{settings_digest(self.config)}.json"  # no other run replaces it
        self.downloaded = file.with_suffix(".downloaded")
        # We can't know which models a plugin needs from the Hugging Face hub.
        if self.workflow.remote_exec and self.downloaded.exists() and not self.config.own_parts:
            os.environ.setdefault("HF_HUB_OFFLINE", "1")
        with one_message():
            if any(word.startswith("--delete-a") for word in sys.argv):  # a delete calls no hook
                ownership.refuse(self._not_as_written())
            write_text(file, self.config.model_dump_json(indent=1))
            self.receipts.mkdir(exist_ok=True)
            for name in self.jobs.keys() - {receipt.name for receipt in self.receipts.iterdir()}:
                (self.receipts / name).touch()  # now, since Snakemake lists a folder only once
        return file

    def settings(self, *keys: str) -> dict[str, Callable[[Any], object]]:
        """A rule's params for these settings, with the values of the rule's system if any."""

        def value_of(key: str) -> Callable[[Any], object]:
            return lambda wildcards: reduce(
                lambda block, name: block and block[name],
                key.split("."),
                self._for(wildcards).model_dump(mode="json"),
            )

        return {key.replace(".", "_"): value_of(key) for key in keys}

    def files(self, sources: Callable[[Config, Any], Sources]) -> Callable[[Any], list[str]]:
        """An input function for the user's files that `sources(config, wildcards)` names."""

        def found(wildcards: Any) -> list[str]:
            with one_message(), quiet():
                named = filter(None, sources(self._for(wildcards), wildcards))
                return [self._spelt(file) for source in named for file in self._located(source)]

        return found

    def receipt(self, name: str) -> Callable[[Any], str]:
        """An input function for a job's receipt. Snakemake calls it if a target needs the job."""

        def checked(wildcards: Any) -> str:
            job = self.jobs["-".join([name, *wildcards])]
            file = self.receipts / job.name
            with one_message():
                check_settings(self.config, job)
                if self.workflow.touch:  # `--touch` makes Snakemake forget a changed setting
                    write_text(file, "")
                if not self.workflow.remote_exec:
                    self.repeats_own_code |= receipts.check(file, self.config, job)
                if file.stat().st_mtime and not self.workflow.dryrun:  # it is about to run
                    need_to_write(self.config.out)
            self.needed[job.name] = job
            return self._spelt(file)

        return checked

    def start(self) -> None:
        """Lock the output folder, and run the input checks that come before the first job."""
        jobs = [job for name, job in self.jobs.items() if name in self.needed]
        self.has_started, on_this_machine = True, not self.workflow.non_local_exec
        for hook in self.at_start:
            hook()
        atexit.register((until_exit := ExitStack()).close)
        with one_message(sys.exit):  # which lets Snakemake drop its lock
            until_exit.enter_context(opened(self.config, "refuse"))
            layout = self.config.layout
            logs = [log for job in jobs for log in layout.logs_of(job.name)]
            ownership.refuse_unless_ours(layout, logs)  # Snakemake replaces a log without asking
            begin(self.config, jobs, on_this_machine)
            for log in logs:
                ownership.claim(layout, log)
            if not on_this_machine:
                from roundtrip_audit.stages.downloads import download_for

                for job in jobs:
                    download_for(self.config, job)
                self.downloaded.touch()

    def summarise(self) -> None:
        """Print the findings if the report was needed, and name any further study's page."""
        layout = self.config.layout
        if "report" in self.needed and layout.markdown.exists():
            from roundtrip_audit.report.summary import print_summary

            is_new = layout.markdown.stat().st_mtime > STARTED
            if is_new or not self.has_started:  # after `--until`, the report may be an old one
                print_summary(layout, is_new)
        further = (job for job in self.needed.values() if job.stage != "report")
        for page in (f for job in further for f in job.outputs if f.suffix == ".md" and f.exists()):
            print("See", page, file=sys.stderr)
        if self.repeats_own_code:
            print(f"Note: {HOW_TO_KEEP}", file=sys.stderr)

    def causes(self) -> list[str]:
        """The errors that this run's jobs have reported."""
        layout = self.config.layout
        logs = [log for log in layout.logs.glob("*.log") if log.stat().st_mtime > STARTED]
        lines = (line for log in logs for line in log.read_text(errors="replace").splitlines())
        if free_gb(layout.root) < 0.001:  # when no log can be written
            return [f"Error: The disk of {layout.root} is full. Make room, and run again."]
        return list(dict.fromkeys(line for line in lines if line.startswith("Error: ")))

    def explain_failure(self) -> None:
        """Repeat the cause below Snakemake's own account, where the user will look for it."""
        print("", *self.causes() or [VANISHED], sep="\n", file=sys.stderr)

    def _for(self, wildcards: Any) -> Config:
        system = wildcards.get("system")
        return self.config.each_system[system] if system else self.config

    def _located(self, source: str | Path) -> list[Path]:
        """The files that a source names. Raises if none exist, which Snakemake may overlook."""
        is_made = any(rule.is_producer(str(source)) for rule in self.workflow.rules)
        is_ours = Path(source).is_relative_to(self.config.out)
        return [Path(source)] if is_made and not is_ours else locate(str(source))

    def _spelt(self, file: Path) -> str:
        """Spell an input's path so that Snakemake won't prefix it or take it for our output."""
        out = self.config.out
        if set("{<") & set(str(file)):  # Snakemake would take these for a wildcard
            file, target = STATE / digest(str(file)) / "input", file.absolute()
            file.parent.mkdir(exist_ok=True)
            file.unlink(missing_ok=True)
            file.symlink_to(target)
        if file.resolve().is_relative_to(out.resolve()):
            return os.path.relpath(file) if out.is_absolute() else str(file.absolute())
        is_below = file.is_relative_to(self.prefix)
        return str(file.relative_to(self.prefix) if is_below else file.absolute())

    def _not_as_written(self) -> Iterator[Path]:
        for file in (file for job in self.jobs.values() for file in job.outputs if file.is_file()):
            if ownership.content_of(file) != ownership.record_of(self.config.layout, file):
                yield file


@contextmanager
def one_message(stop: Callable[[int], object] = os._exit) -> Iterator[None]:
    """Exit on an error with its message alone, where Snakemake would add a traceback."""
    try:
        yield
    except (AuditError, OSError) as error:
        print(f"Error: {one_line(error)}", file=sys.stderr, flush=True)
        stop(1)
