"""Whose file it is. Nothing but `clear` removes an output, and it removes only what a job wrote."""

import glob
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.stamps import UNKNOWN, Content, Stamp, write_stamp

log = logging.getLogger(__name__)


def refuse_what_is_in_the_way(plan: Plan, jobs: Iterable[Job]) -> None:
    """Raise AuditError if one of these jobs would write over a file of the user's."""
    named, theirs = named_files(plan.config), []
    for job in jobs:
        ours = plan.stamp(job.name).outputs
        for file in filter(Path.exists, job.files):
            is_ours = file.is_file() and plan.layout.name(file) in ours
            # An optional output that a setting names is simply not written.
            if file in job.outputs if file.resolve() in named else not is_ours:
                theirs.append(file)
    refuse(theirs)


def not_as_written(plan: Plan) -> list[Path]:
    """The files at the place of an output that no job wrote, or that were edited since."""
    return [
        file
        for job in plan.jobs.values()
        for file in filter(Path.is_file, job.outputs)
        if plan.stamp(job.name).outputs.get(plan.layout.name(file)) != Content.of(file)
    ]


def refuse(files: list[Path]) -> None:
    if files:
        raise AuditError(
            "This run would replace or delete what is yours, or is named in your settings: "
            f"{', '.join(map(str, files))}. "
            "Nothing of yours was changed. Move or rename that, or choose another `out`."
        )


def clear(plan: Plan, job: Job) -> None:
    """Void the job's stamp and remove its files, keeping any that the user has edited or named."""
    layout, named = plan.layout, named_files(plan.config)
    ours = plan.stamp(job.name).outputs
    spared = {file for file in job.optional_outputs if file.resolve() in named}
    # Claimed before they are written, so that what a killed job leaves is known to be its own.
    absent = {layout.name(file): UNKNOWN for file in job.files if not file.exists()}
    plan.stamps[job.name] = Stamp(absent | ours)
    write_stamp(layout, job.name, plan.stamps[job.name])
    for stamp in layout.stamps.glob(f"{job.name}.*"):
        if stamp != layout.stamp(job.name):
            stamp.unlink()  # an earlier release's
    for file in sorted(spared):
        log.warning("%s is named in your settings, so this run leaves it as it is.", file)
    for name, written in ours.items():
        if (file := layout.root / name).is_file() and file not in spared:
            if (now := Content.of(file)) == written:
                file.unlink()
            elif file in job.files:
                kept = layout.edited(file, now.sha256)
                kept.parent.mkdir(parents=True, exist_ok=True)
                file.replace(kept)
                log.warning("%s may hold edits of yours, so it is kept as %s.", file, kept)


def named_files(config: Config) -> set[Path]:
    """The files in the output folder that a setting names, itself or by a folder or a glob."""
    found, out = set(), config.out.resolve()
    for text in _texts_in(config.model_dump(mode="json", exclude={"out"})):
        pattern = Path(text).expanduser() if text.startswith("~/") else Path(text)
        for match in {*glob.glob(glob.escape(str(pattern))), *glob.glob(str(pattern))}:  # noqa: PTH207
            if (path := Path(match).resolve()).is_relative_to(out) and path != out:
                found |= {path, *path.rglob("*")}
    return found


def _texts_in(settings: object) -> Iterator[str]:
    if isinstance(settings, dict):  # the gate called verifier is not the folder of that name
        settings = [value for key, value in settings.items() if key not in ("gate", "gates")]
    if isinstance(settings, list):
        for value in settings:
            yield from _texts_in(value)
    elif isinstance(settings, str) and settings:
        yield settings
