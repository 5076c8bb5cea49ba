"""What the round trip needs from a codec."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from roundtrip_audit.config.decoding import DecodingSettings
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json


@dataclass(frozen=True)
class Tokenized:
    tokens: int  # without language tags and the end marker
    unknown: int | None
    cut: bool | None  # longer than the encoder reads
    reachable: str  # decode(encode(text)) by the tokenizer alone: the best possible output


@dataclass(frozen=True)
class Decoded:
    text: str
    tokens: int | None
    cut: bool | None  # stopped by the length limit
    # For each token and the end marker, before any temperature; empty if the codec has none.
    log_probabilities: Sequence[float] = ()
    entropies: Sequence[float] = ()
    # The tokens as written, without markers, which may not be how its text is tokenized. A codec
    # that gives them takes them in `score` too, in place of a text.
    ids: tuple[int, ...] | None = None


class TokenScore(NamedTuple):
    token: str  # as text; empty for a marker, such as the end
    log_probability: float
    rank: int | None = None  # 1 for the decoder's first choice; an output's tokens need none


Scores = Sequence[TokenScore]
# By a text, or an output's `ids`, and the row of the vector.
KnownScores = dict[tuple[str | tuple[int, ...], int], Scores]


class Tokenizer(Protocol):
    def count(self, texts: Sequence[str]) -> list[int]: ...

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]: ...


class Codec(Protocol):
    """Texts to vectors and back. Each call loads the model that it needs, and holds none."""

    decoding: DecodingSettings

    def describe(self) -> Json:
        """`name`, a one-line `summary`, and whatever else a reader needs to repeat the run."""

    def encode(self, texts: Sequence[str]) -> Vectors: ...

    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        """Each strategy's outputs. `vectors[i]` stands for `texts[i]`, or "" if unknown."""


@runtime_checkable
class Scorer(Protocol):
    """The optional method with which a codec says why a text was lost."""

    def score(self, texts: Sequence[str], vectors: Vectors) -> list[list[TokenScore]]:
        """Each token of `texts[i]`, then its end, as the decoder rates it given `vectors[i]`."""


@runtime_checkable
class ScoringDecoder(Protocol):
    """The optional method with which a `Scorer` saves going over its texts a second time."""

    def decode_and_score(
        self, texts: Sequence[str], vectors: Vectors
    ) -> tuple[dict[str, list[Decoded]], KnownScores]:
        """What `decode` gives, and the scores of originals and outputs that it found meanwhile."""
