"""Running jobs in an output folder, for Snakemake's rules, the `stage` command and `audit()`."""

import errno
import fcntl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Literal

from filelock import FileLock

from roundtrip_audit.checking.study_id import study_id
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline import ownership, receipts
from roundtrip_audit.progress import Progress
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.records import digest
from roundtrip_audit.stages import Job, all_jobs, jobs_to_the_report
from roundtrip_audit.stages.inputs import job_files
from roundtrip_audit.stages.preflight import check_ahead, check_settings

SCATTERED = ("roundtrip", "system", "judge")
IfTaken = Literal["refuse", "wait", "join"]


def settings_digest(config: Config) -> str:
    return digest(config.model_dump(mode="json"))


@contextmanager
def opened(config: Config, if_taken: IfTaken) -> Iterator[None]:
    """Lock the folder, migrate an earlier release's work, and clear what a killed job left."""
    layout = config.layout
    with _locked(config, if_taken) as is_alone:
        with FileLock(layout.opening_lock):  # a module's first jobs may start together
            if layout.settings.exists() and (layout.stamps.exists() or not layout.written.exists()):
                from roundtrip_audit.pipeline.upgrade import upgrade

                upgrade(config)
            if is_alone:
                ownership.clear_leftovers(config, all_jobs(config))
        yield


def begin(config: Config, jobs: Sequence[Job], on_this_machine: bool = True) -> None:
    """Run the input checks that come before the first job, and record the run's settings."""
    ownership.refuse_what_is_in_the_way(config, jobs)
    check_ahead(config, jobs, on_this_machine)
    _record_settings(config)


@contextmanager
def finished_study(config: Config, tables: Mapping[Path, str]) -> Iterator[None]:
    """Call each stage up to the report, and keep other runs out while the results are read.

    `tables` are files to write first, each with its text.
    """
    jobs = jobs_to_the_report(config)
    for job in jobs:  # so that a mistake is raised before anything is written
        check_settings(config, job)
    with opened(config, "wait"):
        begin(config, jobs)
        for path, text in tables.items():
            ownership.write_own_file(config, path, text)
        for job in jobs:  # so that a missing file doesn't wait behind long work
            for source in job_files(config, job):
                locate(str(source))
        with Progress("Stages done", len(jobs)) as progress:
            for job in jobs:
                with ownership.writing(config, job):
                    job.run(config)
                progress.advance()
        yield


def run_stage(
    stage: str,
    config: Config,
    part: str | None = None,
    shard: int | None = None,
    receipt: Sequence[Path] = (),
) -> None:
    """Run a stage, or one part or shard of it. `receipt` is a rule's receipt, then its inputs."""
    every = all_jobs(config)
    if not (jobs := [job for job in every if job.stage == stage]):
        stages = ", ".join(dict.fromkeys(job.stage for job in every))
        raise AuditError(f"These settings have no stage {stage!r}; their stages are {stages}")
    if part and not (jobs := [job for job in jobs if job.part == part]):
        raise AuditError(f"These settings give {stage} no part {part!r}")
    if shard is not None and not (stage in SCATTERED and 0 <= shard < config.shard_count):
        raise AuditError(f"With `shards: {config.shards}`, the {stage} stage has no shard {shard}")
    with opened(config, "join"):
        ownership.refuse_what_is_in_the_way(config, jobs)
        with FileLock(config.layout.opening_lock):
            _record_settings(config)
        for job in jobs:
            check_settings(config, job)
            if shard is not None:
                job.run(config, shard=shard)
                continue
            with ExitStack() as around_job:
                if receipt:
                    for log in config.layout.logs_of(job.name):
                        ownership.claim(config.layout, log)  # a Snakemake module runs no start hook
                    around_job.enter_context(receipts.issuing(receipt[0], receipt[1:], config, job))
                around_job.enter_context(ownership.writing(config, job))
                job.run(config)


def _record_settings(config: Config) -> None:
    text = config.model_dump_json(indent=1) + "\n"
    ownership.write_own_file(config, config.layout.settings, text)
    study_id(config.layout)  # drawn now, so that every later copy of the folder has the same


@contextmanager
def _locked(config: Config, if_taken: IfTaken) -> Iterator[bool]:
    """Hold the folder's lock, and yield whether this process is its first holder.

    A run shares the lock with its jobs, which can outlive it. Joining needs the run's settings.
    The operating system frees the lock even if its holders are killed.
    """
    path, settings = config.layout.lock, settings_digest(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as lock:
        if is_first := _flock(lock, fcntl.LOCK_EX | (0 if if_taken == "wait" else fcntl.LOCK_NB)):
            lock.truncate(0)
            print(settings, end="", file=lock, flush=True)
        if is_first or if_taken == "join":
            _flock(lock, fcntl.LOCK_SH)
        if not is_first and (if_taken != "join" or path.read_text() != settings):
            raise AuditError(
                f"Another run, or one of its jobs, is still working in {config.out}. "
                "Wait for it to end, or choose another `out`."
            )
        try:
            yield is_first
        finally:
            _flock(lock, fcntl.LOCK_UN)  # or a user's forked workers would keep it


def _flock(file: IO[str], how: int) -> bool:
    try:
        fcntl.flock(file, how)
    except OSError as error:
        return error.errno in (errno.ENOSYS, errno.ENOLCK)  # some clusters' disks have no locks
    return True
