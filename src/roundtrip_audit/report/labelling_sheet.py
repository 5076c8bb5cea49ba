"""The labelling spreadsheet: the texts, what changed in them, and the rubric."""

import logging
import re
from itertools import groupby, zip_longest
from pathlib import Path

from openpyxl import Workbook
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from roundtrip_audit.checking.answers import KEY_PREFIX
from roundtrip_audit.checking.saved_answers import blank_row
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.readers.spreadsheet import write_csv
from roundtrip_audit.records import Texts
from roundtrip_audit.report.choices import Assignment, choices_of, one_line, precedence
from roundtrip_audit.store.artifacts import replacing
from roundtrip_audit.text.diff import right_to_left, word_diff

PAIR_WIDTHS = {
    "original": 48,
    "reconstruction": 48,
    "label": 20,
    "changes": 36,
    "note": 30,
    "key": 20,
    "version": 8,
    "annotator": 14,
    "definitions": 20,
}
# A heading such as "label" would make the reader take this sheet for a second table of labels.
RUBRIC_WIDTHS = {"answer": 20, "definition": 70, "examples": 70}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
CELL_LIMIT = 32_767  # Excel's, in UTF-16 code units
CUT = " [cut here: too long for a cell]"

log = logging.getLogger(__name__)


def write_csv_sheet(path: Path, task: Assignment) -> None:
    """Write the pairs to label as CSV, with the rubric running down the last column."""
    guide = [": ".join(filter(None, row[:2])) for row in _rubric_rows(task.rubric)]
    rows = [
        [*(row or [""] * len(PAIR_WIDTHS)), line or ""]
        for row, line in zip_longest(_pair_rows(task), guide)
    ]
    write_csv(path, [*PAIR_WIDTHS, "rubric, for all the pairs"], rows)


def write_workbook(path: Path, task: Assignment) -> None:
    book = Workbook()
    sheet = book.active
    sheet.title = "Pairs"
    _fill(sheet, PAIR_WIDTHS, _pair_rows(task))
    _fill(book.create_sheet("Rubric"), RUBRIC_WIDTHS, _rubric_rows(task.rubric))
    # A range, because Excel allows a list written in place only 255 characters.
    menu = DataValidation("list", f"Rubric!$A$2:$A${len(choices_of(task.rubric)) + 1}")
    menu.add(f"C2:C{max(len(task.sample), 1) + 1}")
    sheet.add_data_validation(menu)
    with replacing(path) as partial:
        book.save(partial)


def _pair_rows(task: Assignment) -> list[list[str]]:
    """The sample's rows, and then those of the person's answers on other pairs."""
    person, sample, rubric, answers = task
    blank = {texts.key: blank_row(texts, person) for texts in sample}
    rows = []
    for key, row in (blank | answers).items():
        known = (row["subcategory"], row["label"]) in rubric.parents.items()
        shown = row["definitions"] if row["label"] else rubric.definitions_digest
        cells = row | {
            "definitions": shown and KEY_PREFIX + shown,
            "label": row["subcategory" if known else "label"],
            "changes": _changes(Texts(row["original"], row["reconstruction"])),
            "key": KEY_PREFIX + key,
        }
        rows.append([str(cells[name] or "") for name in PAIR_WIDTHS])
    return rows


def _rubric_rows(rubric: Rubric) -> list[list[str]]:
    rows = []
    for choice in choices_of(rubric):
        under = f"A kind of {choice.label}. " if choice.subcategory else ""
        examples = "\n".join(" → ".join(texts) for texts in choice.examples)
        rows.append([choice.name, under + choice.definition, examples])
    return [*rows, ["", one_line(rubric.task), ""], ["", precedence(rubric), ""]]


def _changes(texts: Texts) -> str:
    runs = groupby(word_diff(*texts), lambda part: part[0] == "same")
    edits = [{change: words.strip() for change, words in run} for same, run in runs if not same]
    lines = [_edit(**edit) for edit in edits if any(edit.values())]
    return "\n".join(lines) or "(only the spacing)"


def _edit(removed: str = "", added: str = "") -> str:
    line = f"{removed or '(nothing)'} → {added or '(nothing)'}"
    # Left-to-right marks keep the old words on the left, where the arrow starts.
    marked = "\u200e" + line.replace(" → ", "\u200e → ")
    return marked if right_to_left(removed) else line


def _fill(sheet: Worksheet, widths: dict[str, int], rows: list[list[str]]) -> None:
    for number, row in enumerate([list(widths), *rows], 1):
        for column, text in enumerate(row, 1):
            cell = sheet.cell(number, column)
            cell.value = _fitted(text, f"{sheet.title}!{cell.coordinate}")
            cell.data_type = "s"  # never a formula
            cell.alignment = Alignment(wrap_text=True, vertical="top")
    for heading, width in zip(sheet[1], widths.values(), strict=True):
        heading.font = Font(bold=True)
        sheet.column_dimensions[heading.column_letter].width = width
    sheet.freeze_panes = "A2"


def _fitted(text: str, where: str) -> str:
    text = NOT_IN_XML.sub("\ufffd", text)
    units = text.encode("utf-16-le")
    if len(units) <= 2 * CELL_LIMIT:
        return text
    log.warning("%s is cut to fit a cell; label in an .html page to see all of it", where)
    return units[: 2 * (CELL_LIMIT - len(CUT))].decode("utf-16-le", "ignore") + CUT
