"""Testing the safe decoder on a study's sentences, each half with a threshold set on the other."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from roundtrip_audit import codecs
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.config.settings import Config
from roundtrip_audit.mitigation import safe
from roundtrip_audit.mitigation.scaffoldings import Choice
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, Pair, Texts
from roundtrip_audit.stats.blending import folds_of
from roundtrip_audit.stats.design import Design
from roundtrip_audit.store.artifacts import (
    read_artifact,
    write_artifact,
)
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made

Halves = list[
    tuple[list[int], safe.Threshold]
]  # the places of each half's sentences, and its threshold


def halves_of(config: Config, codec: Codec, rows: pd.DataFrame, vectors: Vectors) -> Halves:
    """Split a condition's sentences in two, each half with the threshold that the other sets."""
    rows = safe.with_distances(rows, codec, config, vectors).reset_index(drop=True)
    return [
        (half.index.tolist(), safe.set_threshold(rows.drop(half.index), config))
        for _, half in rows.groupby(folds_of(Design(rows), 2, config.seed))
    ]


def decode_held_out(
    config: Config, codec: Codec, rows: pd.DataFrame, study: list[Pair], vectors: Vectors
) -> list[list[Choice]]:
    """The safe decoder's choices under two seeds, each half with a threshold set on the other."""
    halves, strategy = halves_of(config, codec, rows, vectors), study[0].strategy

    def entry() -> Path | None:
        known, layout = codecs.codec_fingerprint(config), config.layout
        ways = config.decoding.model_dump(), config.mitigations.candidates, study[0].condition
        deciding = safe.VERSION, known, ways, halves, file_sha256(layout.vectors)
        return layout.entry("round-trips", *deciding) if known else None

    def work(folder: Path) -> None:
        codec.encode([study[0].original])  # a user's codec gets the kind of array that it gave
        made = []
        for repeat, seeded in enumerate([config, codecs.for_draw(config, strategy, "again")]):
            for places, threshold in halves:
                results = safe.decode_safely(codec, seeded, strategy, vectors[places], threshold)
                for at, one in zip(places, results, strict=True):
                    tried = [(way, each.text, each.tokens) for way, each in one.decodes]
                    made.append({"repeat": repeat, "place": at, "text": one.text, "decodes": tried})
        write_artifact(folder / "repairs.json", "repairs", made)

    with kept_or_made(entry, work) as folder:
        stored = read_artifact(folder / "repairs.json", "repairs")["rows"]
    found = {(row["repeat"], row["place"]): row for row in stored}
    return [[_choice(pair, found[n, at]) for at, pair in enumerate(study)] for n in (0, 1)]


def _choice(source: Pair, row: Json) -> Choice:
    fields = ("id", "sentence", "condition", "strategy", "language", "document")
    same, text = {name: getattr(source, name) for name in fields}, row["text"]
    return Choice(
        None if text is None else make_pair(Texts(source.original, text), **same),
        [replace(source, strategy=way, output_tokens=count) for way, _, count in row["decodes"]],
        further_calls=len({output for _, output, _ in row["decodes"]}),
    )
