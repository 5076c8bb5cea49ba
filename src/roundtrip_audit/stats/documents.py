"""How much less a mean's rows tell us when they come in documents, whose rows are alike."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Design:
    rows: int
    documents: int
    effect: float  # the mean's variance over that of independent rows; at least 1
    freedom: float  # the degrees of freedom of that variance

    def worth(self, alpha: float) -> float:
        """What one row is worth, in independent rows, for an interval that misses `alpha`.

        Korn and Graubard (1998), "Confidence intervals for proportions with small expected number
        of positive counts estimated from survey data".
        """
        quantiles = stdtrit([self.rows - 1, self.freedom], alpha / 2)
        return float((quantiles[0] / quantiles[1]) ** 2 / self.effect)

    def p_value(self, z: float) -> float:
        """The two-sided p of a statistic that would be standard normal for independent rows."""
        return float(2 * stdtr(self.freedom, -abs(z) / sqrt(self.effect)))


def design_of(values: ArrayLike, documents: ArrayLike | None) -> Design | None:
    """The design of the mean of `values`. A row without a document is one by itself.

    None if no row has a document, or if all have the same, which leaves none to compare it with.
    """
    if documents is None:
        return None
    codes, named = pd.factorize(np.asarray(documents, dtype=object))
    codes[codes < 0] = len(named) + np.arange((codes < 0).sum())
    if not len(named) or not codes.any():
        return None
    residuals = np.asarray(values, dtype=float)
    residuals, rows = residuals - residuals.mean(), len(codes)
    sizes = np.bincount(codes)
    # Bell and McCaffrey's (2002) variance holds up when a few documents have most of the rows.
    together = (np.bincount(codes, residuals) ** 2 / (1 - sizes / rows)).sum()
    apart = residuals @ residuals * rows / (rows - 1)
    effect = max(together / apart, 1) if apart else 1
    # Satterthwaite's degrees of freedom, from each document's part in the variance.
    others = sizes @ (sizes - 1) / rows  # in a row's document, on average
    correlation = min((effect - 1) / others, 1) if others else 0
    parts = sizes * (1 + (sizes - 1) * correlation)
    return Design(rows, len(sizes), effect, max(parts.sum() ** 2 / (parts @ parts) - 1, 1))
