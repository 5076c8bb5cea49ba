"""Numbers as they are written in digits, and the keys by which they are compared."""

import re
import unicodedata
from decimal import Decimal

FRACTIONS = "¼-¾⅐-⅞"
RAISED = "⁰¹²³⁴-⁹"
# "340 000" is one number, and "3 8 140" and "101 205 310" are lists.
SPACED = r"""(?<!\b\d{1,3}\ ) (?:[1-9]\d?(?:\ \d{3})+ | [1-9]\d\d\ \d{3}(?:\ 000)*)
    (?!\d|\ \d{1,3}\b)"""
ENGLISH_DIGITS = rf"(?:{SPACED} | \d+(?:,\d{{3}}(?!\d))*) (?:\.\d+)?"
# Elsewhere a comma or a point before three digits groups them, and any other starts the decimals.
THOUSANDS = r"[1-9]\d{0,2}(?:,\d\d(?=,))*(?:[.,']\d{3}(?!\d))+"
OTHER_DIGITS = rf"(?<!\d[.,]) (?:{SPACED} | {THOUSANDS} | \d+) (?:[.,]\d+(?![.,]?\d))? | \d+"


def numeral_pattern(english: bool) -> str:
    """Write a verbose pattern for the `regex` package, with a named group for each notation."""
    return rf"""(?P<time>(?<!\d:)(?:[01]?\d|2[0-3])
            (?::[0-5]\d(?!:?\d) | \.[0-5]\d(?=\ ?[ap]\.?m\b)))
      | (?P<power>[1-9]\d{{0,8}}(?:\.\d+)?
            (?:⁻?[{RAISED}]{{1,3}} | \^-?\d{{1,3}}(?!\d) | \^[({{]-?\d{{1,3}}[)}}]))
      | (?P<fraction>(?:\d+\ ?)?[{FRACTIONS}]
            | (?<![\d/.])(?:\d+[ -])?[1-9]/(?:[2-9]|10|16)(?![\d/]))
      | (?P<digits>{ENGLISH_DIGITS if english else OTHER_DIGITS}
            | (?<![\w.,)])\.\d+ | ⁻?[{RAISED}₀-₉]+)"""


def value_of(written: str, notation: str, english: bool) -> Decimal:
    """Read what one of the pattern's groups, other than a time, has matched."""
    if notation == "power":
        base, exponent = re.findall(r"-?[\d.]+", _flat(re.sub(f"[⁻{RAISED}]+", r"^\g<0>", written)))
        return Decimal(base) ** int(exponent)
    if notation == "fraction":
        parts = re.split("[ -]+", _flat(re.sub(f"(?<=\\d)(?=[{FRACTIONS}])", " ", written)))
        ratios = (part.partition("/") for part in parts)
        return sum((Decimal(top) / Decimal(bottom or 1) for top, _, bottom in ratios), Decimal())
    if not english:
        whole = re.sub(f"^{THOUSANDS}", lambda found: re.sub(r"\D", "", found[0]), written)
        written = whole.replace(",", ".")
    return Decimal(re.sub("[, ]", "", _flat(written)))


def time_key(written: str, english: bool) -> str:
    """Give "21:30" the key of "9:30 p.m.", and "6:00" that of "6"."""
    hour, minutes = int(written[:-3]), f":{written[-2:]}".removesuffix(":00")
    if english and (hour > 12 or written[0] == "0"):
        return f"{hour % 12 or 12}{minutes} {'pm' if hour > 12 else 'am'}"
    return f"{hour}{minutes}"


def _flat(written: str) -> str:
    return unicodedata.normalize("NFKC", written).replace("\u2212", "-").replace("\u2044", "/")
