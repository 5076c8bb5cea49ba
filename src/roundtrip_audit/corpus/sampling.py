"""From paragraphs to a seeded sample of sentences, the same number in each length bin."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from roundtrip_audit.config.sources import CorpusSettings
from roundtrip_audit.corpus.filters import RULES, WIKITEXT_MARKER, broken_rule, fold_punctuation
from roundtrip_audit.corpus.language import need_language
from roundtrip_audit.corpus.sources import Origin, marked_paragraphs
from roundtrip_audit.corpus.splitting import UNSPLITTABLE, split_sentences
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.rows import AS_HEADED
from roundtrip_audit.records import Json, Sentence, digest
from roundtrip_audit.text.identification import language_name

TOKENIZER_CHUNK = 20_000
LICENCE = "Project Gutenberg's header and licence"
FEWEST_A_ROW = 1.5  # sentences on average, for a table's rows to count as documents

log = logging.getLogger(__name__)


def draw_corpus(
    settings: CorpusSettings,
    language: str,
    seed: int,
    count_tokens: Callable[[Sequence[str]], list[int]],
    columns: Mapping[str, str] = AS_HEADED,
) -> tuple[list[Sentence], Json]:
    """Return the sample, and an account of every sentence left out, with any `notices`."""
    if language.endswith(UNSPLITTABLE):
        raise AuditError(
            f"{language_name(language)} has no mark that ends only sentences, so we can't split a "
            "corpus into them. Name a file of one sentence a line in `texts` instead."
        )
    found: dict[str, tuple[Origin, str | None]] = {}  # with the raw form
    rejected: Counter[str] = Counter()
    tokenised: Counter[str] = Counter()
    read = 0
    for source in settings.sources:
        prose = []
        for paragraph, origin in marked_paragraphs(source, columns):
            for raw in split_sentences(paragraph, language):
                read += 1
                if not origin.licence:
                    prose.append(raw)
                text = fold_punctuation(raw) if settings.fold_punctuation else raw
                if WIKITEXT_MARKER.search(text):
                    tokenised[source] += 1
                if settings.filter and (rule := LICENCE if origin.licence else broken_rule(text)):
                    rejected[rule] += 1
                else:
                    found.setdefault(text, (origin, None if raw == text else raw))
        need_language(prose, language, source)

    texts = sorted(found)  # so that the order of the sources does not matter
    tokens = np.zeros(len(texts), dtype=int)
    for start in range(0, len(texts), TOKENIZER_CHUNK):
        chunk = slice(start, start + TOKENIZER_CHUNK)
        tokens[chunk] = count_tokens(texts[chunk])
    order = np.random.default_rng(seed).permutation(len(texts))
    pools = [order[(tokens[order] >= low) & (tokens[order] <= high)] for low, high in settings.bins]
    account: Json = {
        "read": read,
        "rejected": {rule: rejected[rule] for rule in (LICENCE, *RULES) if rejected[rule]},
        "duplicates": read - rejected.total() - len(texts),
        "candidates": len(texts),
        "pool": [
            {"low": low, "high": high, "candidates": len(pool)}
            for (low, high), pool in zip(settings.bins, pools, strict=True)
        ],
        "notices": [_wikitext_notice(*item, settings.filter) for item in tokenised.items()],
    }
    for notice in account["notices"]:  # before the shortfall, which it may explain
        log.warning("%s", notice)
    if min(map(len, pools)) < settings.per_bin:
        raise AuditError(_shortfall(account, settings.per_bin))
    documents = _documents([origin for origin, _ in found.values()])
    sample = []
    for at in (at for pool in pools for at in pool[: settings.per_bin]):
        origin, raw_form = found[text := texts[at]]
        fault = LICENCE if origin.licence else broken_rule(text)
        details = origin.source, raw_form, fault, documents.get(origin)
        sample.append(Sentence(digest(text), text, int(tokens[at]), *details))
    return sample, account


def _documents(origins: Sequence[Origin]) -> dict[Origin, str]:
    """Map origins to documents. A lone file has none, unless its rows average several sentences."""
    if len({origin.document for origin in origins}) > 1:
        return {origin: origin.document for origin in origins}
    rows = {origin: f"row {origin.row}" for origin in origins}
    return rows if 1 < len(set(rows.values())) <= len(origins) / FEWEST_A_ROW else {}


def _wikitext_notice(source: str, count: int, filtered: bool) -> str:
    fate = "The filter leaves those out" if filtered else "Those count as messy"
    return (
        f"{source} is tokenised wikitext, with @-@, @,@ or @.@ in {count:,} of its sentences. "
        f"{fate}, and the others keep the spaces around their punctuation. "
        "For natural text, name an untokenised copy in `corpus.sources`."
    )


def _shortfall(account: Json, per_bin: int) -> str:
    bins = ", ".join(f"{b['low']}-{b['high']} tokens: {b['candidates']}" for b in account["pool"])
    rules = ", ".join(f"{rule}: {count}" for rule, count in account["rejected"].items()) or "none"
    return (
        f"The corpus can't fill each bin with {per_bin} sentences. It has {bins}. "
        f"Of {account['read']} read, {account['duplicates']} were duplicates, and the filter "
        f"rejected {rules}. Lower corpus.per_bin, change corpus.bins, or add corpus.sources."
    )
