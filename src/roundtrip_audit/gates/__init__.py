"""The gates, imported only when one is opened. Each module has open_gate(name, config, kind)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from roundtrip_audit.config.gates import ANSWERS, entry_of, usable_gate
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.paths import DEFAULT_CONFIG
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score, Scorer
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.notices import warn
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.text.fact_words import NEGATIONS
from roundtrip_audit.text.identification import identify_each, language_name


def open_gate(name: str, config: Config, kind: str) -> Gate:
    module = import_module(f"{__name__}.{usable_gate(name, kind).module}")
    gate = module.open_gate(name, config, kind)
    # Wrapped in place, not copied, since a plugin's identity changes as it reads files.
    gate.score = partial(_score_known_languages, name, config, gate.score)
    if kind == ANSWERS:
        gate.score = partial(_by_rule_or_scorer, _plain_score, gate.score)
    return gate


def stated_language(case: Case, config: Config) -> str | None:
    return language_of(case.pair, config.language) if case.pair else config.language


def _score_known_languages(
    name: str, config: Config, scorer: Scorer, cases: Sequence[Case]
) -> list[Score]:
    """Give each case its language, and ask `scorer` only about those that the gate can read."""
    stated = [case.language or stated_language(case, config) for case in cases]
    found = identify_each(case.source for case, code in zip(cases, stated, strict=True) if not code)
    languages = [code or found[case.source] for case, code in zip(cases, stated, strict=True)]
    unread: dict[str | None, Score] = {}
    for code, count in Counter(languages).items():
        if reason := _why_unread(name, config, code):
            warn(f"No score for {count:,} of {len(cases):,} texts: {reason}.")
            unread[code] = Score(None, reason)
    cases = [replace(case, language=code) for case, code in zip(cases, languages, strict=True)]
    return _by_rule_or_scorer(lambda case: unread.get(case.language), scorer, cases)


def _why_unread(name: str, config: Config, language: str) -> str:
    """The reason why a gate can't read a language, or "". A user's own model may read any."""
    if language == ENGLISH:
        return ""
    if name == "words" and language[:3] not in NEGATIONS:
        return f"the words gate doesn't know {language_name(language)}"
    defaults = read_yaml(DEFAULT_CONFIG)
    models = [("detectors", key) for key in entry_of(name).settings if key.endswith("_model")]
    if name == "verifier" and not config.verifier.adapter:
        models.append(("verifier", "base"))
    for block, key in models:
        if getattr(getattr(config, block), key) == defaults[block][key]:
            return (
                f"the {name} gate knows only English; for {language_name(language)}, "
                f"name another model in `{block}.{key}`"
            )
    return ""


def _by_rule_or_scorer(
    rule: Callable[[Case], Score | None], scorer: Scorer, cases: Sequence[Case]
) -> list[Score]:
    """Score the cases by `rule`, and ask `scorer` about those to which it gives None."""
    plain = list(map(rule, cases))
    rest = [case for case, score in zip(cases, plain, strict=True) if score is None]
    scored = iter(scorer(rest) if rest else [])
    return [score or next(scored) for score in plain]


def _plain_score(case: Case) -> Score | None:
    """The score of an answer that needs no gate: a refusal, or one with an empty context."""
    from roundtrip_audit.text.refusals import declines  # its patterns are slow to compile

    if declines(case.output, case.question):
        return Score(0, "it declined to answer, and so claims nothing")
    if case.source.strip():
        return None
    if not case.output.strip():
        return Score(0, "the answer is empty, and so claims nothing")
    return Score(1, "the context is empty, so the answer is unsupported")
