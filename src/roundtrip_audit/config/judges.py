"""The settings of a judge, which the second judge and `llm` share."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from roundtrip_audit.config.values import Precision, Url, built_in_or_own
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.schema import Strict

LLM_BACKENDS = ("openai", "codex")
ON_THIS_MACHINE = ("auto", "nli", "local")
READS_THE_RUBRIC = ("local", *LLM_BACKENDS)
BUILT_IN_JUDGES = (*ON_THIS_MACHINE, *LLM_BACKENDS, "given")
LOCAL_MODEL = "HuggingFaceTB/SmolLM3-3B"
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
OPENAI_URL = "https://api.openai.com/v1"
AT_OPENAI = re.compile(r"(?i)https://([a-z]+\.)?api\.openai\.com(:443)?(/|$)")  # or a region of it


class JudgeSettings(Strict):
    backend: Annotated[str, built_in_or_own(BUILT_IN_JUDGES)]
    rubric: str
    model: str | None
    max_failed_share: Annotated[float, Field(ge=0, le=1)]
    precision: Precision | Literal["int8"]
    coefficients: Path | None
    rubric_reader: str
    base_url: Url | None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None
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
        """The backend whose code runs first. `auto` starts from the nli judge's verdicts."""
        if self.backend == "auto":
            return "nli"
        return self.backend if self.backend in BUILT_IN_JUDGES else "own"

    @property
    def as_local(self) -> Self:
        """The settings of the local judge that reads a rubric on behalf of `auto`."""
        return self.model_copy(update={"backend": "local", "model": self.rubric_reader})

    @property
    def url(self) -> str:
        return (self.base_url or OPENAI_URL).rstrip("/")

    @property
    def at_openai(self) -> bool:
        return AT_OPENAI.match(self.url) is not None

    @property
    def key_variable(self) -> str | None:
        """The environment variable that holds this server's key, if it is to get one."""
        return self.api_key_env or ("OPENAI_API_KEY" if self.at_openai else None)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.backend in ON_THIS_MACHINE and self.base_url:
            raise ValueError(
                f"`base_url` is set but the backend is {self.backend}; set `backend: openai`"
            )
        if self.base_url and ("@" in self.base_url or "?" in self.base_url):
            raise ValueError("`base_url` is recorded, so put credentials in `api_key_env` instead")
        return self


def need_llm(settings: JudgeSettings) -> JudgeSettings:
    if settings.backend not in LLM_BACKENDS:
        raise AuditError(
            "cot, cot-vote and `answerer: llm` need an LLM: set `llm.backend` to openai or codex, "
            "with a `model`, or use a judge with one of those backends"
        )
    return settings


class SecondJudgeSettings(JudgeSettings):
    sample: PositiveInt
