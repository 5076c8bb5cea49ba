"""The clean-sentence filter. Its rules hold for any script."""

import re
import unicodedata
from collections.abc import Callable

CLOSERS = "\"'”’»«“)」』）"
OPENERS = "\"'“‘„«»(¿¡「『（《$€£ "
SENTENCE_ENDS = tuple(".!?。！？｡।॥؟۔።፧։။។៕།༎᱾\u037e")
# The Greek question mark is typed as a semicolon, and the Armenian full stop as a colon.
LOOKALIKE_ENDS = {";": re.compile("[ά-ώ]{3}"), ":": re.compile("[ա-ֆ]{3}")}
# Scripts that put no space between words, and those among them with no full stop either.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]")
UNSTOPPED = re.compile("[\u0e00-\u0eff]")
MARKUP = re.compile(r"[*_#|<>`\[\]{}\\=]|://|www\.|&\w+;|^(?:[-+•]|\d+[.)])\s")
BROKEN = re.compile("[\x00-\x1f\x7f-\x9f\ufffd]")
WIKITEXT_MARKER = re.compile("@[-,.]@")
PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys("“”„«»", '"') | dict.fromkeys("‘’‚", "'") | {"–": "-", "—": " - ", "…": "..."}
)


def ends_sentence(text: str) -> bool:
    last = text.rstrip(CLOSERS + " ")[-1:]
    return last in SENTENCE_ENDS or bool(
        last in LOOKALIKE_ENDS and LOOKALIKE_ENDS[last].search(text)
    )


def fold_punctuation(text: str) -> str:
    return " ".join(text.translate(PLAIN_PUNCTUATION).split())


def _starts_midway(text: str) -> bool:
    first = text.lstrip(OPENERS)[:1]
    # Georgian letters count as lower case, though its sentences have no capitals.
    return not first.isalnum() or (first.islower() and not "\u10d0" <= first <= "\u10ff")


def _unbalanced(text: str) -> bool:
    quotes = sum(map(text.count, '"“”„«»'))
    return quotes % 2 == 1 or text.count("(") != text.count(")")


def _mostly_symbols(text: str) -> bool:
    letters = sum(map(str.isalpha, text))
    if letters < len(text) / 2:  # Indic vowel signs are marks, not letters
        letters += sum(unicodedata.category(character)[0] == "M" for character in text)
    return letters < len(text) / 2


RULES: dict[str, Callable[[str], object]] = {
    "wikitext markers": WIKITEXT_MARKER.search,
    "broken characters": BROKEN.search,
    "markup": MARKUP.search,
    "truncated": lambda text: text.rstrip(CLOSERS).endswith(("...", "…", ". . .")),
    "no sentence end": lambda text: not ends_sentence(text) and not UNSTOPPED.search(text),
    "starts midway": _starts_midway,
    "under three words": lambda text: text.count(" ") < 2 and not UNSPACED.search(text),
    "all capitals": lambda text: text.isupper() and sum(map(str.isupper, text)) > len(text) / 2,
    "unbalanced quotes or brackets": _unbalanced,
    "mostly symbols": _mostly_symbols,
}


def broken_rule(text: str) -> str | None:
    """Name the first rule that rejects the text, or return None for a clean sentence."""
    return next((name for name, rejects in RULES.items() if rejects(text)), None)
