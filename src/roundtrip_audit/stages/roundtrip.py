"""The stage that sends every sentence through a codec, under every condition.

The sentences go in chunks, each of which is stored as it ends. Which sentences share a chunk
depends only on their number, so `shards` changes no result.
"""

import logging
from functools import cache, partial
from importlib.metadata import distributions
from math import ceil
from pathlib import Path

import numpy as np

from roundtrip_audit.chrf import SIGNATURE
from roundtrip_audit.codecs import codec_fingerprint, open_codec, open_tokenizer
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.codecs.transforms import transformed
from roundtrip_audit.codecs.vectors import joined, measure_fits, vector_notices
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import TRUE_VECTOR, Transform
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.languages import shared_language, with_languages
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.readers.vectors import Vectors, read_vectors
from roundtrip_audit.records import Condition, Json, Pair, Sentence
from roundtrip_audit.store.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.store.kept import kept_or_made

VERSION = 1  # raised when an edit changes the pairs that any codec gives
CHUNK = 400  # sentences at most: what a kill can lose, and enough to fill a GPU's batches
PAIRS, VECTORS = "pairs.json", "vectors.npy"
PACKAGES = ("roundtrip-audit", "torch", "transformers", "sonar-space", "fairseq2")

log = logging.getLogger(__name__)


def make_round_trips(config: Config, system: str = "", shard: int | None = None) -> None:
    """Write a codec's pairs, vectors and meta.json. A `shard` only stores its share of chunks."""
    config = config.each_system[system]
    corpus = read_artifact(config.layout.corpus, "corpus")
    sentences = [Sentence(**row) for row in corpus["rows"]]
    parts, vectors = kept_chunks(config, sentences, shard)
    if shard is None:
        _join_chunks(config, corpus, sentences, parts, vectors)


def _join_chunks(
    config: Config,
    corpus: Json,
    sentences: list[Sentence],
    parts: list[Json],
    vectors: list[Vectors],
) -> None:
    layout, chunks = config.layout, chunks_of(len(sentences))
    order = np.argsort([place for places in chunks for place in places])
    with replacing(layout.vectors) as unfinished, unfinished.open("wb") as file:
        np.save(file, joined(vectors)[order])
    pairs = [pair for found in pairs_by_condition(sentences, parts).values() for pair in found]
    if config.given_texts and config.codec != "sonar":  # only SONAR is told a language
        pairs = with_languages(pairs, config.language)
    write_artifact(layout.pairs, "pairs", pairs)
    fits, notices = [fit for part in parts for fit in part["fits"]], []
    if config.vectors and fits:
        notices = vector_notices(config.vectors.file.name, [fits[at] for at in order])
    notices += parts[0].get("notices", [])  # an earlier release kept these in place of the fits
    for notice in notices:
        log.warning("%s", notice)
    write_artifact(
        layout.meta,
        "meta",
        codec=parts[0]["codec"],
        language=shared_language(pairs, config.assumed_language),
        decoding=config.decoding.model_dump(),
        corpus=corpus["account"],
        vectors=config.vectors and config.vectors.file.name,
        notices=[*corpus["notices"], *notices],
        chrf=SIGNATURE,
        packages=parts[0]["packages"],
    )


def kept_chunks(
    config: Config, sentences: list[Sentence], shard: int | None = None
) -> tuple[list[Json], list[Vectors]]:
    """Each chunk's round trips and its vectors, which are made only if they aren't stored."""
    codec, chunks = cache(partial(open_codec, config)), chunks_of(len(sentences))
    parts, vectors = [], []
    with model_cache():
        for places in chunks if shard is None else chunks[shard :: config.shard_count]:

            def work(folder: Path, places: range = places) -> None:
                if chunks[1:]:
                    log.info("Making the round trips: part %d of %d", places.start + 1, len(chunks))
                _write_chunk(config, codec(), sentences, places, folder)

            with kept_or_made(partial(chunk_entry, config, sentences, places), work) as folder:
                parts.append(read_artifact(folder / PAIRS, "shard"))
                vectors.append(np.load(folder / VECTORS))
    return parts, vectors


def chunks_of(sentences: int) -> list[range]:
    count = ceil(sentences / CHUNK)
    return [range(start, sentences, count) for start in range(count)]


def chunk_entry(config: Config, sentences: list[Sentence], places: range) -> Path | None:
    if (codec := codec_fingerprint(config)) is None:
        return None
    given = None
    if config.vectors:
        given = files_fingerprint([str(config.vectors.file)]), places.start, places.step
    texts = [sentences[place].text for place in places]
    return config.layout.entry("round-trips", VERSION, codec, given, texts)


def _write_chunk(
    config: Config, codec: Codec, every: list[Sentence], places: range, folder: Path
) -> None:
    sentences = [every[place] for place in places]
    texts = [sentence.text for sentence in sentences]
    vectors = encoded = codec.encode(texts)
    described, fits = {"unit": "tokens"} | codec.describe(), []
    if hasattr(codec, "against_fp32") and 0 in places:
        described["differs_from_fp32"] = codec.against_fp32([each.text for each in every])
    inputs: dict[Transform | None, Vectors] = {None: encoded}
    if config.vectors:
        if encoded.ndim != 2:
            raise AuditError("`vectors` needs a codec with one vector a sentence")
        given = read_vectors(config.vectors.file.expanduser(), len(every), encoded.shape[1])
        vectors, fits = given[places], measure_fits(given[places], encoded)
        inputs = {None: vectors, Transform(TRUE_VECTOR): encoded}
    for transform in config.every_transform:
        inputs[transform] = transformed(transform, vectors, texts, config.decoding.seed)
    pairs = round_trip(codec, open_tokenizer(config), sentences, inputs, encoded)
    packages = {
        name: next((d.version for d in distributions(name=name)), None) for name in PACKAGES
    }
    write_artifact(folder / PAIRS, "shard", pairs, codec=described, fits=fits, packages=packages)
    np.save(folder / VECTORS, vectors)


def pairs_by_condition(sentences: list[Sentence], parts: list[Json]) -> dict[str, list[Pair]]:
    """The pairs of all the chunks, in the sentences' order."""
    conditions: dict[str, dict[int, Pair]] = {}
    for places, part in zip(chunks_of(len(sentences)), parts, strict=True):
        for at, row in enumerate(part["rows"]):  # a condition at a time, in the chunk's order
            place = places[at % len(places)]
            conditions.setdefault(row["condition"], {})[place] = of_sentence(row, sentences[place])
    return {name: [found[at] for at in sorted(found)] for name, found in conditions.items()}


def of_sentence(row: Json, sentence: Sentence) -> Pair:
    """Rebuild a stored pair with this study's id, length, document and columns for its sentence."""
    said = {key: getattr(sentence, key) for key in ("tokens", "messy", "document", "own_columns")}
    return Pair(**row | Condition.of(row).pair_fields(sentence.id) | said)
