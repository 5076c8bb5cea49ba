"""Stage: send every sentence through the codec, under every condition."""

from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from roundtrip_audit.codecs import open_codec, open_tokenizer
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.records import Json, Sentence
from roundtrip_audit.shards import share_of

PACKAGES = ("roundtrip-audit", "torch", "transformers", "sonar-space", "fairseq2")


def run(config: Config) -> None:
    for shard in range(config.shards):
        run_shard(config, shard)
    gather(config)


def run_shard(config: Config, shard: int) -> None:
    corpus = read_artifact(config.layout.corpus, "corpus")["rows"]
    places = list(share_of(range(len(corpus)), shard, config.shards))
    pairs, vectors, codec = _round_trip(config, corpus, places) if places else ([], [], None)
    pairs_file, vectors_file = config.layout.shard(shard)
    with replacing(vectors_file) as partial, partial.open("wb") as file:
        np.save(file, vectors)
    write_artifact(pairs_file, "shard", pairs, places=places, codec=codec)


def gather(config: Config) -> None:
    from roundtrip_audit.pairs import chrf_signature

    layout = config.layout
    corpus = read_artifact(layout.corpus, "corpus")
    files = [layout.shard(shard) for shard in range(config.shards)]
    shards = [read_artifact(pairs_file, "shard") for pairs_file, _ in files]
    vectors = np.concatenate([part for _, file in files if len(part := np.load(file))])
    with replacing(layout.vectors) as partial, partial.open("wb") as file:
        np.save(file, vectors[np.argsort([place for shard in shards for place in shard["places"]])])

    found = {(row["condition"], row["sentence"]): row for shard in shards for row in shard["rows"]}
    conditions = dict.fromkeys(condition for condition, _ in found)
    pairs = [found[name, sentence["id"]] for name in conditions for sentence in corpus["rows"]]
    write_artifact(layout.pairs, "pairs", pairs)
    write_artifact(
        layout.meta,
        "meta",
        codec=shards[0]["codec"],
        language=config.language,
        decoding=config.decoding.model_dump(),
        corpus=corpus["account"],
        vectors=config.vectors and config.vectors.file.name,
        chrf=chrf_signature(),
        packages={package: _installed(package) for package in PACKAGES},
    )


def _round_trip(config: Config, corpus: list[Json], places: list[int]) -> tuple[Any, Any, Json]:
    """Imports its own work, so that a shard with nothing to do ends at once."""
    from roundtrip_audit.codecs.round_trip import round_trip
    from roundtrip_audit.codecs.sonar.checkpoint import architecture_of
    from roundtrip_audit.codecs.sonar.weights import weight_paths
    from roundtrip_audit.files.vectors import read_vectors

    given = None
    if config.vectors:
        width = architecture_of(weight_paths(config.sonar.weights)["decoder"]).width
        given = read_vectors(config.vectors.file.expanduser(), len(corpus), width)[places]
    codec, sentences = open_codec(config), [Sentence(**corpus[place]) for place in places]
    pairs, vectors = round_trip(codec, open_tokenizer(config), sentences, config.decoding, given)
    return pairs, vectors, codec.describe()


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
