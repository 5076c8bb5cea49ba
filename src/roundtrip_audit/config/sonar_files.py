"""Where SONAR's three files are: in the user's folder, or in fairseq2's cache."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.hashing import user_cache

STOCK_URL = "https://dl.fbaipublicfiles.com/SONAR"


@dataclass(frozen=True)
class WeightFile:
    name: str
    sha256: str | None  # of Meta's file; none is published for the basic decoder


FILES = {
    "tokenizer": WeightFile(
        "sentencepiece.source.256000.model",
        "14bb8dfb35c0ffdea7bc01e56cea38b9e3d5efcdcb9c251d6b40538e1aab555a",
    ),
    "encoder": WeightFile(
        "sonar_text_encoder.pt",
        "b46ffc66abd0519ce6693797eaf8b15da9011159eae18d99900c273a54208bf7",
    ),
    "decoder": WeightFile("sonar_text_decoder.pt", None),
}
# From sonar-space's card text_sonar_finetuned_decoder: the basic architecture. The hash is from
# the file's page on Hugging Face.
FINETUNED = "finetuned"
FINETUNED_FILE = WeightFile(
    "finetuned_decoder.pt", "6e37dadb530f093571d39679b41ba9abee74b8c677bf7b4dbe9e576fc32116ba"
)


def stock_files(decoder: str | None) -> dict[str, WeightFile]:
    """The files that go by Meta's names, by role: all three, unless `decoder` is a path."""
    if decoder == FINETUNED:
        return FILES | {"decoder": FINETUNED_FILE}
    return {role: file for role, file in FILES.items() if role != "decoder" or not decoder}


def weight_paths(folder: Path | None, decoder: str | None = None) -> dict[str, Path]:
    names = {role: file.name for role, file in stock_files(decoder).items()}
    if folder is None:
        paths = {role: _cached(name) for role, name in names.items()}
    else:
        paths = {role: folder.expanduser() / name for role, name in names.items()}
        if missing := [path.name for path in paths.values() if not path.is_file()]:
            raise AuditError(f"sonar.weights: {folder} lacks {', '.join(missing)}")
    if decoder and decoder != FINETUNED:
        paths["decoder"] = Path(decoder).expanduser()
        if not paths["decoder"].is_file():
            raise AuditError(f"sonar.decoder: {decoder} is neither `{FINETUNED}` nor a file")
    return paths


def cache_folder() -> Path:
    return Path(os.environ.get("FAIRSEQ2_CACHE_DIR") or user_cache() / "fairseq2/assets")


def _cached(name: str) -> Path:
    """The path of a file in fairseq2's cache (assets/download_manager.py), so we share its copy."""
    return cache_folder() / hashlib.sha1(f"{STOCK_URL}/{name}".encode()).hexdigest()[:24] / name
