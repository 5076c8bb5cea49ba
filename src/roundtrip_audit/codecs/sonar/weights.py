"""Downloading Meta's SONAR files."""

import zipfile
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.codecs.sonar.download import download
from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.sonar_files import cache_folder, stock_files, weight_paths
from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.hashing import file_sha256, user_cache

GB = {"tokenizer": 0.01, "encoder": 3.09, "decoder": 3.5}  # four bytes a parameter, rounded up
LICENCE = (
    "SONAR's text encoder and decoder are Meta's, under CC BY-NC 4.0: non-commercial use only. "
    "See https://github.com/facebookresearch/SONAR/blob/main/LICENSE.md"
)


def gb_to_download(folder: Path | None, decoder: str | None) -> float:
    """The size of the files that the cache lacks, less any part already downloaded."""
    paths = weight_paths(folder, decoder)
    missing = {role: path for role, path in paths.items() if not path.exists()}
    partials = (
        file for path in missing.values() for file in cache_folder().glob(f"*{path.name}.partial")
    )
    return sum(GB[role] for role in missing) - sum(file.stat().st_size for file in partials) / 1e9


def download_missing(settings: SonarSettings) -> None:
    """Download any of SONAR's three files that is missing, and refuse a damaged checkpoint."""
    stock = stock_files(settings.decoder)
    try:
        for role, path in settings.paths.items():
            if not path.exists():
                download(settings.url_of(path), path, stock[role].sha256)
    except AuditError as error:
        names = ", ".join(file.name for file in stock.values())
        raise AuditError(
            f"{error}. Run again to resume, or put {names} in a folder and name it in "
            "`sonar.weights`. `make demo` runs the same pipeline without SONAR."
        ) from None
    for role in ("encoder", "decoder"):
        _refuse_damage(settings.paths[role])


def _refuse_damage(path: Path) -> None:
    """Verify a checkpoint's zip checksums, which PyTorch ignores. A pass is cached on disk."""
    passed = user_cache() / "roundtrip-audit" / "intact" / file_sha256(path)
    if passed.exists() or not zipfile.is_zipfile(path):  # PyTorch's older format has no checksums
        return
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as checkpoint:
        if checkpoint.testzip() is None:
            with suppress(OSError):  # a cluster's nodes may have no writable home
                write_text(passed, "")
            return
    raise AuditError(f"{path} is damaged. Delete it to download it again, or put back a good copy.")
