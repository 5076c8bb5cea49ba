"""The local judge's chat model, which reads pairs after a `lesson`, a rubric's few-shot prompt."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from roundtrip_audit.config.judges import LOCAL_MODEL
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges.local import prompt
from roundtrip_audit.judges.local.scale import Answers
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.devices import CPU, has_bf16
from roundtrip_audit.models.hub import model_file, revision
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.models.threads import in_threads
from roundtrip_audit.notices import NOTE
from roundtrip_audit.records import Texts

if TYPE_CHECKING:
    from roundtrip_audit.models.chat import ChatModel, Conversation, Endings

INT8_ARCHITECTURES = ("smollm3", "llama", "mistral", "qwen2", "qwen3")
PAIRS_A_THREAD, PAIRS_ON_A_GPU = 4, 128  # between two saves to the cache
# Timings of the default model on one CPU core without VNNI. Starting includes the anchors.
SECONDS_A_READING, SECONDS_TO_START = 4.5, 500

Item = TypeVar("Item")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Reader:
    def __init__(self, name: str, precision: str, device: str) -> None:
        self.name, self.device, self.revision = name, device, revision(name)
        self.precision = _precision(name, precision, pick_device(device))
        self.after: Callable[[prompt.Turns], Conversation] = cache(
            lambda turns: self.model.read(turns)
        )
        self.weighed: dict[tuple[prompt.Turns, Texts], list[list[float]]] = {}  # ahead of `ask`

    @cached_property
    def model(self) -> "ChatModel":
        from roundtrip_audit.models.chat import ChatModel

        return ChatModel(self.name, self.precision, self.device)

    def announce(self, readings: int) -> None:
        """Tell the user the cost of this many readings of pairs, before the model is fetched."""
        said = f"{self.name} has {readings:,} readings of pairs to make."
        if self.name == LOCAL_MODEL:
            said += " Its first use downloads 6 GB."
        if self.name == LOCAL_MODEL and pick_device(self.device) == CPU:
            minutes = (SECONDS_TO_START + SECONDS_A_READING * readings) / 60
            said += f" On this CPU, expect about {minutes / torch.get_num_threads():.0f} min."
        log.info("%s", said, extra=NOTE)

    def ask(self, lesson: prompt.Turns, rubric: Rubric, pair: Texts, language: str) -> Answers:
        """Give the model's answers about a pair, after this rubric's few-shot prompt, `lesson`."""
        changes, options = prompt.changes_in(pair, language), _subcategories(rubric)
        rows = self.weighed.pop((lesson, pair), None) or self.model.weigh(
            self.after(lesson), prompt.question(pair), _endings(changes, rubric)
        )
        labels, finer = rows[: 1 + len(changes)], rows[1 + len(changes) :]
        chosen = {
            label: names[row.index(max(row))]
            for (label, names), row in zip(options.items(), finer, strict=True)
        }
        named = {label: name for label, name in chosen.items() if rubric.parents.get(name) == label}
        return Answers(labels, changes, named)

    def in_batches(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        lessons: Sequence[prompt.Turns],
        rubrics: Sequence[Rubric] = (),
        language: str = ENGLISH,
    ) -> Iterator[dict[Item, Result]]:
        """Apply `work` to the items in batches, once the model has read the `lessons`.

        If the work is to `ask` about pairs under the lessons' `rubrics`, a GPU reads them together.
        """
        if items:
            _ = self.model  # load it and read the lessons once, before the threads start
            self._each(self.after, lessons)
        together = rubrics and pick_device(self.device) != CPU
        size = PAIRS_ON_A_GPU if together else PAIRS_A_THREAD * torch.get_num_threads()
        for batch in (items[start : start + size] for start in range(0, len(items), size)):
            self.weighed = {}
            for lesson, rubric in zip(lessons, rubrics, strict=True) if together else ():
                self._weigh_ahead(lesson, rubric, batch, language)
            yield dict(zip(batch, self._each(work, batch), strict=True))

    def _weigh_ahead(
        self, lesson: prompt.Turns, rubric: Rubric, pairs: Sequence[Any], language: str
    ) -> None:
        after, trees = self.after(lesson), {}
        for pair in pairs:
            endings = _endings(prompt.changes_in(pair, language), rubric)
            with suppress(TooLong):  # which `ask` raises again
                trees[lesson, pair] = self.model.tree(after, prompt.question(pair), endings)
        self.weighed.update(zip(trees, self.model.weigh_all(after, [*trees.values()]), strict=True))

    def _each(self, work: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        """Work on each item alone, so that none affects another. On a CPU, each takes one core."""
        return list((in_threads if pick_device(self.device) == CPU else map)(work, items))


def _subcategories(rubric: Rubric) -> dict[str, list[str]]:
    return {
        label: list(dict.fromkeys([*category.subcategories, prompt.NO_SUBCATEGORY]))
        for label, category in rubric.categories.items()
        if category.subcategories
    }


def _endings(changes: Sequence[str], rubric: Rubric) -> "Endings":
    finer = [prompt.subcategory_answers(*option) for option in _subcategories(rubric).items()]
    return prompt.label_answers(changes) + finer


def _precision(name: str, wanted: str, device: torch.device) -> str:
    """The precision that will run: the wanted one, or a wider one where int8 is unsupported."""
    if wanted != "int8":
        return wanted
    config = json.loads(model_file(name, "config.json").read_text())
    if has_onednn(device) and config.get("model_type") in INT8_ARCHITECTURES:
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"
