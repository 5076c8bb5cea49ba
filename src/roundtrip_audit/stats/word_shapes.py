"""The types of a condition's `words` in results.json: what is lost, word by word."""

from typing import TypedDict

from roundtrip_audit.stats.shapes import Estimate


class GroupLoss(TypedDict):
    """One group of words, such as names. The shares count words, and the other two count pairs."""

    by: str  # "all", "class", "rarity" or "position"
    lost: Estimate
    pairs: int  # that lost such a word
    lost_in_flagged: Estimate
    flagged_pairs: int


class Pattern(TypedDict):
    """Words that are lost more often than others, in the sentences that have both."""

    by: str  # "class", "rarity" or "position"
    words: str
    others: str
    lost: int
    total: int
    others_lost: int
    others_total: int
    ratio: Estimate
    p: float  # adjusted for every pattern that was tried
    sentence: str


class Substitution(TypedDict):
    old: str
    new: str
    pairs: int


class WordLoss(TypedDict):
    pairs: int  # that were read
    sampled_from: int | None  # the condition's pairs, if only a sample of them was read
    resampled: str  # "sentences" or "documents"
    groups: dict[str, GroupLoss]
    pattern: Pattern | None
    substitutions: list[Substitution]


def substitution_name(old: str, new: str) -> str:
    """What marks.json and the explorer call a substitution."""
    return f"{old} → {new}"
