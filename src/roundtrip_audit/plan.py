"""Which stages have to run again.

Snakemake sees neither imported modules nor the files that a setting names, and forgets parameters
when an output folder is copied. So each stage's rule also writes an empty stamp, named by a digest
of its settings, its users' files, its own modules and the stamps upstream. When any of those
changes, the stamp is missing, and the rule runs.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from roundtrip_audit.codecs.sonar.weights import weight_paths
from roundtrip_audit.config import LLM_BACKENDS, Config
from roundtrip_audit.corpus.sources import BUILT_IN
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.locate import locate
from roundtrip_audit.gates import BLEND, GATES, with_own_job
from roundtrip_audit.hashing import checkpoint_digest, code_digest, digest, file_sha256
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.mitigation.draws import new_draws
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.records import Json
from roundtrip_audit.settings import JudgeSettings

# Raise this when an edit to a shared module changes what a round trip writes.
ROUND_TRIP_VERSION = 1

READER = ("files/*.py",)
CODEC_MODULES = {
    "sonar": ("codecs/sonar/**/*.py",),
    "translation": ("codecs/translation.py", "sentence_encoder.py"),
}
JUDGE_MODULES = {
    "nli": ("judges/embedded/*.py", "judges/embedded/coefficients/*.json"),
    "openai": ("judges/llm/*.py",),
    "codex": ("judges/llm/*.py",),
    "given": (),
}
GATE_MODULES = {  # beyond each gate's own
    "consistency": ("gates/nli.py", "judges/embedded/entailment.py", "codecs/redrawing.py"),
    "nli": ("judges/embedded/entailment.py", "judges/embedded/signals.py"),
    "reader": ("grounding/matching.py",),
    "reasoning": ("judges/llm/*.py",),
    "similarity": ("sentence_encoder.py",),
    "verifier": ("verifier/prompt.py", "tuning/language_model.py"),
    "words": ("judges/embedded/*.py", "grounding/matching.py"),
}


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.digests: dict[str, str] = {}
        if config.pairs:
            modules = ["stages/import_pairs.py", "pairs.py", *READER]
            self._add("roundtrip", [], modules, _files([config.pairs]), config.language)
        else:
            self._plan_round_trip()
        self._plan_judging()
        self._plan_gates()
        self._plan_reporting()
        self._plan_mitigations()
        self._plan_grounding()

    def stamp(self, stage: str) -> Path:
        return self.config.layout.stamps / f"{stage}.{self.digests[stage]}"

    def shard_stamp(self, stage: str, shard: int | str = "{shard}") -> Path:
        return self.config.layout.stamps / f"{stage}-{shard}.{self.digests[stage]}"

    def _add(self, stage: str, after: list[str], modules: Iterable[str], *settings: object) -> None:
        upstream = [self.digests.get(name) for name in after]
        code = code_digest(f"stages/{stage.partition('-')[0]}.py", *modules)
        self.digests[stage] = digest(upstream, code, _with_model_files(settings))

    def _plan_round_trip(self) -> None:
        config = self.config
        if config.codec == "sonar":
            folder = config.sonar.weights
            paths = weight_paths(folder)
            weights = folder and {role: checkpoint_digest(path) for role, path in paths.items()}
            checks = config.sonar.engine, config.sonar.ignore_failed_self_check
            self._add("weights", [], CODEC_MODULES["sonar"], weights, checks)
            tokenizer = weights and weights["tokenizer"]
            where = {"weights", "download_url", "ignore_failed_self_check"}
            codec: object = [weights, config.sonar.model_dump(exclude=where)]
        else:
            tokenizer, codec = config.translation.forward_model, config.translation.model_dump()
        vectors = config.vectors and _files([str(config.vectors.file)])
        if config.vectors:
            sentences: object = _files([config.vectors.texts])
        else:
            sentences = [
                _sources(config),
                config.corpus.model_dump(exclude={"sources"}),
                config.seed,
            ]
        self._add("corpus", [], ["corpus/*.py"], sentences, config.language, tokenizer)
        modules = ["codecs/round_trip.py", *CODEC_MODULES[config.codec]]
        decoding = config.decoding.model_dump() | {"shards": config.shards}
        self._add("roundtrip", ["corpus"], modules, ROUND_TRIP_VERSION, codec, decoding, vectors)

    def _plan_judging(self) -> None:
        config = self.config
        first, second = config.judge, config.second_judge
        self._add("judge", ["roundtrip"], _judge_modules(first), _judge(first))
        if second:
            if _rater(first) == _rater(second):
                raise AuditError(
                    "second_judge is the same rater as judge, so it could only agree. Give it "
                    "another model or, on an LLM backend, another rubric; or set it to null."
                )
            sampling = second.sample, config.seed, config.corpus.bins
            self._add("subsample", ["roundtrip"], ["checking/subsample.py"], sampling)
            modules = ["stages/judge.py", *_judge_modules(second)]
            self._add("second_judge", ["subsample"], modules, _judge(second))
        modules = ["checking/sample.py"]
        self._add("calibration", ["judge"], modules, config.hand_sample, config.seed)
        people = [[file.name for file in locate(source)] for source in config.hand_labels]
        modules = ["checking/hand_labels.py", *READER]
        self._add("hand_labels", ["roundtrip"], modules, people, _files(config.hand_labels))
        modules = ["checking/planting.py", "report/templates/planted.md", *_judge_modules(first)]
        self._add("planted", ["roundtrip"], modules, _judge(first), config.seed)

    def _plan_gates(self) -> None:
        config, verifier = self.config, self.config.verifier
        training = (
            verifier.model_dump(include={"base", "preset", "examples"}),
            _files(verifier.labelled),
        )
        modules = ["verifier/*.py", "tuning/*.py", "checking/planting.py"]
        after = ["roundtrip" if config.pairs else "corpus"]
        self._add("verifier", after, modules, training, _sources(config), config.seed)
        for name in with_own_job(config.gates):
            self._add_gated(f"gate-{name}", name, ["roundtrip"], "verifier", [])

    def _add_gated(
        self,
        job: str,
        gate: str,
        after: list[str],
        trainer: str,
        modules: list[str],
        *settings: object,
    ) -> None:
        """A job that runs a gate."""
        config, module = self.config, GATES[gate].module
        own: list[object] = [gate, config.detectors.model_dump(include=set(GATES[gate].settings))]
        if self.trains_for(gate):
            after = [*after, trainer]
        elif gate == "verifier" and config.verifier.adapter:
            own.append(_files([str(config.verifier.adapter / "adapter_model.safetensors")]))
        elif module == "reasoning":
            own.append(_llm(config.llm))
        shared = [
            "gates/scoring.py",
            "gates/windows.py",
            f"gates/{module}.py",
            *GATE_MODULES.get(module, ()),
        ]
        self._add(job, after, [*shared, *modules], own, settings)

    def trains_for(self, gate: str) -> bool:
        return gate == "verifier" and not self.config.verifier.adapter

    def _plan_mitigations(self) -> None:
        config = self.config
        draws = [f"candidates-{draw}" for draw in new_draws(config)]
        for draw in draws:
            self._add(draw, ["roundtrip"], ["codecs/redrawing.py"], draw)
        modules = ["mitigation/*.py", "stats/*.py", "report/*.py", "report/templates/*.md"]
        settings = config.mitigations.model_dump(), config.analysis.resamples, config.seed
        self._add_gated(
            "mitigations", config.mitigations.gate, ["judge", *draws], "verifier", modules, settings
        )

    def _plan_grounding(self) -> None:
        config, settings = self.config, self.config.grounding
        source = _files([settings.file]) if settings.file else settings.questions
        modules = ["grounding/questions.py", "grounding/pool.py", "grounding/facts.yaml", *READER]
        self._add("questions", [], modules, source, settings.held_out, config.seed)
        modules = [
            "verifier/prompt.py",
            "verifier/training.py",
            "tuning/*.py",
            "grounding/triplets.py",
        ]
        training = config.verifier.base, config.verifier.preset, settings.triplets
        self._add("answer_verifier", ["questions"], modules, training)

        answering = ["grounding/answering.py", "grounding/matching.py", "tuning/*.py"]
        answerer = _llm(config.llm) if settings.answerer == "llm" else settings.model
        jobs = [f"answer_gate-{name}" for name in settings.detectors]
        for job, name in zip(jobs, settings.detectors, strict=True):
            modules, model = (answering, answerer) if name == "consistency" else ([], None)
            self._add_gated(job, name, ["questions"], "answer_verifier", modules, model)
        modules = [*answering, "grounding/scaffoldings.py", "mitigation/claims.py"]
        limits = settings.least_confidence, settings.most_suspicion
        self._add_gated(
            "answers", settings.gate, ["questions"], "answer_verifier", modules, answerer, limits
        )

        for name, recipe in settings.arthurs.items():
            modules = [*answering, "grounding/merlin_arthur.py"]
            own = settings.model, config.language, recipe and recipe.model_dump()
            self._add(f"arthur-{name}", ["questions"], modules, own)
            share = settings.merlin_arthur and settings.merlin_arthur.hidden_share
            modules = ["grounding/certificate.py", "stats/certificate.py"]
            jobs.append(f"certificate-{name}")
            self._add(jobs[-1], [f"arthur-{name}"], modules, share, config.analysis.resamples)
        modules = ["gate_comparison.py", "stats/*.py", "report/*.py", "report/templates/*.md"]
        self._add(
            "grounding",
            ["answers", *jobs],
            modules,
            settings.model_dump(),
            config.analysis.resamples,
        )

    def _plan_reporting(self) -> None:
        config = self.config
        predictions = [prediction.digest for prediction in load_predictions(config.predictions)]
        gates = [f"gate-{name}" for name in with_own_job(config.gates)]
        modules = [
            "stats/*.py",
            "predictions/*.py",
            "analysis.py",
            "labelled.py",
            "checking/sample.py",
        ]
        self._add(
            "analysis",
            ["judge", "second_judge", "calibration", "hand_labels", *gates],
            [*modules, "gate_comparison.py", "gates/scored.py", "gates/measured.py"],
            BLEND in config.gates,
            config.analysis.model_dump(),
            config.corpus.bins,
            config.seed,
            predictions,
        )
        self._add("report", ["analysis"], ["report/*.py", "report/templates/*.*", "diff.py"])


def _with_model_files(value: object) -> object:
    """A setting that names a local model stands for that folder's files."""
    if isinstance(value, dict):
        return {key: _with_model_files(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_model_files, value))
    # os.path, because Path raises on a text that is too long to be a file's name.
    if isinstance(value, str) and value and os.path.isfile(f"{value}/config.json"):  # noqa: PTH113
        return [checkpoint_digest(file) for file in sorted(Path(value).iterdir()) if file.is_file()]
    return value


def _files(sources: Iterable[str]) -> list[str]:
    return [file_sha256(file) for source in sources for file in locate(source)]


def _sources(config: Config) -> list[object]:
    return [name if name in BUILT_IN else _files([name]) for name in config.corpus.sources]


def _llm(settings: JudgeSettings) -> Json:
    return settings.model_dump(
        exclude={"concurrency", "timeout", "api_key_env", "rubric", "batch_size"}
    )


def _judge_modules(settings: JudgeSettings) -> list[str]:
    return ["judges/*.py", *JUDGE_MODULES[settings.backend]]


def _judge(settings: JudgeSettings) -> Json:
    return settings.model_dump(exclude={"concurrency", "timeout", "api_key_env"}) | {
        "rubric": load_rubric(settings.rubric).digest,
        "coefficients": settings.coefficients and _files([str(settings.coefficients)]),
    }


def _rater(settings: JudgeSettings) -> object:
    rubric = load_rubric(settings.rubric).digest if settings.backend in LLM_BACKENDS else None
    return settings.backend, settings.model, settings.base_url, settings.reasoning_effort, rubric
