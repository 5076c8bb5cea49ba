"""How well the cosine would have caught the fabrications of one condition."""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pandas as pd

from roundtrip_audit.stats.correction import corrected_share
from roundtrip_audit.stats.intervals import share_in
from roundtrip_audit.stats.rates import NO_FABRICATIONS
from roundtrip_audit.stats.shapes import CosineBin, CosineGate, CosineThreshold, Estimate

FEWEST_TO_RATE = 10  # of each kind of pair


def cosine_gate(rows: pd.DataFrame, edges: Sequence[float]) -> CosineGate:
    """Rate a gate at each of `edges`. It passes a pair whose cosine is above the threshold."""
    scored = rows[rows.judged & rows.cosine.notna()]
    if scored.empty:
        reason = "the pairs have no cosines" if rows.cosine.isna().all() else "no judged pairs"
        return {"reason": reason, "bins": [], "thresholds": [], "best": None, "without_cosine": 0}
    cosine, fabricated = scored.cosine, scored.fabricated
    reworded = cosine[~fabricated & ~scored.exact]  # any threshold passes an exact copy
    bins: list[CosineBin] = [
        {
            "above": low if low > -np.inf else None,
            "up_to": high if high < np.inf else None,
            "rate": share_in(rows, fabricated[(cosine > low) & (cosine <= high)]),
        }
        for low, high in pairwise([-np.inf, *edges, np.inf])
    ]
    thresholds: list[CosineThreshold] = [
        {
            "threshold": edge,
            "caught": share_in(rows, cosine[fabricated] <= edge, NO_FABRICATIONS),
            "missed": share_in(rows, cosine[fabricated] > edge, NO_FABRICATIONS),
            "flagged": share_in(rows, cosine <= edge),
            "faithful_flagged": share_in(rows, cosine[~fabricated] <= edge, "no faithful pairs"),
            "reworded_flagged": share_in(rows, reworded <= edge, "no faithful non-exact pairs"),
            "verdict": None,
        }
        for edge in edges
    ]
    margins = []
    for row in thresholds:
        caught, wrongly = row["caught"], row["reworded_flagged"]
        row["verdict"] = _verdict(caught, wrongly, min(caught["total"], wrongly["total"]))
        if caught["value"] is not None and wrongly["value"] is not None:
            margins.append((caught["value"] - wrongly["value"], row))  # Youden's J
    return {
        "bins": bins,
        "thresholds": thresholds,
        "best": max(margins, key=itemgetter(0))[1] if margins else None,
        "without_cosine": int(rows.judged.sum()) - len(scored),
    }


def corrected_threshold(rows: pd.DataFrame, threshold: float, seed: int) -> CosineThreshold:
    """Rate a threshold on what people call fabricated. The table is that of correction.py."""
    rows = rows[rows.cosine.notna()]
    held_back = rows.cosine <= threshold

    def among(whole: pd.Series, within: pd.Series, of: str = "fabrications") -> Estimate:
        return corrected_share(rows, whole * within, whole, seed, of, within)

    caught = among(rows.truth, held_back)
    reworded = among(1 - rows.truth, held_back, "faithful non-exact pairs")
    fewest = min(caught.get("found", 0), reworded.get("found", 0))
    return {
        "threshold": threshold,
        "caught": caught,
        "missed": among(rows.truth, ~held_back),
        "reworded_flagged": reworded,
        "verdict": _verdict(caught, reworded, fewest),
    }


def _verdict(caught: Estimate, reworded_flagged: Estimate, fewest: float) -> str | None:
    """A few words on the gate that hold all through both intervals, if there are enough pairs."""
    low, high, wrongly = caught["low"], caught["high"], reworded_flagged["high"]
    if fewest < FEWEST_TO_RATE or low is None or high is None or wrongly is None:
        return None
    if low >= 0.7 and low - wrongly >= 0.4:
        return "works well"
    if high < 0.5:
        return "misses most"
    return "helps in part" if low > wrongly else "unclear"
