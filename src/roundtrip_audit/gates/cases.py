"""A user's file as cases for a gate: pairs, answers, or outputs whose originals nobody has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

from roundtrip_audit.codecs import decode_bare, open_to_decode, sample_vectors
from roundtrip_audit.codecs.protocol import Codec, Scorer
from roundtrip_audit.codecs.round_trip import confidence_of
from roundtrip_audit.codecs.vectors import cosine
from roundtrip_audit.config.gates import ANSWERS, ROUND_TRIPS, VECTOR, entry_of
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.measured import MEASURES
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.judges.languages import language_of, with_languages
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.plugins.parts import shown_name
from roundtrip_audit.readers.pairs import (
    CONFIDENCE_COLUMNS,
    PAIR_COLUMNS,
    TEXT_COLUMNS,
    make_pair,
    read_unlabelled_pairs,
)
from roundtrip_audit.readers.questions import read_questions
from roundtrip_audit.readers.rows import MissingColumns
from roundtrip_audit.readers.tables import read_rows
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.readers.vectors import SUFFIXES, VectorBatches, Vectors
from roundtrip_audit.records import Json, Pair, Texts

Cases = tuple[str, list[str], list[Case]]  # with their kind and their ids


def read_cases(gates: list[str], source: str, vectors: Any, config: Config, strategy: str) -> Cases:
    """Read a file's cases for these gates. Gates of the vector track need no originals."""
    need_originals = [shown_name(name) for name in gates if entry_of(name).track != VECTOR]
    if (is_vectors := source.endswith(SUFFIXES)) or vectors is not None:
        if need_originals:
            raise AuditError(f"The {need_originals[0]} gate needs originals, and no vectors")
        if is_vectors and vectors is not None:
            raise AuditError("Give the vectors once: as the file, or beside a table of outputs")
        given, outputs = (source, None) if is_vectors else (vectors, _read_outputs(source, config))
        cases = list(_measured_cases(given, outputs, config, strategy))
        return ROUND_TRIPS, [case.pair.id for case in cases if case.pair], cases
    try:
        return _read_with_originals(source, config)
    except MissingColumns as error:
        if need_originals:
            raise
        try:
            outputs = _read_outputs(source, config)
        except MissingColumns:
            raise error from None
    for name in gates:
        if name not in MEASURES or all(vars(p)[MEASURES[name].column] is None for p in outputs):
            raise AuditError(f"{source} has no originals, so give the {name} gate its `--vectors`")
    return ROUND_TRIPS, [pair.id for pair in outputs], list(map(Case.of, outputs))


def _read_with_originals(source: str, config: Config) -> Cases:
    """Read a file of answers or of pairs, trying answers first unless `columns` points to pairs."""
    lacks = {}
    pairs_first = config.question_columns.keys() < config.pair_columns.keys()
    for kind in (ROUND_TRIPS, ANSWERS) if pairs_first else (ANSWERS, ROUND_TRIPS):
        try:
            if kind == ANSWERS:
                questions = read_questions(source, config.columns)
                return kind, [row.id for row in questions], list(map(Case.of_answer, questions))
            pairs = with_languages(read_unlabelled_pairs(source, config.columns), config.language)
            cases = [replace(Case.of(p), language=language_of(p, config.language)) for p in pairs]
            return kind, [pair.id for pair in pairs], cases
        except MissingColumns as error:
            lacks[kind] = error
    raise min(lacks[ROUND_TRIPS], lacks[ANSWERS], key=lambda error: error.lacking)


def _read_outputs(source: str, config: Config) -> list[Pair]:
    """Read a table of outputs, with any cosine or confidence columns that it has."""
    columns = replace(PAIR_COLUMNS, required={"reconstruction": TEXT_COLUMNS["reconstruction"]})
    pairs = []
    for number, row in enumerate(read_rows(source, columns.under(config.columns)), 1):
        measures = {name: row.number(name) for name in ("cosine", *CONFIDENCE_COLUMNS)}
        pairs.append(_pair(row["id"].strip() or str(number), tidy(row["reconstruction"]), measures))
    return pairs


def _measured_cases(
    given: Any, outputs: Sequence[Pair] | None, config: Config, strategy: str
) -> Iterator[Case]:
    """Yield a case for each vector, with its given output or else its decode by `strategy`."""
    batches = VectorBatches(given)
    if outputs is not None and len(outputs) != batches.shape[0]:
        raise AuditError(f"{batches.name} has {batches.shape[0]} rows for {len(outputs)} outputs")
    codec = open_to_decode(config, has_study=config.layout.weights.exists())
    waiting, ids = iter(outputs or ()), map(str, range(1, batches.shape[0] + 1))
    with model_cache():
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
