"""Which jobs have to run. Both runners ask this, and asking changes nothing on disk.

Snakemake sees neither imported modules nor the files that a setting names, and forgets parameters
when a folder is copied. So a job is judged by its stamp instead, and never by a file's time.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from roundtrip_audit.config.paths import package_digest
from roundtrip_audit.config.settings import Config
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.stamps import Content, Stamp, is_damaged, read_stamps
from roundtrip_audit.plugins.parts import location
from roundtrip_audit.plugins.usage import changed, watched
from roundtrip_audit.records import digest
from roundtrip_audit.stages import all_jobs


class Plan:
    """The jobs of one set of settings, and the stamps in their output folder."""

    def __init__(self, config: Config) -> None:
        self.config, self.layout = config, config.layout
        self.jobs = {each.name: each for job in all_jobs(config) for each in (*job.shards, job)}
        self.stamps = read_stamps(self.layout)
        self._recipes: dict[str, str] = {}

    def recipe(self, name: str) -> str:
        """Raises AuditError if the settings don't let this job, or one before it, run."""
        if name not in self._recipes:
            job = self.jobs[name]
            deciding = self.deciding(job)
            self._recipes[name] = digest(list(map(self.recipe, job.after)), *deciding)
        return self._recipes[name]

    def deciding(self, job: Job) -> tuple[object, object]:
        """The job's settings and versions, as they are at this moment."""
        settings = job.settings()
        if job.parts:  # with their paths, since copies of one file may each load other weights
            settings = [settings, list(map(location, job.parts)), watched(job.watch)]
        return settings, job.versions

    def due(
        self, targets: Collection[str], forced: Collection[str] = (), whole: Collection[str] = ()
    ) -> list[str]:
        """The jobs that must run to bring the targets up to date, in an order that works.

        The targets, and the jobs in `whole`, must have their spare outputs too.
        """
        whole = {*whole, *targets}
        due: list[str] = []
        results: dict[str, str | None] = {}  # as they will be; None where that can't be foreseen
        for job in self.up_to(whole):
            inputs = {name: results[name] for name in job.after}
            stale = not self._is_finished(job, inputs, job.name in whole) or job.name in forced
            if stale or (job.cheap and not set(job.after).isdisjoint(due)):
                due.append(job.name)
                foreseen = job.cheap and None not in inputs.values()
                results[job.name] = digest(self.recipe(job.name), inputs) if foreseen else None
            else:
                results[job.name] = self.result(job.name)
        required = {name for job in due for name in self.jobs[job].requires}
        return due if required <= whole else self.due(targets, forced, whole | required)

    def up_to(self, targets: Collection[str]) -> list[Job]:
        """The targets and every job that they build on, in an order that works."""
        wanted = set(targets)
        for job in reversed(self.jobs.values()):
            wanted |= set(job.after) if job.name in wanted else set()
        return [job for job in self.jobs.values() if job.name in wanted]

    def result(self, name: str) -> str | None:
        """What later jobs remember of a finished one. The user's edits to its files count too."""
        stamp = self.stamp(name)
        edits = {
            file: Content.of(path)
            for file, written in stamp.outputs.items()
            if not is_damaged(path := self.layout.root / file, written)
            and Content.of(path) != written
        }
        return digest(stamp.result, edits) if edits else stamp.result

    def code(self, job: Job) -> str | None:
        read = [self.stamp(name).outputs for name in job.after]
        return digest(package_digest(), read, job.quotes) if job.cheap else None

    def stamp(self, name: str) -> Stamp:
        return self.stamps.get(name, Stamp())

    def contents(self, job: Job) -> dict[str, Content]:
        """Of those of the job's files that exist, by their names in a stamp."""
        return {self.layout.name(file): Content.of(file) for file in job.files if file.is_file()}

    def _is_finished(self, job: Job, inputs: Mapping[str, str | None], whole: bool) -> bool:
        stamp = self.stamp(job.name)
        spared = () if whole else job.spare_outputs

        def lost(file: Path, written: Content) -> bool:
            if file in job.optional_outputs:  # a table that was filled in may have shrunk
                return not file.is_file() or not file.stat().st_size
            return file not in spared and is_damaged(file, written)

        return (
            stamp.recipe == self.recipe(job.name)
            and stamp.inputs == inputs
            and None not in inputs.values()
            and stamp.code == self.code(job)
            and not changed(stamp.used)
            and not any(lost(self.layout.root / name, c) for name, c in stamp.outputs.items())
        )
