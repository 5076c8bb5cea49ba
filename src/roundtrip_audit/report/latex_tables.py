"""The report's tables in booktabs LaTeX."""

from collections.abc import Sequence

from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import Cell, Table
from roundtrip_audit.report.latex import LONGEST_WORD, Tex, breakable, escape, render
from roundtrip_audit.text.diff import word_diff

MOST_ROWS = 12  # in one tabular, which can't break across pages
LONGEST_EXAMPLE = 500
# Widths are in characters, each of about half an em.
LINE, EXAMPLE_LINE, EM = 26, 52, 0.53
MARKS = {
    "\N{DAGGER}": "Shares a signal with the judge, which flatters it.",
    "\N{DOUBLE DAGGER}": "False alarms alone could explain it, as the shares of copies differ.",
}


def latex_table(table: Table) -> str:
    body = table.body
    texts = [cell.text for row in body for cell in row]
    notes = [f"{mark} {note}" for mark, note in MARKS.items() if any(mark in t for t in texts)]
    columns = zip(table.columns, zip(*body, strict=True), strict=True)
    return render(
        "table.tex",
        widths=[f"{EM * _width(heading, cells):.1f}em" for heading, cells in columns],
        headings=list(map(breakable, table.columns)),
        rows=[list(map(_cell, row)) for row in body],
        most_rows=MOST_ROWS,
        spaced=any(cell.pair or (cell.text and cell.total) for row in body for cell in row),
        notes=list(filter(None, [table.note, *notes])),
    )


def _cell(cell: Cell) -> Tex:
    if cell.pair:
        return Tex(rf"{_side(cell.pair, 'removed')}\newline$\to$ {_side(cell.pair, 'added')}")
    shown = cell.show(
        lambda text: rf"\textbf{{{breakable(text)}}}" if cell.strong else breakable(text),
        lambda interval: rf"{{\scriptsize {escape(interval).replace(', ', ',~')}}}",
    )
    value, opening, counts = shown.rpartition(" (")
    if cell.text and cell.count is not None:
        shown = rf"{value} \mbox{{\scriptsize{opening.strip()}{counts}}}"
    return Tex(shown)


def _side(pair: Json, side: str) -> str:
    """One of the two texts, with what the other lacks in bold."""
    parts, room = [], LONGEST_EXAMPLE
    for change, text in word_diff(pair["original"], pair["reconstruction"]):
        if change in ("same", side) and room >= 0:
            shown = breakable(text[:room] + "…" * (len(text) > room))
            parts.append(shown if change == "same" else rf"\textbf{{{shown}}}")
            room -= len(text)
    return "".join(parts)


def _width(heading: str, cells: Sequence[Cell]) -> float:
    """A column's width in characters, if its heading wraps and counts go under their value."""
    if any(cell.pair for cell in cells):
        return EXAMPLE_LINE
    words = (min(len(word), LONGEST_WORD) + 1 for word in heading.split())
    return max(*words, *(min(_length(cell), LINE) for cell in cells))


def _length(cell: Cell) -> float:
    if not cell.text:
        return len(cell.show())
    spelt = escape(cell.text).count("U+")  # each takes the room of several characters
    return len(cell.text) + 1 + 5 * spelt + 0.7 * len(cell.interval) + 2 * cell.strong
