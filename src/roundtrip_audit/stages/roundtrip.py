"""The job that sends every sentence through a codec, under every condition."""

import logging
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from roundtrip_audit.codecs import codec_fingerprint, open_codec, open_tokenizer, samples_by_batch
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import TRUE_VECTOR, Transform
from roundtrip_audit.corpus.language import need_language
from roundtrip_audit.corpus.sources import one_text_a_row
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.languages import shared_language, with_languages
from roundtrip_audit.pipeline.downloads import download_codec
from roundtrip_audit.pipeline.job import Job, scattered
from roundtrip_audit.pipeline.shards import shards_used, share_of
from roundtrip_audit.plugins.parts import is_own
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.records import Json, Pair, Sentence
from roundtrip_audit.stages.sources import weights_needed
from roundtrip_audit.store.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.store.hashing import file_sha256

VERSION, GIVEN_VECTORS_VERSION = 1, 2
PACKAGES = ("roundtrip-audit", "torch", "transformers", "sonar-space", "fairseq2")
NEEDS_A_DECODER = (
    "`vectors`, `transforms` and `decoding.noise` need a codec that decodes vectors, "
    "so they go with neither `codec: translation` nor `pairs`"
)

log = logging.getLogger(__name__)


def round_trip_job(config: Config, slug: str) -> Job:
    """The round trip of the system with this slug, or with none, of a study without `systems`."""
    layout, versions = config.layout, [VERSION, config.codec_settings.version]

    def settings() -> object:
        try:
            return _settings(config)
        except AuditError as error:
            raise (AuditError(f"System {slug}: {error}") if slug else error) from None

    job = Job(
        f"system-{slug}" if slug else "roundtrip",
        "Make the round trips",
        partial(_join_shards, config),
        [layout.pairs, layout.meta, layout.vectors],
        spare_outputs=[layout.vectors],
        after=["corpus"],
        requires=["corpus", *weights_needed(config, slug)],
        settings=settings,
        parts=codec_parts(config),
        watch=config.watch,
        versions=[*versions, GIVEN_VECTORS_VERSION] if config.vectors else versions,
        check=lambda due: _check_texts(config),
        downloads=[partial(download_codec, config)],
        loads_model=True,
        memory_mb=12000,  # for the encoder and the decoder together
    )
    return scattered(job, config.shards, partial(_write_shard, config), layout.shard_files)


def codec_parts(config: Config) -> list[str]:
    """The user's own code among the codec and the transforms."""
    return [
        name
        for name in (config.codec, *config.transforms)
        if isinstance(name, str) and is_own(name)
    ]


def need_one_codec(config: Config, who: str) -> None:
    if instead := "pairs" if config.pairs else "systems" if config.systems else None:
        raise AuditError(f"{who} one codec in place of `{instead}`")


def _check_texts(config: Config) -> None:
    """Stop if given texts are not in the language that is named, or that SONAR would be told."""
    if config.given_texts and (config.language or config.codec == "sonar"):
        texts = one_text_a_row(config.given_texts, config.text_columns)
        need_language(texts, config.assumed_language, config.given_texts)


def _settings(config: Config) -> object:
    decoding, longest = config.decoding, config.corpus.bins[-1][1]
    if (config.vectors or config.every_transform) and not config.codec_settings.decodes_vectors:
        raise AuditError(NEEDS_A_DECODER)
    drawn = not config.given_texts
    if decoding.max_tokens <= longest and drawn and not is_own(config.codec):
        raise AuditError(
            f"decoding.max_tokens is {decoding.max_tokens}, which would cut the "
            f"sentences of up to {longest} tokens that corpus.bins asks for"
        )
    sentences = config.corpus.per_bin * len(config.corpus.bins)
    shards = shards_used(sentences, config.shards) if drawn else config.shards
    vectors = config.vectors and file_sha256(locate(str(config.vectors.file))[0])
    return codec_fingerprint(config), vectors, samples_by_batch(config) and shards


def _write_shard(config: Config, shard: int) -> None:
    import numpy as np

    corpus = read_artifact(config.layout.corpus, "corpus")["rows"]
    places = list(share_of(range(len(corpus)), shard, config.shards))
    pairs, vectors, about = _round_trip(config, corpus, places) if places else ([], [], {})
    pairs_file, vectors_file = config.layout.shard_files(shard)
    with replacing(vectors_file) as unfinished, unfinished.open("wb") as file:
        np.save(file, vectors)
    write_artifact(pairs_file, "shard", pairs, places=places, **about)


def _join_shards(config: Config) -> None:
    import numpy as np

    from roundtrip_audit.codecs.given_vectors import Fit, vector_notices
    from roundtrip_audit.codecs.vectors import joined
    from roundtrip_audit.readers.pairs import chrf_signature

    layout = config.layout
    corpus = read_artifact(layout.corpus, "corpus")
    files = [layout.shard_files(shard) for shard in range(config.shards)]
    shards = [read_artifact(pairs_file, "shard") for pairs_file, _ in files]
    vectors = joined([part for _, file in files if len(part := np.load(file))])
    order = np.argsort([place for shard in shards for place in shard["places"]])
    with replacing(layout.vectors) as unfinished, unfinished.open("wb") as file:
        np.save(file, vectors[order])

    rows = (row for shard in shards for row in shard["rows"])
    found = {(row["condition"], row["sentence"]): row for row in rows}
    conditions = dict.fromkeys(condition for condition, _ in found)
    pairs = [
        Pair(**found[name, sentence["id"]]) for name in conditions for sentence in corpus["rows"]
    ]
    if config.given_texts and config.codec != "sonar":  # which alone is told a language
        pairs = with_languages(pairs, config.language)
    write_artifact(layout.pairs, "pairs", pairs)
    fits = [Fit(*fit) for shard in shards for fit in shard.get("fits", ())]
    notices = []
    if config.vectors:
        notices = vector_notices(config.vectors.file.name, [fits[at] for at in order])
    for notice in notices:
        log.warning("%s", notice)
    write_artifact(
        layout.meta,
        "meta",
        codec={"unit": "tokens"} | shards[0]["codec"],
        language=shared_language(pairs, config.assumed_language),
        decoding=config.decoding.model_dump(),
        corpus=corpus["account"],
        vectors=config.vectors and config.vectors.file.name,
        notices=[*corpus["notices"], *notices],
        chrf=chrf_signature(),
        packages={package: _installed(package) for package in PACKAGES},
    )


def _round_trip(config: Config, corpus: list[Json], places: list[int]) -> tuple[Any, Any, Json]:
    """The pairs, vectors and facts of these sentences. A shard with none never imports this."""
    from roundtrip_audit.codecs.given_vectors import measure_fits
    from roundtrip_audit.codecs.round_trip import round_trip
    from roundtrip_audit.codecs.transforms import transformed
    from roundtrip_audit.readers.vectors import Vectors, read_vectors

    codec, sentences = open_codec(config), [Sentence(**corpus[place]) for place in places]
    texts = [sentence.text for sentence in sentences]
    vectors = encoded = codec.encode(texts)
    about: Json = {"codec": codec.describe()}
    if hasattr(codec, "against_fp32") and 0 in places:  # once, whatever the number of shards
        about["codec"]["differs_from_fp32"] = codec.against_fp32([row["text"] for row in corpus])
    if config.vectors:
        if encoded.ndim != 2:
            raise AuditError("`vectors` needs a codec with one vector a sentence")
        vectors = read_vectors(config.vectors.file.expanduser(), len(corpus), encoded.shape[1])[
            places
        ]
        about["fits"] = measure_fits(vectors, encoded)
    inputs: dict[Transform | None, Vectors] = {None: vectors}
    inputs |= {Transform(TRUE_VECTOR): encoded} if config.vectors else {}
    for transform in config.every_transform:
        inputs[transform] = transformed(transform, vectors, texts, config.decoding.seed)
    return round_trip(codec, open_tokenizer(config), sentences, inputs, encoded), vectors, about


def _installed(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
