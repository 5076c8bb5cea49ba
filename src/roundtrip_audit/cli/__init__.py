"""The command line: arguments and messages only. Commands import their work when they run."""

import logging
import os
import sys
import warnings
from contextlib import suppress

from roundtrip_audit.errors import AuditError, OwnCodeError, one_line
from roundtrip_audit.models.hardware import usable_cores
from roundtrip_audit.text.diff import visible

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def main() -> None:
    handler = _Messages()
    logger = logging.getLogger("roundtrip_audit")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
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
    except (AuditError, OSError) as error:
        if isinstance(error, OSError) and not error.strerror:
            raise
        if isinstance(error, OwnCodeError) and error.their_traceback:
            print(f"\n{error.their_traceback}", end="", file=sys.stderr)
        sys.exit(f"\nError: {visible(one_line(error))}")


class _Messages(logging.Handler):
    """Writes to whatever `sys.stderr` is at the time, since `run` replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            message = f"Warning: {message.removeprefix('Warning: ')}"
        elif hasattr(record, "note"):
            message = f"Note: {message}"
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)
