"""Differences in rate between conditions, paired by sentence."""

from itertools import combinations
from math import prod, sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincc

from roundtrip_audit.records import Condition
from roundtrip_audit.stats import intervals
from roundtrip_audit.stats.documents import design_of
from roundtrip_audit.stats.intervals import (
    ALPHA,
    estimate,
    excludes,
    numbers,
    proportion,
    share_in,
    undefined,
)
from roundtrip_audit.stats.shapes import Comparison, PairedDifference
from roundtrip_audit.stats.table import conditions

LARGE_GAP = 0.1  # in the share of exact copies, on which a judge raises no false alarm


def paired_difference(
    first: ArrayLike, second: ArrayLike, documents: ArrayLike | None = None
) -> PairedDifference:
    """The second rate less the first, with an exact McNemar test.

    Given each row's document, the interval and the test allow for those.
    """
    one, two = np.asarray(first, dtype=bool), np.asarray(second, dtype=bool)
    both, neither = int((one & two).sum()), int((~one & ~two).sum())
    only_first, only_second = int((one & ~two).sum()), int((~one & two).sum())
    found: PairedDifference = {
        "sentences": len(one),
        "only_first": only_first,
        "only_second": only_second,
        "difference": undefined("no sentence is judged in both"),
        "p": None,
    }
    if not len(one):
        return found

    design = design_of(two.astype(int) - one, documents)
    worth = design.worth(ALPHA) if design else 1

    # Newcombe (1998), "Improved confidence intervals for the difference between binomial
    # proportions based on paired data", method 10.
    margins = prod(int(side.sum()) for side in (one, ~one, two, ~two))
    cross = both * neither - only_first * only_second
    phi = (max(cross - len(one) / 2, 0) if cross > 0 else cross) / sqrt(margins) if margins else 0

    def reach(x: float, y: float) -> float:
        return sqrt(max(x * x - 2 * phi * x * y + y * y, 0))

    rates, below, above = numbers(*(proportion(s.sum(), len(s), worth=worth) for s in (one, two)))
    value = rates[1] - rates[0]
    low, high = value - reach(below[1], above[0]), value + reach(above[1], below[0])
    fewer, more = sorted([only_first, only_second])
    p = min(2 * betaincc(fewer + 1, more, 0.5), 1) if more else 1  # both binomial tails
    difference = estimate(value, low, high)
    if design:
        difference |= {"documents": design.documents, "freedom": float(design.freedom)}
        # With few changes the t test is too bold, and documents never add to the evidence.
        p = max(p, design.p_value((more - fewer) / sqrt(max(more + fewer, 1))))
    return found | {"difference": difference, "p": float(p)}


def compare_conditions(table: pd.DataFrame) -> list[Comparison]:
    """The planned comparisons, with Holm's adjustment of their p-values."""
    comparisons = [_compare(table, one.name, two.name) for one, two in _planned(conditions(table))]
    tested = sorted((each["p"], at) for at, each in enumerate(comparisons) if each["p"] is not None)
    holm = 0.0
    for place, (p, at) in enumerate(tested):
        holm = comparisons[at]["p_holm"] = max(holm, min(p * (len(tested) - place), 1.0))
    return comparisons


def _compare(table: pd.DataFrame, first: str, second: str) -> Comparison:
    sides = [table[table.condition == name] for name in (first, second)]
    one, two = (rows[rows.judged].set_index("sentence") for rows in sides)
    one, two = one.align(two, join="inner", axis="index")
    documents = (
        one.document.where(one.document.notna(), two.document) if "document" in one else None
    )
    gap = intervals.difference(*(share_in(rows, rows.exact) for rows in sides))
    return {
        "first": first,
        "second": second,
        "p_holm": None,
        **paired_difference(one.fabricated, two.fabricated, documents),
        "exact_difference": gap,
        "exact_shares_differ": abs(gap["value"] or 0) >= LARGE_GAP and excludes(gap, 0),
    }


def _planned(ways: list[Condition]) -> list[tuple[Condition, Condition]]:
    """Which conditions to compare. Not every two, since each test costs the others power."""

    def nearest(way: Condition, among: list[Condition]) -> Condition:
        return max(among, key=lambda c: (c.transform == way.transform, c.strategy == way.strategy))

    first = [way for way in ways if way.system == ways[0].system]
    if others := [way for way in ways if way not in first]:
        return [(nearest(way, first), way) for way in others]
    plain = [way for way in ways if not way.transform]
    return [*combinations(plain, 2), *((nearest(way, plain), way) for way in ways if way.transform)]
