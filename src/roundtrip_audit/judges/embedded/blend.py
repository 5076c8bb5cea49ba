"""The fitted coefficients that turn signals into a probability of fabrication."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import tanh
from pathlib import Path

from roundtrip_audit.config.judges import MULTILINGUAL_MODEL
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.text.words import Kind

KIND = "judge-coefficients"
DEFAULT_MODELS = ["MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"]
# Users have files that were fitted when these were the default.
EARLIER_MODELS = [
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "cross-encoder/nli-deberta-v3-base",
]
# Coefficients that were fitted for one of these lists use those models, in every language.
DEFAULTS = (DEFAULT_MODELS, [MULTILINGUAL_MODEL], EARLIER_MODELS)
HEADS = {DEFAULT_MODELS[0]: "default", MULTILINGUAL_MODEL: "multilingual"}
SHIPPED = Path(__file__).parent / "coefficients"
ADAPTERS = {DEFAULT_MODELS[0]: SHIPPED / "default_adapter.safetensors"}


@dataclass(frozen=True)
class Blend:
    models: list[str]
    weights: dict[str, float]
    intercept: float
    threshold: float
    validation: Json | None = None  # figures on held-out pairs, for the report
    decisive: list[Kind] = field(default_factory=list)  # kinds of word whose exchange is flagged
    clear: float = 0.0  # under this score after one direction, the other is not read
    taught_on: list[str] | None = None  # the fitted pairs' content keys; None in version 1

    def probability(self, signals: Mapping[str, float]) -> float:
        log_odds = self.intercept + sum(w * signals[name] for name, w in self.weights.items())
        return (1 + tanh(log_odds / 2)) / 2


def head_file(model: str) -> Path:
    """The file of the head trained on this model's states, or else of the model-agnostic head."""
    return SHIPPED / f"{HEADS.get(model, 'any')}.safetensors"


def read_blend(path: Path) -> Blend:
    stored = read_artifact(path, KIND)
    del stored["format"], stored["version"]
    return Blend(**stored)


def choose_blend(models: list[str], path: Path | None) -> Blend:
    if path:
        blend = read_blend(path.expanduser())
        if blend.models != models and not (models in DEFAULTS and blend.models in DEFAULTS):
            raise AuditError(
                f"{path} was fitted for {' and '.join(blend.models)}; "
                "set `judge.model` as it was when you fitted it"
            )
        return blend
    for file in sorted(SHIPPED.glob("*.json")):
        if (blend := read_blend(file)).models == models:
            return blend
    # NLI models give log-odds on a similar scale, so weights on those alone serve any, unvalidated.
    return replace(read_blend(SHIPPED / "any.json"), models=models)
