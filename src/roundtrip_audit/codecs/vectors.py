"""Comparing and joining sentences' vectors, whether a codec has one a sentence or one a token."""

from collections.abc import Sequence

import numpy as np

from roundtrip_audit.readers.vectors import Vectors


def cosine(first: Vectors, second: Vectors) -> float:
    """Two sentences' cosine. Tokens' vectors are summed, which points the same way as a mean."""
    a, b = (np.atleast_2d(vector).astype(float).sum(axis=0) for vector in (first, second))
    if not (a.any() and b.any()):
        return 0.0
    return round(float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)), 7)


def joined(parts: Sequence[Vectors]) -> Vectors:
    """The parts' rows in one array. Rows of one vector a token are padded with zeros."""
    if parts[0].ndim == 3:
        longest = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, longest - part.shape[1]), (0, 0)]) for part in parts]
    return np.concatenate(parts)
