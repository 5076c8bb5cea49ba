"""Isolating plugins: each has its own modules and import path, as if in a process of its own.

So two plugins may each have a `model.py`, and a plugin that is loaded again runs its files as they
now are.
"""

import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

OURS = str(Path(__file__).parents[1])
_LIBRARIES = (OURS, sysconfig.get_path("stdlib"), "site-packages", "dist-packages")
_ONE_AT_A_TIME = threading.RLock()


class _FromSource(SourceFileLoader):
    """A loader without Python's cached bytecode, which misses a quick edit of the same size."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class LoadedCode:
    """One load of a plugin's file, with the user's modules that it has imported."""

    last_run: ClassVar["LoadedCode | None"] = None

    def __init__(self, source: str, file: Path) -> None:
        self.source, self.file = source, file
        self.path = [str(file.parent if source.endswith(".py") else Path.cwd()), *sys.path]
        self.modules: dict[str, ModuleType] = {}

    def load(self) -> ModuleType:
        """Import the plugin's module. A file keeps its name, so that child processes find it."""
        invalidate_caches()
        if not self.source.endswith(".py"):
            return import_module(self.source)
        importable = "." not in self.file.stem and self.file.stem not in sys.modules
        name = self.file.stem if importable else f"<{self.file.name}>"
        spec = spec_from_file_location(name, self.file, loader=_FromSource(name, str(self.file)))
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        if not importable:  # a process pool then refuses its functions instead of hanging
            del sys.modules[name]
        return module

    @contextmanager
    def running(self, thorough: bool) -> Iterator[None]:
        """Put this plugin's modules and import path in place of the program's, during a call.

        If `thorough`, all the program's own modules are hidden, so the plugin imports them anew.
        """
        with _ONE_AT_A_TIME:
            self._end_workers_of_other_code()
            to_hide = self._users_modules(sys.modules) if thorough else self.modules
            hidden = {name: sys.modules.pop(name) for name in to_hide if name in sys.modules}
            shared, before = set(sys.modules), sys.path
            sys.modules.update(self.modules)
            sys.path = self.path
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            try:
                yield
            finally:
                added = self._users_modules(sys.modules.keys() - shared)
                self.modules = {name: sys.modules.pop(name) for name in added}
                sys.modules.update(hidden)
                sys.meta_path.remove(self)
                self.path, sys.path = sys.path, before

    def _end_workers_of_other_code(self) -> None:
        """Stop joblib's workers after another plugin ran, since they keep its imported modules."""
        loky = sys.modules.get("joblib.externals.loky.reusable_executor")
        if LoadedCode.last_run is not self and (workers := getattr(loky, "_executor", None)):
            workers.shutdown()
        LoadedCode.last_run = self

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """Python's import hook, by which the user's files are run from their source."""
        spec = PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and self._is_users(spec.loader.path):
            spec.loader = _FromSource(name, spec.loader.path)
        return spec

    def _is_users(self, file: str) -> bool:
        """Whether a file is the user's code: outside the libraries, or the plugin's own module."""
        is_named = file == str(self.file) and self.file.stem != "__init__"
        return is_named or (file.startswith("/") and not any(part in file for part in _LIBRARIES))

    def _users_modules(self, names: Iterable[str]) -> list[str]:
        """The user's own modules among these, except compiled packages, which can't load twice."""
        files = {}
        for name in set(names) - {"__main__", "__mp_main__"}:
            found = getattr(sys.modules.get(name), "__dict__", {})
            folders = getattr(found.get("__path__"), "_path", [""])  # a namespace package's
            if self._is_users(file := str(found.get("__file__") or next(iter(folders), ""))):
                files[name] = file
        compiled = {name.partition(".")[0] for name, file in files.items() if file.endswith(".so")}
        return [name for name in files if name.partition(".")[0] not in compiled]
