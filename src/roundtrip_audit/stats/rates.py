"""Fabrication rates within one condition."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammainccinv, gammaincinv

from roundtrip_audit.records import ENTITY_OR_NUMBER, FABRICATIONS
from roundtrip_audit.stats.design import ALPHA, UNFAIR, Design, Judged
from roundtrip_audit.stats.intervals import bounded, estimate, share, spanning, undefined
from roundtrip_audit.stats.shapes import Estimate, Estimates, LengthEffect, Significance
from roundtrip_audit.stats.table import OTHER_LENGTHS

NO_FABRICATIONS = "none was found"


def fabrication_rate(design: Judged) -> Estimate:
    return rate(design.rows.fabricated, design)


def rate(flags: pd.Series, design: Judged) -> Estimate:
    """The share of all the pairs that have a flag, or its `bounds` if the labels can't tell."""
    rows = design.rows
    found = share(flags, design, "no pair has a label")
    if design.unfair:
        least, most = (share(flags.where(rows.judged, end), Design(rows)) for end in (False, True))
        reason = f"{UNFAIR}: {design.unfair}"
        return bounded(least, most, reason) | {"count": found["count"], "total": found["total"]}
    if not design.unknown:
        return found
    low, high, unknown = found["low"] or 0, found["high"] or 0, design.unknown
    return spanning(found, estimate(0, low * (1 - unknown), min(high + unknown, 1)))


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


def by_category(design: Design) -> Estimates:
    labels = design.rows.label[design.rows.fabricated]
    return {name: share(labels == name, design, NO_FABRICATIONS) for name in FABRICATIONS}


def entity_or_number(design: Design) -> Estimate:
    labels = design.rows.label[design.rows.fabricated]
    return share(labels.isin(ENTITY_OR_NUMBER), design, NO_FABRICATIONS)


def by_substituted(design: Design) -> Estimates:
    """The share of all flagged pairs that has each value found in `substituted`."""
    found = design.rows.substituted[design.rows.fabricated]
    return {what: share(found == what, design) for what in sorted(found.dropna().unique())}


def by_subcategory(design: Design) -> dict[str, Estimates]:
    """By category, the share of all flagged pairs that has each sub-category found under it."""
    flagged = design.rows[design.rows.fabricated]
    return {
        label: {
            name: share((flagged.label == label) & (flagged.subcategory == name), design)
            for name in sorted(flagged.subcategory[flagged.label == label].dropna().unique())
        }
        for label in FABRICATIONS
    }


def by_group(design: Judged, groups: Mapping[str, pd.Index | pd.Series]) -> Estimates:
    """The rate in each group, which is given by the index or by a mask of its rows."""
    return {name: fabrication_rate(design.within(chosen)) for name, chosen in groups.items()}


def by_length(design: Judged) -> Estimates:
    if design.rows.extent.isna().all():  # though another condition has token counts
        return {}
    bins = {name: design.rows.length == name for name in design.rows.length.cat.categories}
    if not bins[OTHER_LENGTHS].any():
        del bins[OTHER_LENGTHS]
    return by_group(design, bins)


def reweighted(design: Design, pool: Mapping[str, int] | None) -> Estimate:
    """The rate among all candidates in the bins, of which the study takes equal numbers."""
    if not pool:
        return undefined("the pool that the sentences came from is unknown")
    rows = design.rows
    lengths = rows.length.astype(object)
    if design.unfair or pool.keys() - {*lengths[design.weight > 0]}:
        return undefined("a length bin has no rate")
    scale = lengths.map(pool).fillna(0) / design.weight.groupby(lengths).transform("sum")
    weight = (design.weight * scale).fillna(0)
    # Without `exact`, since these weights cost precision on copies too: any could have changed.
    pooled = Design(rows[["document"]], weight / weight[weight > 0].min())
    found = share(rows.fabricated, pooled)
    return {"value": found["value"], "low": found["low"], "high": found["high"]}


def kinds_of_input(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Masks of the inputs that are messy or changed by the tokenizer, if there are any."""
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


def losses(design: Design) -> Estimates | None:
    rows = design.rows
    if rows.unknown_tokens.isna().all():
        return None
    names = "unknown_tokens", "input_cut", "output_cut"
    return {name: share(rows[name].fillna(0) > 0, design) for name in names}


def length_effect(design: Design) -> LengthEffect:
    if design.unfair:
        untested = Significance(p=None, reason=UNFAIR)
        return {"trend": untested, "per_100_tokens": undefined(UNFAIR), "constant_risk": untested}
    design = design.part((design.weight > 0) & (design.rows.extent > 0))
    binned = design.part(design.rows.length != OTHER_LENGTHS)
    by = [binned.rows.length.cat.codes, binned.rows.fabricated]
    counts = binned.weight.groupby(by).sum().unstack(fill_value=0)  # (bin, faithful or fabricated)
    if len(counts) < 2:
        trend = risk = Significance(p=None, reason="fewer than two length bins have pairs")
    elif len(counts.columns) < 2:
        trend = risk = Significance(p=None, reason="every pair has the same outcome")
    else:
        trend, risk = _trend(binned, counts), _constant_risk(binned, counts)
    return {"trend": trend, "per_100_tokens": _per_100_tokens(design), "constant_risk": risk}


def _trend(design: Design, counts: pd.DataFrame) -> Significance:
    """The two-sided Cochran-Armitage test of a trend, scoring each bin by its rank."""
    rows, ranks, cells = design.rows, counts.index.to_numpy(float), counts.to_numpy(float)
    sizes, flagged = cells.sum(axis=1), cells[:, 1]
    pairs, found, rank_sum = sizes.sum(), flagged.sum(), ranks @ sizes
    variance = (ranks**2 @ sizes - rank_sum**2 / pairs) * (found - found**2 / pairs) / (pairs - 1)
    z = (ranks @ flagged - rank_sum * found / pairs) / np.sqrt(variance)
    parts = (rows.length.cat.codes - rank_sum / pairs) * (rows.fabricated - found / pairs)  # of z
    return {"p": design.effect(parts).p_value(z), "direction": "rises" if z > 0 else "falls"}


def _per_100_tokens(design: Design) -> Estimate:
    """Fabrications for each 100 tokens or words, with Garwood's exact Poisson interval."""
    rows = design.rows
    count, hundreds = design.weight @ rows.fabricated, design.weight @ rows.extent / 100
    if not hundreds:
        return undefined("no token counts")
    efficiency = design.effect(rows.fabricated - count / hundreds * rows.extent / 100).efficiency()
    low = gammaincinv(count * efficiency, ALPHA / 2) / (hundreds * efficiency)
    high = gammainccinv(count * efficiency + 1, ALPHA / 2) / (hundreds * efficiency)
    found = estimate(count / hundreds, low if count else 0, high)
    return found | {"count": int(rows.fabricated.sum()), "total": int(rows.extent.sum())}


def _constant_risk(design: Design, counts: pd.DataFrame) -> Significance:
    """Pearson's test of the bins against P(fabricated) = 1 - (1 - risk) ** tokens."""
    rows = design.rows
    tokens, weight = rows.extent.to_numpy(float), design.weight.to_numpy()

    def chances(log_hazard: float) -> np.ndarray:
        return -np.expm1(-np.exp(log_hazard) * tokens)

    low, high, found = -40.0, 5.0, weight @ rows.fabricated
    for _ in range(60):  # halvings, which exhaust a float's digits
        fitted = (low + high) / 2
        low, high = (fitted, high) if weight @ chances(fitted) < found else (low, fitted)
    expected = (design.weight * chances(fitted)).groupby(rows.length.cat.codes).sum().to_numpy()
    cells = np.column_stack([counts.sum(axis=1).to_numpy() - expected, expected])
    if cells.min() < 1:
        return {"p": None, "reason": "too few pairs"}
    # Rao and Scott's (1981) correction: the statistic is divided by the bins' mean design effect.
    residuals = (rows.fabricated - chances(fitted)).groupby(rows.length.cat.codes)
    effect = np.mean([1 / design.effect(part).efficiency() for _, part in residuals])
    statistic = ((counts.to_numpy() - cells) ** 2 / cells).sum() / effect
    return {"p": float(chdtrc(len(counts) - 1, statistic))}
