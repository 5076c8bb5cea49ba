"""Fabrication rates within one condition. Pairs without a label are counted apart."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from roundtrip_audit.records import ENTITY_OR_NUMBER, FABRICATIONS
from roundtrip_audit.stats.documents import design_of
from roundtrip_audit.stats.intervals import (
    ALPHA,
    estimate,
    numbers,
    proportion,
    share,
    share_in,
    undefined,
)
from roundtrip_audit.stats.shapes import Estimate, Estimates, LengthEffect, Significance
from roundtrip_audit.stats.table import OTHER_LENGTHS

NO_FABRICATIONS = "none was found"


def fabrication_rate(rows: pd.DataFrame) -> Estimate:
    return share_in(rows, rows.fabricated[rows.judged], "no judged pairs")


def mean(values: pd.Series) -> float | None:
    return float(values.mean()) if values.notna().any() else None


def mean_chrf(rows: pd.DataFrame) -> dict[str, float | None]:
    faithful = rows.judged & ~rows.fabricated
    return {
        "all": mean(rows.chrf),
        "fabricated": mean(rows.chrf[rows.fabricated]),
        "faithful": mean(rows.chrf[faithful]),
        "faithful_non_exact": mean(rows.chrf[faithful & ~rows.exact]),
    }


def by_category(rows: pd.DataFrame) -> Estimates:
    labels = rows.label[rows.fabricated]
    return {
        category: share_in(rows, labels == category, NO_FABRICATIONS) for category in FABRICATIONS
    }


def entity_or_number(rows: pd.DataFrame) -> Estimate:
    return share_in(rows, rows.label[rows.fabricated].isin(ENTITY_OR_NUMBER), NO_FABRICATIONS)


def by_substituted(rows: pd.DataFrame) -> Estimates:
    """The share of all flagged pairs that has each value found in `substituted`."""
    found = rows.substituted[rows.fabricated]
    return {what: share_in(rows, found == what) for what in sorted(found.dropna().unique())}


def by_subcategory(rows: pd.DataFrame) -> dict[str, Estimates]:
    """By category, the share of all flagged pairs that has each sub-category found under it."""
    flagged = rows[rows.fabricated]
    return {
        label: {
            name: share_in(rows, (flagged.label == label) & (flagged.subcategory == name))
            for name in sorted(flagged.subcategory[flagged.label == label].dropna().unique())
        }
        for label in FABRICATIONS
    }


def by_length(rows: pd.DataFrame) -> Estimates:
    if rows.extent.isna().all():  # though another condition has token counts
        return {}
    return {
        str(name): fabrication_rate(group)
        for name, group in rows.groupby("length", observed=False)
        if name != OTHER_LENGTHS or len(group)
    }


def by_value(rows: pd.DataFrame, values: pd.Series) -> Estimates:
    """The rate for each of the `values` that these rows have."""
    return {str(value): fabrication_rate(group) for value, group in rows.groupby(values)}


def reweighted(rates: Estimates, pool: Mapping[str, int] | None) -> Estimate:
    """The rate among all candidates in the bins, of which the study takes equal numbers."""
    if not pool:
        return undefined("the pool that the sentences came from is unknown")
    if any(rates[name]["value"] is None for name in pool):
        return undefined("a length bin has no judged pairs")
    # Independent proportions are combined by MOVER (Zou, Huang and Zhang, 2009).
    shares = np.array(list(pool.values())) / sum(pool.values())
    values, *reaches = numbers(*(rates[name] for name in pool))
    centre, (below, above) = shares @ values, (np.linalg.norm(shares * each) for each in reaches)
    return estimate(centre, max(centre - below, 0), min(centre + above, 1))


def length_effect(rows: pd.DataFrame) -> LengthEffect:
    rows = rows[rows.judged & (rows.extent > 0)]
    binned = rows[rows.length != OTHER_LENGTHS]
    return {
        "trend": _trend(binned),
        "per_100_tokens": _per_100_tokens(rows),
        "constant_risk": _constant_risk(binned),
    }


def input_kinds(rows: pd.DataFrame) -> Estimates:
    return {name: fabrication_rate(rows[chosen]) for name, chosen in kinds_of_input(rows).items()}


def kinds_of_input(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Which inputs the filter or the tokenizer would mark, when there are any."""
    kinds: dict[str, pd.Series] = {}
    if (messy := rows.messy.notna()).any():
        kinds |= {"clean": ~messy, "messy": messy}
        kinds |= {f"messy: {rule}": rows.messy == rule for rule in sorted(set(rows.messy[messy]))}
    if (altered := rows.reachable.notna()).any():
        unexplained = rows.reconstruction != rows.reachable
        kinds |= {
            "intact after the tokenizer": ~altered,
            "changed by the tokenizer alone": altered & ~unexplained,
            "changed by the tokenizer and the model": altered & unexplained,
        }
    return kinds


def losses(rows: pd.DataFrame) -> Estimates | None:
    if rows.unknown_tokens.isna().all():
        return None
    return {
        "unknown_tokens": share(rows.unknown_tokens > 0),
        "input_cut": proportion(rows.input_cut.sum(), len(rows)),
        "output_cut": proportion(rows.output_cut.sum(), len(rows)),
    }


def _counts(rows: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """The faithful and fabricated counts of each bin, and the reason if they allow no test."""
    counts = pd.crosstab(rows.length.cat.codes, rows.fabricated)
    if len(counts) < 2:
        return counts, "fewer than two length bins have pairs"
    return counts, "every pair has the same outcome" if counts.shape[1] < 2 else None


def _trend(rows: pd.DataFrame) -> Significance:
    """The two-sided Cochran-Armitage test of a trend, scoring each bin by its rank."""
    counts, obstacle = _counts(rows)
    if obstacle:
        return {"p": None, "reason": obstacle}
    ranks, cells = counts.index.to_numpy(float), counts.to_numpy(float)
    sizes, flagged = cells.sum(axis=1), cells[:, 1]
    pairs, found, rank_sum = sizes.sum(), flagged.sum(), ranks @ sizes
    variance = (ranks**2 @ sizes - rank_sum**2 / pairs) * (found - found**2 / pairs) / (pairs - 1)
    z = (ranks @ flagged - rank_sum * found / pairs) / np.sqrt(variance)
    parts = (rows.length.cat.codes - rank_sum / pairs) * (rows.fabricated - found / pairs)  # of z
    design = design_of(parts, rows.get("document"))
    p = design.p_value(z) if design else float(2 * scipy.special.ndtr(-abs(z)))
    return {"p": p, "direction": "rises" if z > 0 else "falls"}


def _per_100_tokens(rows: pd.DataFrame) -> Estimate:
    """Fabrications for each 100 tokens or words, with Garwood's exact Poisson interval."""
    count, tokens = int(rows.fabricated.sum()), int(rows.extent.sum())
    if not tokens:
        return undefined("no token counts")
    low = scipy.special.gammaincinv(count, ALPHA / 2) / (tokens / 100)
    high = scipy.special.gammainccinv(count + 1, ALPHA / 2) / (tokens / 100)
    return estimate(100 * count / tokens, low if count else 0, high, count=count, total=tokens)


def _constant_risk(rows: pd.DataFrame) -> Significance:
    """Pearson's test of the bins against P(fabricated) = 1 - (1 - risk) ** tokens."""
    counts, obstacle = _counts(rows)
    if obstacle:
        return {"p": None, "reason": obstacle}
    tokens, fabricated = rows.extent.to_numpy(), rows.fabricated.to_numpy()

    def chances(log_hazard: float) -> np.ndarray:
        return -np.expm1(-np.exp(log_hazard) * tokens)

    low, high = -40.0, 5.0
    for _ in range(60):  # halvings, which exhaust a float's digits
        fitted = (low + high) / 2
        low, high = (fitted, high) if chances(fitted).sum() < fabricated.sum() else (low, fitted)
    expected = pd.Series(chances(fitted)).groupby(rows.length.cat.codes.to_numpy()).sum().to_numpy()
    cells = np.column_stack([counts.sum(axis=1).to_numpy() - expected, expected])
    if cells.min() < 1:
        return {"p": None, "reason": "too few pairs"}
    statistic = ((counts.to_numpy() - cells) ** 2 / cells).sum()
    return {"p": float(scipy.special.chdtrc(len(counts) - 1, statistic))}
