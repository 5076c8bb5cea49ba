"""Digests that stay the same across machines, folders and Python versions."""

import hashlib
import json
from pathlib import Path

from roundtrip_audit.paths import PACKAGE


def digest(*values: object) -> str:
    """16 hex digits of the SHA-256 of JSON values. Stored keys depend on this exact form."""
    canonical = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def seed_from(*values: object) -> int:
    return int(digest(*values), 16) >> 1  # torch's seeds are signed


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checkpoint_digest(path: Path) -> str:
    """Tell multi-gigabyte checkpoints apart without reading them.

    A PyTorch file is a zip archive, which ends with the checksum of every tensor. Other formats
    have none, so stretches are read from all through the file.
    """
    size, stretch, sha = path.stat().st_size, 1 << 18, hashlib.sha256()
    with path.open("rb") as file:
        for start in [*range(0, size, max(size // 16, stretch)), max(size - stretch, 0)]:
            file.seek(start)
            sha.update(file.read(stretch))
    return digest(size, sha.hexdigest())


def code_digest(*patterns: str) -> str:
    """Of the package's own files that match, by content alone."""
    files = sorted({file for pattern in patterns for file in PACKAGE.glob(pattern)})
    return digest(list(map(file_sha256, files)))
