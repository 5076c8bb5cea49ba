"""A head: a small network that gives each changed word its log-odds of each kind of error."""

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
SUMMARY = 16  # numbers that are kept of the classifier's token


class Head(nn.Module):
    """Made by training/heads.py. One that takes no states serves any NLI model."""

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

    @torch.inference_mode()
    def find(self, evidence: Evidence) -> Findings:
        words, features, states = clues_in(evidence)
        rows = self(features.double(), self.standardised(states), torch.ones(1, len(features)) > 0)
        signals = evidence.signals() | {"learnt doubt": doubt(rows.numpy())}
        return Findings(evidence.alignment, signals, words, rows.numpy())

    def standardised(self, states: Tensor) -> Tensor:
        """Give each row's states as one vector, in which those that were not read stay 0."""
        flat = states.flatten(1)[:, : len(self.centre)]
        return (flat - self.centre) / self.spread * (flat != 0)

    def forward(self, features: Tensor, states: Tensor, members: Tensor) -> Tensor:
        """Give (row, kind) for several pairs' rows, which `members` (pair, row) tells apart."""
        members, first = members.to(states.dtype), members.int().argmax(1)
        alone = (self.alone(features) + states @ self.of_word).relu()
        mean = members @ alone / members.sum(1, keepdim=True)
        context = members.T @ torch.cat([mean, states[first] @ self.of_pair], 1)
        return self.kinds(self.together(torch.cat([alone, context, features], 1)).relu())
