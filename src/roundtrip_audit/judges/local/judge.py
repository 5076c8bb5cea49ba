"""The local judge, which asks a chat model about each change in a pair and about the whole."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cache
from typing import Any, Self

from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges import VERSIONS, Judge, Verdicts
from roundtrip_audit.judges.local.prompt import FewShot
from roundtrip_audit.judges.local.reader import ChatReader
from roundtrip_audit.judges.local.scale import GUIDANCE, Answers, Scale, anchors
from roundtrip_audit.judges.rubric import Rubric, edited_from, load_rubric
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import FAITHFUL, Json, Texts, Verdict, digest
from roundtrip_audit.store.verdicts import VerdictCache


class LocalJudge(Judge):
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.reader = ChatReader(settings.model or LOCAL_MODEL, settings.precision, device)
        # The model is prompted with the rubric and, for an edited copy, also with the shipped one.
        self.rubrics = [rubric, *([load_rubric(name)] if (name := edited_from(rubric)) else [])]
        self.prompts = list(map(FewShot, self.rubrics))
        self.turns = [prompt.turns for prompt in self.prompts]
        self.language = ENGLISH
        self.scale = cache(self._calibrate)  # set once in English, and shared by every language
        self.remembered: dict[object, dict[Any, Any]] = {}  # Edit's results, by prompt and language

    def in_language(self, language: str) -> Self:
        judge = copy(self)
        judge.language = language
        return judge

    def identity(self) -> Json:
        return {
            "backend": "local",
            "model": {self.reader.name: self.reader.revision},
            "precision": self.reader.precision,
            "rubric": self.rubrics[0].digest,
            "prompt": digest(self.turns, list(anchors().items())),
            "code": VERSIONS["local"],
        } | ({} if self.language == ENGLISH else {"language": self.language})

    def describe(self) -> Json:
        name = self.reader.name
        settings = {name: self.reader.revision, "precision": self.reader.precision}
        return {"model": name, "signals": [name], "settings": settings}

    def probe(self) -> str:
        from roundtrip_audit.models.chat import chat_tokenizer

        chat_tokenizer(self.reader.name)
        return f"{self.reader.name} at {self.reader.revision[:7]}"

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        self.reader.announce(len(pairs) * len(self.prompts))
        scale = self.scale()
        for batch in self.ask(pairs):
            verdicts = {pair: _verdict(answers, scale) for pair, answers in batch.items()}
            cache.save({pair: verdict for pair, verdict in verdicts.items() if verdict.label})
            yield from verdicts.items()

    def ask(self, pairs: Sequence[Texts]) -> Iterator[dict[Texts, Answers | TooLong]]:
        """Yield the model's answers about pairs, in batches."""
        for batch in self.reader.batches(pairs, self.turns):
            by_prompt = [self.reader.ask(prompt, batch, self.language) for prompt in self.prompts]
            yield dict(zip(batch, map(_guided, *by_prompt), strict=True))

    def _calibrate(self) -> Scale:
        known, read = anchors(), []
        with Progress("Setting the judge's cut-off", len(known)) as progress:
            for batch in self.ask(list(known)):
                for answers in batch.values():
                    if isinstance(answers, TooLong):
                        raise answers
                    read.append(answers)
                progress.advance(len(batch))
        return Scale.of(list(known.values()), read)


def _guided(
    answers: Answers | TooLong, unedited: Answers | TooLong | None = None
) -> Answers | TooLong:
    """Amplify how an edit to the rubric moves the answers from those under the shipped one."""
    if unedited is None or isinstance(answers, TooLong):
        return answers
    if isinstance(unedited, TooLong):
        return unedited
    table = answers.table + GUIDANCE * (answers.table - unedited.table)
    return Answers(table, [*answers.changes], answers.subcategories)


def _verdict(answers: Answers | TooLong, scale: Scale) -> Verdict:
    if isinstance(answers, TooLong):
        return Verdict(None, reason=str(answers))
    score, finer = round(scale.probability(answers.doubt), 4), answers.subcategories
    if score <= 0.5:
        reason = "the model's doubt is under its cut-off"
        return Verdict(FAITHFUL, score, reason, list(answers.changes), finer.get(FAITHFUL))
    label, reason = scale.kind(answers), "the model's doubt is over its cut-off"
    return Verdict(label, score, reason, scale.blamed(answers), finer.get(label))
