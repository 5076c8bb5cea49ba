"""What a user's own part depends on. We can't see that, so we go by what `watch` declares."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import file_of, fingerprint, is_live, is_own
from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256

HOW_TO_KEEP = (
    "Your own code ran afresh, since we can't see which files it depends on. To keep its results, "
    "list those files under `watch`, or its own file if there are no others."
)


def declared_version(names: Iterable[str], watch: Sequence[str]) -> str | None:
    """A digest of the own parts among these names, and of the watched files.

    It is None if one of those parts has to run afresh, and "" if there are no own parts.
    """
    if not (parts := list(filter(is_own, names))):
        return ""
    if not watch or any(map(is_live, parts)):
        return None
    # With their paths, since copies of one file may each load the weights in their own folder.
    code = [(location(name), fingerprint(name)) for name in parts]
    return digest(code, {_portable(file): file_sha256(file) for file in watched_files(watch)})


def watched_files(watch: Sequence[str]) -> list[Path]:
    """The files that these paths, folders or globs name."""
    files = []
    for given in watch:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
        if not matches:
            raise AuditError(f"`watch` names {given}, which does not exist (from {Path.cwd()})")
        files += [file for match in matches for file in _within(Path(match), set())]
    return sorted(file for file in files if "__pycache__" not in file.parts and file.is_file())


def _within(path: Path, above: set[Path]) -> Iterator[Path]:
    """A file, or all that a folder holds. Unlike `rglob`, this enters a link to a folder."""
    yield path
    if path.is_dir() and (real := path.resolve()) not in above:
        for inner in path.iterdir():
            yield from _within(inner, above | {real})


def location(name: str) -> str:
    """A part's file and short name, which tell it from an identical file in another folder."""
    return name if is_live(name) else f"{_portable(file_of(name))}:{name.rpartition(':')[2]}"


def _portable(path: Path) -> str:
    """The path from the working folder if it lies there, so that a project can be moved."""
    path, here = path.absolute(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
