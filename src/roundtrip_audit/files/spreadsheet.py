"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from roundtrip_audit.files.artifacts import write_text

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([headings, *(map(guard, row) for row in rows)])
    write_text(path, text.getvalue(), "utf-8-sig")  # Excel needs the mark to read UTF-8
