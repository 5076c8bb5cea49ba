"""The local judge, which asks a chat model about each change in a pair and about the whole."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch

from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.local import prompt
from roundtrip_audit.judges.local.scale import Answers, Scale, anchors
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.devices import CPU, has_bf16
from roundtrip_audit.models.hub import model_file, revision
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.models.threads import in_threads
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import FAITHFUL, Json, Texts, Verdict, digest
from roundtrip_audit.store.verdicts import VerdictCache

if TYPE_CHECKING:
    from roundtrip_audit.models.chat import ChatModel, Conversation

INT8_ARCHITECTURES = ("smollm3", "llama", "mistral", "qwen2", "qwen3")
# A small model moves the right way after an edit, but not far enough, so this share of the move is
# added again, as in classifier-free guidance (Sanchez et al. 2023).
GUIDANCE = 0.5
PAIRS_A_THREAD = 4  # between two saves to the cache

Result = TypeVar("Result")


class LocalJudge:
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.name, self.rubric, self.device = settings.model or LOCAL_MODEL, rubric, device
        self.revision = revision(self.name)
        self.precision = _precision(self.name, settings.precision, pick_device(device))
        # The model is taught the rubric and, if that is an edited copy, also the original.
        self.turns = [prompt.lesson(each) for each in (rubric, prompt.before_edits(rubric)) if each]

    @cached_property
    def model(self) -> "ChatModel":
        from roundtrip_audit.models.chat import ChatModel

        return ChatModel(self.name, self.precision, self.device)

    @cached_property
    def lessons(self) -> list["Conversation"]:
        return self._each(self.model.read, self.turns)

    @cached_property
    def scale(self) -> Scale:
        known, answers = anchors(), []
        with Progress("Setting the judge's cut-off", len(known)) as progress:
            for batch in self._in_batches(self.ask, list(known)):
                answers += [labels for labels, _ in batch.values()]
                progress.advance(len(batch))
        return Scale.of(list(known.values()), answers)

    def identity(self, language: str = ENGLISH) -> Json:
        return {
            "backend": "local",
            "model": {self.name: self.revision},
            "precision": self.precision,
            "rubric": self.rubric.digest,
            "prompt": digest(self.turns, list(anchors().items())),
            "code": VERSIONS["local"],
        } | ({} if language == ENGLISH else {"language": language})

    def describe(self, pairs: Sequence[Texts]) -> Json:
        return {
            "model": self.name,
            "signals": [self.name],
            "settings": {self.name: self.revision, "precision": self.precision},
        }

    def probe(self) -> str:
        from roundtrip_audit.models.chat import chat_tokenizer

        chat_tokenizer(self.name)
        return f"{self.name} at {self.revision[:7]}"

    def judge(
        self, pairs: Sequence[Texts], cache: VerdictCache, language: str = ENGLISH
    ) -> Verdicts:
        scale = self.scale
        for verdicts in self._in_batches(lambda pair: self._verdict(pair, scale, language), pairs):
            cache.save({pair: verdict for pair, verdict in verdicts.items() if verdict.label})
            yield from verdicts.items()

    def ask(self, pair: Texts, language: str = ENGLISH) -> tuple[Answers, dict[str, str]]:
        """Give the model's answers about a pair, and its choice of sub-category for each label."""
        changes = prompt.changes_in(pair, language)
        asked = prompt.label_answers(changes)
        options = {
            label: list(dict.fromkeys([*category.subcategories, prompt.NO_SUBCATEGORY]))
            for label, category in self.rubric.categories.items()
            if category.subcategories
        }
        finer = [prompt.subcategory_answers(*option) for option in options.items()]
        lesson, *unedited = self.lessons
        rows = self.model.weigh(lesson, prompt.question(pair), asked + finer)
        labels = np.array(rows[: len(asked)])
        for original in unedited:
            labels += GUIDANCE * (labels - self.model.weigh(original, prompt.question(pair), asked))
        chosen = {
            label: names[row.index(max(row))]
            for (label, names), row in zip(options.items(), rows[len(asked) :], strict=True)
        }
        named = {
            label: name for label, name in chosen.items() if self.rubric.parents.get(name) == label
        }
        return Answers(labels, changes), named

    def _verdict(self, pair: Texts, scale: Scale, language: str) -> Verdict:
        try:
            answers, subcategories = self.ask(pair, language)
        except TooLong as error:
            return Verdict(None, reason=str(error))
        score, changes = round(scale.probability(answers.doubt), 4), answers.changes
        if score <= 0.5:
            reason = "the model's doubt is under its cut-off"
            return Verdict(FAITHFUL, score, reason, list(changes), subcategories.get(FAITHFUL))
        label, worst = scale.kind(answers), max(changes.values(), default=0)
        blamed = [
            change
            for change, doubt in changes.items()
            if doubt == worst or scale.probability(doubt) > 0.5
        ]
        reason = "the model's doubt is over its cut-off"
        return Verdict(label, score, reason, blamed, subcategories.get(label))

    def _in_batches(
        self, work: Callable[[Texts], Result], pairs: Sequence[Texts]
    ) -> Iterator[dict[Texts, Result]]:
        _ = self.lessons  # read once, before the threads need them
        size = PAIRS_A_THREAD * torch.get_num_threads()
        for batch in (pairs[start : start + size] for start in range(0, len(pairs), size)):
            yield dict(zip(batch, self._each(work, batch), strict=True))

    def _each(self, work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Work on each item alone, so that none affects another. On a CPU, each takes one core."""
        return list((in_threads if pick_device(self.device) == CPU else map)(work, items))


def _precision(name: str, wanted: str, device: torch.device) -> str:
    """Give the precision that will run, which is wider than int8 where that can't."""
    if wanted != "int8":
        return wanted
    config = json.loads(model_file(name, "config.json").read_text())
    if has_onednn(device) and config.get("model_type") in INT8_ARCHITECTURES:
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"


open_judge = LocalJudge
