"""Users' names as a figure can show them: in a font that has them, and short enough to fit."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import accumulate
from typing import Any

from fontTools.subset import Options
from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontEntry

from roundtrip_audit.text.diff import visible

FONT = "DejaVu Sans"  # which comes with matplotlib
LINE = 26  # columns, of which a Chinese character takes two
BREAKS = " /+-_,;:"
# An SVG can hold text in place of outlines, which whoever opens it draws in their own fonts.
READERS_FONTS: Any = {"svg.fonttype": "none", "font.family": [FONT, "sans-serif"]}


def font_settings(names: Iterable[str]) -> dict[str, Any]:
    fonts, _ = _fallbacks(names)
    # Publishers ask for Type 42, which can hold only TrueType outlines.
    true_type = all(map(_is_true_type, fonts))
    return {
        "font.family": [FONT, *(font.name for font in fonts)],
        "pdf.fonttype": 42 if true_type else 3,
    }


def undrawable(names: Iterable[str]) -> list[str]:
    """The names with a character that no font on this machine has."""
    return [name for name in names if _fallbacks([name])[1]]


@contextmanager
def lean_fonts() -> Iterator[None]:
    """Embed no layout tables, which are slow to trim. A PDF places each glyph itself.

    matplotlib has no setting for this, and takes fontTools' default.
    """
    dropped = getattr(Options, "_drop_tables_default", [])
    usual = dropped.copy()
    dropped += ["GDEF", "GPOS", "GSUB", "MATH", "kern"]
    try:
        yield
    finally:
        dropped[:] = usual


def labels(names: Iterable[str]) -> dict[str, str]:
    """Each name on one or two lines. If any can't be shown whole, all are numbered."""
    names = list(names)
    lacking = set() if rcParams["svg.fonttype"] == "none" else _fallbacks(names)[1]
    shown = {name: " ".join(visible(name).split()) for name in names}
    whole = all(_width(text) <= 2 * LINE and lacking.isdisjoint(text) for text in shown.values())
    if not whole or len(set(shown.values())) < len(shown):
        shown = {
            name: _shortened(f"#{number} {_without(text, lacking)}".strip())
            for number, (name, text) in enumerate(shown.items(), 1)
        }
    return {name: _on_two_lines(text) for name, text in shown.items()}


def _without(text: str, lacking: set[str]) -> str:
    marked = "".join("…" if character in lacking else character for character in text)
    return re.sub("…+", "…", marked) if marked.strip("… ") else ""


def _shortened(text: str) -> str:
    """Cut the middle out of a long name, since names often differ only in their last part."""
    if _width(text) <= 2 * LINE:
        return text
    return f"{text[: _fitting(text, LINE - 1)]}…{text[-_fitting(text[::-1], LINE) :]}"


def _on_two_lines(text: str) -> str:
    if _width(text) <= LINE:
        return text
    end = _fitting(text, LINE)
    breaks = [i + 1 for i in range(end) if text[i] in BREAKS and _width(text[i + 1 :]) <= LINE]
    cut = max(breaks, default=end)
    return f"{text[:cut].rstrip()}\n{text[cut:].lstrip()}"


def _width(text: str) -> int:
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text
    )


def _fitting(text: str, columns: int) -> int:
    return sum(used <= columns for used in accumulate(map(_width, text)))


def _fallbacks(names: Iterable[str]) -> tuple[tuple[FontEntry, ...], set[str]]:
    """The further fonts that these names need, and the characters that no font here has."""
    found = {character: _font_with(character) for name in names for character in visible(name)}
    fonts = {font.name: font for font in found.values() if font and font.name != FONT}
    return tuple(fonts.values()), {character for character, font in found.items() if not font}


@cache
def _font_with(character: str) -> FontEntry | None:
    fonts = (font for afresh in (False, True) for font in _fonts(afresh))
    return next(
        (font for font in fonts if ord(character) in _characters(font.name, font.weight)), None
    )


@cache
def _fonts(afresh: bool) -> list[FontEntry]:
    """The upright fonts, likeliest to match FONT first, without Last Resort's mere boxes.

    matplotlib lists a machine's fonts only once. `afresh` adds those installed since.
    """
    manager = font_manager.fontManager
    if afresh:
        for path in sorted({*font_manager.findSystemFonts()} - {f.fname for f in manager.ttflist}):
            with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
                manager.addfont(path)
    upright = {
        font.name: font
        for font in sorted(manager.ttflist, key=lambda font: font.weight == 400)
        if (font.style, font.stretch) == ("normal", "normal")
        and not font.name.startswith(("Last Resort", "LastResort", ".", "cm"))
    }
    return sorted(
        upright.values(),
        key=lambda f: (
            (f.name != FONT, f.weight != 400, not _is_true_type(f), "Sans" not in f.name, f.name)
        ),
    )


@cache
def _characters(family: str, weight: str | int) -> frozenset[int]:
    try:
        font = font_manager.get_font(
            font_manager.findfont(
                font_manager.FontProperties(family=[family], weight=weight),
                fallback_to_default=False,
            )
        )
    except (OSError, RuntimeError, ValueError):  # it has gone since matplotlib listed it
        return frozenset()
    return frozenset(font.get_charmap())


def _is_true_type(font: FontEntry) -> bool:
    return font.fname.lower().endswith(".ttf")
