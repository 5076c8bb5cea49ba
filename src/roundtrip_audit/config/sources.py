"""The settings that say where a study's sentences, vectors or pairs are, and in which columns."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt, field_validator

from roundtrip_audit.config.values import OneOrMore
from roundtrip_audit.readers.rows import HAND
from roundtrip_audit.readers.schema import Strict

PAIR_NAMES = (
    *("original", "reconstruction", "id", "strategy", "tokens", "cosine", "label", "subcategory"),
    *("mean_log_probability", "lowest_log_probability", "mean_entropy"),
    *("group", "unit", "language", "document"),
)
QUESTION_NAMES = ("question", "context", "answer", "id", "supported")
LABEL_NAMES = tuple(
    HAND + name
    for name in ("label", "subcategory", "annotator", "note", "key", "original", "reconstruction")
)
TEXT_NAMES = ("text",)  # of a corpus, or of the file in `texts`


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


def known_columns(columns: Any) -> Any:
    """Validate `columns`: our names, each with a heading. A null undoes an earlier layer's."""
    if not isinstance(columns, dict):
        return {} if columns is None else columns
    known = dict.fromkeys((*PAIR_NAMES, *QUESTION_NAMES, *LABEL_NAMES, *TEXT_NAMES))
    if unknown := [name for name in columns if name not in known]:
        raise ValueError(
            f"unknown key '{unknown[0]}'; our name comes first and your heading second, "
            f"and our names are {', '.join(known)}"
        )
    return {
        name: str(heading) if type(heading) is int else heading
        for name, heading in columns.items()
        if heading is not None
    }
