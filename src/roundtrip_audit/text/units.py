"""Units and currencies, by every way of writing them."""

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
