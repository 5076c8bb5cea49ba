"""How release 5fa946b named its stamps, so that an upgrade from it repeats no costly job.

That release named a stamp by a digest of the stamps before it, its source files and whole blocks of
settings. first_release.json holds the digests of those source files. No value here may change.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from roundtrip_audit.config.gates import GATES
from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import weight_paths
from roundtrip_audit.corpus.sources import BUILT_IN
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.mitigation.draws import new_draws
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.readers.locate import files_fingerprint as files
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.records import Json, digest

CODE = json.loads(Path(__file__).with_suffix(".json").read_text())


def first_stamp_name(plan: Plan, job: str) -> str | None:
    """What that release called the job's stamp, if its result under these settings still stands."""
    config = plan.config
    # That release lacked these, so its results are for other texts.
    newer = config.columns, config.texts, config.transforms, config.systems, config.sonar.decoder
    if any(newer) or config.codec not in ("sonar", "translation"):
        return None
    if all(set(earlier.versions) <= {1} for earlier in plan.up_to([job])):
        with suppress(AuditError, KeyError):  # a job or a backend that only one of the two has
            return f"{job}.{_digest(job, config)}"
    return None


def _digest(job: str, config: Config) -> str:
    after, variant, *settings = _recipe(*job.partition("-")[::2], config)
    code = CODE[job.partition("-")[0]][variant]
    return digest([_digest(name, config) for name in after], code, _with_model_files(settings))


def _recipe(stage: str, part: str, config: Config) -> tuple[Any, ...]:
    """The jobs before it, the key of its source files, and then its settings."""
    sonar, verifier, qa, seed = config.sonar, config.verifier, config.grounding, config.seed
    llm = _judge(config.llm, "rubric", "batch_size")
    answerer = llm if qa.answerer == "llm" else qa.model

    def sources() -> list[object]:
        return [name if name in BUILT_IN else files([name]) for name in config.corpus.sources]

    def weights() -> Any:
        return sonar.weights and {k: _sampled(v) for k, v in weight_paths(sonar.weights).items()}

    def gated(gate: str, after: list[str], trainer: str, *settings: object) -> tuple[Any, ...]:
        scoring: list[object] = [
            gate,
            config.detectors.model_dump(include=set(GATES[gate].settings)),
        ]
        if gate == "verifier" and verifier.adapter:
            scoring.append(files([str(verifier.adapter / "adapter_model.safetensors")]))
        scoring += [llm] * gate.startswith("cot")
        trains = gate == "verifier" and not verifier.adapter
        return (
            after + [trainer] * trains,
            GATES[gate].module.removesuffix(".gate"),
            scoring,
            settings,
        )

    match stage:
        case "weights":
            return [], "", weights(), (sonar.engine, sonar.ignore_failed_self_check)
        case "corpus":
            drawing = config.corpus.model_dump(exclude={"sources"})
            texts = files([config.vectors.texts]) if config.vectors else [sources(), drawing, seed]
            if config.codec == "translation":
                return [], "", texts, config.assumed_language, config.translation.forward_model
            return [], "", texts, config.assumed_language, weights() and weights()["tokenizer"]
        case "roundtrip" if config.pairs:
            if any(
                b",tokens,length,key" in file.read_bytes() for file in locate(str(config.pairs))
            ):
                raise AuditError("that release misread its own tables/pairs.csv")
            return [], "pairs", files([str(config.pairs)]), config.assumed_language
        case "roundtrip":
            running = sonar.model_dump(include={"engine", "precision", "batch_size"})
            codec = (
                [weights(), running] if config.codec == "sonar" else config.translation.model_dump()
            )
            decoding = config.decoding.model_dump() | {"shards": config.shards}
            vectors = config.vectors and files([str(config.vectors.file)])
            return ["corpus"], config.codec, 1, codec, decoding, vectors
        case "subsample" if config.second_judge:
            return ["roundtrip"], "", (config.second_judge.sample, seed, config.corpus.bins)
        case "judge" | "second_judge" if judge := getattr(config, stage):
            coefficients = judge.coefficients and files([str(judge.coefficients)])
            contents = {"rubric": load_rubric(judge.rubric).digest, "coefficients": coefficients}
            before = "roundtrip" if stage == "judge" else "subsample"
            return [before], judge.backend, _judge(judge) | contents
        case "verifier":
            training = verifier.model_dump(include={"base", "preset", "examples"})
            before = "roundtrip" if config.pairs else "corpus"
            return [before], "", (training, files(verifier.labelled)), sources(), seed
        case "gate":
            return gated(part, ["roundtrip"], "verifier")
        case "candidates":
            return ["roundtrip"], "", f"candidates-{part}"
        case "mitigations":
            after = ["judge", *(f"candidates-{draw}" for draw in new_draws(config))]
            choosing = config.mitigations.model_dump(), config.analysis.resamples, seed
            return gated(config.mitigations.gate, after, "verifier", choosing)
        case "questions":
            return [], "", files([qa.file]) if qa.file else qa.questions, qa.held_out, seed
        case "answer_verifier":
            return ["questions"], "", (verifier.base, verifier.preset, qa.triplets)
        case "answer_gate":
            asked = answerer if part == "consistency" else None
            return gated(part, ["questions"], "answer_verifier", asked)
        case "answers":
            limits = qa.least_confidence, qa.most_suspicion
            return gated(qa.gate, ["questions"], "answer_verifier", answerer, limits)
        case "arthur":
            recipe = qa.arthurs[part]
            return (
                ["questions"],
                "",
                (qa.model, config.assumed_language, recipe and recipe.model_dump()),
            )
        case "certificate" if qa.merlin_arthur:
            return [f"arthur-{part}"], "", qa.merlin_arthur.hidden_share, config.analysis.resamples
    raise AuditError(f"{stage} is cheap, so it is simply run again")


def _judge(settings: JudgeSettings, *left_out: str) -> Json:
    values = settings.model_dump(exclude={"concurrency", "timeout", "api_key_env", *left_out})
    return values | {"precision": values["precision"].replace("int8", "fp32")}  # the default then


def _with_model_files(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_model_files(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_model_files, value))
    # os.path, because Path raises on a text that is too long to be a file's name.
    if isinstance(value, str) and value and os.path.isfile(f"{value}/config.json"):  # noqa: PTH113
        return [_sampled(file) for file in sorted(Path(value).iterdir()) if file.is_file()]
    return value


def _sampled(path: Path) -> str:
    size, stretch, sha = path.stat().st_size, 1 << 18, hashlib.sha256()
    with path.open("rb") as file:
        for start in [*range(0, size, max(size // 16, stretch)), max(size - stretch, 0)]:
            file.seek(start)
            sha.update(file.read(stretch))
    return digest(size, sha.hexdigest())
