"""The settings that say where a study's sentences, vectors or pairs come from."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt, field_validator

from roundtrip_audit.config.values import OneOrMore
from roundtrip_audit.readers.schema import Strict


class AlignedFiles(Strict):
    original: str
    reconstruction: str


class VectorSettings(Strict):
    file: Path
    texts: str


class CorpusSettings(Strict):
    sources: Annotated[list[str], OneOrMore, Field(min_length=1)]
    filter: bool
    fold_punctuation: bool
    bins: Annotated[list[tuple[PositiveInt, PositiveInt]], Field(min_length=1)]
    per_bin: PositiveInt

    @field_validator("bins")
    @classmethod
    def _disjoint(cls, bins: list[tuple[int, int]]) -> list[tuple[int, int]]:
        if any(low > high for low, high in bins) or any(a[1] >= b[0] for a, b in pairwise(bins)):
            raise ValueError(f"must be [low, high] ranges that rise and don't overlap, not {bins}")
        return bins
