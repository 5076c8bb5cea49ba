"""What the pipeline needs from a judge, and the judges, each imported only when it is opened."""

from collections.abc import Generator, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, Self

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import Json, Texts, Verdict
from roundtrip_audit.store.verdicts import VerdictCache

Verdicts = Generator[tuple[Texts, Verdict], None, None]
ByLanguage = dict[str, dict[Texts, Verdict]]

# Each class takes (settings, rubric, device).
BACKENDS = {
    "nli": "roundtrip_audit.judges.embedded.judge:EmbeddedJudge",
    "local": "roundtrip_audit.judges.local.judge:LocalJudge",
    "openai": "roundtrip_audit.judges.llm:LlmJudge",
    "codex": "roundtrip_audit.judges.llm:LlmJudge",
    "own": "roundtrip_audit.judges.own:OwnJudge",
}
# Raise a version when a code change alters that backend's verdicts. An LLM's are keyed by prompt.
VERSIONS = {"nli": 6, "local": 2, "openai": 1, "codex": 1, "given": 1, "own": 1}


class Judge(Protocol):
    def in_language(self, language: str) -> Self:
        """The judge for pairs in this language, which shares the models that are loaded."""
        return self

    def identity(self) -> Json:
        """Everything that can change a verdict, and nothing else. It keys the cache."""

    def describe(self) -> Json:
        """What the report says of the judge: its `model`, its `signals` and any details."""

    def probe(self) -> str:
        """Check at no cost that the judge can be reached, and describe it, or raise AuditError."""

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        """Yield a verdict for each pair, in any order, after caching those that have a label."""

    def length(self, pair: Texts) -> int:
        """A pair's weight in the progress bar, if longer pairs take longer."""
        return 0

    def account(self, pairs: Sequence[Texts], cache: VerdictCache) -> Any:
        """What the cache records for these pairs: an LLM's usage, or the nli judge's precisions."""
        return cache.usage(pairs)


def open_judge(
    settings: JudgeSettings, rubric: Rubric, device: str, language: str = ENGLISH
) -> Judge:
    judge = resolve_name(BACKENDS[settings.kind])(settings, rubric, device)
    return judge.in_language(language) if settings.kind == "nli" else judge
