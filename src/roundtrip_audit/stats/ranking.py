"""How well a score puts fabrications above faithful outputs.

Each function takes the rows to count, with `fabricated`, and each row's `suspicion`.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roundtrip_audit.records import FABRICATIONS, HIGH_COSINE
from roundtrip_audit.stats.intervals import bootstrapped, resampled, share, undefined
from roundtrip_audit.stats.rates import NO_FABRICATIONS
from roundtrip_audit.stats.shapes import Estimate, GateSummary, OperatingPoint, Ranking

FALSE_ALARMS = 0.1  # gates are compared where each flags this share of the faithful
COVERAGES = np.linspace(0.02, 1, 50)
NO_FAITHFUL = "no faithful non-exact pairs"


def summarise_gate(rows: pd.DataFrame, scores: pd.Series, resamples: int, seed: int) -> GateSummary:
    """How well a gate does on the rows that it could score."""
    known = scores[rows.index].dropna()
    scored = rows.loc[known.index]
    return {
        **ranking(scored, known, resamples, seed),
        "unscored": len(rows) - len(scored),
        "operating_point": operating_point(scored, known),
        "risk": risk_coverage(scored, known),
    }


def ranking(
    rows: pd.DataFrame,
    suspicion: pd.Series,
    resamples: int,
    seed: int,
    weights: pd.Series | None = None,
    unsure: float = 0,
) -> Ranking:
    """AUROC and average precision, resampling the rows of each `original` together.

    `unsure` is the share of the sample that has no label, and so may be of either class.
    """
    truth = rows.fabricated.to_numpy(bool)
    lacking = "no non-exact pairs with this score" if rows.empty else NO_FAITHFUL
    missing, count = undefined(lacking if truth.all() else NO_FABRICATIONS), int(truth.sum())
    found = Ranking(pairs=len(rows), fabrications=count, auroc=missing, average_precision=missing)
    if truth.all() or not truth.any():
        return found
    _, level = np.unique(-suspicion.to_numpy(), return_inverse=True)
    cells, size = 2 * level + truth, 2 * (level.max() + 1)
    weight = np.ones(len(rows)) if weights is None else weights.to_numpy()
    sentence, sentences = pd.factorize(rows.original)
    draws = resampled(len(sentences), resamples, seed)

    auroc, precision = _areas(np.bincount(cells, weight, size))
    replicates = np.array([_areas(np.bincount(cells, d[sentence] * weight, size)) for d in draws])
    # Resampling can't show a kind of row that the sample lacks. So each class gains one unseen row
    # of the greatest weight, which is ranked worst for the lower limit and best for the upper.
    totals = [weight[truth].sum(), weight[~truth].sum()]
    unseen = np.random.default_rng(seed).exponential(weight.max(), (resamples, 2))
    unseen += weight.sum() * unsure / (1 - unsure)
    seen = (totals / (totals + unseen)).prod(axis=1)

    def with_interval(value: float, drawn: NDArray[np.float64]) -> Estimate:
        return bootstrapped(value, np.column_stack([drawn * seen, 1 - (1 - drawn) * seen]))

    return found | {
        "auroc": with_interval(auroc, replicates[:, 0]),
        "average_precision": with_interval(precision, replicates[:, 1]),
    }


def operating_point(rows: pd.DataFrame, suspicion: pd.Series) -> OperatingPoint | None:
    """What is caught above the lowest threshold that flags at most FALSE_ALARMS of the faithful."""
    faithful = np.sort(suspicion[~rows.fabricated].to_numpy())[::-1]
    if not len(faithful) or not rows.fabricated.any():
        return None
    threshold = float(faithful[int(FALSE_ALARMS * len(faithful))])
    flagged = suspicion > threshold
    point: OperatingPoint = {
        "threshold": threshold,
        "caught": share(flagged[rows.fabricated]),
        "faithful_flagged": share(flagged[~rows.fabricated]),
    }
    if "label" not in rows:
        return point
    looks_close = rows.fabricated & (rows.cosine > HIGH_COSINE)
    return point | {
        "caught_above_cosine": share(flagged[looks_close], "none"),
        "by_category": {name: share(flagged[rows.label == name], "none") for name in FABRICATIONS},
    }


def risk_coverage(rows: pd.DataFrame, suspicion: pd.Series) -> list[float]:
    """The share fabricated among the least suspect, at each of COVERAGES. Ties are averaged."""
    if rows.empty:
        return []
    levels = rows.fabricated.groupby(suspicion).agg(["size", "sum"]).cumsum()
    kept = COVERAGES * len(rows)
    return (np.interp(kept, [0, *levels["size"]], [0, *levels["sum"]]) / kept).round(6).tolist()


def _areas(counts: NDArray[np.number]) -> tuple[float, float]:
    """AUROC and average precision, from (faithful, fabricated) counts, most suspect score first.

    scikit-learn gives the same values, but sorts again for every resample.
    """
    faithful, fabricated = counts[0::2], counts[1::2]
    caught, alarms = fabricated.cumsum(), faithful.cumsum()
    if not caught[-1] or not alarms[-1]:
        return np.nan, np.nan
    auroc = faithful @ (caught - fabricated / 2) / caught[-1] / alarms[-1]
    return auroc, fabricated @ (caught / np.maximum(caught + alarms, 1e-12)) / caught[-1]
