"""Reading any number of a user's vectors in batches, so that memory stays bounded."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.vectors import Vectors, _load, _matrix

BATCH = 1024
SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")


class VectorBatches:
    """Batches of vectors from a file, array or tensor. All are checked before any is yielded."""

    def __init__(self, given: Any) -> None:
        self.path = Path(given).expanduser() if isinstance(given, str | PathLike) else None
        self.name, self.array = str(self.path or "`vectors`"), None
        if not (self.path and self.path.suffix == ".npy"):
            self.array = self._as_rows(_load(self.path) if self.path else given)
        self.shape = self._rows().shape
        for start, batch in zip(range(0, self.shape[0], BATCH), self, strict=True):
            flat = batch.reshape(len(batch), -1)
            for fault, found in [
                ("holds NaN or infinity", ~np.isfinite(flat).all(axis=1)),
                ("is all zeros, so no text stands for it", ~flat.any(axis=1)),
            ]:
                if found.any():
                    raise AuditError(f"{self.name}, row {start + found.argmax() + 1}: {fault}")

    def __iter__(self) -> Iterator[Vectors]:
        for start in range(0, self.shape[0], BATCH):
            with np.errstate(over="ignore"):
                batch = np.array(self._rows()[start : start + BATCH], np.float32, order="C")
            yield batch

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
            return self._as_rows(np.lib.format.open_memmap(self.name, "r"))
        except (OSError, ValueError, EOFError) as error:
            raise AuditError(f"{self.name} can't be read as a NumPy array: {error}") from None

    def _as_rows(self, content: Any) -> Any:
        if isinstance(content, dict) and len(content) == 1:
            (content,) = content.values()
        if isinstance(content, list) and not content:
            return np.empty((0, 0))
        array = _matrix(content.detach().cpu() if hasattr(content, "detach") else content)
        if array is None or array.dtype.kind not in "fiu":
            raise AuditError(f"{self.name} must be one array or tensor of numbers, a vector a row")
        return array
