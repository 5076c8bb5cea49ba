"""The scale on which a model's answers are read, which is set anew for each model and rubric.

A small model ranks pairs well, but calls far too many of them errors and favours some labels. So it
first reads the anchors, which are shipped edits with known labels.
"""

from collections.abc import Sequence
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
ONE_SIDED_DISCOUNT = 1.5  # log-odds; words that only go or come are doubted even when they moved
# The scale runs from 0, at the median harmless anchor, to 1, at the upper quartile of the errors.
# Neither end moves far when a rubric gives some of the anchors another label.
CUT_OFF = 0.27
STEEPNESS = 9  # log-odds of a fabrication for each unit of the scale


def anchors() -> dict[Texts, str]:
    listed = read_yaml(Path(__file__).with_name("anchors.yaml"))
    return {Texts(*pair): label for label, pairs in listed.items() for pair in pairs}


class Answers:
    """A model's answers about a pair, summed up as its doubt, which is the log-odds of an error."""

    def __init__(self, rows: ArrayLike, changes: Sequence[str] = ()) -> None:
        """`rows` has each label's log-probability: for the pair, and then for each change."""
        table = np.array(rows)  # (1 + changes, labels), with `faithful` first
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

    def probability(self, doubt: float) -> float:
        """Give the probability of a fabrication, which is one half at the cut-off."""
        place = (doubt - self.harmless) / (self.planted - self.harmless)
        return float(expit(STEEPNESS * (place - CUT_OFF)))

    def kind(self, answers: Answers) -> str:
        return FABRICATIONS[(answers.kinds * self.kind_weights).argmax()]
