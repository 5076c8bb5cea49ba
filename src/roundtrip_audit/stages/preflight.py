"""The input checks that run before the first job, so that no mistake waits behind long work."""

import logging
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from roundtrip_audit.config.gates import ROUND_TRIPS, entry_of, usable_gate
from roundtrip_audit.config.hardware import need_room
from roundtrip_audit.config.judges import (
    LOCAL_MODEL,
    MULTILINGUAL_MODEL,
    READS_THE_RUBRIC,
    JudgeSettings,
    need_llm,
)
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.models.hub import revision
from roundtrip_audit.plugins.parts import file_of, find_part, is_own
from roundtrip_audit.plugins.watch import location
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.probes.templates import load_probes
from roundtrip_audit.stages import Job
from roundtrip_audit.stages.inputs import RATERS, answerer_of, gate_of, job_models
from roundtrip_audit.store.artifacts import is_artifact, read_artifact
from roundtrip_audit.store.verdicts import VerdictCache

LEAST_GB = 0.05
FIND_DEVICE = (
    "import sys; from roundtrip_audit.models.loading import pick_device as p; p(sys.argv[1])"
)
NEEDS_A_DECODER = (
    "`vectors` and `transforms` need a codec that decodes vectors, "
    "so they go with neither `codec: translation` nor `pairs`"
)

log = logging.getLogger(__name__)


def check_settings(config: Config, job: Job) -> None:
    """Raise AuditError if the settings don't let this job run. No model or server is contacted."""
    stage, (gate, kind) = job.stage, gate_of(config, job)
    if stage in ("system", "roundtrip") and job.part in config.each_system:
        _check_round_trip(config.each_system[job.part])
    if stage == "weights" and not config.names_a_codec:
        _refuse_a_forgotten_pairs_file(config)
    if stage in RATERS:
        _check_rater(config, RATERS[stage])
    if stage == "analysis":
        load_predictions(config.predictions)
        has_columns = config.pairs or any(one.given_texts for one in config.each_system.values())
        if not has_columns and {name.strip().lower() for name in config.by_columns} - {"source"}:
            raise AuditError(f"`by` is {config.by}, but for a corpus its only choice is 'source'")
    if stage == "probes":
        _check_probes(config)
    in_english = config.assumed_language == ENGLISH
    if stage == "planted" and (config.judge.backend == "given" or not in_english):
        raise AuditError("Planting errors needs English sentences, and a judge other than `given`")
    if stage == "verifier" and not in_english:
        raise AuditError("The verifier's examples are planted by rules that know only English")
    if gate and usable_gate(gate, kind).module == "own":
        file_of(gate)
    if _asks_the_llm(config, job):
        need_llm(config.llm)
    if config.pairs or config.systems:
        needed = f"one codec in place of `{'pairs' if config.pairs else 'systems'}`"
        if stage == "mitigations":
            raise AuditError(f"The mitigations decode again, so they need {needed}")
        if (gate, kind) == ("consistency", ROUND_TRIPS):
            raise AuditError(f"The consistency gate decodes again, so it needs {needed}")


def check_ahead(config: Config, jobs: Sequence[Job], on_this_machine: bool = True) -> None:
    """Raise AuditError if a job lacks valid settings, disk space, a server, a model or a device."""
    for job in jobs:
        check_settings(config, job)
    need_room(config.out, LEAST_GB, "change `out`")
    # A job that has run before is likely to find its work kept, and then needs nothing.
    new = [job for job in jobs if not all(map(Path.exists, job.outputs))]
    for role in dict.fromkeys(RATERS[job.stage] for job in new if job.stage in RATERS):
        _reach_rater(config, role)
    if any(_asks_the_llm(config, job) for job in new):
        from roundtrip_audit.llm import open_transport

        try:
            open_transport(config.llm).probe()
        except AuditError as error:
            _stop_or_warn("llm", error, may_be_cached=config.cache_path.exists())
    for job in new:
        _check_models(config, job)
    if new and on_this_machine and config.device not in ("auto", "cpu"):
        # A child process tries the device, since this one would keep the GPU that it claimed.
        command = [sys.executable, "-c", FIND_DEVICE, config.device]
        if (trial := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise AuditError(trial.stderr.strip().splitlines()[-1].partition("Error: ")[2])


def _asks_the_llm(config: Config, job: Job) -> bool:
    gate, _ = gate_of(config, job)
    return entry_of(gate).module == "reasoning" or answerer_of(config, job) == "llm"


def _check_probes(config: Config) -> None:
    if config.pairs and not config.names_a_codec:
        raise AuditError("Probes go through a codec, and `pairs` are finished; name one in `codec`")
    for system in config.each_system.values():
        if system.every_transform and not system.codec_settings.decodes_vectors:
            raise AuditError(NEEDS_A_DECODER)
    load_probes(config)


def _check_round_trip(config: Config) -> None:
    decodes = not config.pairs and config.codec_settings.decodes_vectors
    if (config.vectors or config.every_transform) and not decodes:
        raise AuditError(NEEDS_A_DECODER)
    most, longest = config.decoding.max_tokens, config.corpus.bins[-1][1]
    if most <= longest and not (config.pairs or config.given_texts or is_own(config.codec)):
        raise AuditError(
            f"decoding.max_tokens is {most}, which would cut the sentences of up to {longest} "
            "tokens that corpus.bins asks for"
        )


def rater_identity(settings: JudgeSettings, language: str) -> object:
    """A value that two raters share if and only if they count as the same rater."""
    if settings.kind == "own":
        return location(settings.backend)
    rubric = load_rubric(settings.rubric).digest if settings.backend in READS_THE_RUBRIC else None
    if settings.kind == "nli" and language != ENGLISH:
        return settings.kind, settings.model or MULTILINGUAL_MODEL
    if settings.backend == "local":
        return settings.backend, settings.model or LOCAL_MODEL, rubric
    return settings.kind, settings.model, settings.base_url, settings.reasoning_effort, rubric


def _refuse_a_forgotten_pairs_file(config: Config) -> None:
    layout = config.layout
    if config.pairs or layout.weights.exists() or not is_artifact(layout.meta):
        return
    if (codec := read_artifact(layout.meta, "meta")["codec"])["name"] == "pairs":
        raise AuditError(
            f"The last run in {config.out} audited {' and '.join(codec['revisions'])}, and this "
            "one names no pairs, so it would download SONAR and replace those results. Put "
            "`pairs: YOUR_FILE` in config.yaml, or choose SONAR with `--config codec=sonar`."
        )


def _check_rater(config: Config, role: str) -> None:
    if (rater := getattr(config, role)) is None:
        raise AuditError(
            "There is no second rater: `second_judge` is null, as it is by default for the nli "
            "judge outside English"
        )
    if rater.backend == "given" and not config.pairs:
        raise AuditError("A judge with `backend: given` needs a `pairs` file with a label column")
    load_rubric(rater.rubric)
    first, this = (rater_identity(each, config.assumed_language) for each in (config.judge, rater))
    if role == "second_judge" and first == this:
        raise AuditError(
            "second_judge is the same rater as judge, so it could only agree. Give it another "
            "model or, on a backend that reads it, another rubric; or set it to null."
        )


def _reach_rater(config: Config, role: str) -> None:
    """Raise if a rater can't be reached, unless the cache may hold all the run's verdicts."""
    rater = getattr(config, role)
    if rater.kind == "own":
        find_part(rater.backend, "judge")
    if rater.kind in ("own", "given"):
        return
    opened = open_judge(rater, load_rubric(rater.rubric), "cpu", config.assumed_language)
    try:
        opened.probe()
    except AuditError as error:
        with closing(VerdictCache(config.cache_path, opened.identity())) as cache:
            _stop_or_warn(role, error, may_be_cached=not cache.is_empty())


def _stop_or_warn(role: str, error: AuditError, may_be_cached: bool) -> None:
    if not may_be_cached:
        raise AuditError(f"{role}: {error}") from None
    log.warning("%s: %s. Going on, since all may be cached.", role, str(error).rstrip("."))


def _check_models(config: Config, job: Job) -> None:
    """Check that a job's models can be had, and can run in the precision that is asked for."""
    gate, detectors, base = gate_of(config, job)[0], config.detectors, config.verifier.base
    if is_own(gate):
        find_part(gate, "gate")
    for name in job_models(config, job):
        revision(name)
    if detectors.precision == "fp16" and gate in ("hhem", "verifier"):
        from transformers import AutoConfig, T5Config

        from roundtrip_audit.models.loading import dtype_for, pretrained

        if gate == "hhem":
            dtype_for(detectors.hhem_model, T5Config(), "fp16")
        elif not config.verifier.adapter:
            dtype_for(base, pretrained(AutoConfig.from_pretrained, base), "fp16")
