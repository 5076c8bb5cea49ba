"""Runs the judge's NLI models, its head and its adapter over pairs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.embedded.adapter import Adapter
from roundtrip_audit.judges.embedded.blend import ADAPTERS, head_file
from roundtrip_audit.judges.embedded.findings import Findings
from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.judges.embedded.judge import length_of
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.devices import CPU
from roundtrip_audit.models.nli import NliModel, open_classifier
from roundtrip_audit.records import Reading, Texts
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.unknown import with_punctuation_restored


class NliReader:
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
        ordered = sorted(pairs, key=lambda pair: (length_of(pair), pair))
        step = max(model.step for model in (self.first, *self.further))
        for start in range(0, len(ordered), step):
            one_way = self._read_once(ordered[start : start + step], language)
            found = {pair: [findings] for pair, findings in self._find(one_way)}
            doubted = {pair: one_way[pair] for pair in found if not settled(found[pair][0])}
            for pair, findings in self._find(self._read_again(doubted)):
                found[pair].append(findings)
            yield found

    def _read_once(self, pairs: list[Texts], language: str) -> dict[Texts, Evidence]:
        """Read each pair in its first direction. Any further models read backward only."""
        aligned = [Alignment(p.original, with_punctuation_restored(*p), language) for p in pairs]
        firsts = self._read([_texts(words, backward_first(words)) for words in aligned])
        further = [each.read([_texts(words, True) for words in aligned]) for each in self.further]
        return dict(zip(pairs, map(Evidence.one_way, aligned, firsts, *further), strict=True))

    def _read_again(self, known: dict[Texts, Evidence]) -> dict[Texts, Evidence]:
        aligned = [evidence.alignment for evidence in known.values()]
        seconds = self._read([_texts(words, not backward_first(words)) for words in aligned])
        return dict(zip(known, map(Evidence.with_second, known.values(), seconds), strict=True))

    def _find(self, known: dict[Texts, Evidence]) -> Iterator[tuple[Texts, Findings]]:
        return zip(known, self._in_batches(self.head.find_all, [*known.values()]), strict=True)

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
