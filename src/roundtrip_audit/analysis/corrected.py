"""Each finding as people's labels correct it, and what labelling a sample would give."""

import pandas as pd

from roundtrip_audit.checking.sample import flagged_quota
from roundtrip_audit.records import ENTITY_OR_NUMBER, FABRICATIONS, FAITHFUL
from roundtrip_audit.stats import correction
from roundtrip_audit.stats.correction import (
    HandSample,
    Stratum,
    corrected_category,
    corrected_difference,
    corrected_rate,
)
from roundtrip_audit.stats.cosine import corrected_threshold
from roundtrip_audit.stats.design import ALPHA
from roundtrip_audit.stats.intervals import excludes, undefined
from roundtrip_audit.stats.shapes import Comparison, ConditionResult, Estimate, Forecast
from roundtrip_audit.stats.table import OTHER_LENGTHS

BUDGETS = (50, 100, 200, 400)
ASSUMED_PRECISION = 2 / 3


def corrected_condition(rows: pd.DataFrame, found: ConditionResult, seed: int) -> ConditionResult:
    """A condition's result, with its corrected figures added."""
    sample = HandSample(rows)
    rate, lengths = corrected_rate(sample, seed), found["by_length"]
    more = None if rate["value"] is None else correction.labels_to_halve(sample, seed)
    parts = {name: HandSample(rows[rows.length == name]) for name in lengths}
    by_length = {name: corrected_rate(part, seed) for name, part in parts.items()}
    bins = [part for name, part in parts.items() if name != OTHER_LENGTHS and len(part.rows)]
    rise = undefined("fewer than two length bins have pairs")
    if bins[1:]:
        rise = correction.rate_difference(bins[0], bins[-1], seed)
    edges = [row["threshold"] for row in found["cosine_gate"]["thresholds"]]
    return found | {
        "corrected": rate | {"labels_to_halve": more},
        "corrected_findings": {
            "by_length": by_length,
            "longest_less_shortest": rise,
            "by_category": {
                name: corrected_category(sample, [name], seed) for name in FABRICATIONS
            },
            "entity_or_number": corrected_category(sample, ENTITY_OR_NUMBER, seed),
            "cosine_thresholds": [corrected_threshold(sample, edge, seed) for edge in edges],
        },
    }


def corrected_comparison(table: pd.DataFrame, found: Comparison, tests: int, seed: int) -> Estimate:
    """The corrected difference. `differs` allows for all the `tests`, by Bonferroni's rule."""
    names = found["first"], found["second"]
    first, second = (HandSample(table[table.condition == name]) for name in names)
    jointly = corrected_difference(first, second, seed, ALPHA / tests)
    return corrected_difference(first, second, seed) | {"differs": excludes(jointly, 0)}


def forecast(table: pd.DataFrame, seed: int) -> list[Forecast]:
    """The width of each condition's corrected interval, for each of BUDGETS.

    It supposes that the judge misses as many fabrications as it raises false alarms.
    """
    table = table.assign(flagged=table.label != FAITHFUL)
    distinct = table[~table.exact].drop_duplicates("key").flagged
    flagged, others = int(distinct.sum()), int((~distinct).sum())

    def width(rows: pd.DataFrame, labels: int) -> float:
        quota = flagged_quota(flagged, others, labels)
        drawn = {True: quota / max(flagged, 1), False: (labels - quota) / max(others, 1)}
        groups = dict(list(rows[~rows.exact].groupby("flagged")))
        wrong = min(len(groups.get(True, ())), len(groups.get(False, ()))) * (1 - ASSUMED_PRECISION)
        strata = []
        for flag, group in groups.items():
            size, keys = len(group), group.key.nunique()
            strata.append(Stratum(size, keys, keys * drawn[flag], abs(flag - wrong / size)))
        return correction.expected_width(strata, int(rows.exact.sum()), seed)

    conditions = list(table.groupby("condition", sort=False))
    return [
        {"labels": labels, "width": {name: width(rows, labels) for name, rows in conditions}}
        for labels in dict.fromkeys(min(budget, len(distinct)) for budget in BUDGETS)
        if labels
    ]
