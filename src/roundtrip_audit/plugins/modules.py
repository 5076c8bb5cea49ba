"""Each of a user's parts has its own modules and import path, as if it had a process to itself.

So two parts may each have a `model.py`, and all that a part imports is read while we look on.
"""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import ClassVar

from roundtrip_audit.plugins.usage import RECORDINGS, WATCHED, Usage, changed, is_users, portable
from roundtrip_audit.store.hashing import file_sha256

_ONE_AT_A_TIME = threading.RLock()


class LoadedCode:
    """One version of a part's code, with the modules and files that it has used."""

    last_run: ClassVar["LoadedCode | None"] = None

    def __init__(self, source: str, file: Path) -> None:
        self.source, self.file, self.watched = source, file, dict(WATCHED)
        self.sha256 = file_sha256(file)
        self.usage = Usage({portable(file, Path.cwd()): self.sha256})
        self.path = [str(file.parent if source.endswith(".py") else Path.cwd()), *sys.path]
        self.modules: dict[str, ModuleType] = {}

    def is_current(self, file: Path) -> bool:
        same_place = (self.file, self.usage.folder) == (file, Path.cwd())
        return same_place and self.watched == WATCHED and not changed(self.usage.read)

    @cached_property
    def module(self) -> ModuleType:
        """The named module. A file takes its own name, by which a child process can import it."""
        invalidate_caches()
        if not self.source.endswith(".py"):
            return import_module(self.source)
        importable = "." not in self.file.stem and self.file.stem not in sys.modules
        name = self.file.stem if importable else f"<{self.file.name}>"
        spec = spec_from_file_location(name, self.file)
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
        if not importable:  # a pool then refuses its functions, and doesn't wait for ever
            del sys.modules[name]
        return module

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put this part's modules and path in place of the program's, and track what it reads."""
        with _ONE_AT_A_TIME:
            self._end_workers_of_other_code()
            # A server that guards answers needs its modules meanwhile, in its other threads.
            to_hide = self._users_modules(sys.modules) if RECORDINGS else self.modules
            hidden = {name: sys.modules.pop(name) for name in to_hide if name in sys.modules}
            shared, path = set(sys.modules), sys.path
            sys.modules.update(self.modules)
            sys.path = self.path
            try:
                with self.usage.tracked():
                    yield
            finally:
                added = self._users_modules(sys.modules.keys() - shared)
                self.modules = {name: sys.modules.pop(name) for name in added}
                sys.modules.update(hidden)
                self.path, sys.path = sys.path, path

    def _users_modules(self, names: Iterable[str]) -> list[str]:
        """The user's among these modules. A compiled package elsewhere counts as a library."""
        files = {}
        for name in set(names) - {"__main__", "__mp_main__"}:
            found = getattr(sys.modules.get(name), "__dict__", {})
            folders = getattr(found.get("__path__"), "_path", [""])  # a namespace package's
            file = str(found.get("__file__") or next(iter(folders), ""))
            if file.startswith("/") and is_users(file, self.usage.folder):
                files[name] = file
        near = (f"{self.usage.folder}/", f"{self.file.parent}/")
        compiled = {  # such as a checkout of PyTorch, which can't be imported twice
            name.partition(".")[0]
            for name, file in files.items()
            if file.endswith(".so") and not file.startswith(near)
        }
        return [name for name in files if name.partition(".")[0] not in compiled]

    def _end_workers_of_other_code(self) -> None:
        """joblib keeps its processes, and with them whichever `judge.py` they imported first."""
        loky = sys.modules.get("joblib.externals.loky.reusable_executor")
        if LoadedCode.last_run is not self and (workers := getattr(loky, "_executor", None)):
            workers.shutdown()
        LoadedCode.last_run = self
