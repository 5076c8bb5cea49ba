"""Each codec's settings, with all that is known of the codec before a model is loaded.

A new built-in codec takes a class and a line of `BuiltInCodecs` here, a block in config.yaml,
and a module in the codecs package.
"""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from roundtrip_audit.config.sonar_files import FINETUNED, weight_paths
from roundtrip_audit.config.values import OneOrMore, Precision, Seed, Url
from roundtrip_audit.readers.schema import Strict
from roundtrip_audit.records import Json
from roundtrip_audit.store.hashing import file_sha256, model_fingerprint

Strategy = Literal["greedy", "nucleus", "beam"]


class DecodingSettings(Strict):
    strategies: Annotated[list[Strategy], OneOrMore, Field(min_length=1)]
    seed: Seed
    top_p: Annotated[float, Field(gt=0, le=1)]
    temperature: PositiveFloat
    beam_size: PositiveInt
    max_tokens: Annotated[int, Field(ge=1, le=509)]  # SONAR has 512 positions, less 3 for tags

    @model_validator(mode="before")
    @classmethod
    def _refuse_noise(cls, block: Any) -> Any:
        """Refuse the former `noise` key, unless it is empty as in old copies of the defaults."""
        if not isinstance(block, dict):
            return block
        if sizes := block.get("noise"):
            entries = ", ".join(f"noise: {n}" for n in (sizes if type(sizes) is list else [sizes]))
            raise ValueError(f"`noise` has moved; write `transforms: [{entries}]` instead")
        return {key: value for key, value in block.items() if key != "noise"}

    @field_validator("strategies")
    @classmethod
    def _distinct(cls, strategies: list[Strategy]) -> list[Strategy]:
        if len(set(strategies)) < len(strategies):
            raise ValueError(f"a strategy is repeated in {strategies}")
        return strategies


class CodecSettings(Strict):
    module: ClassVar[str]  # in the codecs package; it has `open_tokenizer` and `open_codec`
    version: ClassVar[int] = 1  # raised when an edit changes what the codec returns
    decodes_vectors: ClassVar[bool] = True  # false if its vectors only give the cosine
    reads_decoding: ClassVar[bool] = True  # false if it is told the strategy and nothing else
    caveat: ClassVar[str]  # for the report's limits, unless the codec passed a known-answer check
    # What the paper's methods say the codec "was": a template for LaTeX, as in methods.tex, in
    # which `codec` is what its `describe` returned.
    methods: ClassVar[str]

    @property
    def shares_random_stream(self) -> bool:
        """Whether the codec samples a whole batch from one random stream, so batching matters."""
        return False

    @abstractmethod
    def fingerprint(self) -> Json:
        """The settings that can change the codec's outputs, with hashes in place of files."""

    @abstractmethod
    def tokenizer_fingerprint(self) -> str | None:
        """A value that changes whenever the codec's token counts can."""


class SonarSettings(CodecSettings):
    weights: Path | None
    decoder: Annotated[str, Field(min_length=1)] | None = None  # the first release saved none
    download_url: Url
    engine: Literal["auto", "native", "sonar-space"]
    precision: Precision | Literal["int8"]
    batch_size: PositiveInt | None
    ignore_failed_self_check: bool

    module = "sonar.codec"
    caveat = (
        "The weights have not passed SONAR's known-answer check, so these may not be SONAR's rates."
    )
    methods = (
        r"SONAR~\cite{duquenne2023}<< codec.summary.removeprefix('SONAR') >>."
        "<% if codec.get('differs_from_fp32') %> It ran in << codec.settings.precision >>, in "
        "which << codec.differs_from_fp32['count'] >> of a sample of "
        "<< codec.differs_from_fp32.total >> greedy outputs differed from those in fp32.<% endif %>"
        "<% if codec.get('self_check', {}).get('status') != 'passed' %> Its weights were not "
        "confirmed by a check against SONAR's known answers.<% endif %>"
    )

    @property
    def shares_random_stream(self) -> bool:
        return self.engine == "sonar-space"

    @property
    def paths(self) -> dict[str, Path]:
        """The files of the tokenizer, the encoder and the decoder."""
        return weight_paths(self.weights, self.decoder)

    def url_of(self, path: Path) -> str:
        return f"{self.download_url.rstrip('/')}/{path.name}"

    def fingerprint(self) -> Json:
        weights = self.weights_fingerprint()
        return {"weights": weights, "engine": self.engine, "precision": self.precision}

    def tokenizer_fingerprint(self) -> str | None:
        return file_sha256(self.paths["tokenizer"]) if self.weights else None

    def weights_fingerprint(self) -> list[str] | None:
        """Hashes of the user's weights. Meta's, which may not be here yet, give a name or None."""
        if self.weights:
            return [file_sha256(path) for path in self.paths.values()]
        if self.decoder == FINETUNED:
            return [FINETUNED]
        return [file_sha256(self.paths["decoder"])] if self.decoder else None


class Seq2SeqSettings(CodecSettings):
    model: str
    batch_size: PositiveInt

    module = "seq2seq"
    version = 2
    caveat = (
        "This is not SONAR. This codec keeps one vector for each token, where SONAR keeps one for "
        "the whole sentence, so its rates say nothing about SONAR's. Its cosine compares the means "
        "of the tokens' vectors. Noise moves each of them by a share of its own length, and "
        "averages out less in a short sentence, so it lowers that sentence's cosine most, even for "
        "an exact copy."
    )
    methods = (
        "<< model(codec.settings.model) | tex >>, which keeps one vector for each token; its "
        "cosine compares the means of those vectors."
    )

    def fingerprint(self) -> Json:
        return {"model": model_fingerprint(self.model)}

    def tokenizer_fingerprint(self) -> str:
        return f"{model_fingerprint(self.model)} {self.version}"


class TranslationSettings(CodecSettings):
    forward_model: str
    forward_prompt: str
    backward_model: str
    backward_prompt: str
    encoder: str
    batch_size: PositiveInt

    module = "translation"
    version = 2
    decodes_vectors = False
    caveat = (
        "This is round-trip translation, and says nothing about SONAR. Its cosine comes from a "
        "separate sentence encoder."
    )
    methods = (
        "round-trip translation with "
        "<< [codec.settings.forward_model, codec.settings.backward_model] | unique | listed >>; "
        "its cosine comes from << model(codec.settings.encoder) | tex >>."
    )

    @property
    def shares_random_stream(self) -> bool:
        return True

    def fingerprint(self) -> Json:
        models = map(model_fingerprint, (self.forward_model, self.backward_model, self.encoder))
        return {"models": list(models), "prompts": [self.forward_prompt, self.backward_prompt]}

    def tokenizer_fingerprint(self) -> str:
        return f"{model_fingerprint(self.forward_model)} {self.version}"


class OwnCodecSettings(CodecSettings):
    """The settings of a plugin codec, which has no block in config.yaml."""

    name: str

    module = "own"
    reads_decoding = False
    caveat = "The codec is the user's own, and no known-answer check was run on it."
    methods = """our own, << codec.summary.removesuffix(", the user's own codec") >>."""

    def fingerprint(self) -> Json:
        return {}  # `watch` declares what it depends on

    def tokenizer_fingerprint(self) -> str:
        return "words"


class BuiltInCodecs(Strict):
    """One block of settings for each name that `codec` can take."""

    sonar: SonarSettings
    seq2seq: Seq2SeqSettings
    translation: TranslationSettings


CODECS: dict[str, type[CodecSettings]] = BuiltInCodecs.__annotations__
KINDS = CODECS | {"own": OwnCodecSettings}  # by the `name` that a codec gives in `describe`
