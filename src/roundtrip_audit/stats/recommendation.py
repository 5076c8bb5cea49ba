"""Recommending a gate: it is chosen on a third of the sentences, and calibrated on the rest.

The threshold misses at most a stated share of fabrications. This is split conformal prediction in
its training-conditional form (Vovk, "Conditional validity of inductive conformal predictors",
2012). The share of new fabrications that score below the k-th lowest of n is Beta(k, n + 1 - k),
so it exceeds a with probability BinomialCDF(k - 1; n, a). With weights or documents, k and n are
effective numbers, and the promise is approximate.
"""

from collections.abc import Mapping
from itertools import count
from math import ceil, log

import numpy as np
import pandas as pd
from scipy.special import betaincc

from roundtrip_audit.config.gates import BLEND
from roundtrip_audit.config.studies import AnalysisSettings
from roundtrip_audit.stats.blending import (
    apply_blend,
    can_fit,
    cross_validated,
    fit_blend,
    folds_of,
)
from roundtrip_audit.stats.design import UNFAIR, Design
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.shapes import Recommendation

THIRDS = 3  # one chooses the gate, and the others set its threshold


def deciding(scores: pd.Series, passes: pd.Series) -> pd.Series:
    """Scores ready for a threshold: an unscored pair is always flagged, and `passes` never are."""
    return scores.fillna(np.inf).mask(passes, -np.inf)


def recommend(
    design: Design,
    scores: Mapping[str, pd.Series],
    features: pd.DataFrame | None,
    sees_source: bool,
    settings: AnalysisSettings,
    seed: int,
) -> Recommendation:
    """Choose a gate for a condition's judged pairs. With `features`, a blend competes too."""
    if design.unfair:
        return _none(UNFAIR)
    rows = design.labelled
    least = ceil(log(1 - settings.confidence) / log(1 - settings.miss_share))  # to calibrate on
    needed = next(total for total in count(THIRDS) if total - total // THIRDS >= least)
    found = rows.original[rows.fabricated].nunique()
    if not scores:
        advice = "; add `similarity` or `verifier` to `gates`" if sees_source else ""
        return _none(f"no gate that is independent of the labels has scores{advice}")
    if found < needed:
        shortfall = f"{found} sentences to catch, and it takes {needed}"
        return _none(f"too few to promise anything: {shortfall}")
    chooses = folds_of(design.part(rows.index), THIRDS, seed) == THIRDS - 1
    if rows.fabricated[chooses].nunique() < 2:
        return _none("there are too few faithful pairs, or too few documents, to choose a gate by")

    passes = rows.exact & sees_source
    options = {name: deciding(column[rows.index], passes) for name, column in scores.items()}
    blend = None
    if features is not None:
        features = features.loc[rows.index]
        fitting = chooses & ~passes & features.notna().all(axis="columns")
        if can_fit(training := design.part(rows.index[fitting])):
            blend = fit_blend(features[fitting], rows.fabricated[fitting])
            blended = apply_blend(blend, features)
            blended[fitting] = cross_validated(features[fitting], training, seed)
            options[BLEND] = deciding(blended, passes)

    def merit(name: str) -> float:
        """The fabrications' rank sum, which orders gates as their AUROC does."""
        return options[name][chooses].rank()[rows.fabricated[chooses]].sum()

    gate = max(options, key=merit)
    held_out, suspicion = rows[~chooses], options[gate][~chooses]
    # One fabrication for each sentence, so that they are independent draws.
    fabrications = held_out[held_out.fabricated].sample(frac=1, random_state=seed % 2**32)
    calibration = suspicion[fabrications.drop_duplicates("original").index]
    threshold = conformal_threshold(calibration, design, settings.miss_share, settings.confidence)
    if threshold is None:
        return _none("too few to promise anything, once documents and missing labels are counted")
    if not np.isfinite(threshold):
        return _none(f"{gate} can't score enough of the pairs to catch")
    flagged = suspicion >= threshold
    return {
        "gate": gate,
        "threshold": threshold,
        "blend": blend if gate == BLEND else None,
        "among": list(options),
        "calibrated_on": len(calibration),
        "flagged": share(flagged, design),
        "faithful_flagged": share(flagged[~held_out.fabricated], design, "no faithful pairs"),
    }


def _none(reason: str) -> Recommendation:
    return {"gate": None, "reason": reason}


def conformal_threshold(
    scores: pd.Series, design: Design, miss_share: float, confidence: float
) -> float | None:
    """The lowest score to flag, by split conformal prediction on held-out fabrications' scores."""
    ordered = scores.sort_values()
    ranks = ordered.rank()
    # Ranks estimate the correlation within documents more steadily than the few misses would.
    weight = design.weight[ordered.index] * design.effect(ranks - ranks.mean()).efficiency()
    below = (weight.cumsum() - weight).to_numpy()
    risks = betaincc(below + 1, weight.sum() - below, miss_share)
    allowed = int((risks <= 1 - confidence).sum())
    return float(ordered.iloc[allowed - 1]) if allowed else None
