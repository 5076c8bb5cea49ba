"""Running the judge's NLI models."""

from collections.abc import Callable, Iterator, Sequence

from roundtrip_audit.judges.embedded.blame import Blame, find_blame
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.records import Texts
from roundtrip_audit.text.alignment import Alignment


class Reader:
    def __init__(self, models: Sequence[str], precision: str, device: str) -> None:
        from roundtrip_audit.models.nli import NliModel

        self.first, *self.further = (NliModel(name, precision, device) for name in models)

    def gather(
        self, pairs: Sequence[Texts], settled: Callable[[Evidence], bool] = lambda _: False
    ) -> Iterator[dict[Texts, Evidence]]:
        """Yield the evidence in batches. A pair that its first reading `settled` gets no second."""
        ordered = sorted(pairs, key=lambda pair: (len(pair.original + pair.reconstruction), pair))
        step = max(model.step for model in (self.first, *self.further))
        for start in range(0, len(ordered), step):
            yield self._gather(ordered[start : start + step], settled)

    def _gather(
        self, pairs: Sequence[Texts], settled: Callable[[Evidence], bool]
    ) -> dict[Texts, Evidence]:
        """Read one batch. Any further models read backward only."""
        words = {pair: Alignment(*pair) for pair in pairs}
        leading = {pair: _turned(pair) if backward_first(words[pair]) else pair for pair in pairs}
        first = dict(zip(pairs, self.first.read([*leading.values()], pieces=True), strict=True))
        further = [model.read(list(map(_turned, pairs))) for model in self.further]
        found = {
            pair: Evidence.of(words[pair], first[pair], None, tuple(others))
            for pair, *others in zip(pairs, *further, strict=True)
        }
        doubted = [pair for pair in pairs if not settled(found[pair])]
        seconds = self.first.read([_turned(leading[pair]) for pair in doubted], pieces=True)
        return found | {
            pair: Evidence.of(words[pair], first[pair], second, found[pair].further)
            for pair, second in zip(doubted, seconds, strict=True)
        }

    def blame(self, flagged: Sequence[Evidence]) -> list[Blame]:
        return find_blame(flagged, self.first.read)


def _turned(pair: tuple[str, str]) -> tuple[str, str]:
    return pair[1], pair[0]
