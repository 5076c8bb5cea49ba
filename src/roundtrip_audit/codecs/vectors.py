"""Comparing, joining and checking sentences' vectors, of which there may be one for each token."""

from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from roundtrip_audit.readers.vectors import Vectors

# How far given vectors may be from the encoder's. Both allow for another device and half precision.
LEAST_COSINE = 0.95
LENGTH_TOLERANCE = 0.05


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
    # NumPy's division gives infinity for a blank text's vector of zeros, where Python's raises.
    return float(np.divide(_length(difference(vector, other)), _length(vector)))


def _length(vector: Vectors) -> float:
    return float(np.linalg.norm(vector.astype(float)))


def stream_name(text: str, vector: Vectors) -> str:
    """The key that seeds a row's sampling: its text, or else a hash of its unpadded vector."""
    return text or sha256(vector[vector.any(axis=-1)].tobytes()).hexdigest()


def joined(parts: Sequence[Vectors]) -> Vectors:
    """Concatenate batches of vectors. Per-token vectors are padded with zeros to one length."""
    if parts[0].ndim == 3:
        longest = max(part.shape[1] for part in parts)
        parts = [np.pad(part, [(0, 0), (0, longest - part.shape[1]), (0, 0)]) for part in parts]
    return np.concatenate(parts)


def measure_fits(given: Vectors, encoded: Vectors) -> list[list[float]]:
    """For each given vector: its length, that of the encoder's for its text, and their cosine."""
    return [
        [_length(one), _length(other), cosine(one, other)]
        for one, other in zip(given, encoded, strict=True)
    ]


def vector_notices(file: str, fits: Sequence[list[float]]) -> list[str]:
    """Warnings that the file's vectors are rescaled, or are not those of their texts."""
    lengths, encoded_lengths, cosines = np.array(fits).T
    strays = cosines < LEAST_COSINE
    notices = []
    if np.median(abs(lengths / encoded_lengths - 1)) > LENGTH_TOLERANCE:
        normalised = np.allclose(lengths, 1, atol=0.01)
        if normalised or not strays.any():  # an unrelated vector's length says nothing more
            notices.append(
                f"The vectors in {file} look {'normalised' if normalised else 'rescaled'}: their "
                f"median length is {np.median(lengths):.3g}, and that of the encoder's own is "
                f"{np.median(encoded_lengths):.3g}. They are decoded as given. The decoder depends "
                "on length, so give `vectors.file` the vectors as the encoder made them."
            )
    if strays.any():
        notices.append(
            f"{strays.sum():,} of the {len(fits):,} vectors in {file} don't match their texts' "
            f"own: their median cosine is {np.median(cosines[strays]):.2f}, and the first is row "
            f"{strays.argmax() + 1}. Unless you edited them, they may be another encoder's, or in "
            "another order than `vectors.texts`. They are decoded as given."
        )
    return notices
