"""Writing CSV that spreadsheets open as text and never as formulas, and spotting rows of totals."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from roundtrip_audit.store.artifacts import write_text

# The explorer's export uses these patterns too, so they must mean the same in JavaScript.
OPENING = r"'*[=+\-@\t\r]"  # with any apostrophes, so that guarding can be undone
# Bare signs, or a signed number that no operator or call follows, leave nothing to compute.
HARMLESS = r"[-+]+|[-+][.$€£]?[0-9](?:[0-9.]*[eE][-+][0-9])?[^-=+@*/^&<>:(|!]*"
FORMULA = re.compile(rf"(?!(?:{HARMLESS})(?![\s\S])){OPENING}")
_TOTAL = (
    r"(?:grand |sub-?)?totals?|sum|average|avg|mean|median|count|overall|min(?:imum)?|max(?:imum)?"
    r"|std|st ?dev|gesamt(?:summe|ergebnis)?|summe|ergebnis|mittelwert|anzahl|somme|moyenne"
    r"|total[ei]?(?: général| general| geral| complessivo)?|suma|soma|promedio|m[eé]dia"
    r"|(?:eind)?totaal|summa|totalt|razem|celkem|toplam|итого?|всего|[合総总總][計计]|汇总|합계"
)
_COUNTED = r"rows?|pairs?|sentences?|items?|records?|scores?|n"
TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL})(?:[\W\d]|\b(?:{_TOTAL}|{_COUNTED}|of|all)\b){{0,30}}")
FIGURE = re.compile(
    rf"(?i)(?:n ?=)?[\W\d]{{0,40}}(?:\de-\d+|{_COUNTED})?|=[A-Z.]+\(.*|#[A-Z/0]+[!?]?"
)


def name_of_total(cells: Iterable[str]) -> str | None:
    """The word that heads a row such as "Total, 10, 0.93", whose other cells are only figures."""
    words = (cell for cell in map(str.strip, cells) if not FIGURE.fullmatch(cell))
    first = next(words, "")
    return first if TOTAL.fullmatch(first) and not any(words) else None


def guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell.removeprefix("'") if re.match(OPENING, cell) else cell


def write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    guarded = (map(guard, row) for row in chain([headings], rows))
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(guarded)
    write_text(path, text.getvalue(), "utf-8-sig")  # Excel needs the mark to read UTF-8
