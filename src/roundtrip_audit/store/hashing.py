"""Fingerprints of files, by their content, and of models, by their pinned commit."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.records import digest
from roundtrip_audit.store.artifacts import write_text

WORTH_REMEMBERING = 1 << 20  # bytes

PINS = {
    "HuggingFaceTB/SmolLM3-3B": "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli": (
        "b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7"
    ),
    "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7": (
        "b5113eb38ab63efdd7f280f8c144ea8b13f978ce"
    ),
    "cross-encoder/nli-MiniLM2-L6-H768": "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
    "cross-encoder/nli-deberta-v3-base": "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "facebook/bart-base": "aadd2ab0ae0c8268c7c9693540e9904811f36177",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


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


def pinned(name: str) -> tuple[str, str]:
    """The repository and the revision that NAME or NAME@REVISION stands for."""
    repository, _, revision = name.partition("@")
    return repository, revision or PINS.get(repository, "main")


def model_fingerprint(name: str) -> str:
    """Identify a model: by name and revision on the hub, or by content for a local folder."""
    return folder_digest(Path(name)) if Path(name).is_dir() else "@".join(pinned(name))
