"""Shares among the pairs that people labelled, weighted back to the pairs that they stand for.

The tables are those of correction.py.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd

from roundtrip_audit.records import FABRICATIONS
from roundtrip_audit.stats.correction import DRAWS, unlabelled_stratum
from roundtrip_audit.stats.intervals import ALPHA, around, undefined
from roundtrip_audit.stats.shapes import Estimate

FEWEST_FOUND = 5


def sample_weights(rows: pd.DataFrame) -> pd.Series | None:
    """For each labelled row, how many rows it stands for. None if a stratum has no label."""
    rows = rows[~rows.exact]
    inclusion = rows.truth.notna().groupby(rows.stratum).transform("mean")
    return 1 / inclusion[rows.truth.notna()] if inclusion.all() else None


def corrected_share(
    rows: pd.DataFrame, part: pd.Series, whole: pd.Series, seed: int, of: str = "fabrications"
) -> Estimate:
    """The share that `part` is of `whole`. Each says, for each row, how much it counts."""
    if (weights := sample_weights(rows)) is None:
        return undefined(str(unlabelled_stratum(rows)))
    counts = pd.DataFrame({"part": part, "rest": whole - part}).loc[weights.index].astype(float)
    # The rows of one pair are one observation.
    by_key = counts.assign(weight=weights).groupby(rows.key)
    by_pair = by_key.agg({"part": "mean", "rest": "mean", "weight": "sum"})
    found, pairs = float(by_pair.part.sum() + by_pair.rest.sum()), rows.key[~rows.exact].nunique()
    if len(by_pair) < pairs and found < FEWEST_FOUND:
        return undefined(_too_few(found, len(by_pair), pairs, of))
    if not found:
        return undefined(f"people found no {of}")

    # Each side is a weighted sum of Poisson counts. Its upper limit has one more at the greatest
    # weight (Fay and Feuer, 1997), since what the sample lacks may be just what the judge misses.
    rng, sums = np.random.default_rng(seed), by_pair.groupby("weight").sum()
    inside, outside = (
        rng.gamma(sums[side], size=(DRAWS, len(sums))) @ sums.index.to_numpy() for side in sums
    )
    unseen = rng.exponential(sums.index.max(), DRAWS)
    total = inside + outside + unseen
    low = np.quantile(inside / total, ALPHA / 2)
    high = np.quantile(1 - outside / total, 1 - ALPHA / 2)
    sides = by_pair.part, by_pair.part + by_pair.rest
    mean_part, mean_whole = (np.average(side, weights=by_pair.weight) for side in sides)
    return around(mean_part / mean_whole, low, high, found=found)


def corrected_category(rows: pd.DataFrame, categories: Sequence[str], seed: int) -> Estimate:
    """These categories' share of the fabrications, from each category's part of the truth."""
    part, whole = (rows[list(names)].sum(axis="columns") for names in (categories, FABRICATIONS))
    return corrected_share(rows, part, whole, seed)


def _too_few(found: float, labelled: int, pairs: int, of: str) -> str:
    needed = ceil(labelled * 2 * FEWEST_FOUND / max(found, 0.5))
    enough = f"about {needed} would find {2 * FEWEST_FOUND}"
    would_do = enough if needed < pairs else f"label all {pairs}"
    return f"too few hand labels: {labelled} of these pairs hold {found:g} {of}; {would_do}"
