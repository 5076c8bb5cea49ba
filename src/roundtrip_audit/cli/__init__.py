"""The command line: arguments and messages only. Commands import their work when they run."""

import os
import sys
import warnings

from roundtrip_audit.cli.messages import PACKAGE, log_to_screen
from roundtrip_audit.config.hardware import usable_cores
from roundtrip_audit.errors import AuditError, OwnCodeError, one_line
from roundtrip_audit.text.diff import visible

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def main() -> None:
    log_to_screen()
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
