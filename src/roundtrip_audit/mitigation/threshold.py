"""The safe decoder's threshold: the distance up to which an output passes, set from a study."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundtrip_audit.codecs import codec_fingerprint
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.codecs.vectors import distance
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.vector_batches import BATCH
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import FABRICATIONS
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.recommendation import conformal_threshold
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made

# The distance that rounding may give an exact copy: from a vector in fp16, and from one in fp32.
ROUNDING, LEAST_ROUNDING = 1e-3, 1e-5
USUAL = 0.9  # the share of faithful outputs that are not decoded again


class Threshold(NamedTuple):
    value: float  # above this distance an output is withheld
    suspect: float  # and above this one, which is no larger, a nearer output is looked for
    is_promised: bool = False  # whether a study had enough faithful outputs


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
