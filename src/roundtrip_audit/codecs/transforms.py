"""Changing vectors before they are decoded: by noise, by rounding, or by a user's function."""

from collections.abc import Sequence

import numpy as np

from roundtrip_audit.codecs.own import checked_vectors
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import NOISE, QUANTISE, TRUE_VECTOR, Transform
from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import blamed_on, fault, load_part
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import digest
from roundtrip_audit.store.artifacts import read_artifact


def study_vectors(config: Config, codec: Codec, transform: str | None) -> Vectors:
    """The vectors that the study decoded under the transform of this name, in order."""
    texts = [row["text"] for row in read_artifact(config.layout.corpus, "corpus")["rows"]]
    if transform == TRUE_VECTOR:
        return codec.encode(texts)
    vectors, known = np.load(config.layout.vectors), {t.name: t for t in config.every_transform}
    if not transform:
        return vectors
    if transform not in known:
        raise AuditError(f"The study's settings no longer have {transform}; run it to its end")
    return transformed(known[transform], vectors, texts, config.decoding.seed)


def transformed(transform: Transform, vectors: Vectors, texts: Sequence[str], seed: int) -> Vectors:
    if transform.kind == NOISE:
        return add_noise(vectors, texts, transform.amount or 0, seed)
    result, real = vectors.copy(), vectors.any(axis=-1)  # so every transform sees (rows, width)
    if transform.kind == QUANTISE:
        result[real] = quantise(vectors[real], int(transform.amount or 0))
    else:
        result[real] = _own(transform.kind, vectors[real])
    return result


def add_noise(vectors: Vectors, texts: Sequence[str], size: float, seed: int) -> Vectors:
    """Move each vector by `size` times its length, in a direction drawn once for its text."""
    streams = (np.random.default_rng(int(digest("noise", seed, text), 16)) for text in texts)
    directions = np.stack([stream.standard_normal(vectors.shape[1:]) for stream in streams])
    scale = size * np.linalg.norm(vectors, axis=-1) / np.linalg.norm(directions, axis=-1)
    return (vectors + scale[..., None] * directions).astype(np.float32)


def quantise(vectors: Vectors, bits: int) -> Vectors:
    """Cut each vector's range into 2**bits equal parts, and move values to their part's middle."""
    low, high = vectors.min(axis=1, keepdims=True), vectors.max(axis=1, keepdims=True)
    step = (high - low) / 2**bits
    part = np.minimum((vectors - low) // np.where(step, step, 1), 2**bits - 1)
    return (low + (part + 0.5) * step).astype(np.float32)


def _own(name: str, vectors: Vectors) -> Vectors:
    transform = load_part(name, "transform")
    with blamed_on(name, "transform"):
        returned = transform(vectors)
    result = checked_vectors(returned, len(vectors), name, "transform")
    if result.shape != vectors.shape:
        raise fault(name, "transform", f"returned shape {result.shape} for {vectors.shape}")
    return result
