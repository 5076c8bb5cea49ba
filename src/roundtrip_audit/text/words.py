"""A text as words that can be compared across two spellings of one sentence."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Literal

import regex
import snowballstemmer
from text_to_num import Token, find_numbers
from wordfreq import zipf_frequency

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.text import quantities
from roundtrip_audit.text.diff import UNSPACED
from roundtrip_audit.text.quantities import MONEY, is_currency, numeral_pattern, unit_name, value_of
from roundtrip_audit.text.unknown import UNKNOWN

Kind = Literal["name", "number", "unit", "sign", "negation", "content", "pronoun", "function"]

NEGATIONS = frozenset("not no never none nothing nobody neither nor nowhere without".split())
_LISTS = read_yaml(Path(__file__).with_suffix(".yaml"))
FUNCTION_WORDS = frozenset(_LISTS["function words"])
PRONOUNS = {form: person[0] for person in _LISTS["pronouns"] for form in person}
RARE = 3.7  # below this frequency, a capitalised word is taken for a name wherever it stands
SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
SCALES |= {"lakh": 5, "lakhs": 5, "crore": 7, "crores": 7}
MONEY_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "tn": 12}
PARTS = {"thirds": 3, "quarters": 4, "fifths": 5, "eighths": 8, "tenths": 10}
SAME_SIGNS = {"<=": "≤", ">=": "≥", "⩽": "≤", "⩾": "≥", "!=": "≠", "+/-": "±", "~": "≈"}
SPELLED_OUT = {"ca": "can", "wo": "will", "sha": "shall", "n't": "not", "&": "and", "half": "0.5"}
SPELLED_OUT |= {
    month[:3]: month
    for month in "january february april august september october november december".split()
}

COUNTED: dict[str, str] = _LISTS["counted"]  # wordfreq's code for each of SONAR's
MIDDLING = 4.5  # the frequency of every word in a language that wordfreq has not counted
CAPITALISES_NOUNS = ("deu_Latn", "ltz_Latn")

# One character for one, so that positions hold.
PLAIN = str.maketrans(
    "\u2019\u2212\u2013\u2012\uff0d\u2044\u00a0\u2009\u202f\u066b\u066c\uff05\uff1a",
    "'----/   .,%:",
)
LETTER = rf"[^\P{{L}}{UNSPACED}](?:[\p{{M}}\u200c\u200d])*"
OTHER_TOKENS = rf"""(?:{LETTER}\.){{2,}}  # U.S.
    | (?:{LETTER})+ | [<>!]= | \+/- | (?=[{UNSPACED}])\X | \S"""
ENGLISH_TOKEN = regex.compile(
    rf"""{numeral_pattern(english=True)} (?:(?:st|nd|rd|th|s)\b)?
      | (?:{LETTER})+(?=n't\b) | n't\b | can(?=not\b)
      | (?<=\w)'(?:s|re|ve|ll|d|m)\b | per\ cent\b | {OTHER_TOKENS}""",
    regex.VERBOSE | regex.IGNORECASE,
)
TOKEN = regex.compile(f"{numeral_pattern(english=False)} | {OTHER_TOKENS}", regex.VERBOSE)
# What makes the next number negative. After a word or a number, a dash joins or spans instead.
MINUS = regex.compile(
    rf"(?:(?<![^\W{UNSPACED}]|[,.)%°-]|[\d%]\s|\d[{UNSPACED}])-|(?<![\d%]\s|or\s)\bminus\s)\p{{Sc}}?$",
    regex.IGNORECASE,
)
HOUR = re.compile(r"(?:[1-9]|1[0-2])(?::\d\d)?(?= am$|$)")
stem = cache(snowballstemmer.stemmer("english").stemWord)


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    key: str  # equal for two forms of one word: "twenty" and "20", "Runs" and "running"
    kind: Kind
    language: str = ENGLISH

    @property
    def substantial(self) -> bool:
        return self.kind not in ("pronoun", "function")

    @property
    def frequency(self) -> float:
        """The word's Zipf frequency: 7 for "the", 3 for one in a million, 0 if it is unknown."""
        return _frequency(self.text, self.language)


@dataclass
class _Token(Token):
    spelling: str

    def text(self) -> str:
        return self.spelling


def words(text: str, language: str = ENGLISH) -> list[Word]:
    """Split a text into words, less punctuation and clitics, which rarely change a fact."""
    plain, english = _plain(text), language == ENGLISH
    result: list[Word] = []
    for word in _single_words(plain, language):
        last = result[-1] if result else None
        gap = plain[last.end : word.start].strip() if last else ""
        if last and last.text.lower() == "minus" and word.start <= last.start:
            result[-1] = word
        elif last and last.kind == word.kind == "number" and set(gap) == {"⁇"}:
            result[-1] = replace(last, end=word.end, key=f"{last.key}⁇{word.key}")  # no range now
        elif last and gap in ("", "-", "/"):
            result[-1:] = _in_context(result[-2] if len(result) > 1 else None, last, word, english)
        else:
            result.append(word)
    return [Word(text[w.start : w.end], w.start, w.end, w.key, w.kind, language) for w in result]


def _plain(text: str) -> str:
    """Give digits, punctuation and unknown tokens one form each, of the same length."""
    text = UNKNOWN.sub(lambda token: "⁇" * len(token[0]), text.translate(PLAIN))
    return regex.sub(r"[^\D0-9]", lambda digit: str(unicodedata.decimal(digit[0], "?")), text)


@cache
def _frequency(text: str, language: str) -> float:
    return zipf_frequency(text, COUNTED[language]) if language in COUNTED else MIDDLING


def _single_words(text: str, language: str) -> Iterator[Word]:
    english = language == ENGLISH
    tokens = list((ENGLISH_TOKEN if english else TOKEN).finditer(text))
    spellings = [_Token(token[0].lower()) for token in tokens if english]
    numerals = {
        found.start: found
        for found in find_numbers(spellings, "en", 0)
        if [token[0].lower() for token in tokens[found.start : found.end]] != ["one"]
    }
    position = 0
    while position < len(tokens):
        token, previous = tokens[position], tokens[position - 1] if position else None
        start, end = token.span()
        spelling = SAME_SIGNS.get(token[0], token[0])
        if english and spelling.lower() in SCALES and previous and previous.lastgroup:
            yield Word(spelling, start, end, spelling.lower(), "content")
        elif numeral := numerals.get(position):
            position = numeral.end - 1
            yield _signed(text, start, tokens[position].end(), Decimal(str(numeral.value)))
        elif token["time"]:
            yield Word("", start, end, quantities.time_key(token[0], english), "number")
        elif notation := token.lastgroup:
            yield _signed(text, start, end, value_of(token[notation], notation, english))
        elif unit := quantities.unit_sign(spelling):
            yield Word(spelling, start, end, stem(unit), "unit")
        elif spelling[0].isalpha() or spelling.lower() in SPELLED_OUT:
            opens = not previous or previous[0] in '.!?:"“*„«¿¡⁇' or language in CAPITALISES_NOUNS
            named = spelling[0].isupper() and (not opens or _frequency(spelling, language) < RARE)
            key, kind = (_english_word if english else _other_word)(spelling, named)
            yield Word(spelling, start, end, key, kind)
        elif _is_sign(spelling):
            yield Word(spelling, start, end, spelling, "sign")
        position += 1


def _is_sign(text: str) -> bool:
    """Whether this is a mathematical sign or a picture, and not markup or a lost byte."""
    return unicodedata.category(text[0]) in ("Sm", "So") and text not in "|©®™\ufffd"


def _in_context(before: Word | None, last: Word, word: Word, english: bool) -> list[Word]:
    """Read two neighbouring words, of which the second may scale the first or be its unit."""
    lowered, unit = word.text.lower(), unit_name(word.text, english)
    if last.kind == "number" and unit in ("am", "pm") and (hour := HOUR.match(last.key)):
        return [replace(last, end=word.end, key=f"{hour[0]} {unit}")]
    if last.kind == "number" and last.key.endswith(f" {unit}"):  # "21:30 p.m."
        return [replace(last, end=word.end)]
    if english and last.kind == "number" and re.fullmatch(r"-?[\d.]+", last.key):
        paid = before and is_currency(before.text)
        if power := SCALES.get(lowered) or (paid and MONEY_SCALES.get(lowered)):
            return [_number(last.start, word.end, Decimal(last.key).scaleb(power))]
        if lowered in PARTS:
            return [_number(last.start, word.end, Decimal(last.key) / PARTS[lowered])]
    national = before and (before.kind, last.kind) == ("number", "name") and unit in MONEY
    if unit and (last.kind in ("number", "unit") or national):  # "80 Danish kroner"
        return [last, replace(word, key=stem(unit), kind="unit")]
    return [last, word]


def _signed(text: str, start: int, end: int, value: Decimal) -> Word:
    minus = MINUS.search(text, max(start - len("minus $"), 0), start)
    return _number(minus.start(), end, -value) if minus else _number(start, end, value)


def _number(start: int, end: int, value: Decimal) -> Word:
    return Word("", start, end, f"{value.normalize():f}", "number")


def _other_word(text: str, named: bool) -> tuple[str, Kind]:
    key = unicodedata.normalize("NFKC", text.casefold()).replace(".", "")
    abbreviation = text.isupper() and len(text) > 1
    return key, "name" if named or abbreviation else "content"


@cache
def _english_word(text: str, named: bool) -> tuple[str, Kind]:
    decomposed = unicodedata.normalize("NFKD", re.sub("[. ]", "", text.casefold()))
    plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    plain = SPELLED_OUT.get(plain, plain)
    if plain == "percent":
        return plain, "unit"
    kind: Kind = "content"
    if plain in NEGATIONS:
        kind = "negation"
    elif text.isupper() and len(text) > 1:
        kind = "name"
    elif plain in PRONOUNS:
        kind, plain = "pronoun", PRONOUNS[plain]
    elif plain in FUNCTION_WORDS:
        kind = "function"
    elif named:
        kind = "name"
    return plain if text.isupper() else stem(plain), kind


def claims(among: Iterable[Word]) -> list[Word]:
    """Keep the words that can be checked by rule, which are names and numbers."""
    return [word for word in among if word.kind in ("name", "number")]


def claims_in(answer: str, beyond: str, language: str = ENGLISH) -> list[str]:
    """List an answer's names and numbers that `beyond` lacks. A whole name is one claim."""
    repeated = {word.key for word in words(beyond, language)}
    last = None
    texts: list[str] = []
    for word in claims(words(answer, language)):
        if word.key in repeated:
            continue
        if last and last.kind == word.kind == "name" and answer[last.end : word.start] in " -":
            texts[-1] += answer[last.end : word.end]
        else:
            texts.append(word.text)
        last = word
    return texts
