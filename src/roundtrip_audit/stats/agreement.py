"""Agreement between two raters: the share agreed on, and Cohen's kappa."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from roundtrip_audit.records import FABRICATIONS, FAITHFUL, LABELS, UNSURE
from roundtrip_audit.stats.design import Design, Floats
from roundtrip_audit.stats.intervals import bootstrapped, share, spanning, undefined
from roundtrip_audit.stats.shapes import Agreement, Estimate, Estimates

Cell = tuple[int, ...]
NUMBERS = {label: number for number, label in enumerate(LABELS)}  # `faithful` is 0


@dataclass(frozen=True)
class Ratings:
    """The labels that some raters gave to the pairs of a design, and how to resample them."""

    given: NDArray[np.int_]  # (raters, pairs), each a number below `labels`
    labels: int
    design: Design
    resamples: int
    seed: int

    def table(self, weight: ArrayLike) -> Floats:
        """The weight in each cell of a table that has an axis for each rater."""
        table = np.zeros((self.labels,) * len(self.given))
        np.add.at(table, tuple(self.given), np.asarray(weight))
        return table

    def rate_and_kappa(self) -> Estimates:
        """The share that two raters agree on, and their kappa."""
        given, design = self.given, self.design
        rate = share(pd.Series(given[0] == given[1], design.rows.index), design)
        if not given.size:
            return {"agreement": rate, "kappa": undefined("no pair has both labels")}
        # The pseudo-observation is a disagreement for the lower limit, and for the upper a pair
        # that both raters call fabricated.
        commonest = 1 + int(self.table(design.weight).diagonal()[1:].argmax())
        cells = [(0, commonest), (commonest, commonest)]
        if design.weight.nunique() > 1:
            rate = self.bootstrap(_observed, cells)
        if (given == given[0, 0]).all():
            kappa = undefined("both raters gave one and the same label throughout")
            return {"agreement": rate, "kappa": kappa}
        return {"agreement": rate, "kappa": self.bootstrap(_kappa, cells)}

    def bootstrap(self, statistic: Callable[[Floats], Floats], cells: Sequence[Cell]) -> Estimate:
        """A statistic of the raters' weighted table, with a Bayesian bootstrap.

        Each limit adds a pseudo-observation of the greatest weight, in its own one of `cells`.
        """
        weight = self.design.weight
        table = self.table(weight)
        value, step = float(statistic(table)), 1e-6 * weight.sum()
        nudged = table + step * np.eye(table.size).reshape(-1, *table.shape)
        slopes = (statistic(nudged).reshape(table.shape) - value) / step
        efficiency = self.design.clustering(weight * slopes[tuple(self.given)]).efficiency()

        rng, levels = np.random.default_rng(self.seed), np.unique(weight)
        counts = np.array([self.table(weight == level) for level in levels])
        by_level = rng.gamma(counts * efficiency, size=(self.resamples, *counts.shape))
        drawn = np.tensordot(by_level, levels, (1, 0))
        limits = np.stack([drawn, drawn], axis=1)
        unseen = rng.exponential(levels.max(), self.resamples)
        for limit, cell in zip(np.moveaxis(limits, 0, -1), cells, strict=True):
            limit[cell] += unseen
        return bootstrapped(value, statistic(limits))


def agreement(
    first: pd.Series, second: pd.Series, design: Design, resamples: int, seed: int
) -> Agreement:
    """Compare two raters' labels. Weights apply to the shares agreed on and to the kappas."""
    design = design.part(first.index)
    given = np.array([first.map(NUMBERS), second.map(NUMBERS)], int)
    ratings = Ratings(given, len(LABELS), design, resamples, seed)
    confusion = pd.DataFrame(ratings.table(1).astype(int), LABELS, LABELS)
    both_flag = (first != FAITHFUL) & (second != FAITHFUL)
    same = share((first == second)[both_flag], Design(design.rows), "no pair is flagged by both")
    return {
        "pairs": len(first),
        "weighted": design.weight.nunique() > 1,
        "binary": replace(ratings, given=given.clip(max=1), labels=2).rate_and_kappa(),
        "eight_way": ratings.rate_and_kappa(),
        "same_category": same,
        "confusion": confusion.to_dict("index"),
    }


def agreement_with_gaps(
    first: pd.Series, second: pd.Series, design: Design, resamples: int, seed: int
) -> Agreement:
    """Like `agreement`, but the estimates leave out each `unsure`, and the intervals allow for it.

    The intervals span three imputations of the unsure pairs: the raters agree on all, they differ
    on whether each is faithful, or they differ on its kind.
    """
    sure = (first != UNSURE) & (second != UNSURE)
    found = agreement(first[sure], second[sure], design, resamples, seed)
    if sure.all():
        return found
    given = [*first[sure], *second[sure]]
    usual, rival = sorted(FABRICATIONS, key=lambda name: -given.count(name))[:2]
    known = first.mask(first == UNSURE, second).replace(UNSURE, usual)
    opposite = np.where(known == FAITHFUL, usual, FAITHFUL)
    completed = []
    for guess in (known, opposite, np.where(known == usual, rival, usual)):
        one = first.mask(first == UNSURE, guess)
        two = second.mask(second == UNSURE, known.where(first == UNSURE, guess))
        completed.append(agreement(one, two, design, resamples, seed))
    for part in ("binary", "eight_way"):
        for name, each in found[part].items():
            found[part][name] = spanning(each, *(other[part][name] for other in completed))
    same = spanning(found["same_category"], *(other["same_category"] for other in completed))
    return found | {"same_category": same}


def compare_kappas(ratings: Ratings) -> list[Estimate]:
    """The kappas of two raters with a third, and the second kappa less the first."""

    def gain(tables: Floats) -> Floats:  # (..., first, second, third)
        return _kappa(tables.sum(axis=-3)) - _kappa(tables.sum(axis=-2))

    with_third = (replace(ratings, given=ratings.given[[rater, 2]]) for rater in (0, 1))
    kappas = [each.rate_and_kappa()["kappa"] for each in with_third]
    if np.isnan(gain(ratings.table(ratings.design.weight))):
        return [*kappas, undefined("a kappa is undefined")]
    # Each limit's pseudo-observation is a false alarm by one of the two raters alone.
    return [*kappas, ratings.bootstrap(gain, [(0, 1, 0), (1, 0, 0)])]


def _observed(tables: Floats) -> Floats:
    return np.trace(tables, axis1=-2, axis2=-1) / tables.sum(axis=(-1, -2))


def _kappa(tables: Floats) -> Floats:
    """Cohen's kappa of each (..., labels, labels) table; NaN where chance agreement is 1."""
    total = tables.sum(axis=(-1, -2))
    chance = (tables.sum(axis=-1) * tables.sum(axis=-2)).sum(axis=-1) / total**2
    with np.errstate(invalid="ignore"):
        return (_observed(tables) - chance) / (1 - chance)
