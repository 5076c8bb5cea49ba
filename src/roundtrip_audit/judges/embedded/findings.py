"""What the judge's models found in a pair, and the verdict that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import category

import numpy as np
from scipy.special import log_expit, logsumexp

from roundtrip_audit.judges.embedded.blend import Blend
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Verdict
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import Word

SURE = 12  # a cap on log-odds, so that no pair outweighs the others in a fit
NEARLY_AS_GUILTY = 1.0  # log-odds under those of the most suspect word
REASONS = {
    "garbled": "the text is empty, repeats itself or is out of order",
    "negation": "a negation was lost or gained, or a word became its opposite",
    "number": "a number, a unit or a sign changed",
    "role-swap": "the same words stand in other roles",
    "entity-substitution": "a name or another word of substance was replaced",
    "added": "the original does not support the new words",
    "dropped": "part of the original is missing",
}


@dataclass(frozen=True)
class Findings:
    alignment: Alignment
    signals: dict[str, float]
    words: list[Word]
    log_odds: np.ndarray  # (row, kind of error); row 0 is the pair's, and the rest are the words'

    def is_clear(self, blend: Blend) -> bool:
        return self.score(blend) < min(blend.clear, blend.threshold)

    def score(self, blend: Blend) -> float:
        least = (1 + blend.threshold) / 2 if self._proven(blend) else 0
        return round(max(blend.probability(self.signals), least), 4)

    def verdict(self, blend: Blend, priority: Sequence[str]) -> Verdict:
        texts, score = self.alignment, self.score(blend)
        if score <= blend.threshold:
            edits = texts.edits({*texts.lost, *texts.gained})
            return Verdict(FAITHFUL, score, "no change of meaning found", edits)
        proven = self._proven(blend)
        label = self._label(proven, priority)
        edits = texts.edits(proven.get(label) or self._culprits(label))
        whole = [f"{texts.original} → {texts.reconstruction}"]
        return Verdict(label, score, REASONS[label], edits or whole)

    def _proven(self, blend: Blend) -> dict[str, list[Word]]:
        """Find the errors that need no model, by label, with the words that show each."""
        found = dict(self.alignment.certain)
        for kind in blend.decisive:
            if words := self.alignment.exchanged(kind):
                is_picture = category(words[0].text[0]) == "So"
                label = "entity-substitution" if kind == "pronoun" or is_picture else "number"
                found[label] = found.get(label, []) + words
        names = self.alignment.lost_of("name"), self.alignment.gained_of("name")
        if found and all(names):  # the head, having found one error, tends to overlook a second
            found.setdefault("entity-substitution", names[0] + names[1])
        return found

    def _label(self, proven: dict[str, list[Word]], priority: Sequence[str]) -> str:
        """Choose the kind of error that is likeliest to be the pair's first in `priority` order."""
        explained = {word for words in proven.values() for word in words}
        rows = [not proven, *(word not in explained for word in self.words)]
        by_kind = logsumexp(self.log_odds[rows], 0) if any(rows) else [-SURE] * len(FABRICATIONS)
        odds = dict(zip(FABRICATIONS, by_kind, strict=True)) | dict.fromkeys(proven, SURE)
        held = np.array([odds[kind] for kind in priority]).clip(None, SURE)
        none_earlier = np.cumsum(log_expit(-held)) - log_expit(-held)
        return priority[(log_expit(held) + none_earlier).argmax()]

    def _culprits(self, label: str) -> list[Word]:
        """Give the words that most show this kind of error, and any that likely show another."""
        of_kind, of_any = self.log_odds[1:, FABRICATIONS.index(label)], self.log_odds[1:].max(1)
        guilty = (of_kind > of_kind.max(initial=-np.inf) - NEARLY_AS_GUILTY) | (of_any > 0)
        return [word for word, blamed in zip(self.words, guilty, strict=True) if blamed]


def doubt(log_odds: np.ndarray) -> float:
    """Combine a pair's (row, kind of error) log-odds into the log-odds that it has any error."""
    faithful = log_expit(-logsumexp(log_odds, 0)).sum()
    return float(np.clip(np.log(-np.expm1(faithful)) - faithful, -SURE, SURE))
