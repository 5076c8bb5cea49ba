"""Cases for a gate of the vector track, where nobody has the originals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

from roundtrip_audit.codecs import decode_bare, open_to_decode, sample_vectors
from roundtrip_audit.codecs.protocol import Codec, Scorer
from roundtrip_audit.codecs.round_trip import confidence_of
from roundtrip_audit.codecs.vectors import cosine
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.models.cache import keeping_models
from roundtrip_audit.readers.pairs import CONFIDENCE_COLUMNS, PAIR_COLUMNS, TEXT_COLUMNS, make_pair
from roundtrip_audit.readers.tables import read_rows
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.readers.vector_batches import VectorBatches
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, Pair, Texts

MEASURED = ("cosine", *CONFIDENCE_COLUMNS)


def read_outputs(source: str, config: Config) -> list[Pair]:
    """Read a table of outputs, with any cosine or confidence columns that it has."""
    columns = replace(PAIR_COLUMNS, required={"reconstruction": TEXT_COLUMNS["reconstruction"]})
    return [
        _pair(row["id"].strip() or str(number), tidy(row["reconstruction"]), measures)
        for number, row in enumerate(read_rows(source, columns.under(config.columns)), 1)
        for measures in [{name: row.number(name) for name in MEASURED}]
    ]


def measured_cases(
    given: Any, outputs: Sequence[Pair] | None, config: Config, strategy: str
) -> Iterator[Case]:
    """Yield a case for each vector, with its given output or else its decode by `strategy`."""
    batches = VectorBatches(given)
    if outputs is not None and len(outputs) != batches.shape[0]:
        raise AuditError(f"{batches.name} has {batches.shape[0]} rows for {len(outputs)} outputs")
    codec = open_to_decode(config, has_study=config.layout.weights.exists())
    waiting, ids = iter(outputs or ()), map(str, range(1, batches.shape[0] + 1))
    with keeping_models():
        batches.need_shape_of(sample_vectors(codec))
        for batch in batches:
            if outputs is None:
                decodes = decode_bare(codec, config, strategy, batch)
                pairs = [_pair(next(ids), each.text, confidence_of(each)) for each in decodes]
            else:
                pairs = _rated(list(islice(waiting, len(batch))), batch, codec, config)
            encoded = codec.encode([pair.reconstruction for pair in pairs])
            batches.need_shape_of(encoded)
            for pair, vector, again in zip(pairs, batch, encoded, strict=True):
                yield Case.of(replace(pair, cosine=cosine(vector, again)), vector)


def _rated(pairs: list[Pair], vectors: Vectors, codec: Codec, config: Config) -> list[Pair]:
    """Add the decoder's log-probabilities to pairs that lack them, if the codec can score."""
    if not isinstance(codec, Scorer) or pairs[0].mean_log_probability is not None:
        return pairs
    tags = int(config.codec == "sonar")  # a study's probabilities leave out the language tag
    scores = codec.score([pair.reconstruction for pair in pairs], vectors)
    return [
        replace(pair, mean_log_probability=fmean(logs), lowest_log_probability=min(logs))
        if (logs := [token.log_probability for token in tokens[tags:]])
        else pair
        for pair, tokens in zip(pairs, scores, strict=True)
    ]


def _pair(name: str, output: str, measures: Json) -> Pair:
    named = {"id": name, "sentence": name, "condition": "", "strategy": ""}
    return make_pair(Texts("", output), 0, **named, **measures)
