"""The stage that tries the safe decoder and other scaffoldings on the study's own sentences."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from roundtrip_audit import codecs
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.codecs.transforms import study_vectors
from roundtrip_audit.config.settings import Config
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.mitigation import safe
from roundtrip_audit.mitigation.held_out import decode_held_out
from roundtrip_audit.mitigation.results import Decodes, write_results
from roundtrip_audit.mitigation.scaffoldings import STUDY, candidate_draws
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Pair, Sentence
from roundtrip_audit.report.markdown import render
from roundtrip_audit.stages.roundtrip import VERSION, of_sentence
from roundtrip_audit.store.artifacts import (
    read_artifact,
    read_pairs_artifact,
    write_artifact,
    write_text,
)
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made


def compare(config: Config) -> None:
    """Run the scaffoldings under each condition of the first strategy, and write the tables."""
    table, pairs = safe.judged_pairs(config.layout), read_pairs_artifact(config.layout.pairs)
    conditions = table[table.strategy == table.strategy[0]].groupby("condition", sort=False)
    with model_cache():
        codec = codecs.open_codec(config)
        decodes = [_decodes(config, codec, rows, pairs) for _, rows in conditions]
    del codec  # to leave the memory to the judge
    markdown = render("mitigations.md", **write_results(config, decodes))
    write_text(config.layout.mitigations_markdown, markdown)


def _decodes(config: Config, codec: Codec, rows: pd.DataFrame, every: list[Pair]) -> Decodes:
    """Make all the decodes of the condition that has these `rows` of the study's pairs."""

    def in_language(pairs: list[Pair]) -> list[Pair]:
        each = zip(pairs, rows.index, strict=True)
        return [replace(p, language=language_of(every[at], config.language)) for p, at in each]

    study = in_language([every[at] for at in rows.index])
    vectors = study_vectors(config, codec, transform := study[0].transform)
    draws, candidates = {STUDY: study}, []
    for repeat in (0, 1):
        names = candidate_draws(config, repeat) if codecs.takes_strategy(codec) else [STUDY]
        for name in names:
            if name not in draws:
                draws[name] = in_language(_decode_again(config, codec, name, transform, vectors))
        candidates.append(list(zip(*(draws[name] for name in names), strict=True)))
    can_decode = config.codec_settings.decodes_vectors
    held_out = decode_held_out(config, codec, rows, study, vectors) if can_decode else None
    return Decodes(study[0].condition, vectors, candidates, held_out)


def _decode_again(
    config: Config, codec: Codec, draw: str, transform: str | None, vectors: Vectors
) -> list[Pair]:
    """Decode every sentence once more, as a candidate for the scaffoldings to choose among."""
    sentences = [Sentence(**row) for row in read_artifact(config.layout.corpus, "corpus")["rows"]]

    def work(folder: Path) -> None:
        drawn = codecs.for_another_decode(codec, config, draw.split("-")[0], draw)
        tokenizer = codecs.open_tokenizer(config)
        pairs = round_trip(drawn, tokenizer, sentences, {None: vectors}, explain=False)
        write_artifact(folder / f"{draw}.json", "pairs", pairs)

    with kept_or_made(partial(draw_entry, config, draw, transform), work) as folder:
        rows = read_artifact(folder / f"{draw}.json", "pairs")["rows"]
    return list(map(of_sentence, rows, sentences))


def draw_entry(config: Config, draw: str, transform: str | None) -> Path | None:
    layout, drawn = config.layout, codecs.for_draw(config, draw.split("-")[0], draw)
    codec = codecs.codec_fingerprint(drawn)
    texts = [row["text"] for row in read_artifact(layout.corpus, "corpus")["rows"]]
    changed = [transform, codecs.codec_fingerprint(config)] if transform else []
    deciding = VERSION, codec, draw, texts, file_sha256(layout.vectors), *changed
    return None if None in deciding else layout.entry("round-trips", *deciding)
