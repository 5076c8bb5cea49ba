"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from roundtrip_audit.files.artifacts import write_text

FORMULA = re.compile(r"'*[=+\-@\t\r]")  # with any apostrophes, so that guarding can be undone


def guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if FORMULA.match(cell) else cell


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    guarded = (map(guard, row) for row in (headings, *rows))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(guarded)
    write_text(path, text.getvalue(), "utf-8-sig")  # Excel needs the mark to read UTF-8
