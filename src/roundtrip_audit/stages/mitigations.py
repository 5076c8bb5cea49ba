"""The stage that tries the safe decoder and other scaffoldings on the study's own sentences."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from roundtrip_audit.codecs import (
    codec_fingerprint,
    drawing,
    for_draw,
    open_codec,
    open_tokenizer,
    takes_strategy,
)
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.codecs.transforms import study_vectors
from roundtrip_audit.config.settings import Config
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.mitigation.draws import STUDY, candidate_draws
from roundtrip_audit.mitigation.held_out import held_out_outcomes
from roundtrip_audit.mitigation.results import Trial, write_results
from roundtrip_audit.mitigation.threshold import judged_pairs
from roundtrip_audit.models.cache import keeping_models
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
    table, pairs = judged_pairs(config.layout), read_pairs_artifact(config.layout.pairs)
    conditions = table[table.strategy == table.strategy[0]].groupby("condition", sort=False)
    with keeping_models():
        codec = open_codec(config)
        trials = [_trial(config, codec, rows, pairs) for _, rows in conditions]
    del codec  # to leave the memory to the judge
    markdown = render("mitigations.md", **write_results(config, trials))
    write_text(config.layout.mitigations_markdown, markdown)


def _trial(config: Config, codec: Codec, rows: pd.DataFrame, every: list[Pair]) -> Trial:
    def in_language(pairs: list[Pair]) -> list[Pair]:
        each = zip(pairs, rows.index, strict=True)
        return [replace(p, language=language_of(every[at], config.language)) for p, at in each]

    study = in_language([every[at] for at in rows.index])
    vectors = study_vectors(config, codec, transform := study[0].transform)
    names = [candidate_draws(config, n) if takes_strategy(codec) else [STUDY] for n in (0, 1)]
    draws = {STUDY: study} | {
        name: in_language(_decode_again(config, codec, name, transform, vectors))
        for name in dict.fromkeys(names[0] + names[1])
        if name != STUDY
    }
    candidates = [list(zip(*map(draws.__getitem__, each), strict=True)) for each in names]
    can_decode = config.codec_settings.decodes_vectors
    safe = held_out_outcomes(config, codec, rows, study, vectors) if can_decode else None
    return Trial(study[0].condition, vectors, candidates, safe)


def _decode_again(
    config: Config, codec: Codec, draw: str, transform: str | None, vectors: Vectors
) -> list[Pair]:
    """Decode every sentence once more, as a candidate for the scaffoldings to choose among."""
    sentences = [Sentence(**row) for row in read_artifact(config.layout.corpus, "corpus")["rows"]]

    def work(folder: Path) -> None:
        drawn, tokenizer = drawing(codec, config, draw.split("-")[0], draw), open_tokenizer(config)
        pairs = round_trip(drawn, tokenizer, sentences, {None: vectors}, explain=False)
        write_artifact(folder / f"{draw}.json", "pairs", pairs)

    with kept_or_made(partial(draw_entry, config, draw, transform), work) as folder:
        rows = read_artifact(folder / f"{draw}.json", "pairs")["rows"]
    return list(map(of_sentence, rows, sentences))


def draw_entry(config: Config, draw: str, transform: str | None) -> Path | None:
    layout, codec = config.layout, codec_fingerprint(for_draw(config, draw.split("-")[0], draw))
    texts = [row["text"] for row in read_artifact(layout.corpus, "corpus")["rows"]]
    changed = [transform, codec_fingerprint(config)] if transform else []
    deciding = VERSION, codec, draw, texts, file_sha256(layout.vectors), *changed
    return None if None in deciding else layout.entry("round-trips", *deciding)
