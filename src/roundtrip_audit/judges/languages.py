"""The language in which each pair is judged, and signs that its texts are in another."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import TypedDict

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.notices import warn
from roundtrip_audit.records import Pair, Verdict
from roundtrip_audit.text.identification import (
    can_identify,
    identify,
    identify_each,
    kin,
    language_name,
    sonar_code,
)

MOST_CHRF = 70  # texts that are more alike than this share their language, or are mostly names
SAMPLE = 1000  # originals of each stated language
FOREIGN_SHARE = 0.05  # of that sample, since prose quotes another language now and then


class Notice(TypedDict):
    finding: str  # a sentence that a paper can quote
    advice: str


def with_languages(pairs: Sequence[Pair], setting: str | None) -> list[Pair]:
    """Give one file's pairs a detected language wherever the user named none.

    If every detected language is English, the pairs are returned unchanged.
    """
    found = identify_each(pair.original for pair in pairs if not (setting or pair.language))
    if set(found.values()) <= {ENGLISH}:
        return list(pairs)
    return [replace(pair, language=pair.language or found[pair.original]) for pair in pairs]


def language_of(pair: Pair, setting: str | None = None) -> str:
    return (pair.language and sonar_code(pair.language)) or setting or ENGLISH


def shared_language(pairs: Sequence[Pair], setting: str) -> str:
    """The language that all the pairs are in, or else the setting's."""
    first, *others = {language_of(pair, setting) for pair in pairs}
    return setting if others else first


def translated(pairs: Sequence[Pair], setting: str) -> dict[Pair, Verdict]:
    """A `garbled` verdict for each pair whose output is clearly not in its original's language."""
    found = {}
    for pair in pairs:
        if pair.chrf > MOST_CHRF or not (output := identify(pair.reconstruction)):
            continue
        stated = language_of(pair, setting)
        original = identify(pair.original, stated)
        if original and kin(original) != kin(output) and can_identify(stated):
            names = language_name(original), language_name(output)
            reason = "the original is in {}, but the output is in {}".format(*names)
            words = [f"{pair.original} → {pair.reconstruction}"]
            found[pair] = Verdict("garbled", 1.0, reason, words)
    return found


def check_languages(
    pairs: Sequence[Pair], setting: str, strays: dict[Pair, Verdict]
) -> list[Notice]:
    """Warn of each language problem, and return the notices. `strays` come from `translated`."""
    notices = [*_unknown(pairs, setting), *_misstated(pairs, setting)]
    if strays:
        first, verdict = next(iter(strays.items()))
        finding = (
            f"In {sum(pair in strays for pair in pairs):,} of {len(pairs):,} pairs, the output "
            "seems to be in another language than its original."
        )
        notices.append(
            Notice(finding=finding, advice=f"The first is {first.id}: {verdict.reason}.")
        )
    for notice in notices:
        warn(f"{notice['finding']} {notice['advice']}")
    return notices


def _unknown(pairs: Sequence[Pair], setting: str) -> Iterator[Notice]:
    if unknown := [pair for pair in pairs if pair.language and not sonar_code(pair.language)]:
        yield Notice(
            finding=f"In {len(unknown):,} of {len(pairs):,} pairs, the `language` column names "
            f"none of SONAR's languages, so we took them to be in {language_name(setting)}.",
            advice=f"The first is {unknown[0].id}, with {unknown[0].language!r:.40}. Write a "
            "language as deu_Latn, de or German, or rename the column.",
        )


def _misstated(pairs: Sequence[Pair], setting: str) -> Iterator[Notice]:
    originals: dict[tuple[str, bool], dict[str, None]] = defaultdict(dict)
    for pair in pairs:
        in_column = bool(pair.language and sonar_code(pair.language))
        originals[language_of(pair, setting), in_column][pair.original] = None
    for (stated, in_column), texts in originals.items():
        sample = list(texts)[:: ceil(len(texts) / SAMPLE)]
        found = Counter(filter(None, map(identify, sample)))
        if not found and (together := identify(" ".join(sample))):  # each alone is too short
            found[together] = len(sample)
        others = [code for code, _ in found.most_common() if kin(code) != kin(stated)]
        count = sum(found[code] for code in others)
        if count < FOREIGN_SHARE * len(sample) or not can_identify(stated):
            continue
        advice = "Give each row's language in the pairs file's `language` column."
        if not in_column and found[others[0]] > found.total() / 2:
            advice = f"Set `language: {others[0]}`."
        names = ", ".join(map(language_name, others[:3])) + (" and others" if others[3:] else "")
        yield Notice(
            finding=f"Of {len(sample):,} originals that were checked, {count:,} seem not to be in "
            f"{language_name(stated)}, as stated, but in {names}.",
            advice=advice,
        )
