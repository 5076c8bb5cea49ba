"""Runs the judge's NLI models, its head and its adapter over pairs."""

from collections.abc import Callable, Iterator, Sequence

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.embedded.adapter import Adapter
from roundtrip_audit.judges.embedded.blend import ADAPTERS, head_file
from roundtrip_audit.judges.embedded.findings import Findings
from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.models.nli import NliModel
from roundtrip_audit.records import Reading, Texts
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.unknown import with_punctuation_restored


class Reader:
    def __init__(self, models: Sequence[str], precision: str, device: str) -> None:
        self.first, *self.further = (NliModel(name, precision, device) for name in models)
        self.precisions = sorted({model.precision for model in (self.first, *self.further)})
        self.head = Head.load(head_file(name := models[0]))
        self.adapter = Adapter.load(name, ADAPTERS[name]) if name in ADAPTERS else None

    def gather(
        self,
        pairs: Sequence[Texts],
        settled: Callable[[Findings], bool] = lambda _: False,
        language: str = ENGLISH,
    ) -> Iterator[dict[Texts, list[Findings]]]:
        """Yield, in batches, what is found in each pair after its first reading and its second.

        A pair that its first reading `settled` gets no second.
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
        found = [
            [self.head.find(Evidence.of(pair, first, None, rest))]
            for pair, first, rest in zip(pairs, firsts, others, strict=True)
        ]
        doubted = [index for index, (glance,) in enumerate(found) if not settled(glance)]
        turned = [_texts(pairs[index], not backward_first(pairs[index])) for index in doubted]
        for index, second in zip(doubted, self._read(turned), strict=True):
            evidence = Evidence.of(pairs[index], firsts[index], second, others[index])
            found[index].append(self.head.find(evidence))
        return found

    def _read(self, pairs: list[tuple[str, str]]) -> list[Reading]:
        readings = self.first.read(pairs, pieces=True)
        return list(map(self.adapter.adapted, readings)) if self.adapter else readings


def _texts(pair: Alignment, backward: bool) -> tuple[str, str]:
    texts = pair.original, pair.reconstruction
    return texts[::-1] if backward else texts
