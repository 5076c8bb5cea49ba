"""Numbers in digits, and their units and currencies, by every way of writing them."""

import re
import unicodedata
from decimal import Decimal
from pathlib import Path

from roundtrip_audit.readers.schema import read_yaml

PREFIXES = {"": "", "n": "nano", "μ": "micro", "m": "milli", "c": "centi", "k": "kilo"}
PREFIXES |= {"K": "kilo", "M": "mega", "G": "giga", "T": "tera"}
METRIC = {"m": "meter", "g": "gram", "l": "liter", "L": "liter", "s": "second", "W": "watt"}
METRIC |= {"Wh": "watthour", "V": "volt", "J": "joule", "Hz": "hertz", "B": "byte", "b": "bit"}
# Case matters here: a mW is not a MW.
SYMBOLS = {p + s: prefix + unit for p, prefix in PREFIXES.items() for s, unit in METRIC.items()}
SYMBOLS |= {"C": "celsius", "F": "fahrenheit", "K": "kelvin", "h": "hour"}
POWERS = {"": 0, "nano": -9, "micro": -6, "milli": -3, "centi": -2, "kilo": 3, "mega": 6}
POWERS |= {"giga": 9, "tera": 12}
# Each unit that is an exact multiple of another, with that base unit and the multiple.
SIZES = {p + u: (u, Decimal(10) ** power) for p, power in POWERS.items() for u in METRIC.values()}
SIZES |= {u: ("second", Decimal(n)) for u, n in [("minute", 60), ("hour", 3600), ("day", 86400)]}
SIZES |= {"week": ("second", Decimal(7 * 86400))}
SIZES |= {u: ("month", Decimal(n)) for u, n in [("month", 1), ("year", 12), ("decade", 120)]}
SIGNS = {"%": "percent", "‰": "permille", "°": "degree", "℃": "celsius", "℉": "fahrenheit"}
SIGNS |= {"\u2032": "foot", "\u2033": "inch"}
_SPELLINGS = read_yaml(Path(__file__).with_suffix(".yaml"))
NAMES = {name: name for name in SYMBOLS.values()}
NAMES |= {form: unit[0] for units in _SPELLINGS.values() for unit in units for form in unit}
MONEY = frozenset(unit[0] for unit in _SPELLINGS["currencies"])

FRACTIONS = "¼-¾⅐-⅞"
RAISED = "⁰¹²³⁴-⁹"
# "340 000" is one number, and "3 8 140" and "101 205 310" are lists.
SPACED = r"""(?<!\b\d{1,3}\ ) (?:[1-9]\d?(?:\ \d{3})+ | [1-9]\d\d\ \d{3}(?:\ 000)*)
    (?!\d|\ \d{1,3}\b)"""
ENGLISH_DIGITS = rf"(?:{SPACED} | \d+(?:,\d{{3}}(?!\d))*) (?:\.\d+)?"
# Elsewhere a comma or a point before three digits groups them, and any other starts the decimals.
THOUSANDS = r"[1-9]\d{0,2}(?:,\d\d(?=,))*(?:[.,']\d{3}(?!\d))+"
OTHER_DIGITS = rf"(?<!\d[.,]) (?:{SPACED} | {THOUSANDS} | \d+) (?:[.,]\d+(?![.,]?\d))? | \d+"


def is_currency(text: str) -> bool:
    return len(text) == 1 and unicodedata.category(text) == "Sc"


def unit_sign(text: str) -> str | None:
    """Name the unit that a sign stands for wherever it is."""
    if not is_currency(text):
        return SIGNS.get(text)
    # Unicode calls them "YEN SIGN", "INDIAN RUPEE SIGN" and so on.
    name = unicodedata.name(text).lower().removesuffix(" sign").split()[-1]
    return NAMES.get(name, name)


def unit_name(text: str, english: bool = True) -> str | None:
    """Name the unit that a word stands for when it follows a quantity."""
    plain = text.lower().replace(".", "").replace("metre", "meter").replace("litre", "liter")
    symbol = SYMBOLS.get(unicodedata.normalize("NFKC", text))
    if symbol or not english:
        return symbol
    return NAMES.get(plain) or NAMES.get(plain.removesuffix("s"))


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
