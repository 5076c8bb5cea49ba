"""The safe decoder's method: decoding again until an output's distance passes a study's threshold.

An output's distance is how far it re-encodes from the vector, as a share of the vector's length.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundtrip_audit.codecs import codec_fingerprint, decode_bare, takes_strategy
from roundtrip_audit.codecs.protocol import Codec, Decoded
from roundtrip_audit.codecs.vectors import difference, distance
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError, OwnCodeError
from roundtrip_audit.readers.vectors import BATCH, Vectors
from roundtrip_audit.records import FABRICATIONS
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.recommendation import conformal_threshold
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made

VERSION = 2  # raised when an edit changes an output
CORRECTION = "correction"
# The share of an output's error by which the next decode aims to the other side of the vector.
# vec2text (Morris et al., 2023) trains a model to use that error. On the tests' small SONAR, steps
# of 1, 2 and 4 repaired fewer, and so did steps that don't add up.
STEP = 0.5
# The distance that rounding may give an exact copy: from a vector in fp16, and from one in fp32.
ROUNDING, LEAST_ROUNDING = 1e-3, 1e-5
USUAL = 0.9  # the share of faithful outputs that are not decoded again


class Threshold(NamedTuple):
    value: float  # above this distance an output is withheld
    suspect: float  # and above this one, which is no larger, a nearer output is looked for
    is_promised: bool = False  # whether a study had enough faithful outputs


@dataclass
class SafeDecode:
    """The safe decoder's result for one vector, with every decode that it tried."""

    text: str | None = None  # the nearest output, if that passes
    score: float = inf  # the least distance of any output
    decodes: list[tuple[str, Decoded]] = field(default_factory=list)  # each with its strategy

    @property
    def status(self) -> str:
        if self.text is None:
            return "withheld"
        return "accepted" if self.text == self.decodes[0][1].text else "repaired"


def decode_safely(
    codec: Codec, config: Config, strategy: str, vectors: Vectors, threshold: Threshold
) -> list[SafeDecode]:
    """Decode each vector by `strategy`, and then in other ways until an output is near enough."""
    results, aims = [SafeDecode() for _ in vectors], vectors.copy()
    encoded: dict[str, Vectors] = {}
    for draw, way in enumerate([strategy, *_further_ways(codec, config, strategy)]):
        rows = [row for row, each in enumerate(results) if each.score > threshold.suspect]
        if not rows:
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
                # However lax the threshold, an empty output is right only for an empty text.
                limit = threshold.value if output.text.strip() else min(threshold.value, ROUNDING)
                result.score, result.text = score, output.text if score <= limit else None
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


def judged_pairs(layout: Layout) -> pd.DataFrame:
    pairs, labels = read_artifact(layout.pairs, "pairs"), read_artifact(layout.labels, "labels")
    if [row["key"] for row in pairs["rows"]] != [row["key"] for row in labels["rows"]]:
        raise AuditError("The labels are for other pairs than these; run the study to its end")
    label = pd.Series([row["label"] for row in labels["rows"]])
    return pd.DataFrame(pairs["rows"]).assign(
        judged=label.notna(), fabricated=label.isin(FABRICATIONS)
    )


def with_distances(
    rows: pd.DataFrame, codec: Codec, config: Config, vectors: Vectors
) -> pd.DataFrame:
    """One condition's pairs, each with its output's distance from the vector that was decoded."""
    texts, layout = list(rows.reconstruction), config.layout

    def entry() -> Path | None:
        known = os.access(layout.kept, os.W_OK) and codec_fingerprint(config)
        deciding = known, rows.condition.iloc[0], texts, file_sha256(layout.vectors)
        return layout.entry("distances", *deciding) if known else None

    def work(folder: Path) -> None:
        starts = range(0, len(texts), BATCH)
        encoded = (each for at in starts for each in codec.encode(texts[at : at + BATCH]))
        np.save(folder / "distances.npy", list(map(distance, vectors, encoded)))

    with kept_or_made(entry, work) as folder:
        return rows.assign(distance=np.load(folder / "distances.npy"))


def set_threshold(rows: pd.DataFrame, config: Config) -> Threshold:
    """The least threshold that withholds no more than `most_withheld` of new faithful outputs."""
    faithful = rows[rows.judged & ~rows.fabricated].drop_duplicates("original")
    # Noise of one size leaves every exact copy at one distance, so rounding must not part them.
    faithful = faithful.assign(distance=faithful.distance + LEAST_ROUNDING)
    bounds = config.mitigations.most_withheld, config.analysis.confidence
    found = None
    if len(faithful):
        found = conformal_threshold(-faithful.distance, Design(faithful), *bounds)
    # Exact copies need room for rounding, but not so much that a changed digit has it too.
    halfway = rows.distance[rows.fabricated] / 2
    room = min([ROUNDING, *halfway[halfway > LEAST_ROUNDING]])
    needed = faithful.distance if found is None else [-found]
    value = max([room, *needed])
    # A few errors that the judge missed can raise the threshold far, but not this quantile.
    usual = faithful.distance.quantile(USUAL) if len(faithful) else room
    return Threshold(value, min(value, max(room, float(usual))), found is not None)
