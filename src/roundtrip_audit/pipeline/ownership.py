"""File ownership. We replace or delete only files that we wrote, and never lose an edit to one.

For each file that we write, a record of the same name under out/.written has its size and hash.
"""

import glob
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.stages import Job
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.hashing import file_sha256

UNKNOWN = "0 unknown"  # the record of a file that is ours, but that the user may have edited
READ_BY_PEOPLE = (".md", ".html")  # pages must show this run, so an edited one is made again

log = logging.getLogger(__name__)


def content_of(file: Path) -> str:
    return f"{file.stat().st_size} {file_sha256(file)}"


def record_of(layout: Layout, file: Path) -> str | None:
    record = layout.written / layout.name(file)
    return record.read_text(errors="replace") if record.is_file() else None


def claim(layout: Layout, file: Path, content: str = UNKNOWN) -> None:
    (record := layout.written / layout.name(file)).parent.mkdir(parents=True, exist_ok=True)
    record.write_text(content)


def is_damaged(layout: Layout, file: Path) -> bool:
    """Whether an output is missing, unrecorded, cut short or corrupt, or is an edited page."""
    if not (record := record_of(layout, file)) or not file.is_file():
        return bool(record) != file.exists()
    if content_of(file) == record:
        return False
    with suppress(ValueError):
        if file.stat().st_size >= int(record.split()[0]) and file.suffix not in READ_BY_PEOPLE:
            return file.suffix == ".json" and not json.loads(file.read_bytes())
    return True


def refuse_what_is_in_the_way(config: Config, jobs: Iterable[Job]) -> None:
    """Raise AuditError if one of these jobs would write over a file of the user's."""
    named = named_files(config)
    refuse(
        file
        for job in jobs
        for file in filter(Path.exists, job.files)
        # An optional output that a setting names is simply not written.
        if (file in job.outputs if file.resolve() in named else not _is_ours(config.layout, file))
    )


def refuse_unless_ours(layout: Layout, files: Iterable[Path]) -> None:
    refuse(file for file in files if file.exists() and not _is_ours(layout, file))


def refuse(files: Iterable[Path]) -> None:
    if listed := ", ".join(map(str, files)):
        raise AuditError(
            f"This run would replace or delete what is yours, or is named in your settings: "
            f"{listed}. Nothing of yours was changed. Move or rename that, or choose another `out`."
        )


@contextmanager
def writing(config: Config, job: Job) -> Iterator[None]:
    """Surround a job: remove its old files before it runs, and record the new ones afterwards."""
    refuse_what_is_in_the_way(config, [job])
    layout, named = config.layout, named_files(config)
    spared = [file for file in job.optional_outputs if file.resolve() in named]
    for file in spared:
        log.warning("%s is named in your settings, so this run leaves it as it is.", file)
    files = [file for file in job.files if file not in spared]
    clear(layout, files)
    # Claimed before they are written, so that what a killed job leaves is known to be its own.
    for file in (new := [file for file in files if record_of(layout, file) is None]):
        claim(layout, file)
    absent = new  # after a failure Snakemake puts the old files back, so their records stay
    try:
        yield
        absent = files
    except BaseException:  # new tables must not lie beside the old report
        for file in set(job.optional_outputs).intersection(files):
            file.unlink(missing_ok=True)
        raise
    finally:
        for file in files:
            if file.is_file():
                claim(layout, file, content_of(file))
            elif file in absent:
                (layout.written / layout.name(file)).unlink()


def write_own_file(config: Config, path: Path, text: str) -> None:
    """Write and record a file that belongs to no stage, refusing to replace one of the user's."""
    if not path.is_file() or path.read_bytes() != text.encode():
        refuse_unless_ours(config.layout, [path])
        clear(config.layout, [path])
        claim(config.layout, path)
        write_text(path, text)
    claim(config.layout, path, content_of(path))


def clear(layout: Layout, files: Sequence[Path]) -> None:
    """Remove files of ours. One that the user may have edited is moved to kept/edited."""
    for file in filter(Path.is_file, files):
        if content_of(file) == record_of(layout, file):
            file.unlink()
        else:
            kept = layout.edited(file, file_sha256(file))
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.replace(kept)
            log.warning("%s may hold edits of yours, so it is kept as %s.", file, kept)


def clear_leftovers(config: Config, jobs: Iterable[Job]) -> None:
    """Remove what a killed job was writing, and the scores of gates that are no longer listed.

    The caller must be alone in the folder.
    """
    layout, wanted = config.layout, {file for job in jobs for file in job.files}
    ours = [layout.root / each.relative_to(layout.written) for each in layout.written.rglob("*.*")]
    for folder in {file.parent for file in ours} | {layout.kept, *layout.kept.glob("*/")}:
        for partial in folder.glob(".*.[0-9]*.partial"):
            partial.unlink()
    scores = (file for file in ours if file.parent.name == "gates" and file not in wanted)
    named = named_files(config)
    unlisted = [file for file in scores if file.resolve() not in named]
    clear(layout, unlisted)
    for file in unlisted:
        (layout.written / layout.name(file)).unlink()


def named_files(config: Config) -> set[Path]:
    """The files in the output folder that a setting names, itself or by a folder or a glob."""
    found, out = set(), config.out.resolve()
    for text in _texts_in(config.model_dump(mode="json", exclude={"out"})):
        pattern = Path(text).expanduser() if text.startswith("~/") else Path(text)
        for match in {*glob.glob(glob.escape(str(pattern))), *glob.glob(str(pattern))}:  # noqa: PTH207
            if (path := Path(match).resolve()).is_relative_to(out) and path != out:
                found |= {path, *path.rglob("*")}
    return found


def _is_ours(layout: Layout, file: Path) -> bool:
    return file.is_file() and record_of(layout, file) is not None


def _texts_in(settings: object) -> Iterator[str]:
    if isinstance(settings, dict):  # the gate called verifier is not the folder of that name
        settings = [value for key, value in settings.items() if key not in ("gate", "gates")]
    if isinstance(settings, list):
        for value in settings:
            yield from _texts_in(value)
    elif isinstance(settings, str) and settings:
        yield settings
