"""What the pipeline needs from a judge."""

from collections.abc import Generator, Sequence
from typing import Protocol

from roundtrip_audit.records import Json, Texts, Verdict
from roundtrip_audit.store.verdicts import VerdictCache

Verdicts = Generator[tuple[Texts, Verdict], None, None]


class Judge(Protocol):
    def identity(self) -> Json:
        """Everything that can change a verdict, and nothing else. It keys the cache."""

    def describe(self, pairs: Sequence[Texts]) -> Json:
        """What the report says of the judge: its `model`, its `signals` and any details."""

    def probe(self) -> str:
        """Check at no cost that the judge can be reached, and describe it, or raise AuditError."""

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        """Yield a verdict for each pair, in any order, after caching those that have a label."""
