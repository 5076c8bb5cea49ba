"""How well the cosine would have caught the fabrications of one condition."""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pandas as pd

from roundtrip_audit.stats.correction import HandSample, corrected_share
from roundtrip_audit.stats.design import Judged
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.rates import NO_FABRICATIONS, fabrication_rate
from roundtrip_audit.stats.shapes import CosineBin, CosineGate, CosineThreshold, Estimate

FEWEST_TO_RATE = 10  # of each kind of pair


def cosine_gate(design: Judged, edges: Sequence[float]) -> CosineGate:
    """Evaluate a cosine gate at each threshold in `edges`. A pair passes if it is above it."""
    rows = design.rows
    scored = rows[rows.judged & rows.cosine.notna()]
    if scored.empty:
        reason = "the pairs have no cosines" if rows.cosine.isna().all() else "no judged pairs"
        return {"reason": reason, "bins": [], "thresholds": [], "best": None, "without_cosine": 0}
    cosine, fabricated = scored.cosine, scored.fabricated
    faithful, reworded = cosine[~fabricated], cosine[~fabricated & ~scored.exact]
    bins: list[CosineBin] = [
        {
            "above": low if low > -np.inf else None,
            "up_to": high if high < np.inf else None,
            "rate": fabrication_rate(design.within(rows.cosine.between(low, high, "right"))),
        }
        for low, high in pairwise([-np.inf, *edges, np.inf])
    ]
    thresholds: list[CosineThreshold] = [
        {
            "threshold": edge,
            "caught": share(cosine[fabricated] <= edge, design, NO_FABRICATIONS),
            "missed": share(cosine[fabricated] > edge, design, NO_FABRICATIONS),
            "flagged": share(cosine <= edge, design),
            "faithful_flagged": share(faithful <= edge, design, "no faithful pairs"),
            "reworded_flagged": share(reworded <= edge, design, "no faithful non-exact pairs"),
            "verdict": None,
        }
        for edge in edges
    ]
    margins = []
    for row in thresholds:
        caught, wrongly = row["caught"], row["faithful_flagged"]
        row["verdict"] = _verdict(row, min(caught["total"], wrongly["total"]))
        if caught["value"] is not None and wrongly["value"] is not None:
            margins.append((caught["value"] - wrongly["value"], row))  # Youden's J
    return {
        "bins": bins,
        "thresholds": thresholds,
        "best": max(margins, key=itemgetter(0))[1] if margins else None,
        "without_cosine": int(rows.judged.sum()) - len(scored),
    }


def corrected_threshold(sample: HandSample, threshold: float, seed: int) -> CosineThreshold:
    """Evaluate a cosine threshold against hand labels instead of the judge's."""
    rows = sample.rows[sample.rows.cosine.notna()]
    held_back = rows.cosine <= threshold

    def among(rows: pd.DataFrame, truth: int, within: pd.Series, of: str) -> Estimate:
        whole, within = 1 - abs(rows.truth.mask(rows.exact, 0) - truth), within[rows.index]
        return corrected_share(HandSample(rows), whole * within, whole, seed, of, within)

    changed = rows[~rows.exact]
    found: CosineThreshold = {
        "threshold": threshold,
        "caught": among(changed, 1, held_back, "fabrications"),
        "missed": among(changed, 1, ~held_back, "fabrications"),
        "faithful_flagged": among(rows, 0, held_back, "faithful pairs"),
        "reworded_flagged": among(changed, 0, held_back, "faithful non-exact pairs"),
        "verdict": None,
    }
    fewest = min(found["caught"].get("found", 0), found["faithful_flagged"].get("found", 0))
    return found | {"verdict": _verdict(found, fewest)}


def _verdict(gate: CosineThreshold, fewest: float) -> str | None:
    """Summarise a threshold in words that hold across both intervals; None with too few pairs."""
    low, high = gate["caught"]["low"], gate["caught"]["high"]
    wrongly = gate["faithful_flagged"]["high"]
    if fewest < FEWEST_TO_RATE or low is None or high is None or wrongly is None:
        return None
    if low >= 0.7 and low - wrongly >= 0.4:
        return "works well"
    if high < 0.5:
        return "misses most"
    return "helps in part" if low > wrongly else "unclear"
