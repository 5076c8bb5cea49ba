"""Filling the caches that a cluster's nodes share, without loading a model."""

import json
from functools import cache
from pathlib import Path

from roundtrip_audit.codecs.sonar.weights import download_missing
from roundtrip_audit.config.gates import ANSWERS
from roundtrip_audit.config.judges import LOCAL_MODEL, JudgeSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.verifier import PURPOSE
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.stages import Job
from roundtrip_audit.stages.inputs import codec_models, gate_models
from roundtrip_audit.stages.pairs import read_given_pairs
from roundtrip_audit.stages.preflight import RATERS, gate_of

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja"]
# In Transformers' order of preference. A repository often holds both, and other formats too.
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


@cache
def download_model(name: str, weights: bool = True) -> Path:
    """Give the folder of a model's settings, tokenizer and weights, fetching any that it lacks."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    cause = "the hub can't be reached, or has no PyTorch weights for it"
    try:
        for wanted in WEIGHT_FILES if weights else ["config.json"]:
            patterns = [*SMALL_FILES, wanted]
            folder = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns="*/*"))
            if any(folder.glob(wanted)):
                return folder
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
    raise AuditError(f"The model {name} can't be downloaded for the cluster's jobs: {cause}")


def download_for(config: Config, job: Job) -> None:
    """Fetch the weights and models that a job will load."""
    (gate, kind), stage = gate_of(config, job), job.stage
    names = gate_models(config, gate)
    if stage in RATERS:
        names += _models_of_rater(config, getattr(config, RATERS[stage]))
    if gate == "verifier" and (adapter := config.verifier.adapter):
        names.append(read_adapter(adapter.expanduser(), PURPOSE)["base"])
    elif "verifier" in (gate, stage.removeprefix("answer_")):
        names.append(config.verifier.base)
    answers = stage == "answers" or (gate, kind) == ("consistency", ANSWERS)
    if stage in ("arthur", "certificate") or (answers and config.grounding.answerer == "local"):
        names.append(config.grounding.model)
    # Every other use of a codec comes after the corpus.
    for system in config.each_system.values() if stage in ("weights", "corpus") else ():
        names += codec_models(system)
        if system.codec == "sonar":
            download_missing(system.sonar)
    for name in names:
        download_model(name)
    if gate == "hhem":
        from roundtrip_audit.gates.hhem import FOUNDATION

        settings = (download_model(config.detectors.hhem_model) / "config.json").read_bytes()
        download_model(json.loads(settings).get("foundation", FOUNDATION), weights=False)


def _models_of_rater(config: Config, rater: JudgeSettings) -> list[str]:
    from roundtrip_audit.judges.embedded.blend import choose_blend
    from roundtrip_audit.judges.embedded.judge import models_of

    if rater.backend != "nli":
        return [rater.model or LOCAL_MODEL] if rater.backend == "local" else []
    pairs = read_given_pairs(config) if config.pairs else []  # whose languages choose the models
    languages = {language_of(pair, config.language) for pair in pairs} or {config.assumed_language}
    blends = (choose_blend(models_of(rater, each), rater.coefficients) for each in languages)
    return [name for blend in blends for name in blend.models]
