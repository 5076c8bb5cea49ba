"""Large language models (LLMs): one prompt and schema in, one JSON reply out."""

from dataclasses import dataclass
from typing import Protocol

from roundtrip_audit.config.judges import JudgeSettings, need_llm
from roundtrip_audit.records import Json, Verdict

UNUSABLE = Verdict(None, reason="the reply does not follow the schema")


@dataclass(frozen=True)
class Request:
    instructions: str
    data: str
    schema: Json
    items: int  # answers expected, which scales the token limit


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    fault: str | None = None  # why the text can't be used, whatever it says
    divisible: bool = False  # whether splitting the batch may avoid the fault
    model: str | None = None  # the one that answered, which an alias or a router chooses


class Transport(Protocol):
    overhead_tokens: int  # the tokens that a call costs besides our prompt

    def identity(self) -> Json: ...

    def probe(self) -> str:
        """Describe the backend at no cost, or raise AuditError if calls are certain to fail."""

    def send(self, request: Request) -> Reply:
        """Make one call. Raises TryLater if a retry may help, and AuditError if none can."""


def model_name(settings: JudgeSettings) -> str:
    """Name the model, for reports and to show when a gate shares it with the judge."""
    return settings.model or "its default model"


def strict_object(**properties: Json) -> Json:
    """Build an object's schema for strict mode, with every property required and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def storable(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell and UTF-8 can't."""
    return text.encode(errors="replace").decode()


def open_transport(settings: JudgeSettings) -> Transport:
    from roundtrip_audit.llm.codex import CodexTransport
    from roundtrip_audit.llm.openai_server import OpenAiTransport

    return (CodexTransport if need_llm(settings).backend == "codex" else OpenAiTransport)(settings)
