"""The words that changed, weighted by how rare they are. It needs no model."""

from collections.abc import Sequence

from roundtrip_audit.config import Config
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.judges.embedded.alignment import Alignment
from roundtrip_audit.judges.embedded.signals import COMMONEST, word_signals
from roundtrip_audit.records import Json


class WordsGate:
    def __init__(self, name: str, config: Config, kind: str) -> None:
        self.signals = ["word overlap"]
        self.identity: Json = {}

    def score(self, cases: Sequence[Case]) -> list[Score]:
        return [_score(Alignment(case.source, case.output)) for case in cases]


def _score(alignment: Alignment) -> Score:
    changed = [*alignment.lost, *alignment.gained]
    rarity = max((COMMONEST - word.frequency for word in changed), default=0)
    facts = any(word.kind != "content" for word in changed)  # a name, a number or a negation
    score = (min(max(rarity, 0) / COMMONEST, 1) + facts) / 2
    return Score(score, "; ".join(alignment.edits(set(changed))), word_signals(alignment))


open_gate = WordsGate
