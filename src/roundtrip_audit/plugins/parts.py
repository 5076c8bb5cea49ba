"""Finding, loading and naming plugins ("parts"), given as `file.py:name` or `module:name`."""

import atexit
import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any
from uuid import uuid4

from roundtrip_audit.errors import AuditError, OwnCodeError
from roundtrip_audit.plugins.modules import OURS, LoadedCode
from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256

OWN_FORM = "FILE.py:NAME or MODULE:NAME"
LIVE = "live_object_"
LOADED: dict[str, LoadedCode] = {}  # the latest load of each plugin that is in a file
_TRAINING: dict[str, list[Any]] = {}  # by live plugin, the layers to put back in training mode


@atexit.register
def _hand_modules_back() -> None:
    """Return plugins' modules to `sys.modules` at exit, so that Python flushes their open files."""
    for code in LOADED.values():
        sys.modules |= code.modules


def is_own(name: str) -> bool:
    return bool(re.fullmatch(r"(.+\.py|[\w.]+):[^\W\d]\w*", name))


def short_name(name: str) -> str:
    """The part of a plugin's name after the colon, which is what tables call it."""
    return name.rpartition(":")[2]


def shown_name(name: str) -> str:
    """A plugin's name for reports, without its folder, which means nothing on another machine."""
    return f"{short_name(name)} (a Python object)" if name.startswith(LIVE) else Path(name).name


def fingerprint(name: str) -> str:
    """A digest of a plugin's short name and of its file, which is not run."""
    return digest(name) if is_live(name) else digest(short_name(name), [file_sha256(file_of(name))])


def is_live(name: str) -> bool:
    return name in _TRAINING


def load_part(name: str, kind: str) -> Any:
    """Load a plugin afresh. A class, or a function without arguments, is called to make it."""
    part = find_part(name, kind)
    with blamed_on(name, kind, thorough=True):
        made = part() if _is_factory(part) else part
        for network in _networks(made):
            _TRAINING.get(name, []).extend(layer for layer in network.modules() if layer.training)
            network.eval()  # or dropout would pass for the plugin's own errors
        return made


def find_part(name: str, kind: str) -> Any:
    """Run a plugin's file, and return the object that its name refers to."""
    source, _, attribute = name.rpartition(":")
    if not is_live(name):
        LOADED[name] = LoadedCode(source, file_of(name))
    with blamed_on(name, kind, thorough=True):
        module = sys.modules[source] if is_live(name) else LOADED[name].load()
        if not hasattr(module, attribute):
            raise AuditError(f"{source} has no `{attribute}` to use as a {kind}")
        return getattr(module, attribute)


@contextmanager
def blamed_on(name: str, kind: str, thorough: bool = False) -> Iterator[None]:
    """Surround a call of a plugin, to name it in any error and keep its prints off stdout.

    A call that may be the first to import one of the user's modules has to be `thorough`.
    """
    try:
        with (
            LOADED[name].running(thorough) if name in LOADED else nullcontext(),
            redirect_stdout(sys.stderr),
        ):
            yield
    except AuditError:
        raise
    except (Exception, SystemExit) as error:
        account = traceback.TracebackException.from_exception(error)
        theirs = [f for f in account.stack if not f.filename.startswith((OURS, "<frozen"))]
        account.stack[:] = [frame for frame in theirs if "contextlib" not in frame.filename]
        cause = f"raised {type(error).__name__}: {error}".rstrip(": ")
        raise fault(name, kind, cause, "".join(account.format())) from error


def fault(name: str, kind: str, what: str, their_traceback: str = "") -> OwnCodeError:
    return OwnCodeError(f"Your {kind} {shown_name(name)} {what}", their_traceback)


@contextmanager
def named(part: object) -> Iterator[str]:
    """Register a Python object as a plugin, under a new name each time, as it may be retrained."""
    module = ModuleType(f"{LIVE}{uuid4().hex}")
    attribute = re.sub(r"\W", "", getattr(part, "__name__", type(part).__name__))
    setattr(module, attribute, part)
    sys.modules[module.__name__] = module
    _TRAINING[name := f"{module.__name__}:{attribute}"] = []
    try:
        yield name
    finally:
        for layer in _TRAINING.pop(name):
            layer.training = True
        del sys.modules[module.__name__]


@contextmanager
def with_names(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the settings with a plugin name in place of each function, class or codec object."""

    def by_name(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: by_name(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(by_name, value))
        is_codec = not isinstance(value, str) and hasattr(value, "encode")
        return names.enter_context(named(value)) if callable(value) or is_codec else value

    with ExitStack() as names:
        yield by_name(settings)


def _networks(part: object) -> list[Any]:
    """The PyTorch modules that a plugin is or holds."""
    if "torch" not in sys.modules:
        return []
    holder = getattr(part, "__self__", part)
    held = holder, *getattr(holder, "__dict__", {}).values()
    return [value for value in held if isinstance(value, sys.modules["torch"].nn.Module)]


def _is_factory(part: Any) -> bool:
    if not isinstance(inspect.unwrap(part), FunctionType | MethodType | partial):
        return inspect.isclass(part)
    wanted = inspect.signature(part).parameters.values()
    return all(arg.default is not arg.empty or arg.kind == arg.VAR_KEYWORD for arg in wanted)


def file_of(name: str) -> Path:
    """The file that a plugin's name refers to, found without running anything."""
    source = name.rpartition(":")[0]
    if source.startswith(LIVE):
        raise AuditError("These settings name a Python object, which lived only in its own process")
    if source.endswith(".py"):
        if not (path := Path(source).expanduser()).is_file():
            raise AuditError(f"{source} does not exist")
        return path.resolve()
    top, *inner = source.split(".")
    spec = PathFinder.find_spec(top, [str(Path.cwd())]) or (find_spec(top) if top else None)
    for part in inner:  # since `find_spec` would run each package on the way
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if not spec or not spec.has_location:
        raise AuditError(f"There is no module {source}, in this folder or installed")
    return Path(str(spec.origin)).resolve()
