"""English text as words that can be compared across two spellings of one sentence."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from typing import Literal

import snowballstemmer
from text_to_num import Token, find_numbers
from wordfreq import zipf_frequency

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.text.units import is_currency, unit_name, unit_sign

Kind = Literal["name", "number", "unit", "sign", "negation", "content", "pronoun", "function"]

NEGATIONS = frozenset("not no never none nothing nobody neither nor nowhere without".split())
FUNCTION_WORDS = frozenset(
    """a an the this that these those it its itself who whom whose which what there here be is am
    are was were been being have has had having do does did will would shall of in on at to for
    from by with as into onto upon within about through throughout during and or but so than then
    also however yet while when where how such very just one up out""".split()
)
PERSONS = (
    "i me my myself",
    "we us our ours ourselves",
    "you your yours yourself yourselves",
    "he him his himself",
    "she her hers herself",
    "they them their theirs themselves",
)
PRONOUNS = {form: person.split()[0] for person in PERSONS for form in person.split()}
RARE = 3.7  # below this frequency, a capitalised word is taken for a name wherever it stands
SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
MONEY_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "tn": 12}
PARTS = {"thirds": 3, "quarters": 4, "fifths": 5, "eighths": 8, "tenths": 10}
SAME_SIGNS = {"<=": "≤", ">=": "≥", "⩽": "≤", "⩾": "≥", "!=": "≠", "+/-": "±", "~": "≈"}
SPELLED_OUT = {"ca": "can", "wo": "will", "sha": "shall", "n't": "not", "&": "and", "half": "0.5"}
SPELLED_OUT |= {
    month[:3]: month
    for month in "january february april august september october november december".split()
}

# One character for one, so that positions hold.
PLAIN = str.maketrans("\u2019\u2212\u2013\u2012\uff0d\u2044", "'----/")
FRACTIONS = "¼-¾⅐-⅞"
SMALL_DIGITS = "⁰¹²³⁴-⁹₀-₉"
LETTER = rf"[^\W\d_{FRACTIONS}{SMALL_DIGITS}]"
TOKEN = re.compile(
    rf"""(?P<fraction>(?:\d+\ ?)?[{FRACTIONS}]
          | (?<![\d/.])(?:\d+\ )?[1-9]/(?:[2-9]|10|16)(?![\d/]))
      | (?P<digits>\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)? | (?<![\w.,)])\.\d+ | ⁻?[{SMALL_DIGITS}]+)
        (?:(?:st|nd|rd|th|s)\b)?
      | (?:{LETTER}\.){{2,}}                       # U.S.
      | {LETTER}+(?=n't\b) | n't\b | can(?=not\b)
      | (?<=\w)'(?:s|re|ve|ll|d|m)\b | per\ cent\b
      | {LETTER}+ | [<>!]= | \+/- | \S""",
    re.VERBOSE | re.IGNORECASE,
)
# What makes the next number negative. After a word or a number, a dash joins or spans instead.
MINUS = re.compile(
    r"(?:(?<![\w,.)%°-])(?<![\d%]\s)-|(?<![\d%]\s)(?<!or\s)\bminus\s)[$¢-¥₠-⃀]?$", re.IGNORECASE
)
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
        return zipf_frequency(self.text, "en")


@dataclass
class _Token(Token):
    spelling: str

    def text(self) -> str:
        return self.spelling


def words(text: str, language: str = ENGLISH) -> list[Word]:
    """Split a text into words, less punctuation and clitics, which rarely change a fact."""
    plain = text.translate(PLAIN)
    result: list[Word] = []
    for word in _single_words(plain):
        last = result[-1] if result else None
        if last and last.text.lower() == "minus" and word.start <= last.start:
            result[-1] = word
        elif last and plain[last.end : word.start].strip() in ("", "-", "/"):
            paid = len(result) > 1 and is_currency(result[-2].text)
            result[-1:] = _in_context(last, word, paid)
        else:
            result.append(word)
    return [replace(word, text=text[word.start : word.end], language=language) for word in result]


def _single_words(text: str) -> Iterator[Word]:
    tokens = list(TOKEN.finditer(text))
    numerals = {
        found.start: found
        for found in find_numbers([_Token(token[0].lower()) for token in tokens], "en", 0)
        if [token[0].lower() for token in tokens[found.start : found.end]] != ["one"]
    }
    position = 0
    while position < len(tokens):
        token, previous = tokens[position], tokens[position - 1] if position else None
        start, end = token.span()
        spelling = SAME_SIGNS.get(token[0], token[0])
        if spelling.lower() in SCALES and previous and previous.lastgroup:
            yield Word(spelling, start, end, spelling.lower(), "content")
        elif numeral := numerals.get(position):
            position = numeral.end - 1
            yield _signed(text, start, tokens[position].end(), Decimal(str(numeral.value)))
        elif token.lastgroup:
            yield _signed(text, start, end, _value(token[token.lastgroup]))
        elif unit := unit_sign(spelling):
            yield Word(spelling, start, end, stem(unit), "unit")
        elif spelling[0].isalpha() or spelling.lower() in SPELLED_OUT:
            yield _word(spelling, start, end, not previous or previous[0] in '.!?:"“*')
        elif _is_sign(spelling):
            yield Word(spelling, start, end, spelling, "sign")
        position += 1


def _is_sign(text: str) -> bool:
    """Whether this is a mathematical sign or a picture, and not markup or a lost byte."""
    return unicodedata.category(text[0]) in ("Sm", "So") and text not in "|©®™\ufffd"


def _value(digits: str) -> Decimal:
    spaced = re.sub(f"(?=[{FRACTIONS}])", " ", digits.replace(",", ""))
    parts = unicodedata.normalize("NFKC", spaced).translate(PLAIN).split()
    ratios = (part.partition("/") for part in parts)
    return sum((Decimal(top) / Decimal(bottom or 1) for top, _, bottom in ratios), Decimal())


def _in_context(last: Word, word: Word, paid: bool) -> list[Word]:
    """Read two neighbouring words, of which the second may scale the first or be its unit."""
    lowered = word.text.lower()
    if last.kind == "number":
        if power := SCALES.get(lowered) or (paid and MONEY_SCALES.get(lowered)):
            return [_number(last.start, word.end, Decimal(last.key).scaleb(power))]
        if lowered in PARTS:
            return [_number(last.start, word.end, Decimal(last.key) / PARTS[lowered])]
    if last.kind in ("number", "unit") and (unit := unit_name(word.text)):
        return [last, replace(word, key=stem(unit), kind="unit")]
    return [last, word]


def _signed(text: str, start: int, end: int, value: Decimal) -> Word:
    minus = MINUS.search(text, max(start - len("minus $"), 0), start)
    return _number(minus.start(), end, -value) if minus else _number(start, end, value)


def _number(start: int, end: int, value: Decimal) -> Word:
    return Word("", start, end, f"{value.normalize():f}", "number")


def _word(text: str, start: int, end: int, opens_sentence: bool) -> Word:
    decomposed = unicodedata.normalize("NFKD", re.sub("[. ]", "", text.casefold()))
    plain = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    plain = SPELLED_OUT.get(plain, plain)
    if plain == "percent":
        return Word(text, start, end, plain, "unit")
    kind: Kind = "content"
    if plain in NEGATIONS:
        kind = "negation"
    elif text.isupper() and len(text) > 1:
        kind = "name"
    elif plain in PRONOUNS:
        kind, plain = "pronoun", PRONOUNS[plain]
    elif plain in FUNCTION_WORDS:
        kind = "function"
    elif text[0].isupper() and (not opens_sentence or zipf_frequency(text, "en") < RARE):
        kind = "name"
    return Word(text, start, end, plain if text.isupper() else stem(plain), kind)


def claims(among: Iterable[Word]) -> list[Word]:
    """Keep the words that can be checked by rule, which are names and numbers."""
    return [word for word in among if word.kind in ("name", "number")]


def claims_in(answer: str, beyond: str) -> list[str]:
    """List an answer's names and numbers that `beyond` lacks. A whole name is one claim."""
    repeated = {word.key for word in words(beyond)}
    last = None
    texts: list[str] = []
    for word in claims(words(answer)):
        if word.key in repeated:
            continue
        if last and last.kind == word.kind == "name" and answer[last.end : word.start] in " -":
            texts[-1] += answer[last.end : word.end]
        else:
            texts.append(word.text)
        last = word
    return texts
