"""The files that a plugin depends on. We can't detect them, so the `watch` setting lists them."""

import glob
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import file_of, fingerprint, is_live, is_own, short_name
from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256

HOW_TO_KEEP = (
    "Your own code ran afresh, since we can't see which files it depends on. To keep its results, "
    "list those files under `watch`, or its own file if there are no others."
)


def declared_version(names: Iterable[str], watch: Sequence[str]) -> str | None:
    """A digest of the plugins among these names, and of the watched files.

    The result is None if a plugin has to run afresh, and "" if there are no plugins.
    """
    if not (parts := list(filter(is_own, names))):
        return ""
    if not watch or any(map(is_live, parts)):
        return None
    # Paths count too, since copies of one file may each load the weights in their own folder.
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
    """Yield a path and all that is under it. Unlike `rglob`, this follows links to folders."""
    yield path
    if path.is_dir() and (real := path.resolve()) not in above:
        for inner in path.iterdir():
            yield from _within(inner, above | {real})


def location(name: str) -> str:
    """A plugin's file and short name, which tell it from an identical file in another folder."""
    return name if is_live(name) else f"{_portable(file_of(name))}:{short_name(name)}"


def _portable(path: Path) -> str:
    """The path from the working folder if it lies there, so that a project can be moved."""
    path, here = path.absolute(), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
