"""`roundtrip-audit run`: Snakemake with our workflow, a quieter log and a closing summary."""

import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path

import psutil
from snakemake.cli import args_to_api, get_argument_parser, parse_args
from snakemake.logging import logger as snakemake_log

from roundtrip_audit.config.paths import SNAKEFILE
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.study import Study

LISTS = ("config", "configfile", "forcerun", "until", "omit_from", "resources", "set_threads")
UNLOCK = "If no other run is at work here, one was killed. Run `roundtrip-audit run --unlock`."


def run_workflow(arguments: Sequence[str]) -> bool:
    """Run Snakemake with these arguments, and say whether it succeeded."""
    words = ["--help" if word == "--snakemake-help" else word for word in arguments]
    given = each_once(words)
    local = Path("Snakefile")  # the one that `init` writes includes our workflow
    includes_ours = local.is_file() and "include: SNAKEFILE" in local.read_text(errors="replace")
    if "snakefile" not in given and not includes_ours:
        given["snakefile"] = ["--snakefile", str(SNAKEFILE)]
    if not given.pop("verbose", None):
        snakemake_log.addFilter(_is_news)
    parser, options = parse_args([word for option in given.values() for word in option])
    if options.executor in (None, "local") and "max_jobs_per_timespan" not in given:
        options.max_jobs_per_timespan = None  # its timer would keep the process alive for a second
    Study.at_start.append(_handle_signals)  # earlier, Snakemake would replace our handler
    succeeded = bool(args_to_api(options, parser))
    if (study := Study.last) and study.needed and not study.has_started:
        with chdir(study.folder):
            if not succeeded and any(Path(".snakemake/locks").glob("*")):
                print(UNLOCK, file=sys.stderr)
            elif succeeded and _executes(study):
                print("Everything is up to date.", file=sys.stderr)
                study.summarise()  # since Snakemake calls no hook when it has nothing to do
    return succeeded


def each_once(words: Sequence[str]) -> dict[str, list[str]]:
    """Group arguments by option (targets under ""), merging repeats that Snakemake would drop."""
    options = get_argument_parser()._actions
    names = {flag: option.dest for option in options for flag in option.option_strings}
    given: dict[str, list[str]] = {}
    current = given[""] = []
    for word in words:
        flag, equals, value = word.partition("=")
        if flag.startswith("--") and flag not in names:  # an option may be abbreviated
            near = [known for known in names if known.startswith(flag)]
            flag = near[0] if len({names[known] for known in near}) == 1 else flag
        name = names.get(flag) or (names.get(word[:2]) if word[:2] != "--" else None)
        if name is None:
            current.append(word)
        elif name not in given:
            is_split = equals and name in LISTS and flag in names  # so that more values can follow
            current = given[name] = [flag, value] if is_split else [word]
        elif name in LISTS:
            current = given[name]
            if equals:
                current.append(value)
        else:
            raise AuditError(f"{flag} is given twice; give it once")
    keys = [word.partition("=")[0] for word in given.get("config", [])]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise AuditError(f"--config sets `{repeated[0]}` twice; set it once")
    return given


def _is_news(record: logging.LogRecord) -> bool:
    """Whether to show one of Snakemake's log lines. Jobs report their own progress and errors."""
    study = Study.last
    if record.levelno < logging.WARNING:
        return bool(study and not _executes(study)) and record.module != "api"
    return not (study and study.has_started and study.causes())


def _executes(study: Study) -> bool:
    return bool(study.workflow.execution_settings and not study.workflow.dryrun)


def _handle_signals() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # which a background job ignores
    signal.signal(signal.SIGTERM, _stop_as_for_ctrl_c)


def _stop_as_for_ctrl_c(*_: object) -> None:
    """Interrupt every job and then Snakemake, which would otherwise wait hours for them."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(signal.SIGINT)
    raise KeyboardInterrupt
