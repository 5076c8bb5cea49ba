"""The outcome and Brier score of each prediction."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import pandas as pd

from roundtrip_audit.predictions.declaration import Prediction, Result, load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import Json
from roundtrip_audit.stats import shapes
from roundtrip_audit.stats.correction import HandSample, corrected_category
from roundtrip_audit.stats.cosine import corrected_threshold
from roundtrip_audit.stats.design import UNFAIR, Judged
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.rates import NO_FABRICATIONS
from roundtrip_audit.stats.shapes import ConditionResult, Estimate, Outcome, Predictions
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


@dataclass(frozen=True)
class Observed:
    """The figures that predictions are about. Those that results.json holds are read from it."""

    table: pd.DataFrame
    conditions: Mapping[str, ConditionResult]
    seed: int

    def by_judge(self, result: Result) -> float | list[float]:
        found, rows = self._condition(result)
        design, flagged = Judged(rows), rows[rows.fabricated]
        if design.unfair and result.name not in ("exact_rate", "mean_cosine"):
            raise Unresolved(UNFAIR)
        match result.name:
            case "rate":
                return _value(found["rate"])
            case "exact_rate":
                return _value(found["exact"])
            case "mean_cosine":
                if not rows.cosine.count():
                    raise Unresolved("no cosines")
                return float(rows.cosine.dropna().mean())
            case "category_share":
                return _value(share(flagged.label.isin(result.categories), design, NO_FABRICATIONS))
            case "share_above_cosine":
                above = flagged.cosine.dropna() > result.cosine
                return _value(share(above, design, "none was found with a cosine"))
            case "rate_by_length":
                rates = [rate for name, rate in found["by_length"].items() if name != OTHER_LENGTHS]
                if len(rates) < 2 or not all(rate["total"] for rate in rates):
                    raise Unresolved("it needs two or more length bins, with pairs in each")
                return list(map(_value, rates))

    def corrected(self, result: Result) -> float | list[float]:
        found, rows = self._condition(result)
        sample, findings = HandSample(rows), found["corrected_findings"]
        lengths = [name for name in found["by_length"] if name != OTHER_LENGTHS]
        match result.name:
            case "rate" if found["corrected"]:
                return _value(found["corrected"])
            case "category_share":
                return _value(corrected_category(sample, result.categories or (), self.seed))
            case "share_above_cosine" if rows.cosine.count():
                return _value(corrected_threshold(sample, result.cosine or 0, self.seed)["missed"])
            case "rate_by_length" if findings and len(lengths) > 1:
                return [_value(findings["by_length"][name]) for name in lengths]
        return self.by_judge(result)  # no label plays a part in it, or it is undefined anyway

    def _condition(self, result: Result) -> tuple[ConditionResult, pd.DataFrame]:
        for name, found in self.conditions.items():
            if name.casefold() == result.condition.casefold():
                return found, self.table[self.table.condition == name]
        raise Unresolved(f"there is no condition named {result.condition}")


def score_predictions(predictions: list[Prediction], run: Observed, ledger: Ledger) -> Predictions:
    # A prediction carries an outcome only if it was made for the reference study.
    reference = {p.digest for p in load_predictions("reference") if p.reference_outcome is not None}
    rows: list[shapes.PredictionResult] = [
        {
            "id": prediction.id,
            "statement": prediction.statement,
            "probability": prediction.probability,
            "standing": ledger.standing(prediction),
            "from_reference_study": prediction.digest in reference,
            "reference_outcome": prediction.reference_outcome,
            **_resolve(prediction, run.by_judge),
            "corrected": _resolve(prediction, run.corrected) if run.table.truth.count() else None,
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


def _value(found: Estimate) -> float:
    if found["value"] is None:
        raise Unresolved(found["reason"])
    return found["value"]
