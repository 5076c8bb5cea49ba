"""Getting SONAR's files ready: downloading them, verifying them and recording their checks."""

import logging
import time
import zipfile
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from filelock import FileLock

from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.hardware import need_room, this_machine
from roundtrip_audit.config.paths import package_digest
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import cache_folder, stock_files, weight_paths
from roundtrip_audit.errors import AuditError
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.artifacts import read_artifact, write_artifact, write_text
from roundtrip_audit.store.hashing import file_sha256, user_cache

ARITHMETIC = ("torch", "numpy", "sentencepiece", "sonar-space", "fairseq2", "fairseq2n")
CONNECT_AND_READ_SECONDS = (5, 20)
GB = {"tokenizer": 0.01, "encoder": 3.09, "decoder": 3.5}  # four bytes a parameter, rounded up
LICENCE = (
    "SONAR's text encoder and decoder are Meta's, under CC BY-NC 4.0: non-commercial use only. "
    "See https://github.com/facebookresearch/SONAR/blob/main/LICENSE.md"
)

log = logging.getLogger(__name__)


def prepare_weights(config: Config, folder: Path) -> None:
    """Write the weights' hashes, the engine to use and each check's outcome into a folder."""
    settings = config.sonar
    log.info(LICENCE)
    paths = settings.paths
    if settings.weights is None:
        need_room(cache_folder(), gb_to_download(None, settings.decoder), "set FAIRSEQ2_CACHE_DIR")
    download_missing(settings)
    hashes = {role: file_sha256(path) for role, path in paths.items()}
    stock = stock_files(settings.decoder)
    differing = [role for role in stock if stock[role].sha256 not in (None, hashes[role])]
    if differing and settings.weights is None:
        raise AuditError(
            f"{paths[differing[0]]} does not have the SHA-256 of Meta's file. Delete it to "
            "download it again, or name a folder in `sonar.weights` to use other weights."
        )
    official = set(differing) <= {"decoder"}  # the report names a differing decoder by its hash
    record: Json = {"sha256": hashes, "official": official}
    passed = _record_of_checks(config, record)
    try:
        checks = read_artifact(passed, "checks")["checks"]
        log.info("These weights have passed their checks on this machine, as %s records", passed)
    except AuditError:
        # PyTorch is imported late, so that missing weights are reported within seconds.
        from roundtrip_audit.codecs.sonar.engines import run_checks

        checks = run_checks(settings, config.device, official)
        if has_passed(checks, settings):
            with suppress(OSError):  # a cluster's nodes may have no writable home
                write_artifact(passed, "checks", checks=checks)
    write_artifact(folder / config.layout.weights.name, "weights", **record, **checks)


def _record_of_checks(config: Config, weights: Json) -> Path:
    """The file that records passed checks, named by a digest of all that could change them."""
    versions = [each.version for name in ARITHMETIC for each in distributions(name=name)]
    asked = config.sonar.engine, bool(config.sonar.decoder), config.device
    name = digest(weights, asked, this_machine(), versions, package_digest())
    return cache_folder() / "roundtrip-audit-checks" / f"{name}.json"


def has_passed(checks: Json, settings: SonarSettings) -> bool:
    fell_back = settings.engine == "auto" and checks["engine"]["name"] != "native"
    return not (
        fell_back or checks["self_check"]["faults"] or any(checks["device_trials"].values())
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


def download(url: str, target: Path, sha256: str | None) -> None:
    """Download a file, resuming any earlier try. It gets its name only once it is complete."""
    # fairseq2 takes any file in the target's folder for the asset, so work beside that folder.
    partial = target.parent.with_name(f"{target.parent.name}-{target.name}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(partial.with_suffix(".lock")):
        if target.exists():
            return
        partial.touch()
        furthest = partial.stat().st_size
        while problem := _continue(url, partial):
            if partial.stat().st_size <= furthest:
                raise AuditError(f"{url} can't be downloaded: {problem}")
            furthest = partial.stat().st_size
            time.sleep(0.2)
        if sha256 and (actual := file_sha256(partial)) != sha256:
            partial.unlink()
            raise AuditError(f"{url} arrived with SHA-256 {actual}, not {sha256}")
        target.parent.mkdir(exist_ok=True)
        partial.replace(target)


def _continue(url: str, partial: Path) -> str | None:
    """Fetch the rest of the file. Returns what went wrong, if anything did."""
    import requests  # every job imports this module, and few download

    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(
            url, headers=headers, stream=True, timeout=CONNECT_AND_READ_SECONDS
        ) as response:
            if response.status_code == 416:  # nothing lies past what we have
                if response.headers.get("Content-Range") == f"bytes */{have}":
                    return None
                partial.write_bytes(b"")
            response.raise_for_status()
            have = have if response.status_code == 206 else 0
            rest = int(response.headers.get("Content-Length", 0))
            total = rest and have + rest
            name = url.rsplit("/", 1)[-1]
            with (
                partial.open("ab" if have else "wb") as file,
                Progress(f"Downloading {name}", total, done=have, in_bytes=True) as progress,
            ):
                for chunk in response.iter_content(1 << 16):
                    progress.advance(file.write(chunk))
    except requests.HTTPError as error:
        return f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        return f"no connection, or it broke off ({type(error).__name__})"
    return None
