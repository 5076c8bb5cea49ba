"""Negations and spelt numbers outside English, by the first three letters of SONAR's codes."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from text_to_num import alpha2digit

from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.text.words import Word

_LISTS = read_yaml(Path(__file__).with_suffix(".yaml"))
NEGATIONS, PARSED, NUMBERS = _LISTS["negations"], _LISTS["parsed"], _LISTS["numbers"]


def negations(among: Iterable[Word]) -> int:
    return sum(bool(re.fullmatch(NEGATIONS[w.language[:3]], w.text.lower())) for w in among)


def numbers(among: Iterable[Word]) -> Counter[str]:
    """The values of the numbers, whether they are in digits or spelt."""
    return Counter(filter(None, map(_value, among)))


def _value(word: Word) -> str | None:
    language, text = word.language[:3], word.text.lower()
    if word.kind == "number":
        return word.key
    if language in PARSED:
        digits = alpha2digit(text, PARSED[language], 0)
        return digits if digits[0].isdigit() and digits != "1" else None
    spellings = enumerate(NUMBERS[language].split(), 2)
    return next((str(value) for value, form in spellings if re.fullmatch(form, text)), None)
