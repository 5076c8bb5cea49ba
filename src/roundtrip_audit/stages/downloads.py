"""Filling the model caches that a cluster's nodes share, without loading a model."""

import json

from roundtrip_audit.codecs.sonar.weights import download_missing
from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.verifier import PURPOSE
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.judges.rubric import has_shipped_wording, load_rubric
from roundtrip_audit.models.hub import model_folder
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.stages import Job
from roundtrip_audit.stages.inputs import RATERS, codec_models, gate_of, job_models
from roundtrip_audit.stages.pairs import read_given_pairs


def download_for(config: Config, job: Job) -> None:
    """Fetch the weights and models that a job will load."""
    gate, _ = gate_of(config, job)
    names = job_models(config, job)
    if job.stage in RATERS:
        names += _models_of_rater(config, getattr(config, RATERS[job.stage]))
    if gate == "verifier" and (adapter := config.verifier.adapter):
        names.append(read_adapter(adapter.expanduser(), PURPOSE)["base"])
    elif gate == "verifier":
        names.append(config.verifier.base)
    if job.stage in ("weights", "corpus", "probes"):  # a codec's other jobs run after these
        for system in config.each_system.values():
            names += codec_models(system)
            if system.codec == "sonar":
                download_missing(system.sonar)
    for name in names:
        model_folder(name)
    if gate == "hhem":
        from roundtrip_audit.gates.hhem import FOUNDATION

        settings = (model_folder(config.detectors.hhem_model) / "config.json").read_bytes()
        model_folder(json.loads(settings).get("foundation", FOUNDATION), weights=False)


def _models_of_rater(config: Config, rater: JudgeSettings) -> list[str]:
    from roundtrip_audit.judges.embedded.blend import choose_blend
    from roundtrip_audit.judges.embedded.judge import models_of

    if rater.kind != "nli":
        return [rater.model or LOCAL_MODEL] if rater.backend == "local" else []
    pairs = read_given_pairs(config) if config.pairs else []  # their languages decide the models
    languages = {language_of(pair, config.language) for pair in pairs} or {config.assumed_language}
    blends = (choose_blend(models_of(rater, each), rater.coefficients) for each in languages)
    rates_on_a_gpu = rater is config.second_judge and "cuda" in config.device
    reads = rates_on_a_gpu or not has_shipped_wording(load_rubric(rater.rubric))
    reader = [rater.rubric_reader] if rater.backend == "auto" and reads else []
    return [name for blend in blends for name in blend.models] + reader
