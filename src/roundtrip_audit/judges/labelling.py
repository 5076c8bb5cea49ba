"""Labelling every pair, with as few questions to the judge as possible."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from roundtrip_audit.config.judges import LLM_BACKENDS, ON_THIS_MACHINE, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import ByLanguage, Judge, languages, open_judge
from roundtrip_audit.judges.own import OwnJudge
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
    pairs, language = languages.with_languages(pairs, language), language or ENGLISH
    rubric = load_rubric(settings.rubric)
    is_reworded = settings.kind == "nli" and not has_shipped_wording(rubric)
    if is_reworded and settings.backend == "auto" and not edited_from(rubric):
        settings = settings.as_local
    judge = opener(settings, rubric, device)
    if isinstance(judge, OwnJudge):
        judge.watch = watch
        cache_path = cache_path if judge.identity()["own"] else IN_MEMORY
    is_nli = settings.kind == "nli"
    strays = languages.translated(pairs, language) if warns or is_nli else {}
    description: Json = {
        "backend": settings.kind,
        "rubric": title_of(settings.rubric, rubric),
        "rubric_digest": rubric.digest,
        "usage": None,
        "language_notices": languages.check_languages(pairs, language, strays) if warns else [],
    }

    def group_of(pair: Pair) -> str:
        """The language in which a pair is judged. An LLM's or a plugin's verdicts serve for any."""
        by_language = settings.backend in ON_THIS_MACHINE
        return languages.language_of(pair, language) if by_language else language

    groups: dict[str, list[Texts]] = {} if pairs else {language: []}
    for pair in pairs:
        asked = groups.setdefault(group_of(pair), [])
        if not pair.exact and not (is_nli and pair in strays):
            asked.append(pair.texts)
    judges: dict[str, Any] = {code: judge.in_language(code) for code in sorted(groups)}
    description |= _describe_together(judges) if is_nli else judge.describe()
    verdicts, accounts = _collect(judges, groups, cache_path, settings.max_failed_share)

    if is_nli:
        embedded = cast("EmbeddedJudge", judge)
        _note_precisions(description, accounts)
        for pair, verdict in strays.items():
            verdicts[group_of(pair)][pair.texts] = verdict
        if is_reworded and settings.backend == "auto":
            from roundtrip_audit.judges.local.edits import Edit

            local = cast("LocalJudge", opener(settings.as_local, rubric, device))
            entails = partial(embedded.entails, cache_path=cache_path)
            description["edit"] = Edit(local, cache_path).revise(verdicts, entails)
            description["signals"].append(local.reader.name)
            description["settings"][local.reader.name] = local.reader.revision
        elif is_reworded:
            description["wording_unread"] = True
            log.warning(
                "The nli judge reads only a rubric's `priority`, so your wording changes no label. "
                "With `backend: auto`, it does."
            )
        description |= embedded.describe_teaching(pairs)
    elif settings.backend in LLM_BACKENDS:
        description |= _describe_calls(accounts[language], verdicts[language], settings.model)
    labels = [EXACT if pair.exact else verdicts[group_of(pair)][pair.texts] for pair in pairs]
    return labels, description


def _collect(
    judges: Mapping[str, Judge],
    groups: Mapping[str, list[Texts]],
    cache_path: Path,
    max_failed_share: float,
) -> tuple[ByLanguage, dict[str, Any]]:
    """Each language's verdicts, from its own part of the cache, and its judge's `account`."""
    verdicts: ByLanguage = {}
    accounts: dict[str, Any] = {}
    may_fail = max_failed_share * len(set().union(*groups.values()))
    for language, group in groups.items():
        judge, pairs = judges[language], list(dict.fromkeys(group))
        share = max_failed_share if len(groups) == 1 else may_fail / max(len(pairs), 1)
        with closing(VerdictCache(cache_path, judge.identity())) as cache:
            cache.note_identity()
            verdicts[language] = collect(judge.judge, pairs, cache, share, judge.length)
            accounts[language] = judge.account(pairs, cache)
        may_fail -= sum(not verdict.label for verdict in verdicts[language].values())
    return verdicts, accounts


def _describe_calls(usage: Json, verdicts: Mapping[Texts, Verdict], model: str | None) -> Json:
    """What an LLM's labels cost, and which models answered, if any was not the one named."""
    described = {}
    if usage["calls"]:
        described["usage"] = usage
        log.info(
            "These labels took %(calls)s calls, %(prompt_tokens)s prompt tokens and "
            "%(completion_tokens)s completion tokens in all",
            usage,
            extra=NOTE,
        )
    answered = Counter(v.answered_by for v in verdicts.values() if v.label and v.answered_by)
    if answered.keys() - {model}:
        described["answered_by"] = dict(sorted(answered.items()))
    return described


def _note_precisions(description: Json, ran: Mapping[str, set[str]]) -> None:
    """Replace the precision that was asked for by those that ran, overall and for each model."""
    for part in (description, *description["by_model"]):
        if used := {name for language in part.get("languages", ran) for name in ran[language]}:
            part["settings"]["precision"] = " and ".join(sorted(used))


def _describe_together(judges: Mapping[str, "EmbeddedJudge"]) -> Json:
    """Merge the judges' descriptions. `by_model` has each model's languages and validation."""
    by_model: dict[str, Json] = {}
    for language, judge in judges.items():
        one = judge.describe()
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

    def verdict(pair: Pair) -> Verdict:
        if pair.given_label:
            return Verdict(pair.given_label, subcategory=pair.given_subcategory)
        return EXACT if pair.exact else Verdict(None, reason="no label was given")

    return list(map(verdict, pairs))
