"""Stage: choose the sentences."""

import logging
from collections import Counter

from roundtrip_audit.codecs import open_tokenizer
from roundtrip_audit.config import Config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sampling import draw_corpus
from roundtrip_audit.corpus.sources import one_text_a_row
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.files.text import tidy
from roundtrip_audit.pairs import sentence_id
from roundtrip_audit.records import Sentence

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    if config.vectors:
        sentences, account = _references(config, config.vectors.texts), None
    else:
        sentences, account = draw_corpus(
            config.corpus, config.language, config.seed, open_tokenizer(config).count
        )
        account |= config.corpus.model_dump() | {"seed": config.seed}
        log.info("Drew %d of %d candidate sentences", len(sentences), account["candidates"])
    write_artifact(config.layout.corpus, "corpus", sentences, account=account)


def _references(config: Config, source: str) -> list[Sentence]:
    """The texts that the user's vectors stand for: all of them, in their order."""
    texts = list(map(tidy, one_text_a_row(source)))
    if not texts or "" in texts:
        raise AuditError(f"{source}, text {[*texts, ''].index('') + 1}: the text is empty")
    seen: Counter[str] = Counter()
    sentences = []
    for text, tokens in zip(texts, open_tokenizer(config).count(texts), strict=True):
        seen[text] += 1
        sentences.append(
            Sentence(sentence_id(text, seen[text]), text, tokens, source, messy=broken_rule(text))
        )
    return sentences
