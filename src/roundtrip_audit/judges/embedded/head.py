"""A head: a small network that gives each changed word its log-odds of each kind of error."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from math import log1p
from pathlib import Path
from typing import NamedTuple, Self, get_args

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from roundtrip_audit.judges.embedded.findings import Findings, doubt
from roundtrip_audit.judges.embedded.signals import COMMONEST, Evidence
from roundtrip_audit.records import FABRICATIONS, Piece, Reading
from roundtrip_audit.text.words import Kind, Word

HIDDEN = 64
SUMMARY = 16  # the width to which the [CLS] token's states are projected
MOST_WORDS = 500  # caps a looping output; the NLI model reads fewer
MOST_RIVALS = 8  # words of the other text with which a word is compared
TYPICAL_DOUBT = 5  # log-odds

# A word, its side (0 in the original, 1 in the reconstruction) and its features
Changed = tuple[Word, int, list[float]]


class Clues(NamedTuple):
    """A batch of inputs to the head: a row for each pair, then one for each of its `words`."""

    words: list[list[Word]]
    features: Tensor  # (row, feature)
    states: Tensor  # (row, in the premise or the hypothesis, depth, width); 0 where it was not read


class Head(nn.Module):
    """The per-word classifier, made by training/heads.py. With no states, it fits any model."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int, states: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(states))
        self.register_buffer("spread", torch.ones(states))
        self.of_word = nn.Parameter(torch.zeros(states, HIDDEN))
        self.of_pair = nn.Parameter(torch.zeros(states, SUMMARY))
        self.alone = nn.Linear(features, HIDDEN)
        self.together = nn.Linear(2 * HIDDEN + SUMMARY + features, HIDDEN)
        self.kinds = nn.Linear(HIDDEN, len(FABRICATIONS))

    @classmethod
    def load(cls, path: Path) -> Self:
        weights = load_file(path)
        head = cls(weights["alone.weight"].size(1), len(weights["centre"]))
        head.load_state_dict(weights)
        # In double precision the order of a sum, which follows the threads, moves no score.
        return head.double()

    def find(self, evidence: Evidence) -> Findings:
        return self.find_all([evidence])[0]

    @torch.inference_mode()
    def find_all(self, batch: Sequence[Evidence]) -> list[Findings]:
        words, features, states = clues_in(*batch)
        sizes, device = [1 + len(each) for each in words], self.centre.device
        members = torch.eye(len(batch), dtype=torch.bool).repeat_interleave(torch.tensor(sizes), 1)
        states = self.standardised(states.to(device))
        odds = self(features.to(self.centre), states, members.to(device)).cpu().double()
        found = zip(batch, words, map(Tensor.numpy, odds.split(sizes)), strict=True)
        return [
            Findings(one.alignment, one.signals() | {"learnt doubt": doubt(rows)}, its_words, rows)
            for one, its_words, rows in found
        ]

    def standardised(self, states: Tensor) -> Tensor:
        """Flatten and standardise each row's states. States that were not read stay 0."""
        flat = states.flatten(1)[:, : len(self.centre)]
        return (flat - self.centre) / self.spread * (flat != 0)

    def forward(self, features: Tensor, states: Tensor, members: Tensor) -> Tensor:
        """Give (row, kind of error) log-odds. `members` is a (pair, row) mask of pairs' rows."""
        members, first = members.to(states.dtype), members.int().argmax(1)
        alone = (self.alone(features) + states @ self.of_word).relu()
        mean = members @ alone / members.sum(1, keepdim=True)
        context = members.T @ torch.cat([mean, states[first] @ self.of_pair], 1)
        return self.kinds(self.together(torch.cat([alone, context, features], 1)).relu())


def clues_in(*batch: Evidence) -> Clues:
    """Give the features and the NLI model's states of each pair and of its changed words."""
    changed = [list(islice(_changed_words(evidence), MOST_WORDS)) for evidence in batch]
    features, blank = [], [0.0] * (len(get_args(Kind)) + 15)
    for evidence, words in zip(batch, changed, strict=True):
        of_pair = _pair_features(evidence)
        features += [row + of_pair for row in (blank, *(row for *_, row in words))]
    listed = [[word for word, *_ in words] for words in changed]
    return Clues(listed, torch.tensor(features), _states(batch, changed))


def _changed_words(evidence: Evidence) -> Iterator[Changed]:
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


def _states(batch: Sequence[Evidence], changed: Sequence[list[Changed]]) -> Tensor:
    """Average the states of each row's tokens, on the device that holds them."""
    read: list[Tensor] = []
    links, rows, start = [], 0, 0  # a link leads from a token of `read` to one half of a row
    for evidence, words in zip(batch, changed, strict=True):
        for turned, reading in enumerate((evidence.forward, evidence.backward)):
            if reading.states is not None:
                links.append((start, 2 * rows + turned))
                for row, (word, side, _) in enumerate(words, rows + 1):
                    role = side ^ turned  # backward, the original is the hypothesis
                    links += [(start + at, 2 * row + role) for at in _tokens(word, reading, role)]
                read.append(reading.states)
                start += len(reading.states)
        rows += 1 + len(words)
    if not read:
        return torch.zeros(rows, 2, 0, 0, dtype=torch.half)
    tokens, halves = torch.tensor(links, device=read[0].device).T
    states = torch.cat(read)[tokens].float()
    sums, counts = (
        part.new_zeros(2 * rows, *part.shape[1:]).index_add_(0, halves, part)
        for part in (states, states.new_ones(len(links), 1, 1))
    )
    return sums.div_(counts.clamp(min=1)).half().unflatten(0, (rows, 2))


def _tokens(word: Word, reading: Reading, role: int) -> list[int]:
    """Find a word's places in the reading's states, in the premise (0) or the hypothesis (1)."""
    pieces: tuple[Piece, ...] = (reading.premise, reading.hypothesis)[role]
    places = enumerate(pieces, 1 + role * len(reading.premise))
    return [place for place, piece in places if piece.start < word.end and piece.end > word.start]
