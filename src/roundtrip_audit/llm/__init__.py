"""Large language models (LLMs) behind a server or a command."""

from roundtrip_audit.config.judges import JudgeSettings, need_llm
from roundtrip_audit.llm.transport import Transport


def open_transport(settings: JudgeSettings) -> Transport:
    from roundtrip_audit.llm.codex import CodexTransport
    from roundtrip_audit.llm.openai_server import OpenAiTransport

    return (CodexTransport if need_llm(settings).backend == "codex" else OpenAiTransport)(settings)
