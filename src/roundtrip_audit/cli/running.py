"""`roundtrip-audit run`: Snakemake in this process, with its log events turned into a board."""

import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, suppress
from io import StringIO
from pathlib import Path

import psutil
from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.logging import logger as snakemake_log
from snakemake_interface_logger_plugins.common import LogEvent

from roundtrip_audit.cli.board import Board
from roundtrip_audit.cli.stages import Attempt, gather
from roundtrip_audit.config.paths import BUNDLE
from roundtrip_audit.pipeline import endings, hooks
from roundtrip_audit.text.diff import visible

# Snakemake's jobs in so many seconds. The limit protects a cluster's queue, and its timer keeps the
# process alive for a second after the last job.
USUAL_LIMIT = 100, 1


def run_workflow(arguments: Sequence[str]) -> bool:
    """Run Snakemake with these arguments, and say whether it succeeded."""
    words = ["--help" if word == "--snakemake-help" else word for word in arguments]
    watcher = Watcher(verbose="--verbose" in words)
    try:
        with redirect_stderr(watcher.preamble):
            parser, options = parse_args(["--snakefile", str(BUNDLE / "Snakefile"), *words])
        if words.count("--verbose") == 1 and not options.dryrun:
            options.verbose = False  # a second one asks for Snakemake's debugging
        limit = options.max_jobs_per_timespan
        if options.executor in (None, "local") and (limit.max_jobs, limit.timespan) == USUAL_LIMIT:
            options.max_jobs_per_timespan = None
        pretends = options.dryrun or options.touch or options.executor in ("dryrun", "touch")
        if pretends or options.immediate_submit:
            watcher.release_preamble()
        else:
            snakemake_log.addFilter(watcher)
        with watcher.until_the_end:
            succeeded = args_to_api(options, parser)
    except KeyboardInterrupt:
        hooks.INTERRUPTED.set()
        succeeded = False
    except Exception as error:
        print_exception(error)
        succeeded = False
    finally:
        watcher.release_preamble()
    watcher.conclude(succeeded)
    return succeeded


class Watcher(logging.Filter):
    """Turns Snakemake's log events into the board, from the moment that it starts to execute."""

    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self.verbose, self.until_the_end = verbose, ExitStack()
        # What Snakemake says of its arguments waits until we know where its log goes.
        self.preamble = StringIO()
        self.folder: Path | None = None  # where it runs, once it does
        self.jobs: dict[int, list[Attempt]] = {}  # those that each of Snakemake's runs in turn
        self.errors: list[str] = []
        self.launched = False

    def filter(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        event = fields.get("event")
        if record.funcName == "execute_workflow" and record.levelno == logging.INFO:
            print(record.getMessage(), file=self.preamble)
            return False
        if event == LogEvent.WORKFLOW_STARTED:
            self._take_over()
        self.release_preamble()
        if self.folder is None:
            return True
        if event == LogEvent.JOB_STARTED and not self.launched:
            self.launched = True
            signal.signal(signal.SIGTERM, _stop_as_for_ctrl_c)
            if not self.verbose:
                self._show_board()
        elif event == LogEvent.JOB_INFO and (jobs := self.jobs.get(fields["jobid"])):
            if not any(job.running for job in jobs):  # as when it is tried again
                _begin(jobs)
        elif event == LogEvent.JOB_FINISHED and (jobs := self.jobs.get(fields["job_id"])):
            _end(jobs, failed=False)
        elif event == LogEvent.JOB_ERROR and (jobs := self.jobs.get(fields["jobid"])):
            if not hooks.INTERRUPTED.is_set():
                _end(jobs, failed=True)
        elif record.levelno >= logging.ERROR:
            self.errors.append(record.getMessage().strip())
        return True

    def release_preamble(self) -> None:
        if text := self.preamble.getvalue():
            self.preamble = StringIO()
            print(text, end="", file=sys.__stderr__, flush=True)

    def _take_over(self) -> None:
        self.folder, hooks.Run.watched = Path.cwd(), True
        if not self.verbose:
            with suppress(OSError):  # a finished folder may be read-only
                log = hooks.Run.current.layout.snakemake_log
                self.until_the_end.enter_context(_diverted_to(log))

    def _show_board(self) -> None:
        run, attempts = hooks.Run.current, {}
        for scheduled in run.workflow.dag.needrun_jobs():
            if job := run.job_of(scheduled):
                log, in_turn, following = Path(scheduled.log[0]).absolute(), run.in_turn(job), None
                for each in reversed(in_turn):
                    status = run.layout.status(each.name).absolute()
                    attempts[each] = following = Attempt(
                        log, status, each.shard, following=following
                    )
                self.jobs[run.workflow.dag.jobid(scheduled)] = [attempts[each] for each in in_turn]
        self.until_the_end.enter_context(Board(gather(run.plan.jobs.values(), attempts)).shown())

    def conclude(self, succeeded: bool) -> None:
        if self.folder is None:
            return
        run = hooks.Run.current
        with chdir(self.folder):
            if succeeded:
                if not self.verbose and not self.launched:
                    print("Everything is up to date.", file=sys.stderr)
                endings.summarise(run.layout, run.workflow, run.due)
            elif self.verbose:
                if self.launched:  # or else Snakemake has said why
                    run.explain_failure()
            else:
                print("", *map(visible, self._causes()), sep="\n", file=sys.stderr)

    def _causes(self) -> list[str]:
        layout = hooks.Run.current.layout
        failed = [job for jobs in self.jobs.values() for job in jobs if job.failed]
        if cause := endings.cause_outside_the_jobs(layout, hooks.INTERRUPTED.is_set()):
            return [cause]
        if not failed:  # Snakemake itself objects
            lines = "\n".join(dict.fromkeys(self.errors)).splitlines()
            return [*lines, f"The log is {layout.snakemake_log}"]
        # Shards tend to fail alike.
        logs = {tuple(endings.cause_in(job.lines())): job.log.name for job in failed}
        return [
            line
            for cause, name in logs.items()
            for line in (*cause, f"The log is {layout.logs / name}")
        ]


def _begin(in_turn: Sequence[Attempt]) -> None:
    for job in in_turn:
        job.log.unlink(missing_ok=True)
        job.status_file.unlink(missing_ok=True)
        job.started, job.ended, job.failed = None, None, False
    in_turn[0].started = time.monotonic()


def _end(in_turn: Sequence[Attempt], failed: bool) -> None:
    now = time.monotonic()
    for job in in_turn:
        if job.ended is None:
            job.started, job.ended, job.failed = job.started or now, now, failed


@contextmanager
def _diverted_to(log: Path) -> Iterator[None]:
    """Send Snakemake's log and its jobs' output to a file. `sys.stderr` keeps to the screen."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as file, os.fdopen(os.dup(2), "w", 1, errors="replace") as screen:
        for handler in snakemake_log.handlers:
            handler.nocolor = True
        os.dup2(file.fileno(), 2)
        try:
            with redirect_stderr(screen):
                yield
        finally:
            os.dup2(screen.fileno(), 2)


def _stop_as_for_ctrl_c(*_: object) -> None:
    """Snakemake would wait for its jobs, which can take hours."""
    hooks.INTERRUPTED.set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.send_signal(signal.SIGINT)
    raise KeyboardInterrupt
