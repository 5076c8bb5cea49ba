"""Calibration of the local judge's answers, which is redone for each model and rubric.

A small model ranks pairs well, but calls far too many of them errors and favours some labels. So it
first reads the anchors, which are shipped edits with known labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp, softmax

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Texts

OVERALL_WEIGHT = 0.4  # of the answer about the whole pair, beside those about its changes
ONE_SIDED_DISCOUNT = 1.5  # log-odds; an insertion or deletion is doubted even if words only moved
# The scale runs from 0, at the median harmless anchor, to 1, at the upper quartile of the errors.
# Neither end moves far when a rubric gives some of the anchors another label.
CUT_OFF = 0.27
STEEPNESS = 9  # log-odds of a fabrication for each unit of the scale
# A small model moves the right way after an edit, but not far enough, so this share of the move is
# added again, as in classifier-free guidance (Sanchez et al. 2023).
GUIDANCE = 0.5


def anchors() -> dict[Texts, str]:
    listed = read_yaml(Path(__file__).with_name("anchors.yaml"))
    return {Texts(*pair): label for label, pairs in listed.items() for pair in pairs}


class Answers:
    """A model's answers about a pair, summed up as its doubt, which is the log-odds of an error."""

    def __init__(
        self,
        rows: ArrayLike,
        changes: Sequence[str] = (),
        subcategories: Mapping[str, str] | None = None,
    ) -> None:
        """`rows` has each label's log-probability: for the pair, and then for each change."""
        self.subcategories = subcategories or {}  # the model's choice under each label
        self.table = table = np.array(rows)  # (1 + changes, labels), with `faithful` first
        doubts = logsumexp(table[:, 1:], axis=1) - table[:, 0]
        doubts[1:] -= [ONE_SIDED_DISCOUNT * ("∅" in change) for change in changes]
        self.changes = dict(zip(changes, doubts[1:], strict=True))
        any_change = logsumexp(doubts[1:]) if changes else doubts[0]
        self.doubt = float(OVERALL_WEIGHT * doubts[0] + (1 - OVERALL_WEIGHT) * any_change)
        worst = 1 + doubts[1:].argmax() if changes else 0
        self.kinds = softmax((table[0, 1:] + table[worst, 1:]) / 2)


@dataclass(frozen=True)
class Scale:
    harmless: float  # the doubt at 0 on the scale
    planted: float  # the doubt at 1
    kind_weights: np.ndarray  # these undo the model's leaning towards some kinds of error

    @classmethod
    def of(cls, labels: Sequence[str], answers: Sequence[Answers]) -> Self:
        """Set the scale from the anchors' labels and the model's answers about them."""
        doubts, wrong = np.array([a.doubt for a in answers]), np.array(labels) != FAITHFUL
        harmless, planted = np.median(doubts[~wrong]), np.quantile(doubts[wrong], 0.75)
        if not planted > harmless:
            raise AuditError(
                "Under this rubric, the local judge's model doubts planted errors no more than "
                "harmless edits. Choose a larger `model`, or a wider `precision`."
            )
        expected = np.array([a.kinds for a in answers])[wrong].sum(0)
        counts = np.array([labels.count(label) for label in FABRICATIONS])
        return cls(float(harmless), float(planted), counts / expected)

    def place(self, doubt: float) -> float:
        return (doubt - self.harmless) / (self.planted - self.harmless)

    def probability(self, doubt: float) -> float:
        return chance_at(self.place(doubt))

    def kinds(self, answers: Answers) -> np.ndarray:
        """The probability of each kind of error, given that there is one."""
        weighted = answers.kinds * self.kind_weights
        return weighted / weighted.sum()

    def kind(self, answers: Answers) -> str:
        return FABRICATIONS[self.kinds(answers).argmax()]

    def blamed(self, answers: Answers) -> list[str]:
        """The most doubted change, and any other that is over the cut-off."""
        worst = max(answers.changes.values(), default=0)
        doubts = answers.changes.items()
        return [change for change, doubt in doubts if doubt == worst or self.place(doubt) > CUT_OFF]


def chance_at(place: float) -> float:
    """The probability of a fabrication at a place on the scale, which is 0.5 at the cut-off."""
    return float(expit(STEEPNESS * (place - CUT_OFF)))
