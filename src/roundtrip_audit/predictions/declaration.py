"""The predictions file: conditions on named results, which are data and never code."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from roundtrip_audit.config.paths import REFERENCE_PREDICTIONS
from roundtrip_audit.readers.schema import Strict, read_yaml, validate
from roundtrip_audit.records import FABRICATIONS, digest

TESTS = ("between", "above", "at_least", "below", "at_most", "rises")
SHIPPED = {
    "reference": REFERENCE_PREDICTIONS,
    "demo": REFERENCE_PREDICTIONS.with_name("demo_predictions.yaml"),
}


class Result(Strict):
    name: Literal[
        "rate",
        "exact_rate",
        "mean_cosine",
        "rate_by_length",
        "category_share",
        "share_above_cosine",
    ]
    condition: str
    categories: list[str] | None = None
    cosine: float | None = None

    @model_validator(mode="after")
    def _has_its_arguments(self) -> Self:
        for key, owner in (("categories", "category_share"), ("cosine", "share_above_cosine")):
            if (getattr(self, key) is not None) != (self.name == owner):
                raise ValueError(f"`{key}` goes with {owner}, and only with it")
        if unknown := set(self.categories or ()) - set(FABRICATIONS):
            raise ValueError(f"{', '.join(sorted(unknown))} is not in {', '.join(FABRICATIONS)}")
        return self


class Prediction(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    statement: str
    probability: Annotated[float, Field(ge=0, le=1)]
    result: Result
    between: tuple[float, float] | None = None
    above: float | Result | None = None
    at_least: float | Result | None = None
    below: float | Result | None = None
    at_most: float | Result | None = None
    rises: Literal[True] | None = None
    reference_outcome: bool | None = None

    @property
    def test(self) -> str:
        return next(test for test in TESTS if getattr(self, test) is not None)

    @property
    def digest(self) -> str:
        return digest(self.model_dump(exclude_none=True))

    @model_validator(mode="after")
    def _has_one_fitting_test(self) -> Self:
        if sum(getattr(self, test) is not None for test in TESTS) != 1:
            raise ValueError(f"needs exactly one of {', '.join(TESTS)}")
        bound = getattr(self, self.test)
        series = [r for r in (self.result, bound) if getattr(r, "name", "") == "rate_by_length"]
        if bool(series) != bool(self.rises):
            raise ValueError("`rises` goes with rate_by_length, and only with it")
        if self.between and self.between[0] > self.between[1]:
            raise ValueError("`between` must be [low, high]")
        return self


class PredictionFile(Strict):
    version: Literal[1] = 1
    predictions: list[Prediction]

    @model_validator(mode="after")
    def _ids_differ(self) -> Self:
        if len({prediction.id for prediction in self.predictions}) < len(self.predictions):
            raise ValueError("two predictions have the same id")
        return self


def predictions_path(setting: str) -> Path:
    return SHIPPED.get(setting) or Path(setting).expanduser()


def load_predictions(setting: str | None) -> list[Prediction]:
    if setting is None:
        return []
    path = predictions_path(setting)
    return validate(PredictionFile, read_yaml(path), str(path)).predictions
