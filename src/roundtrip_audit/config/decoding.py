"""The settings that say how a vector is decoded."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, field_validator

from roundtrip_audit.config.values import OneOrMore, Seed, ascending
from roundtrip_audit.readers.schema import Strict

Strategy = Literal["greedy", "nucleus", "beam"]


class DecodingSettings(Strict):
    strategies: Annotated[list[Strategy], OneOrMore, Field(min_length=1)]
    seed: Seed
    top_p: Annotated[float, Field(gt=0, le=1)]
    temperature: PositiveFloat
    beam_size: PositiveInt
    max_tokens: Annotated[int, Field(ge=1, le=509)]  # SONAR has 512 positions, less 3 for tags
    noise: Annotated[list[PositiveFloat], AfterValidator(ascending)]

    @field_validator("strategies")
    @classmethod
    def _distinct(cls, strategies: list[Strategy]) -> list[Strategy]:
        if len(set(strategies)) < len(strategies):
            raise ValueError(f"a strategy is repeated in {strategies}")
        return strategies
