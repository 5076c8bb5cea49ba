"""The stages that get SONAR's weights and choose the sentences."""

import logging
from collections import Counter
from collections.abc import Iterator
from functools import partial

from roundtrip_audit.codecs import open_tokenizer
from roundtrip_audit.config.settings import Config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sources import BUILT_IN, one_text_a_row
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.downloads import download_codec, download_sonar
from roundtrip_audit.pipeline.job import Due, Job
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Sentence
from roundtrip_audit.store.artifacts import write_artifact
from roundtrip_audit.store.disk import need_room

log = logging.getLogger(__name__)


def weights(config: Config) -> Iterator[Job]:
    """Get SONAR's files, check Meta's against known answers, and try the device."""
    for slug, system in config.each_system.items():
        if not slug or system.codec == "sonar":
            yield _weights_job(system, slug)


def weights_needed(system: Config, slug: str) -> list[str]:
    return [_weights_job(system, slug).name] if system.codec == "sonar" else []


def _weights_job(config: Config, slug: str) -> Job:
    sonar = config.sonar

    def run() -> None:
        from roundtrip_audit.codecs.sonar.preparation import prepare_weights

        prepare_weights(config)

    def check(due: Due) -> None:
        from roundtrip_audit.codecs.sonar.weights import gb_to_download
        from roundtrip_audit.config.sonar_files import cache_folder

        if sonar.weights is None:
            need_room(cache_folder(), gb_to_download(None, sonar.decoder), "set FAIRSEQ2_CACHE_DIR")

    trial = sonar.engine, sonar.ignore_failed_self_check
    return Job(
        f"weights-{slug}" if slug else "weights",
        "Get SONAR's weights",
        run,
        [config.layout.weights],
        settings=lambda: [sonar.weights_fingerprint(), trial, config.device],
        versions=[1],
        check=check,
        downloads=[partial(download_sonar, config)],
        loads_model=True,
        memory_mb=12000,
    )


def corpus(config: Config) -> Iterator[Job]:
    """Choose the sentences. It is costly, as it loads the codec's tokenizer."""
    slug, first = next(iter(config.each_system.items()))

    def settings() -> object:
        tokenizer = first.codec_settings.tokenizer_fingerprint()
        if first.given_texts:
            return [tokenizer, files_fingerprint([first.given_texts]), *first.text_columns.values()]
        drawing = first.corpus.model_dump(exclude={"sources"}), first.assumed_language, first.seed
        return [tokenizer, sources_fingerprint(first), drawing]

    yield Job(
        "corpus",
        "Choose the sentences",
        partial(_write_corpus, first),
        [config.layout.corpus],
        spare_outputs=[config.layout.corpus],
        requires=weights_needed(first, slug),
        settings=settings,
        versions=[1],
        downloads=[partial(download_codec, first)],
        takes_all_cores=True,
    )


def sources_fingerprint(config: Config) -> list[object]:
    sources = config.corpus.sources
    heading = () if set(sources) <= BUILT_IN.keys() else config.text_columns.values()
    return [
        *(name if name in BUILT_IN else files_fingerprint([name]) for name in sources),
        *heading,
    ]


def _write_corpus(config: Config) -> None:
    from roundtrip_audit.corpus.sampling import draw_corpus

    if config.given_texts:
        sentences, account, notices = _as_given(config, config.given_texts), None, []
    else:
        count = open_tokenizer(config).count
        sentences, account = draw_corpus(
            config.corpus, config.assumed_language, config.seed, count, config.text_columns
        )
        notices = account.pop("notices")
        account |= config.corpus.model_dump() | {"seed": config.seed}
        log.info("Drew %d of %d candidate sentences", len(sentences), account["candidates"])
    write_artifact(config.layout.corpus, "corpus", sentences, account=account, notices=notices)


def _as_given(config: Config, source: str) -> list[Sentence]:
    """Every text of the file, in its order."""
    from roundtrip_audit.readers.pairs import sentence_id

    texts = list(map(tidy, one_text_a_row(source, config.text_columns)))
    if not texts or "" in texts:
        raise AuditError(f"{source}, text {[*texts, ''].index('') + 1}: the text is empty")
    seen: Counter[str] = Counter()
    sentences = []
    for text, tokens in zip(texts, open_tokenizer(config).count(texts), strict=True):
        seen[text] += 1
        name = sentence_id(text, seen[text])
        sentences.append(Sentence(name, text, tokens, source, messy=broken_rule(text)))
    return sentences
