"""Splitting a paragraph into whole sentences."""

from collections.abc import Iterator
from functools import cache

import regex
import sentencex
from langcodes import standardize_tag

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.corpus.filters import ends_sentence
from roundtrip_audit.readers.text import tidy

# These scripts end a sentence as they end a clause: with a space or, in Tibetan, a shad.
UNSPLITTABLE = ("Thai", "Laoo", "Tibt")
HIDDEN_POINT = "@\ue000@"  # stands for wikitext's decimal point, at which the splitter would cut
# Ends that sentencex misses: Khmer's, but for the two in its "etc.", and the Greek question mark.
FURTHER_ENDS = regex.compile(r"""(?<=[។៕\u037e][»”")]*)(?<!។ល។)(?!ល។|[»”")])""")
POINTED_ORDINALS = {
    *"azj bos ces crh dan deu est eus fao fin hrv hun isl ltg ltz lvs nno nob pol".split(),
    *"slk slv srp szl tur".split(),
}
ORDINAL = regex.compile(r"(?<![\w.,:])(?:\d{1,3}|[IVX]+|\d\d?\.\d\d?)\.\s*$")
# An initial, letters with points between them, or a word without a vowel.
ABBREVIATION = regex.compile(
    r"(?<!\S)(?:\p{Lu}|(?:\p{L}{1,3}\.)+\p{L}{1,3}|[b-df-hj-np-tv-xzčřšśž]{1,4})\.\s*$"
)
BEFORE_A_NUMBER = regex.compile(r"(?<!\S)\p{L}{1,3}\.\s*$")  # "ca. 300", "Nr. 5"


def split_sentences(paragraph: str, language: str) -> Iterator[str]:
    text = " ".join(paragraph.split()).replace("@.@", HIDDEN_POINT)
    pieces = sentencex.segment(_splitter_code(language), text)
    if language != ENGLISH:
        parts = [part for piece in pieces for part in FURTHER_ENDS.split(piece) if part]
        runs: list[list[str]] = []
        for part in parts:
            if runs and _runs_on(runs[-1][-1], part.lstrip(), language):
                runs[-1].append(part)
            else:
                runs.append([part])
        pieces = list(map("".join, runs))
    return filter(None, (tidy(piece.replace(HIDDEN_POINT, "@.@")) for piece in pieces))


@cache
def _splitter_code(language: str) -> str:
    return standardize_tag(language[:3], macro=True).partition("-")[0]


def _runs_on(before: str, after: str, language: str) -> bool:
    """Whether a split may lie within a sentence. Two joined sentences are better than a half."""
    if not before.strip():
        return False
    lower_case = after[:1].islower() and not language.endswith("Geor")  # Georgian has no capitals
    return bool(
        lower_case
        or not ends_sentence(before)
        or ABBREVIATION.search(before)
        or (after[:1].isdigit() and BEFORE_A_NUMBER.search(before))
        or (language[:3] in POINTED_ORDINALS and ORDINAL.search(before))
    )
