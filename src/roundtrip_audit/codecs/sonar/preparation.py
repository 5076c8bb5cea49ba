"""Getting SONAR's files, checking Meta's against known answers, and trying the device."""

import logging
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from roundtrip_audit.codecs.sonar.weights import LICENCE, download_missing, gb_to_download
from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.hardware import this_machine
from roundtrip_audit.config.paths import package_digest
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import cache_folder, stock_files
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.cache import keeping_models
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.disk import need_room
from roundtrip_audit.store.hashing import file_sha256

ARITHMETIC = ("torch", "numpy", "sentencepiece", "sonar-space", "fairseq2", "fairseq2n")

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
    memory = _memory(config, record)
    try:
        checks = read_artifact(memory, "checks")["checks"]
        log.info("These weights have passed their checks on this machine, as %s records", memory)
    except AuditError:
        checks = _run_checks(config, official)
        if has_passed(checks, settings):
            with suppress(OSError):  # a cluster's nodes may have no writable home
                write_artifact(memory, "checks", checks=checks)
    write_artifact(folder / config.layout.weights.name, "weights", **record, **checks)


def _memory(config: Config, weights: Json) -> Path:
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


def _run_checks(config: Config, official: bool) -> Json:
    settings, paths = config.sonar, config.sonar.paths
    # PyTorch is imported late, so that missing weights are reported within seconds.
    from roundtrip_audit.codecs.sonar.checkpoint import check_decoder
    from roundtrip_audit.codecs.sonar.engines import choose_engine, place_engine

    if settings.decoder:
        check_decoder(paths["decoder"], paths["encoder"])
    engine, reason = choose_engine(settings.engine, paths, official and not settings.decoder)
    log.info("Taking the %s engine: %s", engine, reason)
    _, trials = place_engine(engine, paths, config.device, {})
    return {
        "engine": {"name": engine, "reason": reason},
        "device_trials": trials,
        "self_check": _check(engine, settings) if official else {"status": "not run", "faults": []},
    }


def _check(engine: str, settings: SonarSettings) -> Json:
    from roundtrip_audit.codecs.sonar.engines import open_engine
    from roundtrip_audit.codecs.sonar.known_answers import self_check

    with keeping_models():
        faults = self_check(open_engine(engine, settings.paths), decoder=not settings.decoder)
    if faults and not settings.ignore_failed_self_check:
        raise AuditError(
            f"SONAR failed its known-answer check: {'; '.join(faults)}. To carry on anyway, set "
            "`sonar.ignore_failed_self_check: true`; the report will say so."
        )
    passed = (
        "passed by the encoder; the decoder has no known answers" if settings.decoder else "passed"
    )
    return {"status": "failed" if faults else passed, "faults": faults}
