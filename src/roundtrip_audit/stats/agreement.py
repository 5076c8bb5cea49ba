"""Agreement between two raters: the share agreed on, and Cohen's kappa."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roundtrip_audit.records import FABRICATIONS, FAITHFUL, LABELS, UNSURE
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import bootstrapped, share, spanning, undefined
from roundtrip_audit.stats.shapes import Agreement, Estimate, Estimates

Statistic = Callable[[NDArray[np.float64]], NDArray[np.float64]]  # of (..., *table) arrays
NUMBERS = {label: number for number, label in enumerate(LABELS)}  # `faithful` is 0


def agreement(
    first: pd.Series, second: pd.Series, design: Design, resamples: int, seed: int
) -> Agreement:
    """Compare two raters' labels. Weights apply to the shares agreed on and to the kappas."""
    design = design.part(first.index)
    cells = np.array([first.map(NUMBERS), second.map(NUMBERS)], int)
    confusion = _table(cells, np.ones(len(first)), len(LABELS)).astype(int)
    both_flag = (first != FAITHFUL) & (second != FAITHFUL)
    same = share((first == second)[both_flag], Design(design.rows), "no pair is flagged by both")
    return {
        "pairs": len(first),
        "weighted": design.weight.nunique() > 1,
        "binary": _rate_and_kappa(cells.clip(max=1), 2, design, resamples, seed),
        "eight_way": _rate_and_kappa(cells, len(LABELS), design, resamples, seed),
        "same_category": same,
        "confusion": {
            label: dict(zip(LABELS, row, strict=True))
            for label, row in zip(LABELS, confusion.tolist(), strict=True)
        },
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


def kappa_gain(
    before: pd.Series, after: pd.Series, truth: pd.Series, design: Design, resamples: int, seed: int
) -> Estimate:
    """The binary kappa of `after` with the truth, less that of `before`, with its interval."""

    def gain(tables: NDArray[np.float64]) -> NDArray[np.float64]:  # (..., before, after, truth)
        return _kappa(tables.sum(axis=-3)) - _kappa(tables.sum(axis=-2))

    cells, design = np.array([before, after, truth], int), design.part(truth.index)
    if np.isnan(gain(_table(cells, design.weight.to_numpy(), 2))):
        return undefined("a kappa is undefined")
    # Each limit's pseudo-observation is a false alarm by one of the two raters alone.
    return _bootstrap(gain, cells, 2, [(0, 1, 0), (1, 0, 0)], design, resamples, seed)


def _rate_and_kappa(
    cells: NDArray[np.int_], labels: int, design: Design, resamples: int, seed: int
) -> Estimates:
    """The share agreed on and kappa, from the (2, pairs) numbers of the two raters' labels."""
    rate = share(pd.Series(cells[0] == cells[1], design.rows.index), design)
    if not cells.size:
        return {"agreement": rate, "kappa": undefined("no pair has both labels")}
    # The pseudo-observation is a disagreement for the lower limit, and for the upper a pair that
    # both raters call fabricated.
    commonest = 1 + int(_table(cells, design.weight.to_numpy(), labels).diagonal()[1:].argmax())
    sampling = cells, labels, [(0, commonest), (commonest, commonest)], design, resamples, seed
    if design.weight.nunique() > 1:
        rate = _bootstrap(_observed, *sampling)
    if (cells == cells[0, 0]).all():
        kappa = undefined("both raters gave one and the same label throughout")
        return {"agreement": rate, "kappa": kappa}
    return {"agreement": rate, "kappa": _bootstrap(_kappa, *sampling)}


def _bootstrap(
    statistic: Statistic,
    cells: NDArray[np.int_],
    labels: int,
    unseen_cells: Sequence[tuple[int, ...]],
    design: Design,
    resamples: int,
    seed: int,
) -> Estimate:
    """A statistic of the raters' weighted table, with a Bayesian bootstrap.

    Each limit adds a pseudo-observation of the greatest weight, in its cell of `unseen_cells`.
    """
    weight = design.weight.to_numpy()
    table = _table(cells, weight, labels)
    value, step = float(statistic(table)), 1e-6 * weight.sum()
    nudged = table + step * np.eye(table.size).reshape(-1, *table.shape)
    slopes = (statistic(nudged).reshape(table.shape) - value) / step
    worth = design.clustering(design.weight * slopes[tuple(cells)]).worth()

    rng, levels = np.random.default_rng(seed), np.unique(weight)
    counts = np.array([_table(cells, 1.0 * (weight == level), labels) for level in levels])
    drawn = np.tensordot(rng.gamma(counts * worth, size=(resamples, *counts.shape)), levels, (1, 0))
    limits, unseen = np.stack([drawn, drawn], axis=1), rng.exponential(levels.max(), resamples)
    for limit, cell in zip(np.moveaxis(limits, 0, -1), unseen_cells, strict=True):
        limit[cell] += unseen
    return bootstrapped(value, statistic(limits))


def _table(
    cells: NDArray[np.int_], weight: NDArray[np.float64], labels: int
) -> NDArray[np.float64]:
    """The weight in each cell of a table that has an axis for each rater."""
    table = np.zeros((labels,) * len(cells))
    np.add.at(table, tuple(cells), weight)
    return table


def _observed(tables: NDArray[np.number]) -> NDArray[np.float64]:
    return np.trace(tables, axis1=-2, axis2=-1) / tables.sum(axis=(-1, -2))


def _kappa(tables: NDArray[np.number]) -> NDArray[np.float64]:
    """Cohen's kappa of each (..., labels, labels) table; NaN where chance agreement is 1."""
    total = tables.sum(axis=(-1, -2))
    chance = (tables.sum(axis=-1) * tables.sum(axis=-2)).sum(axis=-1) / total**2
    with np.errstate(invalid="ignore"):
        return (_observed(tables) - chance) / (1 - chance)
