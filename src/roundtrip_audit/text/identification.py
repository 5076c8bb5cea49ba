"""Which language a text is in, and which of SONAR's languages a name or a code stands for."""

from contextlib import suppress
from functools import cache
from typing import Any

import regex
from langcodes import Language, closest_supported_match, find, standardize_tag, tag_is_valid

from roundtrip_audit.config.languages import LANGUAGES

CONFIDENT = 0.8
FEWEST_BYTES = 20  # of letters, outside capitalised words. A Chinese character has three.
NAMES_AND_SIGNS = regex.compile(r"\p{Lu}\p{LC}*|\P{L}")
CHARACTERS_READ = 200
SAME_LANGUAGE = 6  # CLDR's distance between two regions' forms of one language is below this
NO_LANGUAGE = "zxx"  # the identifier's class for numbers, markup and code
# One sentence is too little to tell these apart, so each group counts as one language.
NEIGHBOURS = (
    *("nob nno dan", "zho yue", "hrv bos srp", "ind zsm", "arb ary arz", "zul xho", "sot nso"),
    *("lvs ltg", "tur crh", "spa glg"),
)
GROUPS = {code: group for group in NEIGHBOURS for code in group.split()}


@cache
def _tags() -> dict[str, str]:
    """SONAR's codes by their standard tags, in which Korean has no script."""
    return {standardize_tag(code.removesuffix("_Hang"), macro=True): code for code in LANGUAGES}


@cache
def sonar_code(name: str) -> str | None:
    """SONAR's code for a language that is written as deu_Latn, de, deu, de-AT or German."""
    if name in LANGUAGES:
        return name
    with suppress(ValueError, LookupError):
        if not tag_is_valid(name):
            found = find(name)  # which is loose: it takes Java for Javanese
            if name.casefold() not in (found.display_name().casefold(), found.autonym().casefold()):
                return None
            name = found.to_tag()
        tag = standardize_tag(name, macro=True)
        return _tags().get(closest_supported_match(tag, [*_tags()], SAME_LANGUAGE) or "")
    return None


def language_name(code: str) -> str:
    """The English name, with the script if SONAR has the language in two."""
    several = sum(other[:3] == code[:3] for other in LANGUAGES) > 1
    return Language.get(code if several else code[:3]).display_name()


def kin(code: str) -> str:
    """A value that is equal for languages which `identify` can't tell apart."""
    return GROUPS.get(code[:3], code[:3])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Classes that SONAR lacks, such as Nigerian Pidgin and Wu, only draw texts from their kin.
    identifier.set_languages([NO_LANGUAGE, *filter(sonar_code, identifier.labels)])
    return identifier


def can_identify(code: str) -> bool:
    return code[:3] in {known[:3] for known in map(sonar_code, _identifier().labels) if known}


def identify(text: str, expected: str | None = None) -> str | None:
    """SONAR's code for the text's language, or None if it is short, mostly names, or in doubt.

    The `expected` language needs only to be the likeliest.
    """
    text = text[:CHARACTERS_READ]
    ranked = [(sonar_code(label), chance) for label, chance in _identifier().rank(text)[:3]]
    if not (best := ranked[0][0]):
        return None
    if expected and kin(best) == kin(expected):
        return expected
    chance = sum(chance for code, chance in ranked if code and kin(code) == kin(best))
    letters = NAMES_AND_SIGNS.sub("", text)
    return best if chance >= CONFIDENT and len(letters.encode()) >= FEWEST_BYTES else None
