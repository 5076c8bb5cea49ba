"""The local judge, which asks a chat model about each change in a pair and about the whole."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import torch

from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.errors import TooLong
from roundtrip_audit.files.progress import Progress
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.local import prompt
from roundtrip_audit.judges.local.scale import Answers, Scale, anchors
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.cache import VerdictCache
from roundtrip_audit.models.devices import CPU, has_bf16
from roundtrip_audit.models.hub import model_file, revision
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.models.threads import in_threads
from roundtrip_audit.records import FAITHFUL, Json, Texts, Verdict, digest

if TYPE_CHECKING:
    from roundtrip_audit.models.chat import ChatModel, Conversation

INT8_ARCHITECTURES = ("smollm3", "llama", "mistral", "qwen2", "qwen3")
PAIRS_A_THREAD = 4  # between two saves to the cache

Result = TypeVar("Result")


class LocalJudge:
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.name, self.rubric, self.device = settings.model or LOCAL_MODEL, rubric, device
        self.revision = revision(self.name)
        self.precision = _precision(self.name, settings.precision, pick_device(device))

    @cached_property
    def model(self) -> "ChatModel":
        from roundtrip_audit.models.chat import ChatModel

        return ChatModel(self.name, self.precision, self.device)

    @cached_property
    def lesson(self) -> "Conversation":
        return self.model.read(prompt.lesson(self.rubric))

    @cached_property
    def scale(self) -> Scale:
        known, answers = anchors(), []
        with Progress("Setting the judge's cut-off", len(known)) as progress:
            for batch in self._in_batches(self.ask, list(known)):
                answers += [labels for labels, _ in batch.values()]
                progress.advance(len(batch))
        return Scale.of(list(known.values()), answers)

    def identity(self) -> Json:
        return {
            "backend": "local",
            "model": {self.name: self.revision},
            "precision": self.precision,
            "rubric": self.rubric.digest,
            "prompt": digest(prompt.lesson(self.rubric), list(anchors().items())),
            "code": VERSIONS["local"],
        }

    def describe(self, pairs: Sequence[Texts]) -> Json:
        return {
            "model": self.name,
            "signals": [self.name],
            "settings": {self.name: self.revision, "precision": self.precision},
        }

    def probe(self) -> str:
        return f"{self.name} at {self.revision[:7]}"

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        scale = self.scale
        for verdicts in self._in_batches(lambda pair: self._verdict(pair, scale), pairs):
            cache.save({pair: verdict for pair, verdict in verdicts.items() if verdict.label})
            yield from verdicts.items()

    def ask(self, pair: Texts) -> tuple[Answers, dict[str, str]]:
        """Give the model's answers about a pair, and its choice of sub-category for each label."""
        asked = prompt.label_answers(prompt.changes_in(pair))
        options = {
            label: list(dict.fromkeys([*category.subcategories, prompt.NO_SUBCATEGORY]))
            for label, category in self.rubric.categories.items()
            if category.subcategories
        }
        finer = [prompt.subcategory_answers(*option) for option in options.items()]
        rows = self.model.weigh(self.lesson, prompt.question(pair), asked + finer)
        chosen = {
            label: names[row.index(max(row))]
            for (label, names), row in zip(options.items(), rows[len(asked) :], strict=True)
        }
        named = {
            label: name for label, name in chosen.items() if self.rubric.parents.get(name) == label
        }
        return Answers(rows[: len(asked)]), named

    def _verdict(self, pair: Texts, scale: Scale) -> Verdict:
        try:
            answers, subcategories = self.ask(pair)
        except TooLong as error:
            return Verdict(None, reason=str(error))
        score, changes = round(scale.probability(answers.doubt), 4), prompt.changes_in(pair)
        if score <= 0.5:
            reason = "the model's doubt is under its cut-off"
            return Verdict(FAITHFUL, score, reason, changes, subcategories.get(FAITHFUL))
        label, doubts = scale.kind(answers), answers.change_doubts
        blamed = [
            change
            for change, doubt in zip(changes, doubts, strict=True)
            if doubt == doubts.max() or scale.probability(doubt) > 0.5
        ]
        reason = "the model's doubt is over its cut-off"
        return Verdict(label, score, reason, blamed, subcategories.get(label))

    def _in_batches(
        self, work: Callable[[Texts], Result], pairs: Sequence[Texts]
    ) -> Iterator[dict[Texts, Result]]:
        """Work on each pair alone, so that none affects another. On a CPU, each takes one core."""
        _ = self.lesson  # read once, before the threads need it
        each = in_threads if pick_device(self.device) == CPU else map
        size = PAIRS_A_THREAD * torch.get_num_threads()
        for batch in (pairs[start : start + size] for start in range(0, len(pairs), size)):
            yield dict(zip(batch, each(work, batch), strict=True))


def _precision(name: str, wanted: str, device: torch.device) -> str:
    """Give the precision that will run, which is wider than int8 where that can't."""
    if wanted != "int8":
        return wanted
    config = json.loads(model_file(name, "config.json").read_text())
    if has_onednn(device) and config.get("model_type") in INT8_ARCHITECTURES:
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"


open_judge = LocalJudge
