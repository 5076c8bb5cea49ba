"""A user's matrix of sentence vectors, checked before any model sees it."""

import pickle
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roundtrip_audit.errors import AuditError

# (sentences, width), or (sentences, tokens, width) with rows of zeros after each sentence's last.
Vectors = NDArray[np.float32]

BATCH = 1024
SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")


def read_vectors(path: Path, rows: int, width: int) -> Vectors:
    content = load_vectors(path)
    if isinstance(content, dict) and len(content) != 1:
        content = _fitting_entry(content, (rows, width), path)
    array = as_rows(content, str(path))
    if array.shape != (rows, width):
        raise AuditError(
            f"{path} has shape {array.shape}; {rows} texts and a decoder of width {width} "
            f"need ({rows}, {width})"
        )
    if array.dtype.kind != "f":
        raise AuditError(f"{path} holds {array.dtype} values, not floating-point ones")
    vectors = as_float32(array)
    check_rows([vectors], str(path))
    return vectors


def as_rows(content: Any, name: str) -> NDArray[Any]:
    """Give an array, a tensor, a list of them or a dict of one as an array with a vector a row."""
    if isinstance(content, dict) and len(content) == 1:
        (content,) = content.values()
    array = np.empty((0, 0)) if isinstance(content, list) and not content else _matrix(content)
    if array is None or array.dtype.kind not in "fiu":
        found = f"a {type(content).__name__}" if array is None else f"{array.dtype} values"
        raise AuditError(
            f"{name} holds {found}; it must be one array or tensor of numbers, a vector a row, "
            "or a list of vectors of one width"
        )
    return array


def as_float32(array: NDArray[Any]) -> Vectors:
    with np.errstate(over="ignore"):  # `check_rows` names the row
        return np.array(array, np.float32, order="C")


def check_rows(batches: Iterable[Vectors], name: str) -> None:
    """Refuse vectors if any row is not finite, or is all zeros."""
    not_finite, zeros, start = [], [], 1
    for batch in batches:
        within_a_row = tuple(range(1, batch.ndim))
        not_finite += list(start + np.flatnonzero(~np.isfinite(batch).all(within_a_row)))
        zeros += list(start + np.flatnonzero(~batch.any(within_a_row)))
        start += len(batch)
    if rows := not_finite or zeros:
        fault = "holds NaN or infinity" if not_finite else "is all zeros, so no text stands for it"
        raise AuditError(f"{name}, row {rows[0]}: {fault} ({len(rows)} such rows)")


def _fitting_entry(entries: dict[Any, Any], shape: tuple[int, int], path: Path) -> Any:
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
        tensor = content.detach().cpu()
        content = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    if not isinstance(content, np.ndarray):
        return None
    as_decoded = content.ndim == 3 and content.shape[1] == 1  # as SONAR's decoder takes them
    return content[:, 0] if as_decoded else np.atleast_2d(content)


def load_vectors(path: Path) -> Any:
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


class VectorBatches:
    """Batches of vectors from a file, array or tensor. All are checked before any is yielded."""

    def __init__(self, given: Any) -> None:
        path = Path(given).expanduser() if isinstance(given, str | PathLike) else None
        self.name, self.array = str(path or "`vectors`"), None
        if not (path and path.suffix == ".npy"):
            self.array = as_rows(load_vectors(path) if path else given, self.name)
        self.shape = self._rows().shape
        check_rows(self, self.name)

    def __iter__(self) -> Iterator[Vectors]:
        for start in range(0, self.shape[0], BATCH):
            yield as_float32(self._rows()[start : start + BATCH])

    def need_shape_of(self, encoded: Vectors | None) -> None:
        """Refuse rows that differ in kind or width from those that the codec encoded."""
        if encoded is None or not self.shape[0]:
            return
        if (len(self.shape), self.shape[-1]) != (encoded.ndim, encoded.shape[-1]):
            wanted = f"(rows, {'tokens, ' * (encoded.ndim - 2)}{encoded.shape[-1]})"
            raise AuditError(f"{self.name} has shape {self.shape}, and this codec takes {wanted}")

    def _rows(self) -> Any:
        if self.array is not None:
            return self.array
        try:  # mapped anew for each batch, since a map holds on to every page that was read
            return as_rows(np.lib.format.open_memmap(self.name, "r"), self.name)
        except (OSError, ValueError, EOFError) as error:
            raise AuditError(f"{self.name} can't be read as a NumPy array: {error}") from None
