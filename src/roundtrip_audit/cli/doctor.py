"""The `doctor` command's checks of whether this machine is ready for these settings."""

import os
import platform
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import requests

from roundtrip_audit.codecs import open_codec
from roundtrip_audit.codecs.sonar.weights import gb_to_download
from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.hardware import free_gb
from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import cache_folder
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.plugins.parts import is_own, shown_name
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.stages import inputs, jobs_to_the_report
from roundtrip_audit.stages.preflight import check_settings

MODELS_AND_RESULTS_GB = 3
NO_SONAR = "`make demo`, the other codecs and `pairs: FILE` work without SONAR."
TRIAL_SENTENCE = "The bridge opened in 1932."


class Finding(NamedTuple):
    subject: str
    state: str
    mend: str | None = None  # None when all is well


def examine(config: Config) -> Iterator[Finding]:
    packages = ("roundtrip-audit", "snakemake", "torch", "transformers")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    yield Finding("versions", f"Python {platform.python_version()}, {versions}")
    yield _attempt("settings", "Mend that setting.", _settings, config)
    yield _attempt("device", "Change `device`, or install its driver.", _device, config)
    for system in () if config.pairs else config.each_system.values():
        yield from _codec(system)
    yield _disk(config.out, MODELS_AND_RESULTS_GB, "change `out`")
    mend = "Mend that, or choose another `backend`; docs/judges.md has recipes."
    yield _attempt("judge", mend, _judge, config.judge, config.assumed_language)
    if config.second_judge:
        yield _attempt("second judge", mend, _judge, config.second_judge, config.assumed_language)


def _codec(config: Config) -> Iterator[Finding]:
    if is_own(config.codec):
        yield _attempt("codec", "Mend that, or change `codec`.", _trial, config)
    elif config.codec == "sonar":
        mend = "Install the extra `sonar-space`, or set `sonar.engine: native`."
        yield _attempt("sonar-space", mend, _sonar_space, config.sonar)
        mend = f"Put the three files in a folder and name it in `sonar.weights`. {NO_SONAR}"
        yield _attempt("weights", mend, _weights, config.sonar)
        with suppress(AuditError):  # the finding above has named it
            if needed := gb_to_download(config.sonar.weights, config.sonar.decoder):
                yield _disk(cache_folder(), round(needed, 1), "set FAIRSEQ2_CACHE_DIR")
    else:
        mend = f"Check the names under `{config.codec}`, and that huggingface.co can be reached."
        yield _attempt("codec", mend, _models, config)


def _attempt(subject: str, mend: str, check: Callable[..., str], *arguments: Any) -> Finding:
    try:
        return Finding(subject, check(*arguments))
    except AuditError as error:
        return Finding(subject, str(error), mend)


def _settings(config: Config) -> str:
    named: inputs.Sources = [*config.pairs_files]
    for job in jobs_to_the_report(config):
        check_settings(config, job)
        named += inputs.job_files(config, job)
    for system in () if config.pairs else config.each_system.values():
        named += inputs.codec_files(system)
    for source in filter(None, named):
        locate(str(source))
    return "valid, and every file that they name is there"


def _device(config: Config) -> str:
    from roundtrip_audit.models.loading import pick_device

    return f"{pick_device(config.device)}, {os.cpu_count()} CPU cores"


def _sonar_space(settings: SonarSettings) -> str:
    from roundtrip_audit.codecs.sonar.reference import import_problem

    if problem := import_problem():
        engine, own_weights = settings.engine, settings.weights or settings.decoder
        if engine == "sonar-space" or (engine == "auto" and own_weights):
            raise AuditError(problem)
        return f"not available ({problem}), so the native engine will run"
    return ", ".join(f"{name} {version(name)}" for name in ("sonar-space", "fairseq2", "fairseq2n"))


def _weights(settings: SonarSettings) -> str:
    missing = [path for path in settings.paths.values() if not path.exists()]
    if not missing:
        return "all three files are present"
    url = settings.url_of(missing[0])
    try:
        requests.head(url, timeout=5, allow_redirects=True).raise_for_status()
    except requests.RequestException:
        raise AuditError(f"not downloaded yet, and {url} can't be reached") from None
    size = gb_to_download(settings.weights, settings.decoder)
    return f"will be downloaded on the first run ({size:.1f} GB)"


def _disk(folder: Path, needed: float, alternative: str) -> Finding:
    free = free_gb(folder)
    mend = f"Free {needed:g} GB there, or {alternative}." if free < needed else None
    return Finding("disk", f"{free:.0f} GB free for {folder}", mend)


def _models(config: Config) -> str:
    revisions = open_codec(config).describe()["revisions"]
    return ", ".join(f"{name} at {revision[:7]}" for name, revision in revisions.items())


def _trial(config: Config) -> str:
    codec = open_codec(config)
    codec.decode([TRIAL_SENTENCE], vectors := codec.encode([TRIAL_SENTENCE]))
    return f"{shown_name(config.codec)} takes a sentence to {vectors.size} numbers and back"


def _judge(settings: JudgeSettings, language: str) -> str:
    if settings.backend == "given":
        return "the pairs file's own labels"
    return open_judge(settings, load_rubric(settings.rubric), "cpu", language).probe()
