"""How well a score would have caught the fabrications of one condition."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roundtrip_audit.records import Json
from roundtrip_audit.stats.intervals import bootstrapped, share, undefined
from roundtrip_audit.stats.rates import NO_FABRICATIONS


def cosine_gate(rows: pd.DataFrame, edges: Sequence[float]) -> Json:
    """A pair passes the gate when its cosine is above the threshold."""
    scored = rows[rows.judged & rows.cosine.notna()]
    if scored.empty:
        reason = "the pairs have no cosines" if rows.cosine.isna().all() else "no judged pairs"
        return {"reason": reason, "bins": [], "thresholds": [], "best": None, "without_cosine": 0}
    cosine, fabricated = scored.cosine, scored.fabricated
    bins = [
        {
            "above": low if low > -np.inf else None,
            "up_to": high if high < np.inf else None,
            "rate": share(fabricated[(cosine > low) & (cosine <= high)]),
        }
        for low, high in pairwise([-np.inf, *edges, np.inf])
    ]
    thresholds: list[Json] = [
        {
            "threshold": edge,
            "caught": share(cosine[fabricated] <= edge, NO_FABRICATIONS),
            "missed": share(cosine[fabricated] > edge, NO_FABRICATIONS),
            "flagged": share(cosine <= edge),
            "faithful_flagged": share(cosine[~fabricated] <= edge, "no faithful pairs"),
        }
        for edge in edges
    ]
    margins = {
        index: row["caught"]["value"] - row["faithful_flagged"]["value"]  # Youden's J
        for index, row in enumerate(thresholds)
        if row["caught"]["total"] and row["faithful_flagged"]["total"]
    }
    return {
        "bins": bins,
        "thresholds": thresholds,
        "best": thresholds[max(margins, key=margins.__getitem__)] if margins else None,
        "without_cosine": int(rows.judged.sum()) - len(scored),
    }


def ranking(rows: pd.DataFrame, suspicion: pd.Series, resamples: int, seed: int) -> Json:
    """AUROC and average precision on non-exact pairs, since copies flatter any score."""
    usable = rows.judged & ~rows.exact & suspicion.notna()
    rows, suspicion = rows[usable], suspicion[usable]
    truth = rows.fabricated.to_numpy()
    counts = {"pairs": len(rows), "fabrications": int(truth.sum())}
    if truth.all() or not truth.any():
        lacking = "non-exact pairs with this score" if rows.empty else "faithful non-exact pairs"
        missing = undefined(f"no {lacking}" if truth.all() else NO_FABRICATIONS)
        return counts | {"auroc": missing, "average_precision": missing}
    _, level = np.unique(-suspicion.to_numpy(), return_inverse=True)
    cells, size = 2 * level + truth, 2 * (level.max() + 1)
    sentence, sentences = pd.factorize(rows.original)
    rng = np.random.default_rng(seed)

    def resampled() -> tuple[float, float]:
        drawn = np.bincount(rng.integers(len(sentences), size=len(sentences)), None, len(sentences))
        return _areas(np.bincount(cells, drawn[sentence], size))

    auroc, precision = _areas(np.bincount(cells, None, size))
    replicates = np.array([resampled() for _ in range(resamples)])
    return counts | {
        "auroc": bootstrapped(auroc, replicates[:, 0]),
        "average_precision": bootstrapped(precision, replicates[:, 1]),
    }


def _areas(counts: NDArray[np.number]) -> tuple[float, float]:
    """From (faithful, fabricated) counts at each score, most suspect first.

    scikit-learn gives the same values, but sorts again for every resample.
    """
    faithful, fabricated = counts[0::2], counts[1::2]
    caught, alarms = fabricated.cumsum(), faithful.cumsum()
    if not caught[-1] or not alarms[-1]:
        return np.nan, np.nan
    auroc = faithful @ (caught - fabricated / 2) / caught[-1] / alarms[-1]
    return auroc, fabricated @ (caught / np.maximum(caught + alarms, 1)) / caught[-1]
