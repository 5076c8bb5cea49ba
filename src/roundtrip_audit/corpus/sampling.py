"""From paragraphs to a seeded sample of sentences, the same number in each length bin."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import sentencex

from roundtrip_audit.config.sources import CorpusSettings
from roundtrip_audit.corpus.filters import RULES, WIKITEXT_MARKER, broken_rule, fold_punctuation
from roundtrip_audit.corpus.sources import marked_paragraphs
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.rows import AS_HEADED
from roundtrip_audit.files.text import tidy
from roundtrip_audit.records import Json, Sentence, digest

TOKENIZER_CHUNK = 20_000
LICENCE = "Project Gutenberg's header and licence"
HIDDEN_POINT = "@\ue000@"  # stands for wikitext's decimal point, at which the splitter would cut
# The languages that sentencex has rules for. Its general rules serve the others.
SPLITTER_CODES = dict(
    pair.split(":")
    for pair in """amh:am arb:ar ben:bn bul:bg cat:ca dan:da deu:de ell:el eng:en fin:fi fra:fr
    guj:gu hin:hi hye:hy ita:it jpn:ja kan:kn kaz:kk mal:ml mar:mr mya:my nld:nl pan:pa pol:pl
    por:pt rus:ru slk:sk spa:es tam:ta tel:te ukr:uk zho:zh""".split()
)

log = logging.getLogger(__name__)


def split_sentences(paragraph: str, language: str) -> Iterator[str]:
    code = SPLITTER_CODES.get(language[:3], "en")
    pieces = sentencex.segment(code, " ".join(paragraph.split()).replace("@.@", HIDDEN_POINT))
    return filter(None, (tidy(piece.replace(HIDDEN_POINT, "@.@")) for piece in pieces))


def draw_corpus(
    settings: CorpusSettings,
    language: str,
    seed: int,
    count_tokens: Callable[[Sequence[str]], list[int]],
    columns: Mapping[str, str] = AS_HEADED,
) -> tuple[list[Sentence], Json]:
    """Return the sample, and an account of every sentence left out, with any `notices`."""
    found: dict[str, tuple[str, str | None, bool]] = {}  # source, raw form, whether of a licence
    rejected: Counter[str] = Counter()
    tokenised: Counter[str] = Counter()
    read = 0
    for source in settings.sources:
        for paragraph, licence in marked_paragraphs(source, columns):
            for raw in split_sentences(paragraph, language):
                read += 1
                text = fold_punctuation(raw) if settings.fold_punctuation else raw
                if WIKITEXT_MARKER.search(text):
                    tokenised[source] += 1
                if settings.filter and (rule := LICENCE if licence else broken_rule(text)):
                    rejected[rule] += 1
                else:
                    found.setdefault(text, (source, None if raw == text else raw, licence))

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
    sample = []
    for at in (at for pool in pools for at in pool[: settings.per_bin]):
        source, raw_form, licence = found[text := texts[at]]
        fault = LICENCE if licence else broken_rule(text)
        sample.append(Sentence(digest(text), text, int(tokens[at]), source, raw_form, fault))
    return sample, account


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
