"""A verdict for every pair, asking the judge as little as possible."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from roundtrip_audit.config import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.cache import VerdictCache
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Json, Pair, Texts, Verdict
from roundtrip_audit.taxonomy import FAITHFUL

EXACT = Verdict(FAITHFUL, 0.0, "exact match")

log = logging.getLogger(__name__)


def label_pairs(
    pairs: Sequence[Pair], settings: JudgeSettings, cache_path: Path, device: str
) -> tuple[list[Verdict], Json]:
    """One verdict a pair, in order, and a description of the judge for the report."""
    if settings.backend == "given":
        return _given(pairs), {"backend": "given", "model": None, "signals": []}
    rubric = load_rubric(settings.rubric)
    judge = open_judge(settings, rubric, device)
    distinct = list(dict.fromkeys(pair.texts for pair in pairs if not pair.exact))
    description = judge.describe(distinct)
    with closing(VerdictCache(cache_path, judge.identity())) as cache:
        if cache.note_rubric(rubric.digest) not in (None, rubric.digest):
            log.warning(
                "Only the wording of the rubric changed, and the %s judge can't read it, so no "
                "label will change. Use an LLM backend to work on rubrics.",
                settings.backend,
            )
        verdicts = _judge(judge, distinct, cache, settings.max_failed_share)
        usage = cache.usage(distinct)
    if usage["calls"]:
        log.info(
            "These labels took %(calls)s calls, %(prompt_tokens)s prompt tokens and "
            "%(completion_tokens)s completion tokens in all",
            usage,
        )
    return [EXACT if pair.exact else verdicts[pair.texts] for pair in pairs], {
        "backend": settings.backend,
        "rubric": Path(settings.rubric).name,
        "rubric_digest": rubric.digest,
        "usage": usage if usage["calls"] else None,
        **description,
    }


def _judge(
    judge: Judge, pairs: list[Texts], cache: VerdictCache, max_failed_share: float
) -> dict[Texts, Verdict]:
    verdicts = cache.verdicts(pairs)
    new = [pair for pair in pairs if pair not in verdicts]
    log.info("%d distinct non-exact pairs, %d of them already judged", len(pairs), len(verdicts))
    if not new:
        return verdicts
    failures: Counter[str] = Counter()
    with closing(judge.judge(new, cache)) as stream:
        for pair, verdict in tqdm(stream, "Judging", len(new), mininterval=1, delay=0.01):
            verdicts[pair] = verdict
            if verdict.label is None:
                failures[verdict.reason] += 1
            if failures.total() > max_failed_share * len(pairs):
                raise AuditError(
                    f"{failures.total()} of {len(pairs)} pairs could not be judged, which is over "
                    f"judge.max_failed_share ({max_failed_share:g}). The commonest cause: "
                    f"{failures.most_common(1)[0][0]}. Finished verdicts are kept for the next run."
                )
    if failures:
        log.warning("%d pairs could not be judged, and are counted as failed", failures.total())
    return verdicts


def _given(pairs: Sequence[Pair]) -> list[Verdict]:
    if not any(pair.given_label for pair in pairs) and not all(pair.exact for pair in pairs):
        raise AuditError("The backend is `given`, but the pairs have no labels in a `label` column")
    unlabelled = Verdict(None, reason="no label was given")
    return [
        Verdict(pair.given_label) if pair.given_label else EXACT if pair.exact else unlabelled
        for pair in pairs
    ]
