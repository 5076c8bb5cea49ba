"""Labelling every pair, with as few questions to the judge as possible."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.languages import (
    check_languages,
    language_of,
    translated,
    with_languages,
)
from roundtrip_audit.judges.own import OwnJudge
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import (
    Rubric,
    edited_from,
    has_shipped_wording,
    load_rubric,
    title_of,
)
from roundtrip_audit.notices import NOTE
from roundtrip_audit.records import FAITHFUL, Json, Pair, Texts, Verdict
from roundtrip_audit.store.verdicts import IN_MEMORY, VerdictCache, collect

if TYPE_CHECKING:
    from roundtrip_audit.judges.embedded.judge import EmbeddedJudge
    from roundtrip_audit.judges.local.judge import LocalJudge

EXACT = Verdict(FAITHFUL, 0.0, "exact match")

log = logging.getLogger(__name__)


def label_pairs(
    pairs: Sequence[Pair],
    settings: JudgeSettings,
    cache_path: Path,
    device: str,
    opener: Callable[[JudgeSettings, Rubric, str], Judge] = open_judge,
    watch: Sequence[str] = (),
    language: str | None = ENGLISH,
    warns: bool = True,
) -> tuple[list[Verdict], Json]:
    """One verdict a pair, in order, and a description of the judge for the report.

    `language` applies to pairs that name none; if it is None, theirs is detected. `warns` is False
    for a part of a study, since the whole study gets the warnings about languages.
    """
    if settings.backend == "given":
        return _given(pairs), {"backend": "given", "model": None, "signals": []}
    pairs, language = with_languages(pairs, language), language or ENGLISH
    rubric = load_rubric(settings.rubric)
    is_unread = settings.kind == "nli" and not has_shipped_wording(rubric)
    if is_unread and settings.backend == "auto" and not edited_from(rubric):
        settings = settings.as_local
    judge = opener(settings, rubric, device)
    if isinstance(judge, OwnJudge):
        judge.watch = watch
        cache_path = cache_path if judge.identity()["own"] else IN_MEMORY
    strays = translated(pairs, language) if warns or settings.kind == "nli" else {}
    notices = check_languages(pairs, language, strays) if warns else []
    common = {
        "backend": settings.kind,
        "rubric": title_of(settings.rubric, rubric),
        "rubric_digest": rubric.digest,
        "usage": None,
        "language_notices": notices,
    }
    if settings.kind == "nli":
        embedded = cast("EmbeddedJudge", judge)
        labels, description = _by_language(embedded, pairs, language, strays, cache_path)
        if is_unread and settings.backend == "auto":
            local = cast("LocalJudge", opener(settings.as_local, rubric, device))
            labels = _after_edit(local, embedded, pairs, labels, description, cache_path, language)
        elif is_unread:
            description["wording_unread"] = True
            log.warning(
                "The nli judge reads only a rubric's `priority`, so your wording changes no label. "
                "With `backend: auto`, it does."
            )
        return labels, common | description | embedded.describe_teaching(pairs)
    distinct = _distinct(pairs)
    description = judge.describe(distinct)
    if settings.backend == "local":
        local, share = cast("LocalJudge", judge), settings.max_failed_share
        return _locally(local, pairs, language, share, cache_path), common | description
    with closing(VerdictCache(cache_path, judge.identity())) as cache:
        cache.note_identity()
        verdicts = collect(judge.judge, distinct, cache, settings.max_failed_share)
        usage = cache.usage(distinct)
    if usage["calls"]:
        log.info(
            "These labels took %(calls)s calls, %(prompt_tokens)s prompt tokens and "
            "%(completion_tokens)s completion tokens in all",
            usage,
            extra=NOTE,
        )
    answered = Counter(
        one.answered_by for one in verdicts.values() if one.label and one.answered_by
    )
    if answered.keys() - {settings.model}:
        description["answered_by"] = dict(sorted(answered.items()))
    labels = [EXACT if pair.exact else verdicts[pair.texts] for pair in pairs]
    return labels, common | {"usage": usage if usage["calls"] else None} | description


def _by_language(
    judge: "EmbeddedJudge",
    pairs: Sequence[Pair],
    setting: str,
    strays: dict[Pair, Verdict],
    cache_path: Path,
) -> tuple[list[Verdict], Json]:
    """The nli judge's verdicts and description. Each language has its own part of the cache."""
    groups = _groups(pairs, setting)
    judges = {language: judge.in_language(language) for language in sorted(groups) or [setting]}
    description = _describe_together(judges)
    verdicts, ran = dict(strays), {}
    for language, group in groups.items():
        asked = [pair for pair in group if not pair.exact and pair not in strays]
        distinct = _distinct(asked)
        with closing(VerdictCache(cache_path, judges[language].identity())) as cache:
            cache.note_identity()
            found = collect(judges[language].judge, distinct, cache, 0, _length)
            ran[language] = judges[language].precisions(distinct, cache)
        verdicts |= {pair: found[pair.texts] for pair in asked}
    for part in (description, *description["by_model"]):
        used = {name for own in part.get("languages", ran) for name in ran.get(own, ())}
        if used:
            part["settings"]["precision"] = " and ".join(sorted(used))
    return [EXACT if pair.exact else verdicts[pair] for pair in pairs], description


def _after_edit(
    local: "LocalJudge",
    embedded: "EmbeddedJudge",
    pairs: Sequence[Pair],
    labels: Sequence[Verdict],
    description: Json,
    cache_path: Path,
    setting: str,
) -> list[Verdict]:
    """Revise the nli judge's labels for an edited rubric, and note that in `description`."""
    from roundtrip_audit.judges.local.edits import Edit

    spoken = [(pair.texts, language_of(pair, setting)) for pair in pairs]
    asked = {key: label for key, label in zip(spoken, labels, strict=True) if not key[0].exact}
    verdicts, description["edit"] = Edit(local, cache_path).follow(asked, embedded.entails)
    description["signals"] += [local.reader.name]
    description["settings"][local.reader.name] = local.reader.revision
    return [verdicts.get(key, EXACT) for key in spoken]


def _locally(
    judge: "LocalJudge", pairs: Sequence[Pair], setting: str, failed_share: float, cache_path: Path
) -> list[Verdict]:
    """The local judge's verdicts. Each language has its own part of the cache."""
    verdicts: dict[Pair, Verdict] = {}
    may_fail = failed_share * len(_distinct(pairs))
    for language, group in (_groups(pairs, setting) or {setting: []}).items():
        distinct = _distinct(group)
        share = failed_share if len(group) == len(pairs) else may_fail / max(len(distinct), 1)
        with closing(VerdictCache(cache_path, judge.identity(language))) as cache:
            cache.note_identity()
            found = collect(partial(judge.judge, language=language), distinct, cache, share)
        may_fail -= sum(not verdict.label for verdict in found.values())
        verdicts |= {pair: EXACT if pair.exact else found[pair.texts] for pair in group}
    return [verdicts[pair] for pair in pairs]


def _groups(pairs: Sequence[Pair], setting: str) -> dict[str, list[Pair]]:
    groups: dict[str, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(language_of(pair, setting), []).append(pair)
    return groups


def _distinct(pairs: Sequence[Pair]) -> list[Texts]:
    return list(dict.fromkeys(pair.texts for pair in pairs if not pair.exact))


def _length(pair: Texts) -> int:
    return len(pair.original + pair.reconstruction)


def _describe_together(judges: Mapping[str, "EmbeddedJudge"]) -> Json:
    """Merge the judges' descriptions. `by_model` has each model's languages and validation."""
    by_model: dict[str, Json] = {}
    for language, judge in judges.items():
        one = judge.describe([])
        used = by_model.setdefault(one["model"], one | {"languages": [], "unmeasured": []})
        used["languages"].append(language)
        measured = (one["validation"] or {}).get("languages")
        # A validation without `languages` is ours, in English, or the user's, on their own data.
        if language not in (measured or (judges if judge.settings.coefficients else [ENGLISH])):
            used["unmeasured"].append(language)
    first, *others = models = list(by_model.values())
    settings = {key: value for used in models for key, value in used["settings"].items()}
    if others:
        settings["threshold"] = [used["settings"]["threshold"] for used in models]
    return {
        "model": " and ".join(by_model),
        "signals": list(dict.fromkeys(name for used in models for name in used["signals"])),
        "settings": settings,
        "validation": None if others else first["validation"],
        "by_model": models,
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
