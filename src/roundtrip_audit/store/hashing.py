"""Fingerprints of files, which depend on their whole content and on nothing else."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.records import digest
from roundtrip_audit.store.artifacts import write_text

WORTH_REMEMBERING = 1 << 20  # bytes


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def file_sha256(path: Path) -> str:
    """The file's SHA-256. A large file's hash is cached until the file changes."""
    stat = path.stat()
    # Unlike the modification time, the change time can't be set back by a program.
    state = digest(str(path.resolve()), stat.st_ino, stat.st_size, stat.st_ctime_ns)
    remembered = user_cache() / "roundtrip-audit" / "sha256" / state
    with suppress(OSError):
        return remembered.read_text()
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if stat.st_size >= WORTH_REMEMBERING:
        with suppress(OSError):  # a cluster's nodes may have no writable home
            write_text(remembered, sha256)
    return sha256


def folder_digest(folder: Path) -> str:
    """A digest of the files directly inside a folder, such as a model's."""
    return digest([file_sha256(file) for file in sorted(folder.iterdir()) if file.is_file()])
