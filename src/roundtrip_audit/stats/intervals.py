"""Estimates with 95% intervals. One that is undefined is None with a reason, never 0."""

from collections.abc import Iterator
from math import sqrt
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from roundtrip_audit.stats.design import ALPHA, Design
from roundtrip_audit.stats.shapes import Basis, Estimate

Counts = NDArray[np.int_]


def estimate(value: float, low: float, high: float, **basis: Unpack[Basis]) -> Estimate:
    return {"value": float(value), "low": float(low), "high": float(high), **basis}


def around(value: float, low: float, high: float, **basis: Unpack[Basis]) -> Estimate:
    """An estimate whose limits are widened, if need be, to hold its value."""
    return estimate(value, min(low, value), max(high, value), **basis)


def undefined(reason: str, **basis: Unpack[Basis]) -> Estimate:
    return {"value": None, "low": None, "high": None, "reason": reason, **basis}


def numbers(*estimates: Estimate) -> NDArray[np.float64]:
    """(3, estimates): the values, and how far below and above them the limits lie. None is NaN."""
    value, low, high = np.array([(e["value"], e["low"], e["high"]) for e in estimates], float).T
    return np.array([value, value - low, high - value])


def wilson(value: float, size: float) -> Estimate:
    """A share of this many independent observations, with Wilson's score interval."""
    z = -ndtri(ALPHA / 2)
    shrinkage = 1 + z**2 / size
    centre = (value + z**2 / (2 * size)) / shrinkage
    reach = z * sqrt(value * (1 - value) / size + z**2 / (4 * size**2)) / shrinkage
    return estimate(value, centre - reach if value else 0, centre + reach if value < 1 else 1)


def proportion(count: int, total: int, if_empty: str = "no pairs") -> Estimate:
    """The share that `count` is of `total` independent observations."""
    found = wilson(count / total, total) if total else undefined(if_empty)
    return found | {"count": int(count), "total": int(total)}


def simple_share(flags: ArrayLike, if_empty: str = "no pairs") -> Estimate:
    """The share of true flags among independent observations, for figures outside a study."""
    return proportion(int(np.sum(flags)), np.size(flags), if_empty)


def share(flags: pd.Series, design: Design, if_empty: str = "no pairs") -> Estimate:
    """The weighted share of true flags, with a Wilson interval at the effective sample size."""
    weight = design.weight[flags.index].to_numpy()
    if not (counted := weight > 0).any():
        return proportion(0, 0, if_empty)
    true, weight = flags.to_numpy()[counted].astype(bool), weight[counted]
    value = float(np.average(true, weights=weight))
    effect = design.effect(pd.Series(true - value, flags.index[counted]))
    found = wilson(value, weight.sum() * effect.efficiency())
    found |= {"count": int(true.sum()), "total": len(true)}
    if not np.isclose(value, true.mean()):
        found["weighted"] = True
    return found | {"documents": effect.documents} if effect.documents else found


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The second estimate less the first, by MOVER; conservative if they correlate positively."""
    if missing := [side for side in (first, second) if side["value"] is None]:
        return undefined(missing[0]["reason"])
    (one, two), below, above = numbers(first, second)
    down, up = np.hypot(below[1], above[0]), np.hypot(above[1], below[0])
    return estimate(two - one, two - one - down, two - one + up)


def spanning(first: Estimate, *others: Estimate) -> Estimate:
    """The first estimate, with its interval widened to cover those of the others."""
    limits = [end for e in (first, *others) for end in (e["low"], e["high"]) if end is not None]
    if first["value"] is None or not limits:
        return first
    return first | {"low": min(limits), "high": max(limits)}


def bounded(least: Estimate, most: Estimate, reason: str) -> Estimate:
    """An undefined estimate with `bounds`, for a share known only to lie between two others."""
    found = undefined(reason, count=least["count"], total=least["total"])
    bounds = [least["value"] or 0, most["value"] or 0]
    return found | {"bounds": bounds, "low": least["low"], "high": most["high"]}


def excludes(found: Estimate, value: float) -> bool:
    low, high = found["low"], found["high"]
    return low is not None and high is not None and not low <= value <= high


def resampled(clusters: int, resamples: int, seed: int, efficiency: float = 1) -> Iterator[Counts]:
    """For each bootstrap resample, how many times each cluster of rows is drawn.

    An `efficiency` below 1 makes the resamples smaller, as the clusters are then not independent.
    """
    rng, size = np.random.default_rng(seed), max(round(clusters * efficiency), 2)
    for _ in range(resamples):
        yield np.bincount(rng.integers(clusters, size=size), minlength=clusters)


def bootstrapped(value: float, replicates: ArrayLike, **basis: Unpack[Basis]) -> Estimate:
    """A percentile interval, left out when the resamples can't show the uncertainty.

    With two columns, the first has the replicates of the lower limit, and the second of the upper.
    """
    values = np.column_stack([replicates])
    values = values[np.isfinite(values).all(axis=1)]
    if values.size:
        low, high = np.quantile(values[:, 0], ALPHA / 2), np.quantile(values[:, -1], 1 - ALPHA / 2)
        if not np.isclose(low, high):
            return around(value, low, high, **basis)
    return undefined("no interval: the resamples don't vary", **basis) | {"value": float(value)}
