"""What the round trip needs from a codec."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from roundtrip_audit.config.codecs import DecodingSettings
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
    # The token ids as generated, without markers; tokenizing `text` may give others. A codec
    # that returns ids must also accept them in `score`, in place of a text.
    ids: tuple[int, ...] | None = None


class TokenScore(NamedTuple):
    token: str  # as text; empty for a marker, such as the end
    log_probability: float
    rank: int | None = None  # 1 for the decoder's first choice; an output's tokens need none


Scores = Sequence[TokenScore]
# Token scores, keyed by a text (or an output's `ids`) and the row of the vector.
KnownScores = dict[tuple[str | tuple[int, ...], int], Scores]


class Tokenizer(Protocol):
    def count(self, texts: Sequence[str]) -> list[int]: ...

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]: ...


class Codec(Protocol):
    """A text autoencoder. Each call loads the model that it needs, and the codec holds none."""

    decoding: DecodingSettings

    def describe(self) -> Json:
        """The codec's `name`, a one-line `summary`, and all else needed to repeat the run."""

    def encode(self, texts: Sequence[str]) -> Vectors: ...

    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        """Each strategy's outputs. `vectors[i]` stands for `texts[i]`, or "" if unknown."""


@runtime_checkable
class Scorer(Protocol):
    """A codec that can score texts by teacher forcing, which shows why a text was lost."""

    def score(self, texts: Sequence[str], vectors: Vectors) -> list[list[TokenScore]]:
        """Score each token of `texts[i]`, then the end marker, given `vectors[i]`."""


@runtime_checkable
class ScoringDecoder(Protocol):
    """A `Scorer` that scores texts as it decodes, which saves a second pass over them."""

    def decode_and_score(
        self, texts: Sequence[str], vectors: Vectors
    ) -> tuple[dict[str, list[Decoded]], KnownScores]:
        """The outputs of `decode`, and the scores of originals and outputs found on the way."""
