"""The judges, imported only when one is opened."""

from importlib import import_module

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import Rubric

# Each module has open_judge(settings, rubric, device).
BACKENDS = {
    "nli": "roundtrip_audit.judges.embedded.judge",
    "local": "roundtrip_audit.judges.local.judge",
    "openai": "roundtrip_audit.judges.llm",
    "codex": "roundtrip_audit.judges.llm",
    "own": "roundtrip_audit.judges.own",
}
# Raise a version when a code change alters that backend's verdicts. An LLM's are keyed by prompt.
VERSIONS = {"nli": 5, "local": 2, "openai": 1, "codex": 1, "given": 1, "own": 1}


def open_judge(
    settings: JudgeSettings, rubric: Rubric, device: str, language: str = ENGLISH
) -> Judge:
    judge = import_module(BACKENDS[settings.kind]).open_judge(settings, rubric, device)
    return judge.in_language(language) if settings.kind == "nli" else judge
