"""The evidence about a pair, as named numbers for the blend."""

from dataclasses import dataclass, replace
from math import log1p
from statistics import fmean
from typing import Self

from roundtrip_audit.records import Reading
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import RARE, Word

COMMONEST = 7  # the Zipf frequency of "the"
GREATEST_LOSS = 4  # words; losing more says no more


@dataclass(frozen=True)
class Evidence:
    alignment: Alignment
    forward: Reading  # does the original support the reconstruction?
    backward: Reading  # does the reconstruction support the original?
    further: tuple[Reading, ...] = ()  # backward, by each further model

    @classmethod
    def one_way(cls, words: Alignment, first: Reading, *further: Reading) -> Self:
        """The evidence after the first NLI reading, which stands for both directions."""
        mirrored = replace(first, premise=first.hypothesis, hypothesis=first.premise, states=None)
        return cls(words, first, first, further).with_second(mirrored)

    def with_second(self, second: Reading) -> Self:
        """The evidence once the other direction has been read too."""
        if backward_first(self.alignment):
            return replace(self, forward=second)
        return replace(self, backward=second)

    def signals(self) -> dict[str, float]:
        further = {f"backward doubt, model {n}": r.doubt for n, r in enumerate(self.further, 2)}
        words = self.alignment
        sides = enumerate((words.lost, words.gained))
        strangeness = [self.strangeness(word, side) for side, these in sides for word in these]
        return {
            **nli_signals(self.forward, self.backward),
            **further,
            **word_signals(words),
            "garbled": float(words.garbled),
            "net loss": min(max(len(words.lost) - len(words.gained), 0), GREATEST_LOSS),
            "strangest word": max(strangeness, default=0),
            "total strangeness": log1p(sum(strangeness)),
        }

    def strangeness(self, word: Word, side: int) -> float:
        """The mean cosine distance from a word's tokens to the nearest in the other text.
        `side` is 0 for a word of the original, and 1 for a word of the reconstruction.
        """
        premise, hypothesis = (
            (self.backward, self.forward) if side else (self.forward, self.backward)
        )
        pieces = premise.premise + hypothesis.hypothesis
        return fmean(
            [p.strangeness for p in pieces if p.start < word.end and p.end > word.start] or [0]
        )


def backward_first(words: Alignment) -> bool:
    """Whether to run NLI backward first: backward shows lost words, and forward gained ones."""
    return len(words.lost) >= len(words.gained)


def nli_signals(forward: Reading, backward: Reading) -> dict[str, float]:
    adapted = [r.adapted_doubt for r in (forward, backward) if r.adapted_doubt is not None]
    return ({"adapted doubt": fmean(adapted)} if adapted else {}) | {
        "forward doubt": forward.doubt,
        "backward doubt": backward.doubt,
        "greater doubt": max(forward.doubt, backward.doubt),
        "contradiction": max(forward.contradiction, backward.contradiction),
    }


def word_signals(words: Alignment) -> dict[str, float]:
    signals = {
        "words moved": log1p(len(words.moved)),
        "share reordered": words.reordered * len(words.removed) / max(len(words.source), 1),
        "names reordered": words.reordered and sum(w.kind == "name" for w in words.moved) > 1,
        "stutter": words.new_repeats > 0,
        "negation changed": len(words.lost_of("negation")) != len(words.gained_of("negation")),
    }
    sides = ("lost", words.lost, words.gained), ("gained", words.gained, words.lost)
    for side, these, other in sides:
        signals |= {
            f"content words {side}": log1p(sum(word.kind == "content" for word in these)),
            f"only {side}": bool(these) and not other,
            f"rarest word {side}": max((COMMONEST - w.frequency for w in these), default=0),
            f"name {side}": any(word.kind == "name" for word in these),
            f"rare name {side}": any(map(_rare_name, these)),
            f"number {side}": any(word.kind == "number" for word in these),
        }
    for what in ("name", "rare name", "number"):
        signals[f"{what} replaced"] = signals[f"{what} lost"] and signals[f"{what} gained"]
    return {name: float(value) for name, value in signals.items()}


def _rare_name(word: Word) -> bool:
    return word.kind == "name" and word.frequency < RARE
