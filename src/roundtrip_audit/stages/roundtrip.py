"""Stage: send every sentence through the codec, under every condition."""

from importlib.metadata import PackageNotFoundError, version

import numpy as np

from roundtrip_audit.codecs import open_codec, open_tokenizer
from roundtrip_audit.codecs.protocol import Vectors
from roundtrip_audit.codecs.round_trip import round_trip
from roundtrip_audit.codecs.sonar.checkpoint import architecture_of
from roundtrip_audit.codecs.sonar.weights import weight_paths
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.files.vectors import read_vectors
from roundtrip_audit.pairs import chrf_signature
from roundtrip_audit.records import Sentence


def run(config: Config) -> None:
    layout = config.layout
    corpus = read_artifact(layout.corpus, "corpus")
    sentences = [Sentence(**row) for row in corpus["rows"]]
    given = _given_vectors(config, len(sentences))
    codec = open_codec(config)
    pairs, vectors = round_trip(codec, open_tokenizer(config), sentences, config.decoding, given)
    with replacing(layout.vectors) as partial, partial.open("wb") as file:
        np.save(file, vectors)
    write_artifact(layout.pairs, "pairs", pairs)
    write_artifact(
        layout.meta,
        "meta",
        codec=codec.describe(),
        language=config.language,
        decoding=config.decoding.model_dump(),
        corpus=corpus["account"],
        vectors=config.vectors and config.vectors.file.name,
        chrf=chrf_signature(),
        packages=_versions("roundtrip-audit", "torch", "transformers", "sonar-space", "fairseq2"),
    )


def _given_vectors(config: Config, rows: int) -> Vectors | None:
    if config.vectors is None:
        return None
    width = architecture_of(weight_paths(config.sonar.weights)["decoder"]).width
    return read_vectors(config.vectors.file.expanduser(), rows, width)


def _versions(*packages: str) -> dict[str, str | None]:
    def installed(package: str) -> str | None:
        try:
            return version(package)
        except PackageNotFoundError:
            return None

    return {package: installed(package) for package in packages}
