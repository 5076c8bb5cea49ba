"""The command line: arguments and messages only. Commands import their work when they run."""

import logging
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.config.hardware import usable_cores
from roundtrip_audit.errors import AuditError, OwnCodeError, one_line
from roundtrip_audit.text.diff import visible

PACKAGE = logging.getLogger("roundtrip_audit")
PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def main() -> None:
    logging.raiseExceptions = False  # a full disk would otherwise add a traceback to each line
    PACKAGE.setLevel(logging.INFO)
    PACKAGE.propagate = False
    _add(_Screen())
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # PyTorch then asks Linux for huge pages. With small ones, page faults are most of loading.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    warnings.filterwarnings("ignore", "Support for Transformers", FutureWarning, "peft")
    # Snakemake passes on `--cores 8` even with 2 cores, where the threads would only fight.
    for variable in THREAD_VARIABLES:
        if os.environ.get(variable, "").isdigit():
            os.environ[variable] = str(min(int(os.environ[variable]), usable_cores()))
    from roundtrip_audit.cli.commands import app

    try:
        app()
    except Exception as error:
        if not isinstance(error, AuditError) and not getattr(error, "strerror", None):
            PACKAGE.exception("This is a fault in roundtrip-audit: %r", error)
            sys.exit(1)
        if isinstance(error, OwnCodeError) and error.their_traceback:
            PACKAGE.critical("%s", error.their_traceback.rstrip())
        PACKAGE.error("%s", visible(one_line(error)))
        sys.exit(1)


def log_to(path: Path) -> None:
    """Write every message to a file, and leave the screen only its warnings, errors and notes."""
    for screen in PACKAGE.handlers:
        screen.addFilter(lambda record: record.levelno > logging.INFO or hasattr(record, "note"))
    path.parent.mkdir(parents=True, exist_ok=True)
    _add(logging.FileHandler(path, "w", "utf-8", errors="replace"))


def _add(handler: logging.Handler) -> None:
    handler.setFormatter(_Plain())
    PACKAGE.addHandler(handler)


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        prefix = "Note: " if hasattr(record, "note") else PREFIXES.get(record.levelno, "")
        return prefix + record.message.removeprefix(prefix)


class _Screen(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            print(self.format(record), file=sys.stderr, flush=True)
