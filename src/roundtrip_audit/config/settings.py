"""A run's whole settings. The defaults, and how to choose each value, are in config.yaml."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, PositiveInt, model_validator

from roundtrip_audit.config.codecs import (
    CODECS,
    BuiltInCodecs,
    CodecSettings,
    DecodingSettings,
    OwnCodecSettings,
)
from roundtrip_audit.config.gates import DetectorSettings, GateNames, VerifierSettings
from roundtrip_audit.config.hardware import visible_gpus
from roundtrip_audit.config.judges import JudgeSettings, SecondJudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.sources import (
    LABEL_NAMES,
    PAIR_NAMES,
    QUESTION_NAMES,
    TEXT_NAMES,
    AlignedFiles,
    CorpusSettings,
    VectorSettings,
    known_columns,
)
from roundtrip_audit.config.studies import AnalysisSettings, GroundingSettings, MitigationSettings
from roundtrip_audit.config.systems import known_systems, laid_over, slug
from roundtrip_audit.config.transforms import Transform, known_transform
from roundtrip_audit.config.values import (
    Language,
    OneOrMore,
    OutputPath,
    Seed,
    Version,
    built_in_or_own,
)
from roundtrip_audit.plugins.parts import is_own
from roundtrip_audit.readers.schema import validate

TransformEntry = Annotated[Any, PlainValidator(known_transform)]  # a name, or {name: size}
Crossed = Annotated[list[str], Field(min_length=1)]


def _one_form(pairs: Any) -> Any:
    """Validate `pairs` as one form, since pydantic would report a mistake for each form."""
    if not isinstance(pairs, str | dict | AlignedFiles | None):
        raise ValueError("must be a table's path, or {original: FILE, reconstruction: FILE}")
    return AlignedFiles.model_validate(pairs) if isinstance(pairs, dict) else pairs


class Config(BuiltInCodecs):
    version: Version = 2
    out: OutputPath
    seed: Seed
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")]
    shards: PositiveInt | Literal["auto"]
    language: Language | None
    pairs: Annotated[str | AlignedFiles | None, BeforeValidator(_one_form)]
    columns: Annotated[dict[str, str], BeforeValidator(known_columns)]
    by: Annotated[list[str | Crossed], OneOrMore]
    score_spoilt_input: bool
    vectors: VectorSettings | None
    texts: str | None
    codec: Annotated[str, built_in_or_own(CODECS)]
    transforms: Annotated[list[TransformEntry], OneOrMore]
    systems: Annotated[dict[str, dict[str, Any]], BeforeValidator(known_systems)]
    watch: Annotated[list[str], OneOrMore]
    corpus: CorpusSettings
    decoding: DecodingSettings
    judge: JudgeSettings
    second_judge: SecondJudgeSettings | None
    verdict_cache: OutputPath | None
    hand_labels: Annotated[list[str], OneOrMore]
    adjudication: Annotated[list[str], OneOrMore]
    dropped_labellers: Annotated[list[str], OneOrMore]
    hand_sample: Annotated[int, Field(ge=4)]
    gates: GateNames
    detectors: DetectorSettings
    llm: JudgeSettings
    verifier: VerifierSettings
    mitigations: MitigationSettings
    grounding: GroundingSettings
    analysis: AnalysisSettings
    probes: str | None
    predictions: str | None
    _study: Path | None = None  # for a system, the study's output folder
    _named: Collection[str] = ()  # the top-level settings that the user gave a value

    @property
    def layout(self) -> Layout:
        return Layout(self.out, self._study)

    @property
    def assumed_language(self) -> str:
        """The language of the codec, and of any text that has none of its own: English if unset."""
        return self.language or ENGLISH

    @property
    def codec_settings(self) -> CodecSettings:
        """The settings of the codec in use."""
        built_in = self.codec in CODECS
        return getattr(self, self.codec) if built_in else OwnCodecSettings(name=self.codec)

    @property
    def each_system(self) -> dict[str, "Config"]:
        """Each system's whole settings, by slug. Without `systems`, this config is under ""."""
        found = {}
        for name, changes in self.systems.items():
            settings = laid_over(self.model_dump(), changes)
            given = settings["watch"]
            watch = given if isinstance(given, list) else [given]
            settings["watch"] = list(dict.fromkeys([*self.watch, *filter(None, watch)]))
            settings |= {"systems": {}, "out": self.layout.system(slug(name))}
            system = found[slug(name)] = validate(Config, settings, f"Settings of system {name}")
            system._study = self.out
        return found or {"": self}

    @property
    def first_system(self) -> "Config":
        """The system whose settings and tokenizer choose the sentences."""
        return next(iter(self.each_system.values()))

    @property
    def names_a_codec(self) -> bool:
        """Whether the user asked for round trips to be made, rather than leaving the default."""
        chosen = self.sonar.weights or self.sonar.decoder or self.systems or self.given_texts
        return bool(chosen) or "codec" in self._named or "version" in self._named

    @property
    def own_parts(self) -> list[str]:
        """The names of all the plugins in the settings: codecs, transforms, judges and gates."""
        systems = self.each_system.values()
        names = [system.codec for system in systems if not self.pairs]
        names += [each.kind for system in systems for each in system.every_transform]
        names += [rater.backend for rater in (self.judge, self.second_judge) if rater]
        names += [*self.gates, self.mitigations.gate, self.grounding.gate, *self.grounding.gates]
        return list(filter(is_own, names))

    @property
    def pairs_files(self) -> list[str]:
        if isinstance(self.pairs, AlignedFiles):
            return [self.pairs.original, self.pairs.reconstruction]
        return [self.pairs] if self.pairs else []

    @property
    def gpus(self) -> int:
        """How many of this machine's GPUs the jobs can be spread over."""
        return len(visible_gpus()) if self.device in ("auto", "cuda") else 0

    @property
    def shard_count(self) -> int:
        return max(self.gpus, 1) if self.shards == "auto" else self.shards

    @property
    def cache_path(self) -> Path:
        return self.verdict_cache or self.layout.verdict_cache

    @property
    def groupings(self) -> list[list[str]]:
        """The columns to group by for each entry of `by`. Several in one entry are crossed."""
        return [[entry] if isinstance(entry, str) else entry for entry in self.by]

    @property
    def by_columns(self) -> list[str]:
        return [name for names in self.groupings for name in names]

    @property
    def pair_columns(self) -> dict[str, str]:
        return self._columns_among(PAIR_NAMES)

    @property
    def question_columns(self) -> dict[str, str]:
        return self._columns_among(QUESTION_NAMES)

    @property
    def label_columns(self) -> dict[str, str]:
        return self._columns_among((*PAIR_NAMES, *LABEL_NAMES))

    @property
    def text_columns(self) -> dict[str, str]:
        return self._columns_among((*TEXT_NAMES, "document"))

    def _columns_among(self, names: tuple[str, ...]) -> dict[str, str]:
        return {ours: theirs for ours, theirs in self.columns.items() if ours in names}

    @property
    def given_texts(self) -> str | None:
        """The file whose every text is used, when the sentences are not drawn from a corpus."""
        return self.vectors.texts if self.vectors else self.texts

    @property
    def every_transform(self) -> list[Transform]:
        return list(map(Transform.of, self.transforms))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [transform.name for transform in self.every_transform]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two transforms are called {repeated[0]}")
        if self.texts and (self.pairs or self.texts != self.given_texts):
            other = "pairs" if self.pairs else "vectors.texts"
            raise ValueError(f"`texts` and `{other}` each name the study's sentences; keep one")
        if self.systems and self.pairs:
            raise ValueError("`systems` go through codecs; in `pairs`, name them under `strategy`")
        if len({system.given_texts for system in self.each_system.values()}) > 1:
            raise ValueError("all `systems` need the same texts; name that file in `texts` too")
        for path in self.watch:
            if self.out.resolve().is_relative_to(Path(path).expanduser().resolve()):
                raise ValueError(f"`watch` names {path}, which holds `out`; name only your files")
        return self
