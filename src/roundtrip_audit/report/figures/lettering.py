"""Users' names as a figure can show them: in a font that has them, and short enough to fit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from textwrap import wrap
from typing import Any

from fontTools.subset import Options
from matplotlib import font_manager
from matplotlib.font_manager import FontEntry, get_font
from rich.cells import cell_len

from roundtrip_audit.text.diff import visible

FONT = "DejaVu Sans"  # which comes with matplotlib
LINE = 26  # columns, of which a Chinese character takes two
MERE_SYMBOLS = ("Last Resort", "LastResort", ".", "cm")  # fonts of boxes, and TeX's


def font_settings(names: Iterable[str]) -> dict[str, Any]:
    """Matplotlib's settings for drawing these names. It falls back on each font in turn."""
    fonts = [font for name in names for font in map(_font_with, visible(name)) if font]
    families = list(dict.fromkeys([FONT, *(font.name for font in fonts)]))
    # Publishers ask for Type 42, which can hold only TrueType outlines.
    return {"font.family": families, "pdf.fonttype": 42 if all(map(_is_true_type, fonts)) else 3}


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


def drawable(name: str) -> bool:
    return all(map(_font_with, visible(name)))


def labels(names: Iterable[str]) -> dict[str, str]:
    """Each name on one or two lines. If any can't be shown whole, all are numbered."""
    texts = {name: " ".join(visible(name).split()) if drawable(name) else "" for name in names}
    shown = {name: _on_two_lines(text) for name, text in texts.items()}
    whole = all(label and "…" not in label for label in shown.values())
    if whole and len(set(shown.values())) == len(shown):
        return shown
    return {name: _on_two_lines(f"#{n} {texts[name]}") for n, name in enumerate(texts, 1)}


def _on_two_lines(text: str) -> str:
    """Wrap a name. A long one loses its middle, since names often differ only at the end."""
    width = LINE // 2 if cell_len(text) > len(text) else LINE
    lines = wrap(text, width)
    return "\n".join(lines) if len(lines) <= 2 else f"{lines[0]}\n…{text[-width:]}"


@cache
def _font_with(character: str) -> FontEntry | None:
    fonts = (font for afresh in (False, True) for font in _fonts(afresh))
    return next((f for f in fonts if get_font(f.fname).get_char_index(ord(character))), None)


@cache
def _fonts(afresh: bool) -> list[FontEntry]:
    """The upright fonts, likeliest to match FONT first.

    matplotlib lists a machine's fonts only once. `afresh` adds those installed since.
    """
    manager = font_manager.fontManager
    if afresh:
        for path in sorted({*font_manager.findSystemFonts()} - {f.fname for f in manager.ttflist}):
            with suppress(OSError, RuntimeError, ValueError):  # such as a font of bitmaps
                manager.addfont(path)
    upright = (f for f in manager.ttflist if (f.style, f.stretch) == ("normal", "normal"))
    usable = [f for f in upright if not f.name.startswith(MERE_SYMBOLS) and Path(f.fname).exists()]
    usable.sort(key=lambda font: (not _is_true_type(font), "Sans" not in font.name, font.name))
    return sorted(usable, key=lambda font: (font.name != FONT, font.weight != 400))


def _is_true_type(font: FontEntry) -> bool:
    return font.fname.lower().endswith(".ttf")
