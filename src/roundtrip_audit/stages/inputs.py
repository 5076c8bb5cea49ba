"""What each job reads besides earlier jobs' outputs: models, and the user's files."""

from pathlib import Path

from roundtrip_audit.config.gates import ANSWERS, ROUND_TRIPS, entry_of, full_name
from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import stock_files
from roundtrip_audit.corpus.sources import BUILT_IN
from roundtrip_audit.judges.rubric import rubric_path
from roundtrip_audit.plugins.parts import file_of, is_live, is_own
from roundtrip_audit.plugins.watch import watched_files
from roundtrip_audit.predictions.declaration import predictions_path
from roundtrip_audit.stages import Job

Sources = list[str | Path]  # paths, folders or globs, as the settings give them
# The stages that ask a rater, each with that rater's setting.
RATERS = dict.fromkeys(["judge", "planted", "mitigations"], "judge")
RATERS["second_judge"] = "second_judge"


def gate_of(config: Config, job: Job) -> tuple[str, str]:
    """The gate that a job scores with, or "", and the kind of output that it scores."""
    return {
        "gate": (full_name(job.part, config.gates), ROUND_TRIPS),
        "mitigations": (config.mitigations.gate, ROUND_TRIPS),
        "answer_gate": (full_name(job.part, config.grounding.gates), ANSWERS),
        "answers": (config.grounding.gate, ANSWERS),
    }.get(job.stage, ("", ""))


def answerer_of(config: Config, job: Job) -> str | None:
    """Which model answers questions in a job: "local", "llm" or None."""
    if job.stage == "answers" or gate_of(config, job) == ("consistency", ANSWERS):
        return config.grounding.answerer
    return "local" if job.stage in ("arthur", "certificate") else None


def job_models(config: Config, job: Job) -> list[str]:
    """The models that a job scores with, tunes or asks for answers."""
    names = gate_models(config, gate_of(config, job)[0])
    if job.stage in ("verifier", "answer_verifier"):
        names.append(config.verifier.base)
    if answerer_of(config, job) == "local":
        names.append(config.grounding.model)
    return names


def job_files(config: Config, job: Job) -> Sources:
    """The user's files that a job reads, apart from its rubric, its codec and its pairs."""
    gate, kind = gate_of(config, job)
    found = model_files(*job_models(config, job)) + gate_files(config, gate, kind)
    if job.stage in RATERS:
        found += rater_files(config, getattr(config, RATERS[job.stage]))
    if job.stage == "corpus":
        found += sentence_sources(config.first_system)
    if job.stage == "hand_labels":
        found += [*config.hand_labels, *config.adjudication]
    if job.stage == "verifier":
        found += config.verifier.labelled
    return found


def corpus_sources(config: Config) -> Sources:
    return [source for source in config.corpus.sources if source not in BUILT_IN]


def sentence_sources(config: Config) -> Sources:
    return [config.given_texts] if config.given_texts else corpus_sources(config)


def model_files(*names: object) -> Sources:
    """The files of each named model that is a local folder. A model on the hub has none."""
    folders = filter(Path.is_dir, (Path(str(name)).expanduser() for name in names if name))
    return [file for folder in folders for file in sorted(folder.iterdir()) if file.is_file()]


def own_files(config: Config, *names: str) -> Sources:
    """The files of the plugins among these names and, if there are any, the `watch` files."""
    parts = [name for name in names if is_own(name) and not is_live(name)]
    return [*map(file_of, parts), *watched_files(config.watch)] if parts else []


def weight_files(config: Config) -> Sources:
    """The weight files that the user supplies for a built-in codec."""
    if config.codec != "sonar":
        return model_files(*codec_models(config))
    stock = () if config.sonar.weights else stock_files(config.sonar.decoder)
    return [path for role, path in config.sonar.paths.items() if role not in stock]


def codec_models(config: Config) -> list[str]:
    return [name for key, name in config.codec_settings if key.endswith(("model", "encoder"))]


def codec_files(config: Config) -> Sources:
    transforms = (each.kind for each in config.every_transform)
    vectors = [config.vectors.file] if config.vectors else []
    return [*weight_files(config), *own_files(config, config.codec, *transforms), *vectors]


def probe_files(config: Config) -> Sources:
    systems = (each.model_copy(update={"vectors": None}) for each in config.each_system.values())
    return [*filter(None, [config.probes]), *(f for each in systems for f in codec_files(each))]


def rubric_of(rater: JudgeSettings | None) -> Sources:
    return [rubric_path(rater.rubric)] if rater else []


def rater_files(config: Config, rater: JudgeSettings | None) -> Sources:
    """The files that a rater reads, except its rubric: coefficients, models and plugin code."""
    if rater is None:
        return []
    fitted = [rater.coefficients] if rater.coefficients and rater.kind == "nli" else []
    reader = rater.rubric_reader if rater.backend == "auto" else None
    return [*fitted, *model_files(rater.model, reader), *own_files(config, rater.backend)]


def predictions_file(config: Config) -> Sources:
    return [predictions_path(config.predictions)] if config.predictions else []


def gate_models(config: Config, gate: str) -> list[str]:
    keys = entry_of(gate).settings
    return [getattr(config.detectors, key) for key in keys if key.endswith("_model")]


def gate_files(config: Config, gate: str, kind: str) -> Sources:
    found = [*model_files(*gate_models(config, gate)), *own_files(config, gate)]
    if gate == "verifier":
        found += model_files(config.verifier.adapter, config.verifier.base)
    if gate == "consistency":
        found += model_files(config.grounding.model) if kind == ANSWERS else codec_files(config)
    return found
