"""Testing the safe decoder on a study's sentences, each half with a threshold set on the other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from roundtrip_audit.codecs import codec_fingerprint, for_draw
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.config.settings import Config
from roundtrip_audit.mitigation.repair import VERSION, decode_safely
from roundtrip_audit.mitigation.scaffoldings import Outcome
from roundtrip_audit.mitigation.threshold import Threshold, set_threshold, with_distances
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, Pair, Texts
from roundtrip_audit.stats.blending import dealt
from roundtrip_audit.stats.design import Design
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made

Halves = list[tuple[list[int], Threshold]]  # the places of each half's sentences, and its threshold


def halves_of(config: Config, codec: Codec, rows: pd.DataFrame, vectors: Vectors) -> Halves:
    rows = with_distances(rows, codec, config, vectors).reset_index(drop=True)
    return [
        (half.index.tolist(), set_threshold(rows.drop(half.index), config))
        for _, half in rows.groupby(dealt(Design(rows), 2, config.seed))
    ]


def held_out_outcomes(
    config: Config, codec: Codec, rows: pd.DataFrame, study: Sequence[Pair], vectors: Vectors
) -> list[list[Outcome]]:
    """Each sentence's outcome under the study's seed, and then under a second one."""
    halves, strategy = halves_of(config, codec, rows, vectors), study[0].strategy

    def entry() -> Path | None:
        known, layout = codec_fingerprint(config), config.layout
        ways = config.decoding.model_dump(), config.mitigations.candidates, study[0].condition
        deciding = VERSION, known, ways, halves, file_sha256(layout.vectors)
        return layout.entry("round-trips", *deciding) if known else None

    def work(folder: Path) -> None:
        codec.encode([study[0].original])  # a user's codec gets the kind of array that it gave
        found = [
            {"repeat": repeat, "place": place, "text": result.text}
            | {"decodes": [(way, each.text, each.tokens) for way, each in result.decodes]}
            for repeat, seeded in enumerate([config, for_draw(config, strategy, "again")])
            for places, limit in halves
            for place, result in zip(
                places, decode_safely(codec, seeded, strategy, vectors[places], limit), strict=True
            )
        ]
        write_artifact(folder / "repairs.json", "repairs", found)

    with kept_or_made(entry, work) as folder:
        stored = read_artifact(folder / "repairs.json", "repairs")["rows"]
    found = {(row["repeat"], row["place"]): row for row in stored}
    return [[_outcome(pair, found[n, at]) for at, pair in enumerate(study)] for n in (0, 1)]


def _outcome(source: Pair, row: Json) -> Outcome:
    fields = ("id", "sentence", "condition", "strategy", "language", "document")
    same, text = {name: getattr(source, name) for name in fields}, row["text"]
    return Outcome(
        None if text is None else make_pair(Texts(source.original, text), **same),
        [replace(source, strategy=way, output_tokens=count) for way, _, count in row["decodes"]],
        further_calls=len({output for _, output, _ in row["decodes"]}),
    )
