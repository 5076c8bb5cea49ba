"""A verdict for every pair, asking the judge as little as possible."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.notices import NOTE
from roundtrip_audit.files.usage import watched
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.own import OwnJudgeCache
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import Rubric, has_shipped_wording, load_rubric
from roundtrip_audit.models.cache import VerdictCache, collect
from roundtrip_audit.records import FAITHFUL, Json, Pair, Texts, Verdict

EXACT = Verdict(FAITHFUL, 0.0, "exact match")

log = logging.getLogger(__name__)


def label_pairs(
    pairs: Sequence[Pair],
    settings: JudgeSettings,
    cache_path: Path,
    device: str,
    opener: Callable[[JudgeSettings, Rubric, str], Judge] = open_judge,
    watch: Sequence[str] = (),
) -> tuple[list[Verdict], Json]:
    """One verdict a pair, in order, and a description of the judge for the report."""
    if settings.backend == "given":
        return _given(pairs), {"backend": "given", "model": None, "signals": []}
    rubric = load_rubric(settings.rubric)
    watched_files = watched(watch) if settings.kind == "own" else {}
    judge = opener(settings, rubric, device)
    distinct = list(dict.fromkeys(pair.texts for pair in pairs if not pair.exact))
    description = judge.describe(distinct)
    if settings.backend == "nli" and not has_shipped_wording(rubric):
        description["wording_unread"] = True
        log.warning(
            "The nli judge reads only a rubric's `priority`, so your wording changes no label. "
            "The `local` backend reads all of it."
        )

    def length(pair: Texts) -> int:
        return len(pair.original + pair.reconstruction) if settings.backend == "nli" else 0

    cache = (
        OwnJudgeCache(cache_path, settings.backend, judge.identity(), watched_files)
        if settings.kind == "own"
        else VerdictCache(cache_path, judge.identity())
    )
    with closing(cache):
        cache.note_identity(cache.judge, cache.identity)
        verdicts = collect(judge.judge, distinct, cache, settings.max_failed_share, length)
        usage = cache.usage(distinct)
    if usage["calls"]:
        log.info(
            "These labels took %(calls)s calls, %(prompt_tokens)s prompt tokens and "
            "%(completion_tokens)s completion tokens in all",
            usage,
            extra=NOTE,
        )
    return [EXACT if pair.exact else verdicts[pair.texts] for pair in pairs], {
        "backend": settings.kind,
        "rubric": Path(settings.rubric).name,
        "rubric_digest": rubric.digest,
        "usage": usage if usage["calls"] else None,
        **description,
    }


def _given(pairs: Sequence[Pair]) -> list[Verdict]:
    if not any(pair.given_label for pair in pairs) and not all(pair.exact for pair in pairs):
        raise AuditError("The backend is `given`, but the pairs have no labels in a `label` column")
    unlabelled = Verdict(None, reason="no label was given")
    return [
        Verdict(pair.given_label, subcategory=pair.given_subcategory)
        if pair.given_label
        else EXACT
        if pair.exact
        else unlabelled
        for pair in pairs
    ]
