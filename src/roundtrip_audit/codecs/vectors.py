"""Comparing and joining sentences' vectors, for codecs with a vector per sentence or per token."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from roundtrip_audit.readers.vectors import Vectors


def cosine(first: Vectors, second: Vectors) -> float:
    """Two sentences' cosine. Tokens' vectors are summed, which points the same way as a mean."""
    a, b = (np.atleast_2d(vector).astype(float).sum(axis=0) for vector in (first, second))
    if not (a.any() and b.any()):
        return 0.0
    return round(float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)), 7)


def difference(vector: Vectors, other: Vectors) -> Vectors:
    """One sentence's vector less another's. Tokens' vectors are matched by their place."""
    first, second = joined([vector[None], other[None]])
    return first - second


def distance(vector: Vectors, other: Vectors) -> float:
    """How far another sentence's vector is from this one, as a share of this one's length."""
    gap, whole = (each.astype(float) for each in (difference(vector, other), vector))
    return float(np.linalg.norm(gap) / np.linalg.norm(whole))


def stream_name(text: str, vector: Vectors) -> str:
    """The key that seeds a row's sampling: its text, or else a hash of its unpadded vector."""
    return text or sha256(vector[vector.any(axis=-1)].tobytes()).hexdigest()


def joined(parts: Sequence[Vectors]) -> Vectors:
    """Concatenate batches of vectors. Per-token vectors are padded with zeros to one length."""
    if parts[0].ndim == 3:
        longest = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, longest - part.shape[1]), (0, 0)]) for part in parts]
    return np.concatenate(parts)
