"""Collecting the warnings about a user's file for the report, and silencing the log."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_PACKAGE, _SILENCE = logging.getLogger("roundtrip_audit"), logging.NullHandler()
NOTE = {"note": True}  # the `extra` of a message that is no warning, but that `run` should show


class _Keeper(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.notices: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (notice := record.getMessage()) not in self.notices:
            self.notices.append(notice)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Yield a list that gathers each distinct warning about a user's file."""
    keeper, readers = _Keeper(), logging.getLogger(f"{__package__}.readers")
    level = readers.level
    readers.setLevel(min(readers.getEffectiveLevel(), logging.WARNING))  # a program may hide them
    readers.addHandler(keeper)
    try:
        yield keeper.notices
    finally:
        readers.removeHandler(keeper)
        readers.setLevel(level)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the package's log lines and progress bars. Notices are still kept."""
    before = _PACKAGE.handlers, _PACKAGE.propagate
    _PACKAGE.handlers, _PACKAGE.propagate = [_SILENCE], False
    try:
        yield
    finally:
        _PACKAGE.handlers, _PACKAGE.propagate = before


def warn(message: str) -> None:
    """Log a warning, or issue it through Python's `warnings` while the log is silenced."""
    if is_quiet():
        warnings.warn(message, stacklevel=2)
    else:
        _PACKAGE.warning("%s", message)


def is_quiet() -> bool:
    return _SILENCE in _PACKAGE.handlers
