"""What a head is shown of a pair: some numbers, and the model's states, for each changed word."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from math import log1p
from typing import NamedTuple, get_args

import torch
from torch import Tensor

from roundtrip_audit.judges.embedded.signals import COMMONEST, Evidence
from roundtrip_audit.records import Piece, Reading
from roundtrip_audit.text.words import Kind, Word

MOST_WORDS = 500  # of a loop; the NLI model reads fewer
MOST_RIVALS = 8  # words of the other text with which a word is compared
TYPICAL_DOUBT = 5  # log-odds


class Clues(NamedTuple):
    """Row 0 stands for the whole pair, and each further row for one of `words`."""

    words: list[Word]
    features: Tensor  # (row, feature)
    states: Tensor  # (row, in the premise or the hypothesis, depth, width); 0 where it was not read


def clues_in(evidence: Evidence) -> Clues:
    changed = list(islice(_changed_words(evidence), MOST_WORDS))
    of_words = torch.tensor([row for *_, row in changed]).view(
        len(changed), len(get_args(Kind)) + 15
    )
    of_words = torch.nn.functional.pad(of_words, (0, 0, 1, 0))
    of_pair = torch.tensor(_pair_features(evidence)).expand(len(of_words), -1)
    states = _states(evidence, [(word, side) for word, side, _ in changed])
    return Clues([word for word, *_ in changed], torch.cat([of_words, of_pair], 1), states)


def _changed_words(evidence: Evidence) -> Iterator[tuple[Word, int, list[float]]]:
    """Yield each word with its side (0 in the original, 1 in the reconstruction) and features."""
    words = evidence.alignment
    unmatched = set(words.lost), set(words.gained)
    keys = [{word.key for word in text} for text in (words.source, words.target)]
    changed_keys = [{word.key for word in text} for text in (words.removed, words.inserted)]
    for change in words.changes:
        for side, (these, others) in enumerate(
            [(change.old, change.new), (change.new, change.old)]
        ):
            rivals = others[:MOST_RIVALS]
            for word in these:
                likeness = [SequenceMatcher(None, word.key, rival.key).ratio() for rival in rivals]
                features = [
                    1.0,
                    *(word.kind == kind for kind in get_args(Kind)),
                    side,
                    word in unmatched[side],
                    word.key in changed_keys[1 - side],
                    word.key in keys[1 - side],
                    1 - word.frequency / COMMONEST,
                    3 * evidence.strangeness(word, side),
                    max(likeness, default=0),
                    log1p(len(these)),
                    log1p(len(others)),
                    not others,
                    any(rival.kind == word.kind for rival in rivals),
                    any(rival in unmatched[1 - side] for rival in rivals),
                    any(rival.key in changed_keys[side] for rival in rivals),
                    change.exchanged is not None,
                ]
                yield word, side, features


def _pair_features(evidence: Evidence) -> list[float]:
    words, readings = evidence.alignment, (evidence.forward, evidence.backward)
    counted = words.lost, words.gained, words.moved, words.changes
    return [
        *(reading.doubt / TYPICAL_DOUBT for reading in readings),
        *(reading.contradiction_alone / TYPICAL_DOUBT for reading in readings),
        *(reading.states is None for reading in readings),
        *(log1p(len(found)) / 2 for found in counted),
        len(words.removed) / max(len(words.source), 1),
        len(words.inserted) / max(len(words.target), 1),
        words.garbled,
        words.reordered,
        words.new_repeats > 0,
        len(words.lost_of("negation")) != len(words.gained_of("negation")),
        bool(words.lost_of("number")),
        bool(words.gained_of("number")),
    ]


def _states(evidence: Evidence, changed: list[tuple[Word, int]]) -> Tensor:
    readings = evidence.forward, evidence.backward
    read = [(turned, r) for turned, r in enumerate(readings) if r.states is not None]
    shape = read[0][1].states.shape[1:] if read else (0, 0)
    states = torch.zeros(1 + len(changed), 2, *shape, dtype=torch.half)
    for turned, reading in read:
        states[0, turned] = reading.states[0]
        for row, (word, side) in enumerate(changed, 1):
            role = side ^ turned  # backward, the original is the hypothesis
            if tokens := _tokens(word, reading, role):
                states[row, role] = reading.states[tokens].float().mean(0)
    return states


def _tokens(word: Word, reading: Reading, role: int) -> list[int]:
    """Find a word's places in the reading's states, in the premise (0) or the hypothesis (1)."""
    pieces: tuple[Piece, ...] = (reading.premise, reading.hypothesis)[role]
    places = enumerate(pieces, 1 + role * len(reading.premise))
    return [place for place, piece in places if piece.start < word.end and piece.end > word.start]
