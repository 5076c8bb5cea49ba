"""LaTeX from templates and tables. Every value is escaped, so that users' text stays text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import Cell, Table, counted, listed
from roundtrip_audit.text.diff import visible, word_diff

COMMANDS = {
    **{character: f"\\{character}" for character in "_%&#${}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # which `\\` takes for its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "\N{MINUS SIGN}": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
# What pdflatex sets in the T1 encoding: ASCII, most Latin letters, and common punctuation.
SETTABLE = re.compile("(?![ĦħĸĿŀŉŦŧ])[ -~\xa0-ž\u2013—\u2018\u2019“”„†‡•…‰€™]")
UNSETTABLE = re.compile(f"(?:(?!{SETTABLE.pattern}).)+")
LIGATURE = re.compile(r"([-,'])(?=\1)")
LONGEST_WORD = 20
LONG_WORD = re.compile(rf"\S{{{LONGEST_WORD},}}")
MOST_ROWS = 12  # in one tabular, which can't break across pages
LONGEST_EXAMPLE = 500
# Widths are in characters, each of about half an em.
LINE, EXAMPLE_LINE, EM = 26, 52, 0.53
MARKS = {
    "\N{DAGGER}": "Shares a signal with the judge, which flatters it.",
    "\N{DOUBLE DAGGER}": "False alarms alone could explain it, as the shares of copies differ.",
}


class Tex(str):
    """Text that is LaTeX already."""


def escape(value: object) -> Tex:
    if isinstance(value, Tex):
        return value
    text = unicodedata.normalize("NFC", visible(str(value)))
    text = "".join(COMMANDS.get(character, character) for character in text)
    return Tex(UNSETTABLE.sub(_spelt, LIGATURE.sub(r"\1{}", text)))


def breakable(value: object) -> Tex:
    """Escape a text for a narrow column, where a long name must be able to break."""
    pieces = LONG_WORD.sub(_with_breaks, visible(str(value))).split("\0")
    return Tex(r"\allowbreak{}".join(map(escape, pieces)))


def _with_breaks(word: re.Match[str]) -> str:
    """Mark breaks after punctuation or eight ASCII letters, so that accents stay in place."""
    return re.sub(r"(?a)([a-zA-Z0-9]{8}|[/_+.,-])(?=\w)", "\\g<0>\0", word[0])


def _spelt(text: re.Match[str]) -> str:
    """Give XeLaTeX and LuaLaTeX the text, and pdflatex, which can't set it, its code points."""
    points = " ".join(f"U+{ord(character):04X}" for character in text[0])
    return rf"\ifdefined\Umathchar{{}}{text[0]}\else{{\scriptsize[{points}]}}\fi{{}}"


ENVIRONMENT = Environment(
    loader=PackageLoader("roundtrip_audit.report", "templates/paper"),
    block_start_string="<%",
    block_end_string="%>",
    variable_start_string="<<",
    variable_end_string=">>",
    comment_start_string="<#",
    comment_end_string="#>",
    undefined=StrictUndefined,
    finalize=escape,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.filters.update(tex=Tex, listed=listed, counted=counted, number="{:,}".format)
ENVIRONMENT.filters["template"] = ENVIRONMENT.from_string  # only for text of ours
ENVIRONMENT.globals["CODECS"] = KINDS


def render(template: str, **values: Any) -> str:
    return ENVIRONMENT.get_template(template).render(**values).strip() + "\n"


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
