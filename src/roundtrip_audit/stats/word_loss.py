"""The shares of words that are lost.

The table has a row for each word of substance: its `pair`, its `document` (or else its sentence),
its `kind` (one of `CLASSES`), whether it is `rare` or `common` (neither, if that is unknown), its
`place` from 1 in a text of `length` words, whether it was `lost`, and how many `flagged` pairs its
own stands for.
"""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd

from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share, spanning, wilson
from roundtrip_audit.stats.shapes import Estimate, GroupLoss

ALL = "all words"
NAMES, NUMBERS, NEGATIONS, OTHER = CLASSES = "names", "numbers", "negations", "other words"
PLACES = (0, 10, 25, 50, 75)  # each bin starts after one of these


def groups(words: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Each group of words: the trait that defines it, its name, and a mask of its members."""
    yield "all", ALL, pd.Series(True, words.index)
    for kind in CLASSES:
        yield "class", kind, words.kind == kind
    for noun, among in (("words", True), (NAMES, words.kind == NAMES)):
        for rarity in ("rare", "common"):
            yield "rarity", f"{rarity} {noun}", words[rarity] & among
    for low, high in pairwise(PLACES):
        yield "position", f"words {low + 1}-{high}", words.place.between(low + 1, high)
    yield "position", f"after word {PLACES[-1]}", words.place > PLACES[-1]


def group_losses(words: pd.DataFrame) -> dict[str, GroupLoss]:
    """The share of each group that is lost, in all pairs and in the flagged ones."""
    everywhere, in_flagged = Design(words), Design(words, words.flagged)
    rated = (words.rare | words.common).any()
    found: dict[str, GroupLoss] = {}
    for by, name, members in groups(words):
        unrated = by == "rarity" and not rated
        none = "no word frequencies for this language" if unrated else "no such words were found"
        lost, losing = words.lost[members], words[members & words.lost]
        found[name] = {
            "by": by,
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
