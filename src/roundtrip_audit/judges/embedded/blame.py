"""Which of a flagged pair's changes altered its meaning: each is made alone, and read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from roundtrip_audit.judges.embedded.signals import Evidence
from roundtrip_audit.records import Reading
from roundtrip_audit.text.alignment import EXACT, Change
from roundtrip_audit.text.words import Word

CONTEXT = 5  # words on either side of a change
MOST_SUSPECTS = 6  # with more, the sentence was rewritten, and all of them are blamed
GUILTY = 2.0  # log-odds of doubt
OPPOSITE = -2.5  # log-odds of doubt that one word is the opposite of another

Trial = tuple[str, str]  # a premise and a hypothesis
Read = Callable[[Sequence[Trial]], list[Reading]]


@dataclass(frozen=True)
class Blame:
    changes: list[list[Change]]  # in groups that can be made apart
    opposites: list[Word]


def find_blame(flagged: Sequence[Evidence], read: Read) -> list[Blame]:
    guilty = list(map(_guilty, flagged, _read_each(list(map(_trials, flagged)), read)))
    replaced = list(map(_contrary_words, flagged, guilty))
    probes = [
        [(f"It is {old.text}.", f"It is the opposite of {new.text}.") for old, new in swaps]
        for swaps in replaced
    ]
    return [
        Blame(
            changes,
            [w for two, r in zip(swaps, readings, strict=True) if r.doubt < OPPOSITE for w in two],
        )
        for changes, swaps, readings in zip(guilty, replaced, _read_each(probes, read), strict=True)
    ]


def _words_of(changes: Sequence[Change]) -> list[Word]:
    return [word for change in changes for word in change.old + change.new]


def _read_each(trials: list[list[Trial]], read: Read) -> list[list[Reading]]:
    """Read each pair's trials, and a trial that a loop repeats only once."""
    distinct = list(dict.fromkeys(trial for group in trials for trial in group))
    readings = dict(zip(distinct, read(distinct), strict=True))
    return [[readings[trial] for trial in group] for group in trials]


def _suspects(evidence: Evidence) -> list[list[Change]]:
    return [
        changes
        for changes in evidence.alignment.independent_changes()
        if any(word.substantial for word in _words_of(changes))
        or any(change.exchanged for change in changes)
    ]


def _trials(evidence: Evidence) -> list[Trial]:
    """Make a trial of each suspect change, in the direction that fails for the whole pair."""
    suspects = _suspects(evidence)
    if not 1 < len(suspects) <= MOST_SUSPECTS:
        return []
    excerpts = [evidence.alignment.excerpts(changes, CONTEXT) for changes in suspects]
    if evidence.backward.doubt > evidence.forward.doubt:
        return [(edited, original) for original, edited in excerpts]
    return excerpts


def _guilty(evidence: Evidence, readings: Sequence[Reading]) -> list[list[Change]]:
    """Pick the changes that fail their trial, or else the one that comes nearest."""
    suspects = _suspects(evidence)
    if not readings:
        return suspects or [evidence.alignment.changes]
    bar = min(GUILTY, max(reading.doubt for reading in readings))
    exchanged = set(evidence.alignment.exchanged(*EXACT))
    return [
        changes
        for changes, reading in zip(suspects, readings, strict=True)
        if reading.doubt >= bar or any(word in exchanged for word in _words_of(changes))
    ]


def _contrary_words(evidence: Evidence, guilty: list[list[Change]]) -> list[tuple[Word, Word]]:
    """Where the texts contradict each other, pair the last ordinary words of each change."""
    if min(evidence.forward.contradiction_alone, evidence.backward.contradiction_alone) < 0:
        return []
    words = evidence.alignment
    lost, gained = set(words.lost_of("content")), set(words.gained_of("content"))
    sides = (
        (
            [word for word in change.old if word in lost],
            [word for word in change.new if word in gained],
        )
        for changes in guilty[:MOST_SUSPECTS]
        for change in changes
    )
    return [(old[-1], new[-1]) for old, new in sides if old and new]
