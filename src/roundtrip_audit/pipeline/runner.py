"""Running jobs. Snakemake's rules, the `stage` command and `audit()` all come through here."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.cache import keeping_models
from roundtrip_audit.pipeline import outputs
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.lock import locked
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.preflight import check_ahead
from roundtrip_audit.pipeline.stamps import Stamp, read_stamps, write_stamp
from roundtrip_audit.pipeline.takeover import open_plan, take_over
from roundtrip_audit.plugins.usage import changed, hashes_now, recording
from roundtrip_audit.progress import reporting_to
from roundtrip_audit.records import digest
from roundtrip_audit.stages import STAGES
from roundtrip_audit.stages.report import begin_history
from roundtrip_audit.store.artifacts import write_text

log = logging.getLogger(__name__)


@contextmanager
def finished_study(config: Config, inputs: Mapping[Path, str]) -> Iterator[None]:
    """Bring the report up to date in this process, and keep other runs out while it is read.

    `inputs` are files to write first, each with its text.
    """
    if not inputs:
        Plan(config).recipe("report")  # so that a mistake is raised before anything is written
    with locked(config, "wait"):
        plan = take_over(config)
        for path, text in inputs.items():
            write_record(plan, path, text)
        due = plan.due(["report"])
        begin(plan, due, on_this_machine=True)
        # A shard that only fills a cache gains nothing in one process.
        _run_in_turn(plan, [plan.jobs[name] for name in due if plan.jobs[name].outputs])
        yield


def run_stage(
    name: str,
    config: Config,
    shards: Sequence[int] = (),
    gather: bool = False,
    part: str | None = None,
) -> None:
    """Run a stage's jobs, or one part or some shards of it, whether or not they are up to date."""
    with locked(config, "join") as first:
        plan = take_over(config) if first else Plan(config)
        for job in _jobs_of(config, name, part):
            if (gather or shards) and not job.shards:
                raise AuditError(f"The {name} stage has no shards")
            for shard in set(shards) - set(range(len(job.shards))):
                raise AuditError(f"`shards` is {config.shards}, so there is no shard {shard}")
            whole = [*(each for each in job.shards if each.outputs and not gather), job]
            chosen = [job.shards[shard] for shard in shards] or whole
            # An earlier release's analysis lacks a file that today's report reads.
            required = (plan.jobs[each] for each in job.requires if plan.jobs[each].cheap)
            chosen = [*(e for e in required if not all(map(Path.exists, e.outputs))), *chosen]
            outputs.refuse_what_is_in_the_way(plan, chosen)
            _run_in_turn(plan, chosen, watched=True)


def begin(plan: Plan, due: Sequence[str], on_this_machine: bool) -> None:
    """Check all that can be checked before the first job, and record the run's settings."""
    jobs = [plan.jobs[name] for name in due]
    outputs.refuse_what_is_in_the_way(plan, jobs)
    check_ahead(plan, due, on_this_machine)
    begin_history(plan.config)
    write_record(plan, plan.layout.settings, plan.config.model_dump_json(indent=1) + "\n")


def run_job(plan: Plan, job: Job) -> None:
    """Replace the job's outputs, and stamp them if nothing that it used changed meanwhile."""
    before = _basis(plan, job)
    shards = [shard for shard in job.shards if shard.outputs]
    for shard in shards:
        if plan.stamp(shard.name).recipe != _basis(plan, shard).recipe:
            raise AuditError(f"Shard {shard.name} was not made with these settings. Run again.")
    outputs.refuse_what_is_in_the_way(plan, [job])
    outputs.clear(plan, job)
    claims, kept = plan.stamp(job.name).outputs, plan.contents(job)
    try:
        with recording() as used:
            job.run()
    finally:
        new = {name: content for name, content in plan.contents(job).items() if name not in kept}
        _save(plan, job, Stamp(claims | new))
    records = [used, *(plan.stamp(shard.name).used for shard in shards)]
    moved = [file for record in records for file in changed(record)]
    if moved or _basis(plan, job) != before:
        raise AuditError(
            f"{moved[0] if moved else 'A file that it reads'} changed while the {job.name} job was "
            "under way, so its result may mix two versions. Run again."
        )
    written = {name: claims[name] for name in kept if name in claims} | new
    used = {file: sha256 for record in records for file, sha256 in record.items()}
    _save(plan, job, _finished(job, replace(before, outputs=written, used=used)))
    for shard in job.shards:
        outputs.clear(plan, shard)


def vouch_for(plan: Plan, job: Job) -> None:
    """Stamp the job's files as they are, as Snakemake's --touch asks."""
    if all(map(Path.is_file, job.outputs)):
        ours, present = plan.stamp(job.name).outputs, plan.contents(job)
        written = {name: content for name, content in ours.items() if name in present}
        used = hashes_now(plan.stamp(job.name).used)
        _save(plan, job, _finished(job, replace(_basis(plan, job), outputs=written, used=used)))


def write_record(plan: Plan, path: Path, text: str) -> None:
    """Write a file that belongs to no stage, with the same care for what is already there."""
    job = Job(path.stem, "", lambda: write_text(path, text), [path])
    if not path.is_file() or path.read_bytes() != text.encode():
        outputs.refuse([path] if path.exists() and not plan.stamp(job.name).outputs else [])
        outputs.clear(plan, job)
        job.run()
        _save(plan, job, Stamp(plan.contents(job)))


def warn_if_overtaken(config: Config, names: Collection[str]) -> None:
    """Say so if an edit during the run has already put one of these finished jobs out of date."""
    try:
        overtaken = open_plan(config).due(names)
    except AuditError:
        overtaken = list(names)
    if overtaken:
        log.warning(
            "Something that the %s job reads was edited during the run. These results are from "
            "before that edit, so run again.",
            overtaken[0],
        )


def _run_in_turn(plan: Plan, jobs: Sequence[Job], watched: bool = False) -> None:
    """Shards share their models. A `watched` job keeps its status where a run's board reads it."""
    for are_shards, group in groupby(jobs, lambda job: job.shard is not None):
        with keeping_models() if are_shards else nullcontext():
            for job in group:
                with reporting_to(plan.layout.status(job.name)) if watched else nullcontext():
                    run_job(plan, job)


def _basis(plan: Plan, job: Job) -> Stamp:
    """What the job would be made from at this moment, going by the stamps of the jobs before it."""
    plan.stamps = read_stamps(plan.layout)
    recipe = digest([plan.stamp(name).recipe for name in job.after], *plan.deciding(job))
    inputs = {name: plan.result(name) for name in job.after}
    return Stamp(recipe=recipe, inputs=inputs, code=plan.code(job))


def _finished(job: Job, stamp: Stamp) -> Stamp:
    """A cheap job's result is known beforehand, so that redoing it spares the costly ones."""
    made = [] if job.cheap else [list(stamp.outputs.values())]
    return replace(stamp, result=digest(stamp.recipe, stamp.inputs, *made))


def _save(plan: Plan, job: Job, stamp: Stamp) -> None:
    plan.stamps[job.name] = stamp
    write_stamp(plan.layout, job.name, stamp)


def _jobs_of(config: Config, stage: str, part: str | None) -> list[Job]:
    if stage not in STAGES:
        raise AuditError(f"There is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    jobs = list(STAGES[stage](config))
    if part and not (jobs := [job for job in jobs if job.name == f"{stage}-{part}"]):
        raise AuditError(f"These settings give {stage} no part {part!r}")
    return jobs
