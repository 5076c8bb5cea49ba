"""A user's matrix of sentence vectors, checked before any model sees it."""

import pickle
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundtrip_audit.errors import AuditError

# (sentences, width), or (sentences, tokens, width) with rows of zeros after each sentence's last.
Vectors = NDArray[np.float32]


def read_vectors(path: Path, rows: int, width: int) -> Vectors:
    content = _load(path)
    if isinstance(content, dict):
        content = _only_entry(content, (rows, width), path)
    if (array := _matrix(content)) is None:
        kind = type(content).__name__
        raise AuditError(f"{path} holds a {kind}, not a tensor or a list of vectors of one width")
    if array.shape != (rows, width):
        raise AuditError(
            f"{path} has shape {array.shape}; {rows} texts and a decoder of width {width} "
            f"need ({rows}, {width})"
        )
    if array.dtype.kind != "f":
        raise AuditError(f"{path} holds {array.dtype} values, not floating-point ones")
    with np.errstate(over="ignore"):
        vectors = array.astype(np.float32)
    for fault, found in [
        ("holds NaN or infinity", ~np.isfinite(vectors).all(axis=1)),
        ("is all zeros, so it has no cosine", ~vectors.any(axis=1)),
    ]:
        if found.any():
            raise AuditError(f"{path}, row {found.argmax() + 1}: {fault} ({found.sum()} such rows)")
    return vectors


def _only_entry(entries: dict[Any, Any], shape: tuple[int, int], path: Path) -> Any:
    if len(entries) == 1:
        return next(iter(entries.values()))
    arrays = {name: _matrix(entry) for name, entry in entries.items()}
    fitting = [
        name
        for name, array in arrays.items()
        if array is not None and array.shape == shape and array.dtype.kind == "f"
    ]
    if len(fitting) == 1:
        return arrays[fitting[0]]
    names = ", ".join(f"{name!r:.40}" for name in (fitting or list(entries))[:12])
    if fitting:
        raise AuditError(f"{path}: {names} could each be the vectors; keep one tensor")
    raise AuditError(
        f"{path} has no floating-point tensor of shape {shape}; found {names or 'nothing'}"
    )


def _matrix(content: Any) -> NDArray[Any] | None:
    """Stack a tensor, or a list of vectors or batches, into rows. Anything else gives None."""
    if isinstance(content, list | tuple) and content:
        if all(isinstance(value, int | float) for value in content):
            return np.array([content])
        parts = [part for item in content if (part := _matrix(item)) is not None]
        stackable = len(parts) == len(content) and len({part.shape[1:] for part in parts}) == 1
        return np.concatenate(parts) if stackable else None
    if hasattr(content, "detach"):  # a tensor; `isinstance` would import torch for a .npy file
        content = (content.detach().float() if content.is_floating_point() else content).numpy()
    if not isinstance(content, np.ndarray):
        return None
    as_decoded = content.ndim == 3 and content.shape[1] == 1  # as SONAR's decoder takes them
    return content[:, 0] if as_decoded else np.atleast_2d(content)


def _load(path: Path) -> Any:
    if path.suffix in (".npy", ".npz"):
        try:
            with path.open("rb") as file:
                content = np.load(file, allow_pickle=False)
                return content if isinstance(content, np.ndarray) else dict(content)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise AuditError(f"{path} is not a plain NumPy array: {error}") from None
    if path.suffix not in (".safetensors", ".pt", ".pth"):
        raise AuditError(f"{path}: vectors must be in a .npy, .npz, .safetensors or .pt file")

    import safetensors.torch
    import torch

    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_numpy_parts()):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise AuditError(f"{path} holds more than tensors; save the tensor alone") from None
    except (OSError, RuntimeError, EOFError, safetensors.SafetensorError) as error:
        raise AuditError(f"{path} can't be read: {error}") from None


def _numpy_parts() -> list[Any]:
    """The classes that unpickling needs for NumPy arrays of numbers or strings, but not objects."""
    rebuild = np.empty(0).__reduce__()[0]
    kinds = [type(np.dtype(code)) for code in ("f2", "f4", "f8", "i4", "i8", "U")]
    return [rebuild, (rebuild, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype, *kinds]
