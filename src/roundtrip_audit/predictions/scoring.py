"""The outcome and Brier score of each prediction."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any

import pandas as pd

from roundtrip_audit.predictions.declaration import Prediction, Result, load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import Json
from roundtrip_audit.stats.correction import HandSample, corrected_category, corrected_rate
from roundtrip_audit.stats.cosine import corrected_threshold
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.missing import Judged
from roundtrip_audit.stats.rates import NO_FABRICATIONS, by_length, fabrication_rate
from roundtrip_audit.stats.shapes import Estimate, Outcome, PredictionResult, Predictions
from roundtrip_audit.stats.table import OTHER_LENGTHS

HOLDS: dict[str, Any] = {
    "between": lambda value, limits: limits[0] <= value <= limits[1],
    "rises": lambda values, _: all(earlier < later for earlier, later in pairwise(values)),
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


class Unresolved(Exception):
    """The run does not define the result that a prediction is about."""


def score_predictions(
    predictions: Sequence[Prediction], table: pd.DataFrame, ledger: Ledger, seed: int
) -> Predictions:
    # A prediction carries an outcome only if it was made for the reference study.
    reference = {p.digest for p in load_predictions("reference") if p.reference_outcome is not None}
    corrected = partial(_measure_corrected, table=table, seed=seed)
    rows: list[PredictionResult] = [
        {
            "id": prediction.id,
            "statement": prediction.statement,
            "probability": prediction.probability,
            "standing": ledger.standing(prediction),
            "from_reference_study": prediction.digest in reference,
            "reference_outcome": prediction.reference_outcome,
            **_resolve(prediction, lambda result: _measure(result, table)),
            "corrected": _resolve(prediction, corrected) if table.truth.notna().any() else None,
        }
        for prediction in predictions
    ]
    frozen = [row for row in rows if row["standing"].startswith("frozen")]
    return {
        "rows": rows,
        "mean_brier": _mean_brier(rows),
        "mean_brier_frozen": _mean_brier(frozen),
        "mean_brier_corrected": _mean_brier([row["corrected"] for row in rows]),
        "withdrawn": [row["statement"] for row in ledger.withdrawn(predictions)],
    }


def _mean_brier(outcomes: Sequence[Outcome | None]) -> Json:
    if scores := [each["brier"] for each in outcomes if each and each["brier"] is not None]:
        return {"value": fmean(scores), "count": len(scores)}
    return {"value": None, "count": 0, "reason": "no such prediction is resolved"}


def _resolve(prediction: Prediction, measure: Callable[[Result], float | list[float]]) -> Outcome:
    bound = getattr(prediction, prediction.test)
    try:
        observed = measure(prediction.result)
        bound = measure(bound) if isinstance(bound, Result) else bound
    except Unresolved as reason:
        return {"observed": None, "outcome": None, "brier": None, "reason": str(reason)}
    outcome = bool(HOLDS[prediction.test](observed, bound))
    brier = (prediction.probability - outcome) ** 2
    return {"observed": observed, "outcome": outcome, "brier": brier}


def _measure(result: Result, table: pd.DataFrame) -> float | list[float]:
    rows = _condition(result, table)
    design, fabricated = Judged(rows), rows[rows.fabricated]
    if design.unfair and result.name not in ("exact_rate", "mean_cosine"):
        raise Unresolved("the labelled pairs are no fair sample")
    match result.name:
        case "rate":
            return _value(fabrication_rate(design))
        case "exact_rate":
            return _mean(rows.exact, "no pairs")
        case "mean_cosine":
            return _mean(rows.cosine.dropna(), "no cosines")
        case "category_share":
            return _value(share(fabricated.label.isin(result.categories), design, NO_FABRICATIONS))
        case "share_above_cosine":
            above = fabricated.cosine.dropna() > result.cosine
            return _value(share(above, design, "none was found with a cosine"))
        case "rate_by_length":
            rates = [rate for name, rate in by_length(design).items() if name != OTHER_LENGTHS]
            if len(rates) < 2 or not all(rate["total"] for rate in rates):
                raise Unresolved("it needs two or more length bins, with pairs in each")
            return list(map(_value, rates))


def _measure_corrected(result: Result, table: pd.DataFrame, seed: int) -> float | list[float]:
    rows = _condition(result, table)
    sample = HandSample(rows)
    lengths = [name for name in by_length(Judged(rows)) if name != OTHER_LENGTHS]
    match result.name:
        case "rate":
            return _value(corrected_rate(sample, seed))
        case "category_share":
            return _value(corrected_category(sample, result.categories or (), seed))
        case "share_above_cosine" if rows.cosine.notna().any():
            return _value(corrected_threshold(sample, result.cosine or 0, seed)["missed"])
        case "rate_by_length" if lengths[1:]:
            parts = (HandSample(rows[rows.length == name]) for name in lengths)
            return [_value(corrected_rate(part, seed)) for part in parts]
    return _measure(result, table)  # no label plays a part in it, or it is undefined anyway


def _condition(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    rows = table[table.condition.str.casefold() == result.condition.casefold()]
    if rows.empty:
        raise Unresolved(f"there is no condition named {result.condition}")
    return rows


def _value(found: Estimate) -> float:
    if found["value"] is None:
        raise Unresolved(found["reason"])
    return found["value"]


def _mean(values: pd.Series, if_empty: str) -> float:
    if values.empty:
        raise Unresolved(if_empty)
    return float(values.mean())
