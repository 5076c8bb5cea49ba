"""The stages that get SONAR's weights and choose the sentences."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path

from roundtrip_audit.codecs import open_tokenizer
from roundtrip_audit.config.settings import Config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.language import need_language
from roundtrip_audit.corpus.sources import BUILT_IN, text_rows
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.readers.rows import named_cells
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Sentence
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.kept import copy_out

VERSION = 1  # of the corpus; raised when an edit draws other sentences

log = logging.getLogger(__name__)


def get_weights(config: Config, system: str = "") -> None:
    """Get SONAR's files, check Meta's against known answers, and try the device."""
    from roundtrip_audit.codecs.sonar.weights import has_passed, prepare_weights

    check_language(config)  # before the download
    config = config.each_system[system]
    sonar, layout = config.sonar, config.layout

    def entry() -> Path:
        trial = sonar.engine, sonar.ignore_failed_self_check, config.device
        return layout.entry("weights", sonar.weights_fingerprint(), trial)

    copy_out(entry, partial(prepare_weights, config), [layout.weights])
    if not has_passed(read_artifact(layout.weights, "weights"), sonar):
        entry().unlink()  # another machine, or a new driver, may pass


def choose_sentences(config: Config) -> None:
    """Draw the corpus, or take the user's texts. The first system's tokenizer gives the lengths."""
    check_language(config)
    first, *_ = config.each_system.values()
    copy_out(partial(corpus_entry, first), partial(write_corpus, first), [config.layout.corpus])


def check_language(config: Config) -> None:
    """Refuse the user's texts if they are not in the language that the codec is set to."""
    first, *_ = systems = config.each_system.values()
    if first.given_texts and (config.language or any(one.codec == "sonar" for one in systems)):
        texts = [row["text"] for row in text_rows(first.given_texts, first.text_columns)]
        need_language(texts, config.assumed_language, first.given_texts)


def corpus_entry(config: Config) -> Path:
    deciding: list[object]
    if texts := config.given_texts:
        deciding = [texts, files_fingerprint([texts]), config.text_columns, config.by_columns]
    else:
        drawing = config.corpus.model_dump(), config.assumed_language, config.seed
        deciding = [sources_fingerprint(config), drawing]
    tokenizer = config.codec_settings.tokenizer_fingerprint()
    return config.layout.entry("corpora", VERSION, tokenizer, deciding)


def sources_fingerprint(config: Config) -> list[object]:
    sources = config.corpus.sources
    files = (name if name in BUILT_IN else files_fingerprint([name]) for name in sources)
    return [*files, None if set(sources) <= BUILT_IN.keys() else config.text_columns]


def write_corpus(config: Config, folder: Path) -> None:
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
    path = folder / config.layout.corpus.name
    write_artifact(path, "corpus", sentences, account=account, notices=notices)


def _as_given(config: Config, source: str) -> list[Sentence]:
    """Make a sentence of every text in the user's file, in the file's order."""
    from roundtrip_audit.readers.pairs import if_given, sentence_id

    rows, by = text_rows(source, config.text_columns), config.by_columns
    texts = [tidy(row["text"]) for row in rows]
    if not texts or "" in texts:
        raise AuditError(f"{source}, text {[*texts, ''].index('') + 1}: the text is empty")
    documents = [if_given(row["document"]) for row in rows]
    if by:  # a wrong name should stop the run before any round trip
        import pandas as pd

        from roundtrip_audit.analysis.groups import chosen_columns

        cells = {"document": documents, "own_columns": [row.others for row in rows]}
        chosen_columns(pd.DataFrame(cells), config)
    seen: Counter[str] = Counter()
    sentences = []
    counts = open_tokenizer(config).count(texts)
    for text, tokens, document, row in zip(texts, counts, documents, rows, strict=True):
        seen[text] += 1
        details = None, broken_rule(text), document, named_cells(row.others, by)
        sentences.append(Sentence(sentence_id(text, seen[text]), text, tokens, source, *details))
    return sentences
