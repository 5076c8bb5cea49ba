"""A judge plugin: the user's own function, wrapped so that all that it returns is checked."""

import inspect
import marshal
from collections.abc import Sequence
from functools import cached_property
from types import CodeType
from typing import Any

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import VERSIONS, Judge, Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.plugins.function import OwnFunction
from roundtrip_audit.plugins.parts import find_part, fingerprint, is_live, shown_name
from roundtrip_audit.plugins.watch import declared_version
from roundtrip_audit.records import LABELS, Json, Texts, Verdict, digest, parse_label
from roundtrip_audit.store.verdicts import VerdictCache


class OwnJudge(Judge):
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.name, self.parents = settings.backend, rubric.parents
        self.watch: Sequence[str] = ()

    @cached_property
    def function(self) -> OwnFunction:
        return OwnFunction(self.name, "judge")

    def identity(self) -> Json:
        """The judge's cache key. Its `own` is None if the plugin's verdicts can't be cached."""
        version = declared_version([self.name], self.watch)
        return {"own": version, "subcategories": self.parents, "code": VERSIONS["own"]}

    def describe(self) -> Json:
        return {
            "model": shown_name(self.name),
            "signals": self.function.signals,
            "settings": {"code": code_version(self.name)},
        }

    def probe(self) -> str:
        find_part(self.name, "judge")
        return f"{shown_name(self.name)}, your own"

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        for batch in self.function.answers(pairs):
            verdicts = {pair: self._verdict(answer, pair) for pair, answer in batch}
            if self.identity() != cache.identity:
                raise AuditError("A watched file changed while your judge was at work. Run again.")
            cache.save({pair: verdict for pair, verdict in verdicts.items() if verdict.label})
            yield from verdicts.items()

    def _verdict(self, answer: Any, pair: Texts) -> Verdict:
        given = answer if isinstance(answer, dict) else {"label": answer}
        if given.keys() - {"score", "reason"} != {"label"}:
            raise self.function.wrong(answer, pair, "a dict has `label`, `score` and `reason`")
        name, score, reason = given["label"], given.get("score"), str(given.get("reason") or "")
        try:
            label, subcategory = parse_label("" if name is None else name, self.parents)
        except (ValueError, AttributeError, TypeError):
            known = ", ".join([*LABELS, *self.parents])
            raise self.function.wrong(name, pair, f"use None or one of {known}") from None
        if label is None:
            return Verdict(None, reason=reason or "your judge gave no label")
        if score is not None and not 0 <= (score := self.function.number(score, pair)) <= 1:
            raise self.function.wrong(score, pair, "a judge's score is a probability, from 0 to 1")
        return Verdict(label, score, reason, subcategory=subcategory)


def code_version(name: str) -> str:
    """A digest of a judge's file, or of a Python object's bytecode."""
    code = fingerprint(name)
    if is_live(name):  # a Python object's fingerprint is new in every call
        part = inspect.unwrap(find_part(name, "judge"))
        body = getattr(part, "__code__", None) or getattr(part.__call__, "__code__", None)
        # Later versions of marshal's format depend on reference counts.
        code = digest(marshal.dumps(body and _unplaced(body), 2).hex())
    return code


def _unplaced(code: CodeType) -> CodeType:
    """Bytecode without its file and lines, which differ each time that a notebook's cell is run."""
    inner = tuple(_unplaced(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=inner)
