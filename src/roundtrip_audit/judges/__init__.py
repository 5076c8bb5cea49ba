"""The judges, imported only when one is opened."""

from importlib import import_module
from typing import TYPE_CHECKING

from roundtrip_audit.settings import JudgeSettings

if TYPE_CHECKING:
    from roundtrip_audit.judges.protocol import Judge
    from roundtrip_audit.judges.rubric import Rubric

# Each module has open_judge(settings, rubric, device).
BACKENDS = {
    "nli": "roundtrip_audit.judges.embedded.judge",
    "openai": "roundtrip_audit.judges.llm.openai_server",
    "codex": "roundtrip_audit.judges.llm.codex",
}


def open_judge(settings: JudgeSettings, rubric: "Rubric", device: str) -> "Judge":
    return import_module(BACKENDS[settings.backend]).open_judge(settings, rubric, device)
