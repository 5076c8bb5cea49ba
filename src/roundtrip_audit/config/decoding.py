"""The settings that say how a vector is decoded."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from roundtrip_audit.config.values import OneOrMore, Seed
from roundtrip_audit.readers.schema import Strict

Strategy = Literal["greedy", "nucleus", "beam"]


class DecodingSettings(Strict):
    strategies: Annotated[list[Strategy], OneOrMore, Field(min_length=1)]
    seed: Seed
    top_p: Annotated[float, Field(gt=0, le=1)]
    temperature: PositiveFloat
    beam_size: PositiveInt
    max_tokens: Annotated[int, Field(ge=1, le=509)]  # SONAR has 512 positions, less 3 for tags

    @model_validator(mode="before")
    @classmethod
    def _refuse_noise(cls, block: Any) -> Any:
        """Refuse the former `noise` key, unless it is empty as in old copies of the defaults."""
        if not isinstance(block, dict):
            return block
        if sizes := block.get("noise"):
            entries = ", ".join(f"noise: {n}" for n in (sizes if type(sizes) is list else [sizes]))
            raise ValueError(f"`noise` has moved; write `transforms: [{entries}]` instead")
        return {key: value for key, value in block.items() if key != "noise"}

    @field_validator("strategies")
    @classmethod
    def _distinct(cls, strategies: list[Strategy]) -> list[Strategy]:
        if len(set(strategies)) < len(strategies):
            raise ValueError(f"a strategy is repeated in {strategies}")
        return strategies
