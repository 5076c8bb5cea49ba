"""Where the package's messages go: to the screen, and for a rule also to its log."""

import logging
import sys
from contextlib import suppress
from pathlib import Path

PACKAGE = logging.getLogger("roundtrip_audit")
PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = "Note: " if hasattr(record, "note") else PREFIXES.get(record.levelno, "")
        return prefix + record.message.removeprefix(prefix)


class _Screen(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)


def log_to_screen() -> None:
    logging.raiseExceptions = False  # a full disk would otherwise add a traceback to each line
    PACKAGE.setLevel(logging.INFO)
    PACKAGE.propagate = False
    _add(_Screen())


def log_to(path: Path) -> None:
    """Write every message to a file, and leave the screen only its warnings, errors and notes."""
    for screen in PACKAGE.handlers:
        screen.addFilter(lambda record: record.levelno > logging.INFO or hasattr(record, "note"))
    path.parent.mkdir(parents=True, exist_ok=True)
    _add(logging.FileHandler(path, "w", "utf-8", errors="replace"))


def _add(handler: logging.Handler) -> None:
    handler.setFormatter(_Plain())
    PACKAGE.addHandler(handler)
