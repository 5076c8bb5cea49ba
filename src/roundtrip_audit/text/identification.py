"""Which language a text is in, and which of SONAR's languages a name or a code stands for."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import regex
from langcodes import Language, closest_supported_match, find, standardize_tag, tag_is_valid
from language_data.names import load_trie, normalize_name
from language_data.util import data_filename

from roundtrip_audit.config.languages import ENGLISH, LANGUAGES

CONFIDENT = 0.8
FEWEST_BYTES = 20  # of letters, outside capitalised words. A Chinese character has three.
NAMES_AND_SIGNS = regex.compile(r"\p{Lu}\p{LC}*|\P{L}")
CHARACTERS_READ = 200
SAME_LANGUAGE = 6  # CLDR's distance between two regions' forms of one language is below this
VARIETIES = {"pbt": "ps", "quy": "qu", "fuv": "ff", "taq": "tmh"}  # which CLDR keeps apart
FEWEST_BYTES_AMONG_OTHERS = 5  # where a wrong guess costs a model's choice, and not a label
# The odds by which a text must be unlike the expected language, in an even mix and at most.
BENEFIT_OF_DOUBT, MOST_BENEFIT = 20, 100
RULED_OUT = 1000  # the odds at which any guess is better than the expected language
STRAY_SHARE, MOST_STRAYS = 0.005, 20  # a language with fewer texts than both is only quoted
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
def _english_names() -> dict[str, str]:
    """The tag of each name. `langcodes.find` is looser: it takes Java for Javanese."""
    trie = load_trie(data_filename("trie/en/name_to_language.marisa"))
    known = {name: tag.decode() for name, tag in trie.items()}
    return known | {normalize_name(language_name(code)): code for code in LANGUAGES}


@cache
def sonar_code(name: str) -> str | None:
    """SONAR's code for a language that is written as deu_Latn, de, deu, de-AT or German."""
    if name in LANGUAGES:
        return name
    with suppress(ValueError, LookupError):
        tag = name if tag_is_valid(name) else _tag_of(name)
        if tag in LANGUAGES:
            return tag
        tag = standardize_tag(tag, macro=True)
        if match := closest_supported_match(tag, [*_tags()], SAME_LANGUAGE):
            return _tags()[match]
        # SONAR may have it in another script, or as the one variety of a macrolanguage.
        wanted = Language.get(tag).language or NO_LANGUAGE
        for known, code in _tags().items():
            if wanted in (Language.get(known).language, VARIETIES.get(code[:3])):
                return code
    return None


def _tag_of(name: str) -> str:
    """The tag of a language's English name or its own, or LookupError."""
    for form in map(normalize_name, (name, name.partition("(")[0])):
        if form in _english_names():
            return _english_names()[form]
    if (found := find(name)).autonym().casefold() != name.casefold():
        raise LookupError(name)
    return found.to_tag()


def language_name(code: str) -> str:
    """The English name, with the script if SONAR has the language in two."""
    several = sum(other[:3] == code[:3] for other in LANGUAGES) > 1
    name = Language.get(code if several else code[:3]).display_name()
    return name.removesuffix(" (individual language)")


def kin(code: str) -> str:
    """A value that is equal for languages which `identify` can't tell apart."""
    return GROUPS.get(code[:3], code[:3])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # Classes that SONAR lacks, such as Nigerian Pidgin and Wu, only draw texts from their kin.
    identifier.set_languages([NO_LANGUAGE, *filter(sonar_code, identifier.labels)])
    # That leaves the table in column order and half precision, in which a row is slow to read.
    identifier.nb_ptc = identifier.nb_ptc.astype("float32", order="C")
    return identifier


def can_identify(code: str) -> bool:
    return code[:3] in {known[:3] for known in map(sonar_code, _identifier().labels) if known}


def identify(
    text: str, expected: str | None = None, fewest_bytes: int = FEWEST_BYTES
) -> str | None:
    """SONAR's code for the text's language, or None if it is short, mostly names, or in doubt.

    The `expected` language needs only to be the likeliest.
    """
    text = text[:CHARACTERS_READ]
    first = _identifier().classify(text)  # which spares ranking every language
    leading = [first] if first[1] >= CONFIDENT else _identifier().rank(text)[:3]
    ranked = [(sonar_code(label), chance) for label, chance in leading]
    if not (best := ranked[0][0]):
        return None
    if expected and kin(best) == kin(expected):
        return expected
    chance = sum(chance for code, chance in ranked if code and kin(code) == kin(best))
    letters = NAMES_AND_SIGNS.sub("", text)
    return best if chance >= CONFIDENT and len(letters.encode()) >= fewest_bytes else None


def _best_guess(text: str, expected: str) -> str | None:
    """The likeliest language, even if its neighbours are close, where `expected` is ruled out."""
    ranked = [(sonar_code(name), odds) for name, odds in _identifier().rank(text[:CHARACTERS_READ])]
    own = sum(chance for code, chance in ranked if code and kin(code) == kin(expected))
    lettered = len(NAMES_AND_SIGNS.sub("", text).encode()) >= FEWEST_BYTES_AMONG_OTHERS
    return ranked[0][0] if lettered and ranked[0][1] > RULED_OUT * own else None


def identify_each(texts: Iterable[str], expected: str = ENGLISH) -> dict[str, str]:
    """The language of each text of one collection.

    A short text says little by itself, so each language's chance is weighted by the number of
    texts that are clearly in it.
    """
    clear = {text: identify(text, None, FEWEST_BYTES_AMONG_OTHERS) for text in dict.fromkeys(texts)}
    counts = Counter(filter(None, clear.values()))
    if not counts and (together := _best_guess(" ".join(clear), expected)):  # each is too short
        counts[together] = len(clear)
    weights = Counter(map(kin, counts.elements()))
    own, fewest = weights.pop(kin(expected), 0), min(STRAY_SHARE * len(clear), MOST_STRAYS)
    if not (weights := Counter({group: n for group, n in weights.items() if n >= fewest})):
        return dict.fromkeys(clear, expected)
    weights[kin(expected)] = min(BENEFIT_OF_DOUBT * own + 1, MOST_BENEFIT * max(weights.values()))
    commonest = {kin(code): code for code, _ in reversed(counts.most_common())}
    commonest[kin(expected)] = expected

    def language(text: str) -> str:
        if code := clear[text]:
            return commonest[kin(code)] if kin(code) in weights else expected
        odds = dict.fromkeys(weights, 0.0)
        for label, chance in _identifier().rank(text[:CHARACTERS_READ]):
            if (code := sonar_code(label)) and kin(code) in odds:
                odds[kin(code)] += chance * weights[kin(code)]
        return commonest[max(odds, key=odds.__getitem__)]

    return {text: language(text) for text in clear}
