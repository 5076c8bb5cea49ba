"""The shares of words that are lost, from a table with a row for each word of substance.

Its columns are the word's `pair`, the `cluster` that is resampled with it, its `kind` (one of
`CLASSES`), whether it is `rare` or `common` (neither, if that is unknown), its `place` from 1 in a
text of `length` words, whether it was `lost`, and whether its pair is `flagged`.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roundtrip_audit.stats.intervals import bootstrapped, proportion, resampled, spanning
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


def group_losses(words: pd.DataFrame, resamples: int, seed: int) -> dict[str, GroupLoss]:
    """The share of each group that is lost, in all pairs and in the flagged ones."""
    each = list(groups(words))
    cells = [group.members & among for group in each for among in (True, words.flagged)]
    cluster = pd.factorize(words.cluster)[0]
    # (lost or all, cell, cluster)
    counts = np.array([[np.bincount(cluster, c & x) for c in cells] for x in (words.lost, True)])
    drawn = np.array([counts @ times for times in resampled(counts.shape[2], resamples, seed)])
    with np.errstate(invalid="ignore"):
        replicates = drawn[:, 0] / drawn[:, 1]
    rated = (words.rare | words.common).any()
    found: dict[str, GroupLoss] = {}
    for at, group in zip(range(0, len(cells), 2), each, strict=True):
        unrated = group.by == "rarity" and not rated
        none = "no word frequencies for this language" if unrated else "no such words were found"
        found[group.name] = {
            "by": group.by,
            "lost": _share(counts[:, at], replicates[:, at], none),
            "pairs": words.pair[cells[at] & words.lost].nunique(),
            "lost_in_flagged": _share(counts[:, at + 1], replicates[:, at + 1], none),
            "flagged_pairs": words.pair[cells[at + 1] & words.lost].nunique(),
        }
    return found


def _share(counts: NDArray[np.float64], replicates: NDArray[np.float64], if_empty: str) -> Estimate:
    """A bootstrap interval, widened to Wilson's, since a few losses resample too narrowly."""
    by_word = proportion(counts[0].sum(), counts[1].sum(), if_empty)
    if (value := by_word["value"]) is None:
        return by_word
    by_cluster = bootstrapped(value, replicates)
    if by_cluster["low"] is None:  # as at none or all, where each cluster counts just once
        clusters = int(np.count_nonzero(counts[1]))
        by_cluster = proportion(round(value * clusters), clusters)
    return spanning(by_word, by_cluster)


def substitution_name(old: str, new: str) -> str:
    """What marks.json and the explorer call a substitution."""
    return f"{old} → {new}"
