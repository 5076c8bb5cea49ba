"""A run's settings: layered, and checked as a whole."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.schema import Strict, read_yaml, validate
from roundtrip_audit.gates import BLEND, GATES
from roundtrip_audit.languages import ENGLISH, LANGUAGES
from roundtrip_audit.paths import DEFAULT_CONFIG, Layout
from roundtrip_audit.settings import (
    AnalysisSettings,
    CorpusSettings,
    DecodingSettings,
    DetectorSettings,
    GateName,
    GroundingSettings,
    JudgeSettings,
    MitigationSettings,
    OneOrMore,
    SecondJudgeSettings,
    Seed,
    SonarSettings,
    TranslationSettings,
    VectorSettings,
    VerifierSettings,
)

SECOND_NLI_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "cross-encoder/nli-deberta-v3-base")
LLM_BACKENDS = ("openai", "codex")
NO_LLM = (
    "cot, cot-vote and `answerer: llm` need an LLM: set `llm.backend` to openai or codex, with a "
    "`model`, or use an LLM judge"
)
# These belong to one backend, so a second judge on another backend does not inherit them.
BACKEND_KEYS: dict[str, Any] = {
    "model": None,
    "base_url": None,
    "coefficients": None,
    "extra_body": {},
}


class Config(Strict):
    version: Literal[1] = 1
    out: Path
    seed: Seed
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
    shards: PositiveInt
    language: str
    pairs: str | None
    vectors: VectorSettings | None
    codec: Literal["sonar", "translation"]
    corpus: CorpusSettings
    decoding: DecodingSettings
    sonar: SonarSettings
    translation: TranslationSettings
    judge: JudgeSettings
    second_judge: SecondJudgeSettings | None
    verdict_cache: Path | None
    hand_labels: Annotated[list[str], OneOrMore]
    hand_sample: Annotated[int, Field(ge=4)]
    gates: Annotated[list[GateName], OneOrMore]
    detectors: DetectorSettings
    llm: JudgeSettings
    verifier: VerifierSettings
    mitigations: MitigationSettings
    grounding: GroundingSettings
    analysis: AnalysisSettings
    predictions: str | None

    @property
    def layout(self) -> Layout:
        return Layout(self.out)

    @property
    def cache_path(self) -> Path:
        return self.verdict_cache or self.layout.verdict_cache

    @field_validator("out", "verdict_cache")
    @classmethod
    def _usable_in_rules(cls, path: Path | None) -> Path | None:
        if path and set("{}") & set(str(path)):
            raise ValueError(f"Snakemake reads braces as wildcards, so rename {path}")
        return path and path.expanduser()

    @field_validator("language")
    @classmethod
    def _known_language(cls, language: str) -> str:
        if language not in LANGUAGES:
            near = ", ".join(difflib.get_close_matches(language, LANGUAGES, cutoff=0.3))
            raise ValueError(f"{language!r} is not one of SONAR's codes, such as {near or ENGLISH}")
        return language

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.pairs and self.vectors:
            raise ValueError("set `pairs` or `vectors`, not both")
        if (self.vectors or self.decoding.noise) and (self.pairs or self.codec != "sonar"):
            raise ValueError("`vectors` and `decoding.noise` need `codec: sonar` and no `pairs`")
        longest = self.corpus.bins[-1][1]
        if self.pairs is None and self.decoding.max_tokens <= longest:
            raise ValueError(
                f"decoding.max_tokens is {self.decoding.max_tokens}, which would cut the "
                f"sentences of up to {longest} tokens that corpus.bins asks for"
            )
        for name, judge in (("judge", self.judge), ("second_judge", self.second_judge)):
            if judge and judge.backend == "given" and self.pairs is None:
                raise ValueError(f"{name}.backend: given needs a `pairs` file with a label column")
        return self

    @model_validator(mode="after")
    def _usable_gates(self) -> Self:
        grounding = self.grounding
        on_pairs = [*self.gates, self.mitigations.gate]
        on_answers = [*grounding.gates, grounding.gate]
        if BLEND in (self.mitigations.gate, *on_answers):
            raise ValueError(f"{BLEND} is fitted to a study's labels, so only `gates` can list it")
        for names, kind in ((on_pairs, "round trips"), (on_answers, "answers")):
            for name in names:
                if name != BLEND and kind not in GATES[name].scores:
                    raise ValueError(f"the {name} gate can't score {kind}")
        if self.pairs and "consistency" in self.gates:
            raise ValueError("the consistency gate decodes again, so it can't work on `pairs`")
        needs_llm = {"cot", "cot-vote"} & {*on_pairs, *on_answers} or grounding.answerer == "llm"
        if needs_llm and self.llm.backend not in LLM_BACKENDS:
            raise ValueError(NO_LLM)
        return self


class _JudgeAlone(Strict):
    judge: JudgeSettings


def load_config(files: Iterable[Path] = (), overrides: Mapping[str, Any] | None = None) -> Config:
    """The defaults, overlaid by ./config.yaml, then by `files`, then by `overrides`."""
    local = Path("config.yaml")
    layers = [DEFAULT_CONFIG, *([local] if local.is_file() else []), *files]
    merged: dict[str, Any] = {}
    for path in layers:
        content = read_yaml(path) or {}
        if not isinstance(content, dict):
            raise AuditError(f"{path} must hold settings as `key: value` lines")
        merged = _merge(merged, content)
    merged = _merge(merged, overrides or {})
    first, second, llm = merged["judge"], merged["second_judge"], merged["llm"] or {}
    validate(_JudgeAlone, {"judge": first}, "Settings")  # named once, not in each of its heirs
    if isinstance(second, dict):
        merged["second_judge"] = _second_judge(first, second)
    if isinstance(llm, dict):
        same = llm.get("backend", first["backend"]) == first["backend"]
        merged["llm"] = first | ({} if same else BACKEND_KEYS) | llm
    return validate(Config, merged, "Settings")


def _merge(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = _merge(below if isinstance(below, Mapping) else {}, value)
        else:
            # Snakemake's --config passes null as a string.
            merged[key] = None if value in ("null", "None", "~") else value
    return merged


def _second_judge(first: dict[str, Any], own: dict[str, Any]) -> dict[str, Any] | None:
    backend = own.get("backend", first["backend"])
    if backend == first["backend"] == "given":
        return None  # a label column can only agree with itself
    inherited = first if backend == first["backend"] != "nli" else first | BACKEND_KEYS
    if backend == first["backend"] == "nli":
        # NLI can't read the second rubric, so its second opinion has to be another model.
        other = next(model for model in SECOND_NLI_MODELS if model != first["model"])
        own = own | {"model": own.get("model") or other}
    return inherited | read_yaml(DEFAULT_CONFIG)["second_judge"] | own
