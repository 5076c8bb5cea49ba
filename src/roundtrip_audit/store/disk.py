"""The room that is left on a folder's disk."""

import os
import shutil
from pathlib import Path

from roundtrip_audit.errors import AuditError


def free_gb(folder: Path) -> float:
    existing = next(filter(Path.exists, (folder.absolute(), *folder.absolute().parents)))
    return shutil.disk_usage(existing).free / 1e9


def need_to_write(folder: Path) -> None:
    if folder.exists() and not os.access(folder, os.W_OK):
        raise AuditError(f"{folder} is read-only. Make it writable, or choose another `out`.")


def need_room(folder: Path, needed: float, alternative: str) -> None:
    if (free := free_gb(folder)) < needed:
        raise AuditError(
            f"The disk of {folder} has {free:.2f} GB free, and this run needs {needed:.2f}. "
            f"Make room, or {alternative}."
        )
