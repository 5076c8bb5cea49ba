"""Checking that a user's vectors match those that the encoder gives their texts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roundtrip_audit.codecs.vectors import cosine
from roundtrip_audit.readers.vectors import Vectors

# Both tolerances allow for another device, and for vectors saved at half precision.
LEAST_COSINE = 0.95
LENGTH_TOLERANCE = 0.05


class Fit(NamedTuple):
    """How a given vector compares with the one that the encoder gives its text."""

    length: float
    encoded_length: float
    cosine: float


def measure_fits(given: Vectors, encoded: Vectors) -> list[Fit]:
    return [
        Fit(_length(one), _length(other), cosine(one, other))
        for one, other in zip(given, encoded, strict=True)
    ]


def vector_notices(file: str, fits: Sequence[Fit]) -> list[str]:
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


def _length(vector: Vectors) -> float:
    return float(np.linalg.norm(vector.astype(float)))
