"""Checking which of the values in a probe's sentence survived the round trip."""

from collections.abc import Sequence
from dataclasses import replace

from roundtrip_audit.probes.templates import Trial
from roundtrip_audit.text.words import Word, words

NOT = "not"


def changed_slots(trial: Trial, output: str, language: str, negations: bool = False) -> list[bool]:
    """For each slot, whether the output lacks its value, or has it in another role.

    With `negations`, a sentence that gains or loses one has all its slots changed.
    """
    if output == trial.text:
        return [False] * len(trial.slots)
    old, new = _words(trial.text, language), _words(output, language)
    values = [[w for w in old if w.start < end and w.end > start] for start, end in trial.slots]
    flipped = negations and [w.key for w in old].count(NOT) != [w.key for w in new].count(NOT)
    if flipped or (len(values) == 2 and _swapped(values, old, new)):
        return [True] * len(values)
    return [
        len(_places(value, new)) < len(_places(value, old))
        if value
        else trial.text[start:end] not in output  # such as a punctuation mark
        for value, (start, end) in zip(values, trial.slots, strict=True)
    ]


def _words(text: str, language: str) -> list[Word]:
    return [replace(w, key=NOT) if w.kind == "negation" else w for w in words(text, language)]


def _places(value: Sequence[Word], text: Sequence[Word]) -> list[int]:
    wanted, keys = [word.key for word in value], [word.key for word in text]
    return [at for at in range(len(keys)) if keys[at : at + len(wanted)] == wanted]


def _swapped(values: list[list[Word]], old: list[Word], new: list[Word]) -> bool:
    """Whether two values have changed roles around the same words. A rewording is no swap."""

    def reading(text: list[Word]) -> tuple[list[str], bool]:
        """The words between the two values, and whether the first value is the one that acts."""
        first, second = (_places(value, text) for value in values)
        if not len(first) == len(second) == 1:
            return [], False
        start = min(first[0] + len(values[0]), second[0] + len(values[1]))
        between = text[start : max(first + second)]
        passive = any(word.key == "by" for word in between)
        return [word.key for word in between if word.substantial], (first < second) != passive

    (link, acts), (new_link, still_acts) = reading(old), reading(new)
    return bool(link) and link == new_link and acts != still_acts
