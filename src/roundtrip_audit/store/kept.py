"""The store of costly work, keyed by a digest of its inputs and settings so that it is done once.

An entry is a zip file of the files that the work made. Its checksums show any damage.
"""

import logging
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.artifacts import replacing, set_aside

# Gives an entry's path from the inputs as they are now, or None for work that can't be stored.
Entry = Callable[[], Path | None]
Work = Callable[[Path], object]  # writes its files into this folder

log = logging.getLogger(__name__)


@contextmanager
def kept_or_made(entry: Entry, work: Work) -> Iterator[Path]:
    """Yield a scratch folder with an entry's files, running `work` only if they aren't stored."""
    with TemporaryDirectory() as scratch:
        folder, path = Path(scratch), entry()
        if not (path and _unpacked(path, folder)):
            work(folder)
            if path != entry():
                raise AuditError(
                    "A model or a watched file changed while it was in use, so the result may mix "
                    "two versions. Run again."
                )
            if path:
                keep(path, folder.iterdir())
        yield folder


def copy_out(entry: Entry, work: Work, outputs: Iterable[Path]) -> None:
    """Copy each output from a store entry, running `work` first if the entry is missing."""
    with kept_or_made(entry, work) as folder:
        for output in outputs:
            with replacing(output) as partial:
                shutil.copyfile(folder / output.name, partial)


def keep(path: Path, files: Iterable[Path]) -> None:
    with (
        replacing(path) as partial,
        zipfile.ZipFile(partial, "w", strict_timestamps=False) as entry,
    ):
        for file in files:
            entry.write(file, file.name)
        entry.comment = "\n".join(entry.namelist()).encode()  # no checksum covers the listing


def _unpacked(path: Path, folder: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as entry:
                is_whole = entry.namelist() == entry.comment.decode().split("\n")
                is_whole = is_whole and entry.testzip() is None
        except Exception:  # zipfile raises half a dozen kinds, by where the damage is
            is_whole = False
    if is_whole:
        shutil.unpack_archive(path, folder, "zip")
    else:
        log.warning("%s is damaged, so it is made again. It is now %s.", path, set_aside(path).name)
    return is_whole
