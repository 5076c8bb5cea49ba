"""Decoding vectors without their texts, and decoding again where an output doesn't match.

An output's distance is how far it re-encodes from the vector, as a share of the vector's length.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf

from roundtrip_audit.codecs import decode_bare, takes_strategy
from roundtrip_audit.codecs.protocol import Codec, Decoded
from roundtrip_audit.codecs.vectors import difference, distance
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import OwnCodeError
from roundtrip_audit.mitigation.threshold import Threshold
from roundtrip_audit.readers.vectors import Vectors

ACCEPTED, REPAIRED, WITHHELD = "accepted", "repaired", "withheld"
VERSION = 1  # raised when an edit changes an output
CORRECTION = "correction"
# The share of an output's error by which the next decode aims to the other side of the vector.
# vec2text (Morris et al., 2023) trains a model to use that error. On the tests' small SONAR, steps
# of 1, 2 and 4 repaired fewer, and so did steps that don't add up.
STEP = 0.5


@dataclass
class Result:
    """The safe decoder's result for one vector, with every decode that it tried."""

    text: str | None = None  # the nearest output, if that passes
    score: float = inf  # the least distance of any output
    decodes: list[tuple[str, Decoded]] = field(default_factory=list)  # each with its strategy

    @property
    def status(self) -> str:
        return (
            WITHHELD
            if self.text is None
            else ACCEPTED
            if self.text == self.decodes[0][1].text
            else REPAIRED
        )


def decode_safely(
    codec: Codec, config: Config, strategy: str, vectors: Vectors, threshold: Threshold
) -> list[Result]:
    """Decode each vector by `strategy`, and then in other ways until an output is near enough."""
    results, aims = [Result() for _ in vectors], vectors.copy()
    encoded: dict[str, Vectors] = {}
    for draw, way in enumerate([strategy, *_further_ways(codec, config, strategy)]):
        if not (
            rows := [row for row, each in enumerate(results) if each.score > threshold.suspect]
        ):
            break
        used, sent = ("greedy", aims) if way == CORRECTION else (way, vectors)
        decode = _if_possible if draw else decode_bare
        outputs = decode(codec, config, used, sent[rows], draw)
        if new := sorted({output.text for output in outputs if output} - encoded.keys()):
            encoded |= dict(zip(new, codec.encode(new), strict=True))
        for row, output in zip(rows, outputs, strict=True):
            if output is None:
                continue
            result, vector, again = results[row], vectors[row], encoded[output.text]
            result.decodes.append((used, output))
            if (score := distance(vector, again)) < result.score:
                result.score, result.text = score, output.text if score <= threshold.value else None
            is_token = vector.any(axis=-1, keepdims=True)  # padding has to stay zero
            aims[row] += STEP * difference(vector, again)[: len(vector)] * is_token
    return results


def _further_ways(codec: Codec, config: Config, first: str) -> list[str]:
    """The ways to decode a suspect again. Corrections come first, as they repair most cheaply."""
    count = config.mitigations.candidates - 1
    if not takes_strategy(codec):
        return [CORRECTION] * count
    searches = [strategy for strategy in ("greedy", "beam") if strategy != first]
    return ([CORRECTION] * ceil(count / 2) + searches + ["nucleus"] * count)[:count]


def _if_possible(
    codec: Codec, config: Config, strategy: str, vectors: Vectors, draw: int
) -> Sequence[Decoded | None]:
    """Decode, with None where a plugin codec fails: it may refuse some vectors or strategies."""
    try:
        return decode_bare(codec, config, strategy, vectors, draw)
    except OwnCodeError:
        if len(vectors) == 1:
            return [None]
    return [_if_possible(codec, config, strategy, one[None], draw)[0] for one in vectors]
