"""All that is known of a job. The rules, the board, the checks and `audit()` read only this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

Due = Mapping[str, str]  # the jobs that are about to run, each with its recipe


@dataclass(frozen=True, eq=False)
class Job:
    """One run of a stage, or of one part of it. Making one reads no file and can't fail."""

    name: str  # STAGE, then any -PART, then any -SHARD
    title: str
    run: Callable[[], object]

    outputs: Sequence[Path]  # it writes these every time
    optional_outputs: Sequence[Path] = ()  # and these when it has something to put in them
    spare_outputs: Sequence[Path] = ()  # outputs that are made again only when a job needs them

    after: Sequence[str] = ()  # the jobs whose results it builds on
    requires: Sequence[str] = ()  # jobs whose every output must be there when this one runs

    # What decides its result, as JSON values, with fingerprints in place of the files they name.
    # It raises AuditError if the settings don't let the job run.
    settings: Callable[[], object] = lambda: None
    parts: Sequence[str] = ()  # the user's own code that it runs
    watch: Sequence[str] = ()  # files that such code opens where Python can't see it
    # Raised by hand when an edit changes the result of a costly job, or of one that it comes after.
    versions: Sequence[int] = ()
    quotes: object = (
        None  # settings that a cheap job only quotes, so that no costly job follows them
    )
    cheap: bool = False  # whether it is also redone after any edit to this package

    check: Callable[[Due], object] = lambda due: None  # raises AuditError before the first job
    # These fetch what it would download. On a cluster, the submitting machine calls them first.
    downloads: Sequence[Callable[[], object]] = ()
    loads_model: bool = False
    takes_all_cores: bool = False  # although it loads no model
    memory_mb: int = 2000
    steady: bool = False  # whether its progress is one activity, whose pace foretells its end
    shards: Sequence["Job"] = ()
    shard: int | None = None  # its number, if it is one

    @property
    def rule(self) -> str:
        return self.name.replace("-", "_")

    @property
    def files(self) -> list[Path]:
        """Every file that it may write."""
        return [*self.outputs, *self.optional_outputs]


def scattered(
    job: Job, count: int, run: Callable[[int], object], outputs: Callable[[int], Sequence[Path]]
) -> Job:
    """The job with its work dealt out to numbered shards, which leaves it only their joining."""
    shards = [
        replace(
            job,
            name=f"{job.name}-{number}",
            run=partial(run, number),
            outputs=outputs(number),
            shard=number,
            versions=[*job.versions, count],  # what a shard holds depends on how many there are
        )
        for number in range(count)
    ]
    requires = [shard.name for shard in shards]
    return replace(job, shards=shards, requires=requires, loads_model=False, memory_mb=2000)
