"""The local judge, which asks a chat model about each change in a pair and about the whole."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.local import prompt
from roundtrip_audit.judges.local.reader import Reader
from roundtrip_audit.judges.local.scale import GUIDANCE, Answers, Scale, anchors
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric, edited_from, load_rubric
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import FAITHFUL, Json, Texts, Verdict, digest
from roundtrip_audit.store.verdicts import VerdictCache


class LocalJudge:
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.reader = Reader(settings.model or LOCAL_MODEL, settings.precision, device)
        # The model is prompted with the rubric and, for an edited copy, also with the shipped one.
        self.rubrics = [rubric, *([load_rubric(name)] if (name := edited_from(rubric)) else [])]
        self.lessons = list(map(prompt.lesson, self.rubrics))
        self.remembered: dict[object, dict[Any, Any]] = {}  # Edit's results, if there is no file

    @cached_property
    def scale(self) -> Scale:
        known, answers = anchors(), list[Answers]()
        with Progress("Setting the judge's cut-off", len(known)) as progress:
            for batch in self.reader.in_batches(self.ask, list(known), self.lessons, self.rubrics):
                answers += batch.values()
                progress.advance(len(batch))
        return Scale.of(list(known.values()), answers)

    def identity(self, language: str = ENGLISH) -> Json:
        return {
            "backend": "local",
            "model": {self.reader.name: self.reader.revision},
            "precision": self.reader.precision,
            "rubric": self.rubrics[0].digest,
            "prompt": digest(self.lessons, list(anchors().items())),
            "code": VERSIONS["local"],
        } | ({} if language == ENGLISH else {"language": language})

    def describe(self, pairs: Sequence[Texts]) -> Json:
        name = self.reader.name
        settings = {name: self.reader.revision, "precision": self.reader.precision}
        return {"model": name, "signals": [name], "settings": settings}

    def probe(self) -> str:
        from roundtrip_audit.models.chat import chat_tokenizer

        chat_tokenizer(self.reader.name)
        return f"{self.reader.name} at {self.reader.revision[:7]}"

    def judge(
        self, pairs: Sequence[Texts], cache: VerdictCache, language: str = ENGLISH
    ) -> Verdicts:
        self.reader.announce(len(pairs) * len(self.lessons))
        judged = partial(self._verdict, scale=self.scale, language=language)
        for batch in self.reader.in_batches(judged, pairs, self.lessons, self.rubrics, language):
            cache.save({pair: verdict for pair, verdict in batch.items() if verdict.label})
            yield from batch.items()

    def ask(self, pair: Texts, language: str = ENGLISH) -> Answers:
        """Give the model's answers about a pair, amplifying the effect of any rubric edit."""
        answers, *unedited = (
            self.reader.ask(lesson, rubric, pair, language)
            for lesson, rubric in zip(self.lessons, self.rubrics, strict=True)
        )
        move = sum(answers.table - original.table for original in unedited)
        return Answers(answers.table + GUIDANCE * move, [*answers.changes], answers.subcategories)

    def _verdict(self, pair: Texts, scale: Scale, language: str) -> Verdict:
        try:
            answers = self.ask(pair, language)
        except TooLong as error:
            return Verdict(None, reason=str(error))
        score, finer = round(scale.probability(answers.doubt), 4), answers.subcategories
        if score <= 0.5:
            reason = "the model's doubt is under its cut-off"
            return Verdict(FAITHFUL, score, reason, list(answers.changes), finer.get(FAITHFUL))
        label, reason = scale.kind(answers), "the model's doubt is over its cut-off"
        return Verdict(label, score, reason, scale.blamed(answers), finer.get(label))


open_judge = LocalJudge
