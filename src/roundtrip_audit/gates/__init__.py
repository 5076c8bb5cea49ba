"""The gates, imported only when one is opened. Each module has open_gate(name, config, kind)."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from roundtrip_audit.config.gates import ANSWERS, usable_gate
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score, Scorer


def open_gate(name: str, config: Config, kind: str) -> Gate:
    module = import_module(f"{__name__}.{usable_gate(name, kind).module}")
    gate = module.open_gate(name, config, kind)
    if kind == ANSWERS:  # in place, since the identity of a user's gate changes as it reads files
        gate.score = partial(_score_answers, gate.score)
    return gate


def _score_answers(scorer: Scorer, cases: Sequence[Case]) -> list[Score]:
    """Ask `scorer` only about the answers that claim something of a context."""
    plain = list(map(_plain_score, cases))
    rest = [case for case, score in zip(cases, plain, strict=True) if score is None]
    scored = iter(scorer(rest) if rest else [])
    return [score or next(scored) for score in plain]


def _plain_score(case: Case) -> Score | None:
    from roundtrip_audit.text.refusals import declines  # its patterns are slow to compile

    if declines(case.output, case.question):
        return Score(0, "it declined to answer, and so claims nothing")
    if case.source.strip():
        return None
    if not case.output.strip():
        return Score(0, "the answer is empty, and so claims nothing")
    return Score(1, "the context is empty, so the answer is unsupported")
