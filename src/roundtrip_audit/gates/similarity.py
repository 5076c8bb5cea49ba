"""A gate that scores the texts' cosine distance, under an encoder that is not the codec's."""

from collections.abc import Sequence
from math import log

from roundtrip_audit.codecs.vectors import cosine
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.windows import claim, windowed_gate
from roundtrip_audit.models.sentence_encoder import SentenceEncoder


def open_gate(name: str, config: Config, kind: str) -> Gate:
    model = config.detectors.similarity_model
    encoder = SentenceEncoder(model, config.device)

    def score(cases: Sequence[Case]) -> list[Score]:
        vectors = encoder([text for case in cases for text in (case.source, claim(case))])
        gaps = [max(1 - value, 0) for value in map(cosine, vectors[0::2], vectors[1::2])]
        return [Score(gap, features={"log distance": log(gap + 1e-3)}) for gap in gaps]

    return windowed_gate(model, encoder.tokenizer, score, ["sentence embedding"])
