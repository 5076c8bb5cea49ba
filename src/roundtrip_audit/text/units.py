"""Units and currencies, by every way of writing them."""

import unicodedata

PREFIXES = {"": "", "n": "nano", "μ": "micro", "m": "milli", "c": "centi", "k": "kilo"}
PREFIXES |= {"K": "kilo", "M": "mega", "G": "giga", "T": "tera"}
METRIC = {"m": "meter", "g": "gram", "l": "liter", "L": "liter", "s": "second", "W": "watt"}
METRIC |= {"Wh": "watthour", "V": "volt", "J": "joule", "Hz": "hertz", "B": "byte", "b": "bit"}
# Case matters here: a mW is not a MW.
SYMBOLS = {p + s: prefix + unit for p, prefix in PREFIXES.items() for s, unit in METRIC.items()}
SYMBOLS |= {"C": "celsius", "F": "fahrenheit", "K": "kelvin", "h": "hour"}
SIGNS = {"%": "percent", "‰": "permille", "°": "degree", "℃": "celsius", "℉": "fahrenheit"}
SIGNS |= {"\u2032": "foot", "\u2033": "inch"}
SPELLINGS = """
    inch inches, foot feet ft, yard yd, mile mi, acre, hectare ha, ounce oz,
    ton tonne, gallon gal, pint, kilogram kilo kg, kilometer km, second sec, minute min, hour hr,
    day, week wk, month, year yr, decade, century centuries, am, pm, bc bce, ad ce, mph, kph kmh,
    degree, celsius centigrade, fahrenheit, kelvin, percent pct, calorie cal kcal,
"""
CURRENCIES = """
    pound lb gbp quid, dollar usd buck, cent, penny pence, euro eur, yen jpy, yuan renminbi rmb cny,
    rupee inr, ruble rouble, franc chf, peso, lira lire, shekel sheqel, naira, won krw, baht, dong,
    krone kroner krona kronor kronur koruna crown kr nok dkk sek czk, zloty złoty zlotych pln, rand,
    forint, hryvnia, leu lei, lev leva, dinar, dirham, riyal rial, rupiah, ringgit, taka, shilling,
    reais brl, cedi, birr, tenge, lari, peseta, guilder, drachma, bitcoin btc
"""
NAMES = {name: name for name in SYMBOLS.values()}
NAMES |= {
    form: group.split()[0]
    for group in (SPELLINGS + CURRENCIES).split(",")
    for form in group.split()
}
MONEY = frozenset(group.split()[0] for group in CURRENCIES.split(","))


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
