"""The judges, imported only when one is opened."""

from pkgutil import resolve_name

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import Rubric

# Each class takes (settings, rubric, device).
BACKENDS = {
    "nli": "roundtrip_audit.judges.embedded.judge:EmbeddedJudge",
    "local": "roundtrip_audit.judges.local.judge:LocalJudge",
    "openai": "roundtrip_audit.judges.llm:LlmJudge",
    "codex": "roundtrip_audit.judges.llm:LlmJudge",
    "own": "roundtrip_audit.judges.own:OwnJudge",
}
# Raise a version when a code change alters that backend's verdicts. An LLM's are keyed by prompt.
VERSIONS = {"nli": 5, "local": 2, "openai": 1, "codex": 1, "given": 1, "own": 1}


def open_judge(
    settings: JudgeSettings, rubric: Rubric, device: str, language: str = ENGLISH
) -> Judge:
    judge = resolve_name(BACKENDS[settings.kind])(settings, rubric, device)
    return judge.in_language(language) if settings.kind == "nli" else judge
