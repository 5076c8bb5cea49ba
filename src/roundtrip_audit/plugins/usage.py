"""The files that users' code really ran or read, each with its SHA-256 at that moment."""

import glob
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256, user_cache

OURS = str(Path(__file__).parents[1])
LIBRARY_NAMES = ("site-packages", "dist-packages", "__pycache__", ".egg-info", ".dist-info")
CACHE_VARIABLES = "HF_HOME HF_HUB_CACHE TORCH_HOME TRITON_CACHE_DIR MPLCONFIGDIR".split()
SEVERAL_VERSIONS = "changed between two reads"  # in place of a hash, so it matches no file

RECORDINGS: list[dict[str, str]] = []
WATCHED: dict[tuple[str, ...], dict[str, str]] = {}  # what `watched` last found for each list
_tracked: list["Usage"] = []
_in_hook = threading.local()


@dataclass
class Usage:
    """What one part has read since it was loaded, apart from the files that it writes itself."""

    read: dict[str, str]
    written: set[str] = field(default_factory=set)
    # Made once where there was nothing, as a downloaded checkpoint is, so reading it counts.
    created: set[str] = field(default_factory=set)
    called_at: int = 0  # when the present call began, in nanoseconds
    folder: Path = field(default_factory=Path.cwd)

    @contextmanager
    def tracked(self) -> Iterator[None]:
        """Count what any thread opens inside the block as this part's."""
        _install_hook()
        known, self.called_at = set(self.read), time.time_ns()
        _tracked.append(self)
        try:
            yield
        finally:
            _tracked.pop()
            self.written |= {path for path in self.read.keys() - known if not Path(path).exists()}
            for used in (self.read, *RECORDINGS):
                for path in self.written & used.keys():
                    del used[path]
            record(self.read)


@contextmanager
def recording() -> Iterator[dict[str, str]]:
    """Fill a dict with the files that the users' parts called in the block have used so far."""
    used: dict[str, str] = {}
    RECORDINGS.append(used)
    try:
        yield used
    finally:
        RECORDINGS[:] = [other for other in RECORDINGS if other is not used]


def record(used: Mapping[str, str]) -> None:
    """Add these files to every open recording."""
    for recorded in RECORDINGS:
        for path, sha256 in used.items():
            if recorded.setdefault(path, sha256) != sha256:
                recorded[path] = SEVERAL_VERSIONS


def changed(used: Mapping[str, str]) -> list[str]:
    """The paths whose files are now different or gone."""
    return [path for path, sha256 in used.items() if _hash_now(Path(path)) != sha256]


def hashes_now(paths: Iterable[str]) -> dict[str, str]:
    return {path: sha256 for path in paths if (sha256 := _hash_now(Path(path)))}


def watched(paths: Sequence[str]) -> dict[str, str]:
    """The hash of each file that these paths, folders or globs name."""
    files = []
    for given in paths:
        path = Path(given).expanduser()
        matches = [path] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
        if not matches:
            raise AuditError(f"`watch` names {given}, which does not exist (from {Path.cwd()})")
        files += [file for match in map(Path, matches) for file in (match, *match.rglob("*"))]
    files = [file for file in files if "__pycache__" not in file.parts and file.is_file()]
    found = hashes_now(portable(file, Path.cwd()) for file in sorted(files))
    if paths:
        WATCHED[tuple(paths)] = found
    return found


def portable(path: Path, folder: Path) -> str:
    """The path from `folder` if the file lies under it, and otherwise the absolute path."""
    path = path.resolve() if ".." in path.parts else path.absolute()  # a link may be re-pointed
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


@cache
def is_users(file: str, folder: Path) -> bool:
    """Whether an absolute path is outside this package, the libraries and the system's files."""
    path = Path(file)
    if path.is_relative_to(OURS) or any(
        part.endswith(LIBRARY_NAMES) or part.startswith("torchinductor_") for part in path.parts
    ):
        return False
    roots = [Path(os.__file__).parent, user_cache(), *Path.home().glob(".*")]
    roots += map(Path, ("/proc", "/sys", "/dev", "/etc", "/var/cache", "/System", "/Library"))
    roots += [Path(os.environ[name]) for name in CACHE_VARIABLES if os.environ.get(name)]
    for prefix in (sys.prefix, sys.base_prefix, "/usr"):
        roots += [Path(prefix, name) for name in ("lib", "lib64", "share", "ssl", "etc")]
    return not any(path.is_relative_to(root) and not folder.is_relative_to(root) for root in roots)


def _hash_now(path: Path) -> str | None:
    """The hash of a file's content, or of the names in a folder."""
    with suppress(OSError):
        if path.is_dir():  # a part may load whichever checkpoint is the newest
            return digest(sorted(file.name for file in path.glob("[!._]*")))
        return file_sha256(path) if path.is_file() else None
    return None


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "import" and arguments[1]:  # a compiled module, which the system opens
        event, arguments = "open", (arguments[1], "r", os.O_RDONLY)
    elif event in ("os.listdir", "os.scandir") and _tracked and _asked_by_users_code():
        event, arguments = "open", (arguments[0] or ".", "r", os.O_RDONLY)
    if event not in ("open", "os.rename") or not _tracked or getattr(_in_hook, "now", False):
        return
    # A warning or a traceback quotes the callers' source through `tokenize`, and runs none of it.
    caller = sys._getframe().f_back
    if isinstance(arguments[0], int) or (caller and caller.f_globals.get("__name__") == "tokenize"):
        return
    _in_hook.now = True
    try:
        path, flags = arguments[::2] if event == "open" else (arguments[1], os.O_CREAT)
        for usage in _tracked[-1:]:  # which another thread may have emptied by now
            _note(usage, Path(os.fsdecode(path)).absolute(), flags)
    finally:
        _in_hook.now = False


def _note(usage: Usage, path: Path, flags: int) -> None:
    name = portable(path, usage.folder)
    if flags & (os.O_WRONLY | os.O_CREAT):
        is_new = not path.exists() and name not in usage.created
        (usage.created if is_new else usage.written).add(name)
        usage.written.add(portable(path.parent, usage.folder))
    elif path.suffix == ".pyc":
        # Python then reads the source. Its cache would miss a quick edit that keeps the size.
        with suppress(ValueError):
            if is_users(source_from_cache(str(path)), usage.folder):
                raise FileNotFoundError(path)
    elif name not in {".", *usage.written} and is_users(str(usage.folder / name), usage.folder):
        if not (sha256 := _hash_now(path)):
            return
        is_new = name not in usage.read and name not in usage.created
        if is_new and usage.called_at < path.stat().st_mtime_ns <= time.time_ns():
            usage.written.add(name)  # by a program that the part has just run
        elif usage.read.setdefault(name, sha256) != sha256:
            usage.read[name] = SEVERAL_VERSIONS


def _asked_by_users_code() -> bool:
    """Whether the caller is the user's, past any of the standard library's ways to list files."""
    frames = traceback.walk_stack(sys._getframe(2))
    modules = (frame.f_globals for frame, _ in frames)
    caller = next((m for m in modules if m.get("__name__") not in ("os", "glob", "pathlib")), {})
    file = caller.get("__file__")
    return isinstance(file, str) and is_users(file, Path.cwd())
