"""Comparing two runs from Python."""

from os import PathLike
from pathlib import Path
from typing import Any

from roundtrip_audit.analysis.run_comparison import Run, compare_runs
from roundtrip_audit.api import Audit
from roundtrip_audit.errors import AuditError


def compare(
    before: Audit | str | Path, after: Audit | str | Path, *, allowed_rise: float | None = None
) -> dict[str, Any]:
    """What `roundtrip-audit compare --json` prints, for output folders or `Audit`s.

    With `allowed_rise`, in percentage points, `["check"]["worse"]` lists the larger rises.
    """
    return compare_runs(_run(before), _run(after), allowed_rise)


def _run(given: object) -> Path | Run:
    if isinstance(given, Audit):  # whose folder a later run may have written over
        return Run(given.pairs, given.results["judge"], given.results)
    if not isinstance(given, str | PathLike):
        raise AuditError(f"Give an output folder or an Audit, not a {type(given).__name__}")
    return Path(given).expanduser()
