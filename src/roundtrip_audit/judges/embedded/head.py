"""A head: a small network that gives each changed word its log-odds of each kind of error."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from roundtrip_audit.judges.embedded.clues import clues_in
from roundtrip_audit.judges.embedded.findings import Findings, doubt
from roundtrip_audit.judges.embedded.signals import Evidence
from roundtrip_audit.records import FABRICATIONS

HIDDEN = 64
SUMMARY = 16  # the width to which the [CLS] token's states are projected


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
