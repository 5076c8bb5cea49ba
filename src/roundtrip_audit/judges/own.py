"""A user's own judge."""

import inspect
import marshal
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import Any

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.plugins.function import OwnFunction
from roundtrip_audit.plugins.parts import (
    files_used,
    find_part,
    fingerprint,
    is_live,
    location,
    shown_name,
)
from roundtrip_audit.plugins.released_code import released_fingerprint
from roundtrip_audit.plugins.usage import changed, record
from roundtrip_audit.records import LABELS, Json, Texts, Verdict, digest, parse_label
from roundtrip_audit.store.verdicts import Item, VerdictCache


class OwnJudge:
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.name, self.parents = settings.backend, rubric.parents
        self.code = fingerprint(self.name)

    @cached_property
    def function(self) -> OwnFunction:
        return OwnFunction(self.name, "judge")

    def identity(self) -> Json:
        return {"own": self.code, "subcategories": self.parents, "code": VERSIONS["own"]}

    def describe(self, pairs: Sequence[Texts]) -> Json:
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
    if is_live(name):  # whose fingerprint is new in every call
        part = inspect.unwrap(find_part(name, "judge"))
        body = getattr(part, "__code__", None) or getattr(part.__call__, "__code__", None)
        # Later versions of marshal's format depend on reference counts.
        code = digest(marshal.dumps(body and _unplaced(body), 2).hex())
    return code


def _unplaced(code: CodeType) -> CodeType:
    """Bytecode without its file and lines, which differ each time that a notebook's cell is run."""
    inner = tuple(_unplaced(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=inner)


class OwnJudgeCache(VerdictCache):
    """A loaded judge's verdicts, each filed under the files that it had used when it gave it."""

    def __init__(self, path: Path, name: str, identity: Json, watch: Mapping[str, str]) -> None:
        super().__init__(path, identity | {"part": location(name), "watch": dict(watch)})
        self.name, self.at_start = name, files_used(name)
        code, covered = released_fingerprint(name)
        self.released = digest(identity | {"own": code})
        # Release c17fa28 kept no path, so its verdicts go to the first judge that they fit.
        known = self.identities().get(self.released)
        if known and "used" not in known:
            self._note_used(self.released, covered | self.at_start)
        self.taken_over = self._unchanged().get(self.released)

    def verdicts(self, pairs: Iterable[Item]) -> dict[Item, Verdict]:
        wanted = list(pairs)
        found: dict[Item, Verdict] = {}
        for judge, used in self._unchanged().items():
            if verdicts := self.verdicts_of(judge, wanted):
                found |= verdicts
                record(used)  # since the judge won't now read what it reads only when asked
        return found

    def save(self, verdicts: Mapping[Item, Verdict], call: Any = None) -> None:
        used = files_used(self.name)
        if (judge := digest(self.identity, used)) != self.judge:
            self._note_used(judge, used)
            self.judge = judge
            if self.taken_over:  # only a call shows what else it reads, and what it writes itself
                files, written = used | self.taken_over, self.at_start.keys() - used.keys()
                self._note_used(self.released, {p: files[p] for p in files.keys() - written})
        super().save(verdicts, call)

    def _unchanged(self) -> dict[str, dict[str, str]]:
        """The files of each version of this judge whose files are still as they were."""
        return {
            judge: used
            for judge, identity in self.identities().items()
            if (used := identity.pop("used", None))
            and identity == self.identity
            and not changed(used)
        }

    def _note_used(self, judge: str, used: Mapping[str, str]) -> None:
        self.note_identity(judge, self.identity | {"used": used})


open_judge = OwnJudge
