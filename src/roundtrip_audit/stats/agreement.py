"""How far two raters agree."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from roundtrip_audit.records import FABRICATIONS, FAITHFUL, LABELS, UNSURE
from roundtrip_audit.stats.intervals import bootstrapped, proportion, spanning, undefined
from roundtrip_audit.stats.shapes import Agreement, Estimate, Estimates


def agreement(
    first: Sequence[str],
    second: Sequence[str],
    resamples: int,
    seed: int,
    weights: ArrayLike | None = None,
) -> Agreement:
    """Compare two raters' labels. `weights` apply to every figure but the confusion table."""
    weight = np.ones(len(first)) if weights is None else np.asarray(weights, dtype=float)
    levels, level = np.unique(weight, return_inverse=True)
    tables = np.zeros((len(levels), len(LABELS), len(LABELS)), dtype=int)  # weight, first, second
    for at, one, two in zip(level, first, second, strict=True):
        tables[at, LABELS.index(one), LABELS.index(two)] += 1
    binary = np.add.reduceat(np.add.reduceat(tables, [0, 1], 1), [0, 1], 2)  # `faithful` is first
    confusion = tables.sum(axis=0)
    flagged = confusion[1:, 1:]
    return {
        "pairs": len(first),
        "weighted": len(levels) > 1,
        "binary": _rate_and_kappa(binary, resamples, seed, levels),
        "eight_way": _rate_and_kappa(tables, resamples, seed, levels),
        "same_category": proportion(flagged.trace(), flagged.sum(), "no pair is flagged by both"),
        "confusion": {
            label: dict(zip(LABELS, row, strict=True))
            for label, row in zip(LABELS, confusion.tolist(), strict=True)
        },
    }


def agreement_with_gaps(
    first: Sequence[str], second: Sequence[str], resamples: int, seed: int, weights: ArrayLike
) -> Agreement:
    """Like `agreement`, but the estimates leave out each `unsure`, and the intervals allow for it.

    They span three completions: the raters agree on all of those pairs, they differ on whether each
    is faithful, or they differ on its kind.
    """
    pairs, weight = np.array([first, second], object), np.asarray(weights, float)
    gaps = pairs == UNSURE
    sure = ~gaps.any(axis=0)
    one, two = pairs[:, sure].tolist()
    found = agreement(one, two, resamples, seed, weight[sure])
    if sure.all():
        return found
    usual, rival = sorted(FABRICATIONS, key=lambda name: -(one + two).count(name))[:2]
    known = np.where(gaps.all(axis=0), usual, np.where(gaps[0], pairs[1], pairs[0]))
    opposite = np.where(known == FAITHFUL, usual, FAITHFUL)
    completed = []
    for guess in (known, opposite, np.where(known == usual, rival, usual)):
        one = np.where(gaps[0], guess, pairs[0]).tolist()
        two = np.where(gaps[1], np.where(gaps[0], known, guess), pairs[1]).tolist()
        completed.append(agreement(one, two, resamples, seed, weight))
    for part in ("binary", "eight_way"):
        for name, each in found[part].items():
            found[part][name] = spanning(each, *(other[part][name] for other in completed))
    same = spanning(found["same_category"], *(other["same_category"] for other in completed))
    return found | {"same_category": same}


def kappa_gain(
    before: ArrayLike,
    after: ArrayLike,
    truth: ArrayLike,
    weights: ArrayLike,
    resamples: int,
    seed: int,
) -> Estimate:
    """How much higher the second rater's binary kappa with the truth is than the first's."""
    weight, cells = np.asarray(weights, float), np.array([before, after, truth], int)

    def gain(tables: NDArray[np.float64]) -> NDArray[np.float64]:  # (..., before, after, truth)
        return _kappa(tables.sum(axis=-3)) - _kappa(tables.sum(axis=-2))

    rng = np.random.default_rng(seed)
    each = np.eye(8)[np.ravel_multi_index(tuple(cells), (2, 2, 2))]
    drawn = (rng.exponential(weight, (resamples, len(weight))) @ each).reshape(-1, 2, 2, 2)
    limits, unseen = np.stack([drawn, drawn], axis=1), rng.exponential(weight.max(), resamples)
    limits[:, 0, 0, 1, 0] += unseen  # a false alarm by the second alone
    limits[:, 1, 1, 0, 0] += unseen
    value = float(gain((weight @ each).reshape(2, 2, 2)))
    if np.isnan(value):
        return undefined("a kappa is undefined")
    return bootstrapped(value, gain(limits))


def _rate_and_kappa(
    counts: NDArray[np.int_], resamples: int, seed: int, weights: NDArray[np.float64]
) -> Estimates:
    """The share agreed on and kappa, from a confusion table for each of `weights`."""
    plain, weighted = counts.sum(axis=0), np.tensordot(weights, counts, 1)
    rate = proportion(plain.trace(), plain.sum())
    if not plain.any():
        return {"agreement": rate, "kappa": undefined("no pair has both labels")}

    # A Bayesian bootstrap, with one unseen pair of the greatest weight. The raters differ on it for
    # the lower limit, and for the upper they agree that it is fabricated.
    rng = np.random.default_rng(seed)
    drawn = np.tensordot(rng.gamma(counts, size=(resamples, *counts.shape)), weights, (1, 0))
    limits, commonest = np.stack([drawn, drawn], axis=1), 1 + weighted.diagonal()[1:].argmax()
    unseen = rng.exponential(weights.max(), resamples)
    limits[:, 0, 0, commonest] += unseen
    limits[:, 1, commonest, commonest] += unseen
    if len(weights) > 1:
        rate = bootstrapped(float(_observed(weighted)), _observed(limits))
    if plain.diagonal().max() == plain.sum():
        kappa = undefined("both raters gave one and the same label throughout")
        return {"agreement": rate, "kappa": kappa}
    return {"agreement": rate, "kappa": bootstrapped(float(_kappa(weighted)), _kappa(limits))}


def _observed(tables: NDArray[np.number]) -> NDArray[np.float64]:
    return np.trace(tables, axis1=-2, axis2=-1) / tables.sum(axis=(-1, -2))


def _kappa(tables: NDArray[np.number]) -> NDArray[np.float64]:
    """Cohen's kappa of each (..., labels, labels) table; NaN where chance agreement is 1."""
    total = tables.sum(axis=(-1, -2))
    chance = (tables.sum(axis=-1) * tables.sum(axis=-2)).sum(axis=-1) / total**2
    with np.errstate(invalid="ignore"):
        return (_observed(tables) - chance) / (1 - chance)
