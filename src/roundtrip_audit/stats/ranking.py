"""How well a score puts fabrications above faithful outputs.

Each function takes the `suspicion` of the rows to count, and a design whose rows say which are
`fabricated`.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from roundtrip_audit.records import FABRICATIONS, HIGH_COSINE
from roundtrip_audit.stats.design import Design, Floats
from roundtrip_audit.stats.intervals import bootstrapped, resampled, share, undefined
from roundtrip_audit.stats.rates import NO_FABRICATIONS
from roundtrip_audit.stats.shapes import Estimate, GateSummary, OperatingPoint, Ranking

FALSE_ALARMS = 0.1  # gates are compared where each flags this share of the faithful
COVERAGES = np.linspace(0.02, 1, 50)
# Beyond this many sentences the bootstrap is slow, and a normal approximation takes its place.
# That needs a small Lyapunov ratio, which means that no few sentences decide the estimate.
MOST_RESAMPLED, MOST_LYAPUNOV = 5000, 0.1


def summarise_gate(scores: pd.Series, design: Design, resamples: int, seed: int) -> GateSummary:
    """A gate's AUROC, operating point and risk-coverage curve, on the labelled rows it scored."""
    known = scores[design.labelled.index].dropna()
    return {
        **ranking(known, design, resamples, seed),
        "unscored": len(design.labelled) - len(known),
        "operating_point": operating_point(known, design),
        "risk": risk_coverage(known, design),
    }


def ranking(
    suspicion: pd.Series, design: Design, resamples: int, seed: int, unsure: float = 0
) -> Ranking:
    """AUROC and average precision, resampling the rows of each `original` together.

    `unsure` is the share of the sample that has no label, and so may be of either class.
    """
    rows, weight = design.rows.loc[suspicion.index], design.weight[suspicion.index].to_numpy()
    truth = rows.fabricated.to_numpy(bool)
    lacking = "no pairs with this score" if rows.empty else "no faithful pairs to compare with"
    missing, count = undefined(lacking if truth.all() else NO_FABRICATIONS), int(truth.sum())
    found = Ranking(pairs=len(rows), fabrications=count, auroc=missing, average_precision=missing)
    if truth.all() or not truth.any():
        return found
    _, level = np.unique(-suspicion.to_numpy(), return_inverse=True)
    cells, size = 2 * level + truth, 2 * (level.max() + 1)
    counts = np.bincount(cells, weight, size)
    (auroc, precision), totals = _areas(counts), counts.reshape(-1, 2).sum(axis=0)

    # A row's part in the AUROC goes by its rank among the other class (DeLong et al., 1988).
    shares = counts.reshape(-1, 2) / totals  # (level, faithful or fabricated)
    above = shares.cumsum(axis=0) - shares / 2
    placement = np.where(truth, 1 - above[level, 0], above[level, 1])
    on_auroc = weight * (placement - auroc) / totals[1 * truth]
    efficiency = design.clustering(pd.Series(on_auroc, rows.index)).efficiency()
    sentence, sentences = pd.factorize(rows.original)
    on_precision = weight * _precision_slopes(counts, precision)[cells]
    influence = np.array([np.bincount(sentence, each) for each in (on_auroc, on_precision)])
    spread, rng = np.linalg.norm(influence, axis=1), np.random.default_rng(seed)
    even = ((abs(influence) ** 3).sum(axis=1) <= MOST_LYAPUNOV * spread**3).all()
    if even and len(sentences) > MOST_RESAMPLED:
        errors = np.outer(ndtri((np.arange(resamples) + 0.5) / resamples), spread / efficiency**0.5)
        replicates = np.add([auroc, precision], errors).clip(0, 1)
    else:
        draws = resampled(len(sentences), resamples, seed, efficiency)
        drawn = (np.bincount(cells, draw[sentence] * weight, size) for draw in draws)
        replicates = np.array(list(map(_areas, drawn)))
    # Resampling can't show a kind of row that the sample lacks. So each class gains one unseen row
    # of the greatest weight, which is ranked worst for the lower limit and best for the upper.
    unseen = rng.exponential(weight.max() / efficiency, (resamples, 2))
    unseen += weight.sum() * unsure / (1 - unsure)
    seen = (totals / (totals + unseen)).prod(axis=1)

    def with_interval(value: float, drawn: Floats) -> Estimate:
        return bootstrapped(value, np.column_stack([drawn * seen, 1 - (1 - drawn) * seen]))

    return found | {
        "auroc": with_interval(auroc, replicates[:, 0]),
        "average_precision": with_interval(precision, replicates[:, 1]),
    }


def operating_point(suspicion: pd.Series, design: Design) -> OperatingPoint | None:
    """A gate's recall at the lowest threshold that flags at most FALSE_ALARMS of faithful rows."""
    rows = design.rows.loc[suspicion.index]
    faithful = suspicion[~rows.fabricated].sort_values(ascending=False)
    if faithful.empty or not rows.fabricated.any():
        return None
    held = design.weight[faithful.index].cumsum()
    threshold = float(faithful[held > FALSE_ALARMS * held.iloc[-1]].iloc[0])
    flagged = suspicion > threshold
    point: OperatingPoint = {
        "threshold": threshold,
        "caught": share(flagged[rows.fabricated], design),
        "faithful_flagged": share(flagged[~rows.fabricated], design),
    }
    if "label" not in rows:
        return point
    looks_close = rows.fabricated & (rows.cosine > HIGH_COSINE)
    kinds = {name: share(flagged[rows.label == name], design, "none") for name in FABRICATIONS}
    close = share(flagged[looks_close], design, "none")
    return point | {"caught_above_cosine": close, "by_category": kinds}


def risk_coverage(suspicion: pd.Series, design: Design) -> list[float]:
    """The share fabricated among the least suspect, at each of COVERAGES. Ties are averaged."""
    if suspicion.empty:
        return []
    weights = pd.DataFrame({"all": design.weight, "wrong": design.weight * design.rows.fabricated})
    levels = weights.groupby(suspicion).sum().cumsum()
    kept = COVERAGES * levels["all"].iloc[-1]
    return (np.interp(kept, [0, *levels["all"]], [0, *levels["wrong"]]) / kept).round(6).tolist()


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


def _precision_slopes(counts: NDArray[np.number], precision: float) -> Floats:
    """The derivative of the average precision by each of the counts that `_areas` takes."""
    alarms, caught = counts.reshape(-1, 2).cumsum(axis=0).T
    flagged = np.maximum(caught + alarms, 1e-12)
    # A row counts in the precision at its own level, and at every less suspect one.
    slopes = (counts[1::2] * [-caught, alarms] / flagged**2)[:, ::-1].cumsum(axis=1)[:, ::-1]
    slopes[1] += caught / flagged - precision
    return slopes.T.ravel() / caught[-1]
