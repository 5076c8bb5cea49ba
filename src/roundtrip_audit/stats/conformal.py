"""A threshold that misses at most a stated share of fabrications.

This is split conformal prediction in its training-conditional form (Vovk, "Conditional validity of
inductive conformal predictors", 2012). The share of new fabrications that score below the k-th
lowest of n is Beta(k, n + 1 - k), so it exceeds a with probability BinomialCDF(k - 1; n, a).
"""

from math import ceil, log

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincc


def fewest_fabrications(miss_share: float, confidence: float) -> int:
    return ceil(log(1 - confidence) / log(1 - miss_share))


def conformal_threshold(scores: ArrayLike, miss_share: float, confidence: float) -> float | None:
    """The lowest score to flag, from the scores of fabrications that had no other use."""
    ordered = np.sort(scores)
    k = np.arange(1, len(ordered) + 1)
    risks = betaincc(k, len(ordered) + 1 - k, miss_share)
    allowed = int((risks <= 1 - confidence).sum())
    return float(ordered[allowed - 1]) if allowed else None
