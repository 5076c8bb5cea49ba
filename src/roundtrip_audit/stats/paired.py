"""Differences in rate between conditions, paired by sentence."""

from itertools import combinations
from math import prod, sqrt

import numpy as np
import pandas as pd
from scipy.special import betaincc

from roundtrip_audit.records import Condition
from roundtrip_audit.stats import intervals
from roundtrip_audit.stats.design import UNFAIR, Design, Judged
from roundtrip_audit.stats.intervals import estimate, excludes, numbers, share, undefined, wilson
from roundtrip_audit.stats.shapes import Comparison, PairedDifference
from roundtrip_audit.stats.table import conditions

LARGE_GAP = 0.1  # in the share of exact copies, on which a judge raises no false alarm


def paired_design(first: pd.DataFrame, second: pd.DataFrame) -> Design:
    """The design of two tables with the same index, whose rows need a label in both."""
    both = second.assign(
        judged=first.judged & second.judged,
        exact=first.exact & second.exact,
        document=second.document.where(second.document.notna(), first.document),
    )
    design = Judged(both, 2 * first.exact + second.exact)
    design.unfair = Judged(first).unfair or Judged(second).unfair or design.unfair
    return design


def paired_difference(first: pd.Series, second: pd.Series, design: Design) -> PairedDifference:
    """The second rate less the first, with McNemar's test, which is exact for a simple sample."""
    weight = design.weight[design.weight > 0]
    one, two = first[weight.index].astype(bool), second[weight.index].astype(bool)
    only_first, only_second = int((one & ~two).sum()), int((~one & two).sum())
    found: PairedDifference = {
        "sentences": len(one),
        "only_first": only_first,
        "only_second": only_second,
        "difference": undefined("no sentence is judged in both"),
        "p": None,
    }
    if one.empty:
        return found
    if design.unfair:
        return found | {"difference": undefined(UNFAIR)}

    change, total = two.astype(int) - one, weight.sum()
    effect = design.effect(change - np.average(change, weights=weight))
    both, lost, gained, neither = (weight @ (x & y) for x in (one, ~one) for y in (two, ~two))

    # Newcombe (1998), "Improved confidence intervals for the difference between binomial
    # proportions based on paired data", method 10.
    margins = prod(weight @ side for side in (one, ~one, two, ~two))
    cross = both * neither - lost * gained
    phi = (max(cross - total / 2, 0) if cross > 0 else cross) / sqrt(margins) if margins else 0

    def reach(x: float, y: float) -> float:
        return sqrt(max(x * x - 2 * phi * x * y + y * y, 0))

    size = total * effect.efficiency()
    before, after = (wilson(np.average(side, weights=weight), size) for side in (one, two))
    rates, below, above = numbers(before, after)
    value = rates[1] - rates[0]
    low, high = value - reach(below[1], above[0]), value + reach(above[1], below[0])
    fewer, more = sorted([only_first, only_second])
    p = min(2 * betaincc(fewer + 1, more, 0.5), 1) if more else 1  # both binomial tails
    difference = estimate(value, low, high)
    if effect.documents:
        difference |= {"documents": effect.documents, "freedom": effect.freedom}
    if effect.documents or design.missing:
        # With few discordant pairs the t test is liberal, so the exact p is a floor.
        p = max(p, effect.p_value((gained - lost) / sqrt(max(gained + lost, 1))))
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
    one, two = (rows.set_index("sentence") for rows in sides)
    one, two = one.align(two, join="inner", axis="index")
    gap = intervals.difference(*(share(rows.exact, Design(rows)) for rows in sides))
    return {
        "first": first,
        "second": second,
        "p_holm": None,
        **paired_difference(one.fabricated, two.fabricated, paired_design(one, two)),
        "exact_difference": gap,
        "exact_shares_differ": abs(gap["value"] or 0) >= LARGE_GAP and excludes(gap, 0),
    }


def _planned(ways: list[Condition]) -> list[tuple[Condition, Condition]]:
    """Choose the conditions to compare: not all pairs, since each test costs the others power."""

    def nearest(way: Condition, among: list[Condition]) -> Condition:
        return max(among, key=lambda c: (c.transform == way.transform, c.strategy == way.strategy))

    first = [way for way in ways if way.system == ways[0].system]
    if others := [way for way in ways if way not in first]:
        return [(nearest(way, first), way) for way in others]
    plain = [way for way in ways if not way.transform]
    return [*combinations(plain, 2), *((nearest(way, plain), way) for way in ways if way.transform)]
