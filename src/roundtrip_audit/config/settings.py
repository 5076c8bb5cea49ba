"""The settings of config.yaml. The defaults, and how to choose each value, are in that file."""

import difflib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    field_validator,
    model_validator,
)

from roundtrip_audit.config.columns import PAIR_NAMES, QUESTION_NAMES, known_columns
from roundtrip_audit.config.gates import distinct_gates, known_gate
from roundtrip_audit.config.languages import ENGLISH, LANGUAGES
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.systems import known_systems, laid_over, slug
from roundtrip_audit.config.transforms import NOISE, Transform, known_transform
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.own_code import OWN_FORM, is_own, short_name
from roundtrip_audit.files.schema import Strict, validate

LLM_BACKENDS = ("openai", "codex")
BUILT_IN_JUDGES = ("nli", *LLM_BACKENDS, "given")
BUILT_IN_CODECS = ("sonar", "seq2seq", "translation")


Precision = Literal["fp32", "bf16", "fp16"]
Strategy = Literal["greedy", "nucleus", "beam"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(gt=0, lt=1)]
GateName = Annotated[str, AfterValidator(known_gate)]
TransformEntry = Annotated[str | dict[str, float], PlainValidator(known_transform)]
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
GateNames = Annotated[list[GateName], OneOrMore, AfterValidator(distinct_gates)]


def _ascending(values: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"must be in rising order with no repeats, not {values}")
    return values


class AlignedFiles(Strict):
    original: str
    reconstruction: str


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
    decoder: Annotated[str, Field(min_length=1)] | None = None  # the first release saved none
    download_url: Annotated[str, Field(pattern=r"^https?://")]
    engine: Literal["auto", "native", "sonar-space"]
    precision: Precision | Literal["int8"]
    batch_size: PositiveInt | None
    ignore_failed_self_check: bool


class TranslationSettings(Strict):
    forward_model: str
    forward_prompt: str
    backward_model: str
    backward_prompt: str
    encoder: str
    batch_size: PositiveInt


class Seq2SeqSettings(Strict):
    model: str
    batch_size: PositiveInt


class JudgeSettings(Strict):
    backend: str
    rubric: str
    model: str | None
    max_failed_share: Annotated[float, Field(ge=0, le=1)]
    precision: Precision | Literal["int8"]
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

    @property
    def kind(self) -> str:
        return self.backend if self.backend in BUILT_IN_JUDGES else "own"

    @field_validator("backend")
    @classmethod
    def _known_backend(cls, backend: str) -> str:
        if backend not in BUILT_IN_JUDGES and not is_own(backend):
            raise ValueError(f"{backend!r} is not {', '.join(BUILT_IN_JUDGES)}, {OWN_FORM}")
        return backend

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.backend == "nli" and self.base_url:
            raise ValueError("`base_url` is set but the backend is nli; set `backend: openai`")
        if self.base_url and ("@" in self.base_url or "?" in self.base_url):
            raise ValueError("`base_url` is recorded, so put credentials in `api_key_env` instead")
        return self


def need_llm(settings: JudgeSettings) -> JudgeSettings:
    if settings.backend not in LLM_BACKENDS:
        raise AuditError(
            "cot, cot-vote and `answerer: llm` need an LLM: set `llm.backend` to openai or codex, "
            "with a `model`, or use an LLM judge"
        )
    return settings


class SecondJudgeSettings(JudgeSettings):
    sample: PositiveInt


class AnalysisSettings(Strict):
    cosine_bins: Annotated[
        list[Annotated[float, Field(gt=-1, lt=1)]], Field(min_length=1), AfterValidator(_ascending)
    ]
    examples: NonNegativeInt
    resamples: Annotated[int, Field(ge=100)]
    miss_share: Share
    confidence: Share


class DetectorSettings(Strict):
    nli_model: str
    similarity_model: str
    hhem_model: str
    reader_model: str
    precision: Precision
    samples: Annotated[int, Field(ge=2)]


class VerifierSettings(Strict):
    base: str
    preset: Literal["auto", "cpu", "gpu"]
    examples: Annotated[int, Field(ge=16)]
    labelled: Annotated[list[str], OneOrMore]
    adapter: Path | None


class MitigationSettings(Strict):
    candidates: Annotated[int, Field(ge=2)]
    least_confidence: Share
    gate: GateName
    most_suspicion: float


class MerlinArthurSettings(Strict):
    steps: PositiveInt
    hidden_share: Share
    weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]

    @field_validator("weights")
    @classmethod
    def _not_all_zero(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if not any(weights):
            raise ValueError("at least one weight must be above 0")
        return weights


class GroundingSettings(Strict):
    file: str | None
    questions: Annotated[int, Field(ge=12)]
    held_out: Share
    model: str
    answerer: Literal["local", "llm"]
    least_confidence: Share
    gate: GateName
    most_suspicion: float
    gates: GateNames
    triplets: Annotated[int, Field(ge=16)]
    merlin_arthur: MerlinArthurSettings | None

    @property
    def detectors(self) -> list[str]:
        return list(dict.fromkeys([*map(short_name, self.gates), "length"]))

    @property
    def arthurs(self) -> dict[str, MerlinArthurSettings | None]:
        """The models to certify, each with how it is trained."""
        if not (own := self.merlin_arthur):
            return {}
        ordinary = own.model_copy(update={"weights": (1, 0, 0)})
        return {"untrained": None, "fine-tuned": ordinary, "merlin-arthur": own}


class Config(Strict):
    version: Literal[1] = 1
    out: Path
    seed: Seed
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
    shards: PositiveInt
    language: str
    pairs: str | AlignedFiles | None
    columns: Annotated[dict[str, str], BeforeValidator(known_columns)]
    vectors: VectorSettings | None
    texts: str | None
    codec: str
    transforms: Annotated[list[TransformEntry], OneOrMore]
    systems: Annotated[dict[str, dict[str, Any]], BeforeValidator(known_systems)]
    watch: Annotated[list[str], OneOrMore]
    corpus: CorpusSettings
    decoding: DecodingSettings
    sonar: SonarSettings
    seq2seq: Seq2SeqSettings
    translation: TranslationSettings
    judge: JudgeSettings
    second_judge: SecondJudgeSettings | None
    verdict_cache: Path | None
    hand_labels: Annotated[list[str], OneOrMore]
    adjudication: str | None
    hand_sample: Annotated[int, Field(ge=4)]
    gates: GateNames
    detectors: DetectorSettings
    llm: JudgeSettings
    verifier: VerifierSettings
    mitigations: MitigationSettings
    grounding: GroundingSettings
    analysis: AnalysisSettings
    predictions: str | None
    _study: Path | None = PrivateAttr(None)  # of a system: the output folder that it is part of

    @property
    def layout(self) -> Layout:
        return Layout(self.out, self._study)

    @property
    def each_system(self) -> dict[str, "Config"]:
        """Their whole settings, by slug. A study without `systems` is its own, under no name."""
        found = {}
        for name, own in self.systems.items():
            settings = laid_over(self.model_dump(), own)
            settings |= {"systems": {}, "out": self.layout.system(slug(name))}
            system = found[slug(name)] = validate(Config, settings, f"Settings of system {name}")
            system._study = self.out
        return found or {"": self}

    @property
    def first_system(self) -> "Config":
        return next(iter(self.each_system.values()))

    @property
    def cache_path(self) -> Path:
        return self.verdict_cache or self.layout.verdict_cache

    @property
    def pair_columns(self) -> dict[str, str]:
        return {name: own for name, own in self.columns.items() if name in PAIR_NAMES}

    @property
    def question_columns(self) -> dict[str, str]:
        return {name: own for name, own in self.columns.items() if name in QUESTION_NAMES}

    @property
    def given_texts(self) -> str | None:
        """The file whose every text is used, when the sentences are not drawn from a corpus."""
        return self.vectors.texts if self.vectors else self.texts

    @property
    def every_transform(self) -> list[Transform]:
        noises = (Transform(NOISE, size) for size in self.decoding.noise)
        return [*noises, *map(Transform.of, self.transforms)]

    @model_validator(mode="after")
    def _distinct_transforms(self) -> Self:
        names = [transform.name for transform in self.every_transform]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two transforms are called {repeated[0]}")
        return self

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.texts and (self.pairs or self.texts != self.given_texts):
            other = "pairs" if self.pairs else "vectors.texts"
            raise ValueError(f"`texts` and `{other}` each name the study's sentences; keep one")
        return self

    @model_validator(mode="after")
    def _comparable_systems(self) -> Self:
        if self.systems and self.pairs:
            raise ValueError("`systems` go through codecs; in `pairs`, name them under `strategy`")
        if len({system.given_texts for system in self.each_system.values()}) > 1:
            raise ValueError("all `systems` need the same texts; name that file in `texts` too")
        return self

    @field_validator("codec")
    @classmethod
    def _known_codec(cls, codec: str) -> str:
        if codec not in BUILT_IN_CODECS and not is_own(codec):
            raise ValueError(f"{codec!r} is not {', '.join(BUILT_IN_CODECS)}, {OWN_FORM}")
        return codec

    @field_validator("pairs", mode="before")
    @classmethod
    def _one_form(cls, pairs: Any) -> Any:
        """Left to the union, a mistake would be reported once for each form."""
        if not isinstance(pairs, str | dict | AlignedFiles | None):
            raise ValueError("must be a table's path, or {original: FILE, reconstruction: FILE}")
        return AlignedFiles.model_validate(pairs) if isinstance(pairs, dict) else pairs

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
