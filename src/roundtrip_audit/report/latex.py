"""LaTeX from templates. Every value is escaped on its way in, so that users' text stays text."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.text.diff import visible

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
LIGATURE = re.compile(r"([-,'])(?=\1)")
LONGEST_WORD = 20
LONG_WORD = re.compile(rf"\S{{{LONGEST_WORD},}}")


class Tex(str):
    """Text that is LaTeX already."""


def escape(value: object) -> Tex:
    if isinstance(value, Tex):
        return value
    text = unicodedata.normalize("NFC", visible(str(value)))
    runs = groupby(text, lambda character: character in COMMANDS or bool(SETTABLE.match(character)))
    return Tex("".join((_set if settable else _spelt)("".join(run)) for settable, run in runs))


def breakable(value: object) -> Tex:
    """Escape a text for a narrow column, where a long name must be able to break."""
    pieces = LONG_WORD.sub(_with_breaks, visible(str(value))).split("\0")
    return Tex(r"\allowbreak{}".join(map(escape, pieces)))


def _with_breaks(word: re.Match[str]) -> str:
    """Mark breaks after punctuation or eight ASCII letters, so that accents stay in place."""
    return re.sub(r"(?a)([a-zA-Z0-9]{8}|[/_+.,-])(?=\w)", "\\g<0>\0", word[0])


def _set(text: str) -> str:
    return LIGATURE.sub(r"\1{}", "".join(COMMANDS.get(character, character) for character in text))


def _spelt(text: str) -> str:
    """Give XeLaTeX and LuaLaTeX the text, and pdflatex, which can't set it, its code points."""
    points = " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\ifdefined\Umathchar{{}}{text}\else{{\scriptsize[{points}]}}\fi{{}}"


def listed(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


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
