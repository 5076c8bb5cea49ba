"""The model of config.yaml. The defaults, and how to choose each value, are in that file."""

import difflib
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.schema import Strict, read_yaml, validate
from roundtrip_audit.languages import ENGLISH, LANGUAGES
from roundtrip_audit.paths import DEFAULT_CONFIG, Layout

Precision = Literal["fp32", "bf16", "fp16"]
Strategy = Literal["greedy", "nucleus", "beam"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
SECOND_NLI_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "cross-encoder/nli-deberta-v3-base")
LLM_BACKENDS = ("openai", "codex")
# These belong to one backend, so a second judge on another backend does not inherit them.
BACKEND_KEYS: dict[str, Any] = {
    "model": None,
    "base_url": None,
    "coefficients": None,
    "extra_body": {},
}
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])


def _ascending(values: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"must be in rising order with no repeats, not {values}")
    return values


class VectorSettings(Strict):
    file: Path
    texts: str


class CorpusSettings(Strict):
    sources: Annotated[list[str], OneOrMore, Field(min_length=1)]
    filter: bool
    fold_punctuation: bool
    bins: Annotated[list[tuple[PositiveInt, PositiveInt]], Field(min_length=1)]
    per_bin: PositiveInt

    @field_validator("bins")
    @classmethod
    def _disjoint(cls, bins: list[tuple[int, int]]) -> list[tuple[int, int]]:
        if any(low > high for low, high in bins) or any(a[1] >= b[0] for a, b in pairwise(bins)):
            raise ValueError(f"must be [low, high] ranges that rise and don't overlap, not {bins}")
        return bins


class DecodingSettings(Strict):
    strategies: Annotated[list[Strategy], OneOrMore, Field(min_length=1)]
    seed: Seed
    top_p: Annotated[float, Field(gt=0, le=1)]
    temperature: PositiveFloat
    beam_size: PositiveInt
    max_tokens: Annotated[int, Field(ge=1, le=509)]  # SONAR has 512 positions, less 3 for tags
    noise: Annotated[list[PositiveFloat], AfterValidator(_ascending)]

    @field_validator("strategies")
    @classmethod
    def _distinct(cls, strategies: list[Strategy]) -> list[Strategy]:
        if len(set(strategies)) < len(strategies):
            raise ValueError(f"a strategy is repeated in {strategies}")
        return strategies


class SonarSettings(Strict):
    weights: Path | None
    download_url: Annotated[str, Field(pattern=r"^https?://")]
    engine: Literal["auto", "native", "sonar-space"]
    precision: Precision
    batch_size: PositiveInt | None
    ignore_failed_self_check: bool


class TranslationSettings(Strict):
    forward_model: str
    forward_prompt: str
    backward_model: str
    backward_prompt: str
    encoder: str
    batch_size: PositiveInt


class JudgeSettings(Strict):
    backend: Literal["nli", "openai", "codex", "given"]
    rubric: str
    model: str | None
    max_failed_share: Annotated[float, Field(ge=0, le=1)]
    precision: Precision
    coefficients: Path | None
    base_url: Annotated[str, Field(pattern=r"^https?://")] | None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
    temperature: Annotated[float, Field(ge=0, le=2)] | None
    max_tokens: PositiveInt | None
    max_tokens_field: Literal["max_completion_tokens", "max_tokens"]
    extra_body: dict[str, Any]
    reasoning_effort: Annotated[str, Field(pattern=r"^[a-z]+$")] | None
    batch_size: PositiveInt
    concurrency: PositiveInt
    attempts: PositiveInt
    timeout: PositiveFloat

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.backend == "openai" and not self.model:
            raise ValueError("backend openai needs a `model`")
        if self.backend == "nli" and self.base_url:
            raise ValueError("`base_url` is set but the backend is nli; set `backend: openai`")
        if self.base_url and ("@" in self.base_url or "?" in self.base_url):
            raise ValueError("`base_url` is recorded, so put credentials in `api_key_env` instead")
        return self


class SecondJudgeSettings(JudgeSettings):
    sample: PositiveInt


class AnalysisSettings(Strict):
    cosine_bins: Annotated[
        list[Annotated[float, Field(gt=-1, lt=1)]], Field(min_length=1), AfterValidator(_ascending)
    ]
    examples: NonNegativeInt
    resamples: Annotated[int, Field(ge=100)]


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
    gates: Annotated[list[Literal["cosine", "chrf", "length"]], OneOrMore]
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
    first, second = merged["judge"], merged["second_judge"]
    if isinstance(first, dict) and isinstance(second, dict):
        merged["second_judge"] = None
        validate(Config, merged, "Settings")  # a mistake in `judge` is named once, not twice
        merged["second_judge"] = _second_judge(first, second)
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
