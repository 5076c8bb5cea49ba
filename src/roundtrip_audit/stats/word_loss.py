"""The shares of words that are lost, from a table with a row for each word of substance.

Its columns are the word's `pair`, its `document` (or else its sentence), its `kind` (one of
`CLASSES`), whether it is `rare` or `common` (neither, if that is unknown), its `place` from 1 in a
text of `length` words, whether it was `lost`, and how many `flagged` pairs its own stands for.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share, spanning, wilson
from roundtrip_audit.stats.shapes import Estimate, GroupLoss

ALL = "all words"
NAMES, NUMBERS, NEGATIONS, OTHER = CLASSES = "names", "numbers", "negations", "other words"
PLACES = (0, 10, 25, 50, 75)  # each bin starts after one of these


class Group(NamedTuple):
    by: str
    name: str
    members: pd.Series


def groups(words: pd.DataFrame) -> Iterator[Group]:
    yield Group("all", ALL, pd.Series(True, words.index))
    for kind in CLASSES:
        yield Group("class", kind, words.kind == kind)
    for noun, among in (("words", True), (NAMES, words.kind == NAMES)):
        for rarity in ("rare", "common"):
            yield Group("rarity", f"{rarity} {noun}", words[rarity] & among)
    for low, high in pairwise(PLACES):
        yield Group("position", f"words {low + 1}-{high}", words.place.between(low + 1, high))
    yield Group("position", f"after word {PLACES[-1]}", words.place > PLACES[-1])


def group_losses(words: pd.DataFrame) -> dict[str, GroupLoss]:
    """The share of each group that is lost, in all pairs and in the flagged ones."""
    everywhere, in_flagged = Design(words), Design(words, words.flagged)
    rated = (words.rare | words.common).any()
    found: dict[str, GroupLoss] = {}
    for group in groups(words):
        unrated = group.by == "rarity" and not rated
        none = "no word frequencies for this language" if unrated else "no such words were found"
        lost, losing = words.lost[group.members], words[group.members & words.lost]
        found[group.name] = {
            "by": group.by,
            "lost": _share(lost, everywhere, none),
            "pairs": losing.pair.nunique(),
            "lost_in_flagged": _share(lost, in_flagged, none),
            "flagged_pairs": losing.pair[losing.flagged > 0].nunique(),
        }
    return found


def _share(lost: pd.Series, design: Design, if_empty: str) -> Estimate:
    """The share of words lost. At 0 or 1, the interval counts each document as one observation."""
    found = share(lost, design, if_empty)
    if found["value"] not in (0, 1):
        return found
    return spanning(found, wilson(found["value"] or 0, found.get("documents", 1)))


def substitution_name(old: str, new: str) -> str:
    """The name of a substitution in marks.json and in the explorer."""
    return f"{old} → {new}"
