"""The fitted coefficients that turn signals into a probability of fabrication."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import tanh
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact
from roundtrip_audit.records import Json

KIND = "judge-coefficients"
DEFAULT_MODELS = [
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "cross-encoder/nli-deberta-v3-base",
]
SHIPPED = Path(__file__).parent / "coefficients"


@dataclass(frozen=True)
class Blend:
    models: list[str]
    weights: dict[str, float]
    intercept: float
    threshold: float
    validation: Json | None = None  # cross-validated figures, for the report

    def probability(self, signals: Mapping[str, float]) -> float:
        log_odds = self.intercept + sum(w * signals[name] for name, w in self.weights.items())
        return (1 + tanh(log_odds / 2)) / 2


def read_blend(path: Path) -> Blend:
    stored = read_artifact(path, KIND)
    del stored["format"], stored["version"]
    return Blend(**stored)


def choose_blend(models: Sequence[str], path: Path | None) -> Blend:
    if path:
        blend = read_blend(path.expanduser())
        if blend.models != list(models):
            raise AuditError(
                f"{path} was fitted for {' and '.join(blend.models)}; "
                "set `judge.model` as it was when you fitted it"
            )
        return blend
    shipped = [read_blend(file) for file in sorted(SHIPPED.glob("*.json"))]
    for blend in shipped:
        if blend.models == list(models):
            return blend
    # Any NLI model gives log-odds on a like scale, so one model's weights serve another unchecked.
    single = next(blend for blend in shipped if len(blend.models) == 1)
    return replace(single, models=list(models), validation=None)
