"""The local judge's chat model, which reads pairs after a few-shot prompt."""

import json
import logging
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import torch

from roundtrip_audit.config.judges import LOCAL_MODEL
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges.local.prompt import FewShot, Turns, changes_in, question
from roundtrip_audit.judges.local.scale import Answers
from roundtrip_audit.models.devices import CPU, has_bf16, in_threads
from roundtrip_audit.models.hub import model_file, revision
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.notices import NOTE
from roundtrip_audit.records import Texts
from roundtrip_audit.store.verdicts import Item

if TYPE_CHECKING:
    from roundtrip_audit.models.chat import ChatModel

INT8_ARCHITECTURES = ("smollm3", "llama", "mistral", "qwen2", "qwen3")
PAIRS_A_THREAD, PAIRS_ON_A_GPU = 4, 128  # between two saves to the cache
# Timings of the default model on one CPU core without VNNI. Starting includes the anchors.
SECONDS_A_READING, SECONDS_TO_START = 4.5, 500

log = logging.getLogger(__name__)


class ChatReader:
    def __init__(self, name: str, precision: str, device: str) -> None:
        self.name, self.device, self.revision = name, device, revision(name)
        self.precision = _precision(name, precision, pick_device(device))
        self.on_cpu = pick_device(device) == CPU
        self.after = cache(lambda turns: self.model.read(turns))  # each prompt is read once

    @cached_property
    def model(self) -> "ChatModel":
        from roundtrip_audit.models.chat import ChatModel

        return ChatModel(self.name, self.precision, self.device)

    def announce(self, readings: int) -> None:
        """Tell the user the cost of this many readings of pairs, before the model is fetched."""
        said = f"{self.name} has {readings:,} readings of pairs to make, after setting its scale."
        if self.name == LOCAL_MODEL:
            said += " Its first use downloads 6 GB."
        if self.name == LOCAL_MODEL and self.on_cpu:
            minutes = (SECONDS_TO_START + SECONDS_A_READING * readings) / 60
            said += f" On this CPU, expect about {minutes / torch.get_num_threads():.0f} min."
        log.info("%s", said, extra=NOTE)

    def batches(self, items: Sequence[Item], prompts: Sequence[Turns]) -> list[Sequence[Item]]:
        """Split work into batches. If there is any, the model first reads the `prompts` for it."""
        if items:
            _ = self.model  # loaded once, before the threads start
            self.each(self.after, prompts)
        size = PAIRS_A_THREAD * torch.get_num_threads() if self.on_cpu else PAIRS_ON_A_GPU
        return [items[start : start + size] for start in range(0, len(items), size)]

    def each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Work on each item alone, so that none affects another. On a CPU, each takes one core."""
        return in_threads(work, items) if self.on_cpu else list(map(work, items))

    def ask(
        self, prompt: FewShot, pairs: Sequence[Texts], language: str
    ) -> list[Answers | TooLong]:
        """Give the model's answers about each pair of a batch. A GPU reads them together."""
        model, after = self.model, self.after(prompt.turns)
        changes = {pair: changes_in(pair, language) for pair in pairs}
        found: dict[Texts, Answers | TooLong] = {}
        trees = {}
        for pair in pairs:
            try:
                trees[pair] = model.tree(after, question(pair), prompt.endings(changes[pair]))
            except TooLong as error:
                found[pair] = error
        if self.on_cpu:
            weighed = in_threads(lambda tree: model.weigh_trees(after, [tree])[0], trees.values())
        else:
            weighed = model.weigh_all(after, list(trees.values()))
        for pair, rows in zip(trees, weighed, strict=True):
            found[pair] = prompt.answers(changes[pair], rows)
        return [found[pair] for pair in pairs]


def _precision(name: str, wanted: str, device: torch.device) -> str:
    """The precision that will run: the wanted one, or a wider one where int8 is unsupported."""
    if wanted != "int8":
        return wanted
    config = json.loads(model_file(name, "config.json").read_text())
    if has_onednn(device) and config.get("model_type") in INT8_ARCHITECTURES:
        return "int8"
    return "bf16" if has_bf16(device) else "fp32"
