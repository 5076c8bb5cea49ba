"""The search for the words that are lost most, in the table that `word_loss` describes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import ALPHA
from roundtrip_audit.stats.intervals import estimate, undefined
from roundtrip_audit.stats.shapes import Estimate
from roundtrip_audit.stats.word_loss import NAMES, NEGATIONS, NUMBERS, OTHER

CUTS = (*range(5, 30), *range(30, 101, 5))  # the places after which a pattern may start
LEAST_RATIO = 1.2  # a large study can prove a difference that is not worth a sentence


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
