"""What the pipeline needs from a gate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from roundtrip_audit.records import Json, Pair, Question

if TYPE_CHECKING:
    from roundtrip_audit.readers.vectors import Vectors


@dataclass(frozen=True)
class Case:
    """An output, and what it should rest on: an original, or a context and a question."""

    source: str
    output: str
    question: str = ""
    pair: Pair | None = None  # holds what the round trip measured
    vector: "Vectors | None" = field(default=None, compare=False)  # the one decoded, if it is known
    language: str | None = None  # if None, `open_gate` detects it

    @classmethod
    def of(cls, pair: Pair, vector: "Vectors | None" = None) -> "Case":
        return cls(pair.original, pair.reconstruction, pair=pair, vector=vector)

    @classmethod
    def of_answer(cls, row: Question) -> "Case":
        return cls(row.context, row.answer, row.question)


@dataclass(frozen=True)
class Score:
    score: float | None  # higher is more suspect; None, with a `reason`, if scoring failed
    reason: str = ""
    features: dict[str, float] = field(default_factory=dict)  # for a blend, in place of `score`
    calls: int | None = None  # to an LLM backend
    tokens: int | None = None  # that a language model read and wrote
    seen: bool = False  # the gate was trained on this source


Scorer = Callable[[Sequence[Case]], list[Score]]


@dataclass
class Gate:
    score: Scorer
    signals: list[str]  # what the gate relies on, to be compared with the judge's signals
    identity: Json = field(default_factory=dict)  # its models and their versions
