"""Reading any number of a user's vectors in batches, so that memory stays bounded."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.vectors import Vectors, as_float32, as_rows, check_rows, load_vectors

BATCH = 1024
SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")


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
