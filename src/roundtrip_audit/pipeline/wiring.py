"""What the rules read from the jobs, which makes Snakemake follow the plan."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from snakemake.io import ancient, report, temp, touch
from snakemake.ioflags import update

from roundtrip_audit.errors import AuditError, OwnCodeError, one_line
from roundtrip_audit.models.hardware import usable_cores, visible_gpus
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.lock import settings_digest
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.stages import STAGES

SHOWN = {".md": "Findings", ".html": "Findings", ".svg": "Figures", ".csv": "Tables"}


class Share(NamedTuple):
    cores: int
    gpus: int


class Wiring:
    """Each rule's files, resources and command."""

    def __init__(self, plan: Plan, workflow: Any) -> None:
        self.plan, self.config, self.layout, self.workflow = (
            plan,
            plan.config,
            plan.layout,
            workflow,
        )
        # Named by its content, so that no other run can replace it.
        self.settings_file = self.layout.stamps / f"settings-{settings_digest(self.config)}.json"
        self.by_rule = {job.rule: job for job in self.plan.jobs.values()}
        self.by_rule |= {f"{job.rule}_shard": job.shards[0] for job in self.jobs_with_shards()}
        self.targets: set[str] = set()
        self.due: list[str] = []

    def inputs(self, name: str) -> Callable[[Any], list[str]]:
        """A rule's input function. Snakemake calls it only if a target needs the job."""

        def files(wildcards: Any) -> list[str]:
            with one_message():
                job = self.plan.jobs[name.format_map(dict(wildcards.items()))]
                # A node finds its models in the cache, but we can't know what a user's code needs.
                if self.workflow.remote_exec and not job.parts:
                    os.environ.setdefault("HF_HUB_OFFLINE", "1")
                return self._inputs(job) if self.workflow.is_main_process else []

        return files

    def outputs(self, name: str) -> list[str]:
        """A rule's outputs. They are flagged so that Snakemake leaves their removal to us."""
        if job := self.plan.jobs.get(name):
            return [update(str(file)) for file in job.outputs]
        return [temp(touch(str(self.layout.shard_marker(name))))]

    def findings(self, wildcards: Any) -> list[str]:
        """The report's files, marked for Snakemake's own report if that is being made."""
        files = [] if self.workflow.execution_settings else self.plan.jobs["report"].files
        shown = (file for file in files if file.suffix in SHOWN and file.exists())
        return [report(str(file), category=SHOWN[file.suffix]) for file in shown]

    def arguments(self, wildcards: Any, output: list[str]) -> list[str]:
        """Those of the `stage` command that makes these outputs."""
        job = next(job for job in self.plan.jobs.values() if Path(output[0]) in self._files(job))
        whole = job.name if job.shard is None else job.name.rpartition("-")[0]
        shards = [f"--shard={each.shard}" for each in self.in_turn(job) if each.shard is not None]
        which = ["--gather"] if job.shards else shards
        return [*whole.split("-", 1), *which, "--configfile", str(self.settings_file)]

    def in_turn(self, job: Job) -> list[Job]:
        """The jobs that this one's process runs, which is none if another's runs it.

        On one machine, the shards that are due are dealt out to one process for each device.
        A user's code gets a new one for each shard, since its state could change a later result.
        """
        whole = next((each for each in self.jobs_with_shards() if job in each.shards), None)
        due = [shard for shard in whole.shards if shard.name in self.due] if whole else []
        if job not in due or job.parts or _on_a_cluster(self.workflow):
            return [job]
        devices, place = max(_local_gpus(self.config.device, self.workflow), 1), due.index(job)
        return due[place::devices] if place < devices else []

    def jobs_of(self, stage: str) -> list[Job]:
        return list(STAGES[stage](self.config))

    def folders(self) -> dict[Path, Job]:
        """The folders of figures, tables or an adapter, each with the job that fills it."""
        return {
            file.parent: job
            for job in self.plan.jobs.values()
            for file in job.files
            if file in job.optional_outputs or file.suffix == ".safetensors"
        }

    def jobs_with_shards(self) -> list[Job]:
        return [job for job in self.plan.jobs.values() if job.shards]

    @cached_property
    def share(self) -> Share:
        """Asked for late, since the executor is unknown while the Snakefile is read."""
        return model_job_share(self.config.device, self.workflow)

    def threads(self, wildcards: Any, rulename: str) -> int:
        job = self.by_rule[rulename]
        return self.share.cores if job.loads_model or job.takes_all_cores else 1

    def memory_mb(self, wildcards: Any, rulename: str) -> int:
        return self.by_rule[rulename].memory_mb

    def gpu(self, wildcards: Any, rulename: str) -> int:
        return self.share.gpus if self.by_rule[rulename].loads_model else 0

    def job_of(self, snakemake_job: Any) -> Job | None:
        return self.plan.jobs.get(Path(snakemake_job.log[0]).stem) if snakemake_job.output else None

    def _inputs(self, job: Job) -> list[str]:
        """Force the job if it is due, and otherwise mark its inputs so that no time counts."""
        plan, dag = self.plan, self.workflow.dag
        if job.name not in self.due and job not in plan.up_to([*self.targets, *self.due]):
            self._plan_for(job)
        if job.name not in self.due:
            made = (file for name in job.after for file in self._files(plan.jobs[name]))
            return [ancient(str(file)) for file in made if file.exists()]
        dag.forcefiles.update(map(str, self._files(job)))
        # Snakemake overlooks a forced job that follows a running one only by way of a finished one.
        earlier = [
            each for each in plan.up_to([*job.after, *job.requires]) if each.name in self.due
        ]
        needed = [file for each in earlier if self.in_turn(each) for file in self._files(each)]
        needed += [f for name in job.after for f in plan.jobs[name].outputs if f.exists()]
        return list(map(str, dict.fromkeys(needed)))

    def _plan_for(self, target: Job) -> None:
        """Decide what is due, for this job and for all that the command line names."""
        plan, dag = self.plan, self.workflow.dag
        self.targets |= {target.name, *self._jobs_named(dag.targetrules, dag.targetfiles)}
        forced = self._jobs_named(dag.forcerules - dag.omitforce, dag.forcefiles)
        for job in self.jobs_with_shards():
            if forced & {job.name, job.shards[0].name}:
                forced |= {job.name, *(shard.name for shard in job.shards)}
        self.due = plan.due(self.targets, forced)
        # Or Snakemake would redo a finished target for want of its benchmark file.
        finished = {rule for rule, job in self.by_rule.items() if job.shard is None}
        finished -= {plan.jobs[name].rule for name in self.due}
        dag.rules_allowed_for_needrun = {rule.name for rule in self.workflow.rules} - finished

    def _files(self, job: Job) -> list[Path]:
        """The files by which Snakemake knows the job."""
        return list(job.outputs) if job.shard is None else [self.layout.shard_marker(job.name)]

    def _jobs_named(self, rules: set[Any], files: set[str]) -> set[str]:
        named = {self.by_rule[rule.name].name for rule in rules if rule.name in self.by_rule}
        paths = set(map(Path, files))
        return named | {job.name for job in self.plan.jobs.values() if paths & set(job.outputs)}


def model_job_share(device: str, workflow: Any) -> Share:
    """The threads and GPUs of a job that loads a model: one job for each GPU, or one in all.

    An even share of the cores can leave room for a job too many, so Snakemake is also told how many
    GPUs there are, unless the user or a cluster's profile has told it.
    """
    gpus = max(_local_gpus(device, workflow), int("cuda" in device))
    if gpus and workflow.global_resources.get("gpu").value is None:
        workflow.register_resource("gpu", gpus)
    cores = workflow.resource_settings.cores or usable_cores()
    return Share(max(cores // max(gpus, 1), 1), min(gpus, 1))


def _local_gpus(device: str, workflow: Any) -> int:
    return len(visible_gpus()) if device in ("auto", "cuda") and not _on_a_cluster(workflow) else 0


def _on_a_cluster(workflow: Any) -> bool:
    if workflow.dryrun:  # it hides the executor, but only a queue has use for a time limit
        return "runtime" in (workflow.resource_settings.default_resources or ())
    return bool(workflow.non_local_exec or workflow.remote_exec)


@contextmanager
def one_message() -> Iterator[None]:
    try:
        yield
    except (AuditError, OSError) as error:
        if isinstance(error, OwnCodeError):
            print(error.their_traceback, end="", file=sys.stderr)
        print(f"Error: {one_line(error)}", file=sys.stderr, flush=True)
        os._exit(1)  # Snakemake would add a traceback to any exception, SystemExit included
