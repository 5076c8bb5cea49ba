"""Getting SONAR's files, checking Meta's against known answers, and trying the device."""

import logging

from roundtrip_audit.codecs.sonar.weights import LICENCE, download_missing
from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.files.hashing import file_sha256
from roundtrip_audit.files.notices import NOTE
from roundtrip_audit.files.sonar_files import stock_files
from roundtrip_audit.records import Json

log = logging.getLogger(__name__)


def prepare_weights(config: Config) -> None:
    """Writes the weights' hashes, the engine to use and the outcome of each check."""
    settings = config.sonar
    log.info(LICENCE, extra=NOTE)
    paths = settings.paths
    if settings.weights is None:
        download_missing(settings)
    hashes = {role: file_sha256(path) for role, path in paths.items()}
    stock = stock_files(settings.decoder)
    differing = [role for role in stock if stock[role].sha256 not in (None, hashes[role])]
    if differing and settings.weights is None:
        raise AuditError(
            f"{paths[differing[0]]} does not have the SHA-256 of Meta's file. Delete it to "
            "download it again, or name a folder in `sonar.weights` to use other weights."
        )
    # PyTorch comes late, so that weights that can't be had are reported within seconds.
    from roundtrip_audit.codecs.sonar.checkpoint import check_decoder
    from roundtrip_audit.codecs.sonar.engines import choose_engine, place_engine

    if settings.decoder:
        check_decoder(paths["decoder"], paths["encoder"])
    official = set(differing) <= {"decoder"}  # which the report names by its own hash
    engine, reason = choose_engine(settings.engine, paths, official and not settings.decoder)
    log.info("Taking the %s engine: %s", engine, reason)
    _, trials = place_engine(engine, paths, config.device, {})
    write_artifact(
        config.layout.weights,
        "weights",
        sha256=hashes,
        official=official,
        engine={"name": engine, "reason": reason},
        device_trials=trials,
        self_check=_check(engine, settings) if official else {"status": "not run", "faults": []},
    )


def _check(engine: str, settings: SonarSettings) -> Json:
    from roundtrip_audit.codecs.sonar.engines import open_engine
    from roundtrip_audit.codecs.sonar.known_answers import self_check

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
