"""What the Snakefile does before its first job and after its last."""

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline import endings, outputs, runner
from roundtrip_audit.pipeline.lock import locked
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.stamps import read_stamps
from roundtrip_audit.pipeline.takeover import open_plan, take_over
from roundtrip_audit.pipeline.wiring import Wiring, one_message
from roundtrip_audit.store.artifacts import write_text

STARTED = time.time()
INTERRUPTED = threading.Event()
UNTIL_EXIT = ExitStack()
atexit.register(UNTIL_EXIT.close)


class Run(Wiring):
    """One reading of the Snakefile. Nothing is written before `start`."""

    current: "Run"  # for `roundtrip-audit run`, which shares Snakemake's process
    watched = False  # by that command, which then has the last word

    def __init__(self, overrides: Mapping[str, Any], workflow: Any) -> None:
        # Rules find `roundtrip-audit` beside this Python, even if its environment is not active.
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        with one_message():
            config = load_config(overrides=overrides)
            with suppress(FileNotFoundError):
                config.out.stat()  # Snakemake gives a traceback if it can't be a folder
            self.stamps_at_first = read_stamps(config.layout)
            plan = open_plan(config)
            if any(word.startswith("--delete-a") for word in sys.argv):  # it calls no hook
                outputs.refuse(outputs.not_as_written(plan))
        super().__init__(plan, workflow)
        Run.current = self

    def start(self) -> None:
        def interrupt(*_: object) -> None:
            INTERRUPTED.set()
            raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt)
        with one_message():
            UNTIL_EXIT.enter_context(locked(self.config, "refuse"))
            if read_stamps(self.layout) != self.stamps_at_first:
                raise AuditError(f"Another run has just changed {self.config.out}. Run again.")
            self.plan = take_over(self.config)
            scheduled = filter(None, map(self.job_of, self.workflow.dag.needrun_jobs()))
            running = {each.name for job in scheduled for each in self.in_turn(job)}
            self.due = [name for name in self.plan.jobs if name in running]
            runner.begin(self.plan, self.due, self.workflow.local_exec)
            write_text(self.settings_file, self.layout.settings.read_text("utf-8"))

    def succeed(self) -> None:
        workflow = self.workflow
        if not workflow.is_main_process or workflow.remote_execution_settings.immediate_submit:
            return
        whole_jobs = [name for name in self.due if self.plan.jobs[name].shard is None]
        if workflow.touch:
            for name in whole_jobs:
                runner.vouch_for(self.plan, self.plan.jobs[name])
            return
        runner.warn_if_overtaken(self.config, whole_jobs)
        if not self.watched:
            endings.summarise(self.layout, workflow, self.due)

    def fail(self) -> None:
        """Clear the outputs of the jobs that failed, since Snakemake puts their old ones back."""
        dag, now = self.workflow.dag, Plan(self.config)
        for job in filter(None, map(self.job_of, (j for j in dag.jobs if not dag.finished(j)))):
            began = job.name in self.due and now.stamp(job.name) != self.plan.stamp(job.name)
            if began and job.shard is None:  # Snakemake knows none of a shard's files
                with suppress(OSError):  # the disk may be full
                    outputs.clear(now, job)
        if not self.watched:
            self.explain_failure()

    def explain_failure(self) -> None:
        """Repeat the cause below Snakemake's own account, where the user will look for it."""
        logs = [log for log in self.layout.logs.glob("*.log") if log.stat().st_mtime > STARTED]
        lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()]
        causes = [line for line in lines if line.startswith("Error: ")] or endings.cause_in(lines)
        if cause := endings.cause_outside_the_jobs(self.layout, INTERRUPTED.is_set()):
            causes = [cause]
        print("", *dict.fromkeys(causes), sep="\n", file=sys.stderr)
