"""CSV that a spreadsheet opens as text, never as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from roundtrip_audit.files.artifacts import write_text

# The explorer's export uses these patterns too, so they must mean the same in JavaScript.
OPENING = r"'*[=+\-@\t\r]"  # with any apostrophes, so that guarding can be undone
# Bare signs, or a signed number that no operator or call follows, leave nothing to compute.
HARMLESS = r"[-+]+|[-+][.$€£]?[0-9](?:[0-9.]*[eE][-+][0-9])?[^-=+@*/^&<>:(|!]*"
FORMULA = re.compile(rf"(?!(?:{HARMLESS})(?![\s\S])){OPENING}")


def guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if re.match(OPENING, cell) else cell


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    guarded = (map(guard, row) for row in chain([headings], rows))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(guarded)
    write_text(path, text.getvalue(), "utf-8-sig")  # Excel needs the mark to read UTF-8
