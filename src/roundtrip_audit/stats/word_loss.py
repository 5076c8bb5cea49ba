"""The shares of words that are lost, and the search for the words that are lost most.

The table has a row for each word of substance: its `pair`, its `document` (or else its sentence),
its `kind` (one of `CLASSES`), whether it is `rare` or `common` (neither, if that is unknown), its
`place` from 1 in a text of `length` words, whether it was `lost`, and how many `flagged` pairs its
own stands for.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import ALPHA, Design
from roundtrip_audit.stats.intervals import estimate, share, spanning, undefined, wilson
from roundtrip_audit.stats.shapes import Estimate, GroupLoss

ALL = "all words"
NAMES, NUMBERS, NEGATIONS, OTHER = CLASSES = "names", "numbers", "negations", "other words"
PLACES = (0, 10, 25, 50, 75)  # each bin starts after one of these
CUTS = (*range(5, 30), *range(30, 101, 5))  # the places after which a pattern may start
LEAST_RATIO = 1.2  # a large study can prove a difference that is not worth a sentence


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


class Candidate(NamedTuple):
    by: str  # "class", "rarity" or "position"
    words: str
    others: str
    members: pd.Series
    compared: pd.Series | None = None  # if not all the other words


def strongest_pattern(words: pd.DataFrame) -> Json | None:
    """Of the patterns that survive Bonferroni's correction, the one that explains most losses.

    Words are compared only with others of their own pair. So a codec that does worse on long texts
    doesn't seem to lose late words, nor one that does worse on texts with names to lose names.
    """
    contrasts = ((one, Contrast(words, one.members, one.compared)) for one in _candidates(words))
    tried = [(candidate, contrast) for candidate, contrast in contrasts if contrast.total]
    survivors = [
        (candidate, contrast)
        for candidate, contrast in tried
        if contrast.p * len(tried) < ALPHA and contrast.is_large
    ]
    if not survivors:
        return None
    # A true cause explains more losses than its correlates do, as names do more than rarity.
    best, contrast = max(survivors, key=lambda each: Contrast(words, each[0].members).explained)
    return {
        "by": best.by,
        "words": best.words,
        "others": best.others,
        "lost": contrast.lost,
        "total": contrast.total,
        "others_lost": contrast.others_lost,
        "others_total": contrast.others_total,
        "ratio": contrast.ratio,
        "p": contrast.p * len(tried),  # adjusted for every pattern that was tried
        "sentence": _sentence(best, contrast),
    }


def _candidates(words: pd.DataFrame) -> Iterator[Candidate]:
    """Every pattern, the plainest first, since the first wins a tie."""
    for kind in (NAMES, NUMBERS, NEGATIONS):
        yield Candidate("class", kind, "other words", words.kind == kind)
    yield Candidate("class", "ordinary words", "names, numbers and negations", words.kind == OTHER)
    named = words.kind == NAMES
    yield Candidate("rarity", "rare words", "common ones", words.rare, words.common)
    yield Candidate("rarity", "rare names", "common ones", words.rare & named, words.common & named)
    for cut in CUTS:
        yield Candidate("position", f"words after word {cut}", "earlier ones", words.place > cut)
    for end, others, inward in (
        ("last", "earlier ones", words.length - words.place),
        ("first", "later ones", words.place - 1),
    ):
        yield Candidate("position", f"{end} words", others, inward == 0)
        for part, parts in (("quarter", 4), ("half", 2)):
            within = inward * parts < words.length
            yield Candidate("position", f"words in the {end} {part}", others, within)


class Contrast:
    """Two groups of words' losses, stratified by pair (Mantel and Haenszel, 1959)."""

    def __init__(
        self, words: pd.DataFrame, members: pd.Series, others: pd.Series | None = None
    ) -> None:
        pair, lost, inside = words.pair.to_numpy(), words.lost.to_numpy(), members.to_numpy()
        outside = ~inside if others is None else others.to_numpy()
        _, first, stratum = np.unique(pair, return_index=True, return_inverse=True)
        chosen = inside & lost, inside, outside & lost, outside
        counts = np.array([np.bincount(stratum, each) for each in chosen])
        has_both = (counts[1] > 0) & (counts[3] > 0)
        gone, size, others_gone, others_size = counts = counts[:, has_both]
        self.lost, self.total, self.others_lost, self.others_total = map(int, counts.sum(1))
        both, losses = size + others_size, gone + others_gone
        cluster = pd.factorize(words.document.to_numpy()[first][has_both])[0]
        # The ratio's numerator and denominator, by cluster.
        self.above = np.bincount(cluster, gone * others_size / both)
        self.below = np.bincount(cluster, others_gone * size / both)
        self.excess = float(self.above.sum() - self.below.sum())
        self.is_large = self.above.sum() >= LEAST_RATIO * self.below.sum()
        weight = size * others_size / both
        self.weight = float(weight.sum())
        self.chance_variance = float((weight * losses * (both - losses) / both / (both - 1)).sum())

    @property
    def p(self) -> float:
        """The one-sided p-value. The cluster-robust variance is too small with few losses, so the
        variance that independent words would have is its floor."""
        variance = max(((self.above - self.below) ** 2).sum(), self.chance_variance)
        return float(ndtr(-self.excess / np.sqrt(variance))) if variance else 1.0

    @property
    def explained(self) -> float:
        """The sum of squares, within pairs, that a line through the two groups accounts for."""
        return max(self.excess, 0) ** 2 / self.weight

    @property
    def ratio(self) -> Estimate:
        """The ratio of the two shares lost, with a cluster-robust interval for its logarithm."""
        above, below = self.above.sum(), self.below.sum()
        if not below:
            return undefined("none of the other words was lost")
        reach = np.exp(-ndtri(ALPHA / 2) * np.linalg.norm(self.above / above - self.below / below))
        return estimate(above / below, above / below / reach, above / below * reach)


def _sentence(candidate: Candidate, contrast: Contrast) -> str:
    words, others = candidate.words.capitalize(), f"{candidate.others} in the same sentence"
    if (ratio := contrast.ratio["value"]) is None:
        cases = f"{contrast.lost:,} of {contrast.total:,} cases"
        return f"{words} are lost in {cases}, and {others} never are."
    times = f"{ratio:.1f}".removesuffix(".0") if ratio < 10 else f"{ratio:,.0f}"
    return f"{words} are lost {times} times as often as {others}."
