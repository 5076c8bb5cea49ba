"""What the pipeline needs from a judge."""

from collections.abc import Generator, Sequence
from typing import Any, Protocol, Self

from roundtrip_audit.records import Json, Texts, Verdict
from roundtrip_audit.store.verdicts import VerdictCache

Verdicts = Generator[tuple[Texts, Verdict], None, None]
ByLanguage = dict[str, dict[Texts, Verdict]]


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
        """What the cache records of the work on these pairs, in this run and in earlier ones."""
        return cache.usage(pairs)
