"""The settings of the analysis, and of the studies of mitigations and of grounding."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from roundtrip_audit.config.gates import GateName, GateNames
from roundtrip_audit.config.values import Share, ascending
from roundtrip_audit.plugins.parts import short_name
from roundtrip_audit.readers.schema import Strict


class AnalysisSettings(Strict):
    cosine_bins: Annotated[
        list[Annotated[float, Field(gt=-1, lt=1)]], Field(min_length=1), AfterValidator(ascending)
    ]
    examples: NonNegativeInt
    resamples: Annotated[int, Field(ge=100)]
    miss_share: Share
    confidence: Share


class MitigationSettings(Strict):
    candidates: Annotated[int, Field(ge=2)]
    most_withheld: Share
    least_confidence: Share
    gate: GateName
    most_suspicion: float


def _not_all_zero(weights: tuple[float, ...]) -> tuple[float, ...]:
    if not any(weights):
        raise ValueError("at least one weight must be above 0")
    return weights


class MerlinArthurSettings(Strict):
    steps: PositiveInt
    hidden_share: Share
    weights: Annotated[
        tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat], AfterValidator(_not_all_zero)
    ]


class GroundingSettings(Strict):
    file: str | None
    questions: Annotated[int, Field(ge=12)]
    held_out: Share
    model: str
    answerer: Literal["local", "llm"]
    least_confidence: Share
    gate: GateName
    most_suspicion: float
    gates: GateNames
    triplets: Annotated[int, Field(ge=16)]
    merlin_arthur: MerlinArthurSettings | None

    @property
    def detectors(self) -> list[str]:
        return list(dict.fromkeys([*map(short_name, self.gates), "length"]))

    @property
    def arthurs(self) -> dict[str, MerlinArthurSettings | None]:
        """The models to certify, each with how it is trained."""
        if not (recipe := self.merlin_arthur):
            return {}
        ordinary = recipe.model_copy(update={"weights": (1, 0, 0)})
        return {"untrained": None, "fine-tuned": ordinary, "merlin-arthur": recipe}
