"""The stages that try scaffoldings around the decoder."""

from functools import partial
from pathlib import Path

import numpy as np

from roundtrip_audit.codecs import codec_fingerprint, for_draw, open_for_draw, open_tokenizer
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.config.settings import Config
from roundtrip_audit.records import Sentence
from roundtrip_audit.stages.roundtrip import VERSION, of_sentence
from roundtrip_audit.store.artifacts import read_artifact, write_artifact, write_text
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import kept_or_made


def decode_again(config: Config, draw: str) -> None:
    """Make one further decode of every sentence, for the scaffoldings to choose among."""
    layout, name = config.layout, config.layout.candidates(draw).name
    sentences = [Sentence(**row) for row in read_artifact(layout.corpus, "corpus")["rows"]]

    def work(folder: Path) -> None:
        codec, tokenizer = open_for_draw(config, draw.split("-")[0], draw), open_tokenizer(config)
        vectors = np.load(layout.vectors)
        pairs = round_trip(codec, tokenizer, sentences, {None: vectors}, explain=False)
        write_artifact(folder / name, "pairs", pairs)

    with kept_or_made(partial(draw_entry, config, draw), work) as folder:
        rows = read_artifact(folder / name, "pairs")["rows"]
    write_artifact(layout.candidates(draw), "pairs", map(of_sentence, rows, sentences))


def draw_entry(config: Config, draw: str) -> Path | None:
    layout, codec = config.layout, codec_fingerprint(for_draw(config, draw.split("-")[0], draw))
    texts = [row["text"] for row in read_artifact(layout.corpus, "corpus")["rows"]]
    deciding = VERSION, codec, draw, texts, file_sha256(layout.vectors)
    return layout.entry("round-trips", *deciding) if codec else None


def compare(config: Config) -> None:
    """Run the four scaffoldings, judge what they return, and write the table."""
    from roundtrip_audit.mitigation.results import write_results
    from roundtrip_audit.report.markdown import render

    markdown = render("mitigations.md", **write_results(config))
    write_text(config.layout.mitigations_markdown, markdown)
