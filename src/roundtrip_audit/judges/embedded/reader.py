"""Runs the judge's NLI models, its head and its adapter over pairs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.embedded.adapter import Adapter
from roundtrip_audit.judges.embedded.blend import ADAPTERS, head_file
from roundtrip_audit.judges.embedded.findings import Findings
from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.devices import CPU
from roundtrip_audit.models.nli import NliModel, open_classifier
from roundtrip_audit.records import Reading, Texts
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.unknown import with_punctuation_restored


class Reader:
    def __init__(self, models: Sequence[str], precision: str, device: str) -> None:
        model = open_classifier(name := models[0])
        self.adapter = Adapter.load(model, ADAPTERS[name]) if name in ADAPTERS else None
        self.first = NliModel(name, precision, device, "", model)
        self.further = [NliModel(other, precision, device) for other in models[1:]]
        self.precisions = sorted({each.precision for each in (self.first, *self.further)})
        self.head = Head.load(head_file(name))
        if self.first.device != CPU:
            for network in filter(None, (self.head, self.adapter)):
                network.to(self.first.device, torch.float32)  # MPS has no double precision

    def gather(
        self,
        pairs: Sequence[Texts],
        settled: Callable[[Findings], bool] = lambda _: False,
        language: str = ENGLISH,
    ) -> Iterator[dict[Texts, list[Findings]]]:
        """Yield, in batches, each pair's findings after one NLI direction and after both.

        The second direction is skipped for a pair whose first findings are `settled`.
        """
        ordered = sorted(pairs, key=lambda pair: (len(pair.original + pair.reconstruction), pair))
        step = max(model.step for model in (self.first, *self.further))
        for start in range(0, len(ordered), step):
            batch = ordered[start : start + step]
            aligned = [
                Alignment(pair.original, with_punctuation_restored(*pair), language)
                for pair in batch
            ]
            yield dict(zip(batch, self._gather(aligned, settled), strict=True))

    def _gather(
        self, pairs: list[Alignment], settled: Callable[[Findings], bool]
    ) -> list[list[Findings]]:
        """Read one batch. Any further models read backward only."""
        firsts = self._read([_texts(pair, backward_first(pair)) for pair in pairs])
        further = [model.read([_texts(pair, True) for pair in pairs]) for model in self.further]
        others = [tuple(readings[index] for readings in further) for index in range(len(pairs))]
        glances = [*map(Evidence.of, pairs, firsts, [None] * len(pairs), others)]
        found = [[glance] for glance in self._in_batches(self.head.find_all, glances)]
        doubted = [index for index, (glance,) in enumerate(found) if not settled(glance)]
        turned = [_texts(pairs[index], not backward_first(pairs[index])) for index in doubted]
        wholes = [
            Evidence.of(pairs[index], firsts[index], second, others[index])
            for index, second in zip(doubted, self._read(turned), strict=True)
        ]
        for index, whole in zip(doubted, self._in_batches(self.head.find_all, wholes), strict=True):
            found[index].append(whole)
        return found

    def _read(self, pairs: list[tuple[str, str]]) -> list[Reading]:
        readings = self.first.read(pairs, pieces=True)
        return self._in_batches(self.adapter.adapted, readings) if self.adapter else readings

    def _in_batches(self, run: Callable[[list[Any]], list[Any]], items: list[Any]) -> list[Any]:
        """Run the head or the adapter. On the CPU it takes each pair alone, with no padding."""
        size = 1 if self.first.device == CPU else self.first.step
        return in_batches(run, items, size, "", lambda _: 1)


def _texts(pair: Alignment, backward: bool) -> tuple[str, str]:
    texts = pair.original, pair.reconstruction
    return texts[::-1] if backward else texts
