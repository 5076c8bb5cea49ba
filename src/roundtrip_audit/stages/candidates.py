"""Stage: one further decode of every sentence, for the scaffoldings to choose among."""

import numpy as np

from roundtrip_audit.codecs import open_codec, open_tokenizer
from roundtrip_audit.codecs.redrawing import for_draw
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact, write_artifact
from roundtrip_audit.mitigation.draws import new_draws
from roundtrip_audit.records import Sentence

parts = new_draws


def run_part(config: Config, draw: str) -> None:
    if config.pairs:
        raise AuditError("The mitigations decode again, so they need a codec in place of `pairs`")
    layout = config.layout
    sentences = [Sentence(**row) for row in read_artifact(layout.corpus, "corpus")["rows"]]
    own = for_draw(config, draw.split("-")[0], draw)
    codec, tokenizer = open_codec(own), open_tokenizer(own)
    pairs, _ = round_trip(codec, tokenizer, sentences, own.decoding, np.load(layout.vectors))
    write_artifact(layout.candidates(draw), "pairs", pairs)
