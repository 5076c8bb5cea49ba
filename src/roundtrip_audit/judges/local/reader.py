"""The local judge's chat model, which reads pairs after a lesson on a rubric."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from roundtrip_audit.config.judges import LOCAL_MODEL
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
    from roundtrip_audit.models.chat import ChatModel, Conversation

INT8_ARCHITECTURES = ("smollm3", "llama", "mistral", "qwen2", "qwen3")
PAIRS_A_THREAD = 4  # between two saves to the cache
# The default model's, on one core of a CPU without VNNI. Starting includes the anchors.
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

    @cached_property
    def model(self) -> "ChatModel":
        from roundtrip_audit.models.chat import ChatModel

        return ChatModel(self.name, self.precision, self.device)

    def announce(self, readings: int) -> None:
        """Tell the user what these readings of pairs will cost, before the model is fetched."""
        said = f"{self.name} has {readings:,} readings of pairs to make."
        if self.name == LOCAL_MODEL:
            said += " Its first use downloads 6 GB."
        if self.name == LOCAL_MODEL and pick_device(self.device) == CPU:
            minutes = (SECONDS_TO_START + SECONDS_A_READING * readings) / 60
            said += f" On this CPU, expect about {minutes / torch.get_num_threads():.0f} min."
        log.info("%s", said, extra=NOTE)

    def ask(self, lesson: prompt.Turns, rubric: Rubric, pair: Texts, language: str) -> Answers:
        """Give the model's answers about a pair, after a lesson on this rubric."""
        changes = prompt.changes_in(pair, language)
        asked = prompt.label_answers(changes)
        options = {
            label: list(dict.fromkeys([*category.subcategories, prompt.NO_SUBCATEGORY]))
            for label, category in rubric.categories.items()
            if category.subcategories
        }
        finer = [prompt.subcategory_answers(*option) for option in options.items()]
        rows = self.model.weigh(self.after(lesson), prompt.question(pair), asked + finer)
        chosen = {
            label: names[row.index(max(row))]
            for (label, names), row in zip(options.items(), rows[len(asked) :], strict=True)
        }
        named = {label: name for label, name in chosen.items() if rubric.parents.get(name) == label}
        return Answers(rows[: len(asked)], changes, named)

    def in_batches(
        self, work: Callable[[Item], Result], items: Sequence[Item], *lessons: prompt.Turns
    ) -> Iterator[dict[Item, Result]]:
        """Yield the results of work that needs these lessons, a few items at a time."""
        if items:
            _ = self.model  # loaded and taught once, before the threads need it
            self._each(self.after, lessons)
        size = PAIRS_A_THREAD * torch.get_num_threads()
        for batch in (items[start : start + size] for start in range(0, len(items), size)):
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
