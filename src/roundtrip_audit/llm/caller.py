"""Many questions to an LLM: concurrency, retries and saving, over any transport."""

import logging
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from typing import Generic

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Reply, Request, Transport
from roundtrip_audit.llm.pacer import Pacer
from roundtrip_audit.llm.refusals import Moderated, RateLimited, Rejected, TryLater, Unavailable
from roundtrip_audit.notices import NOTE
from roundtrip_audit.records import Verdict
from roundtrip_audit.store.verdicts import Item, VerdictCache

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_ANSWER = 60
PAUSES_PER_ATTEMPT = 2
PAUSES_FOR_A_RATE_LIMIT = 15  # about ten minutes

log = logging.getLogger(__name__)


@dataclass
class Caller(Generic[Item]):
    """Sends items to an LLM in batches. `parse` gives each a verdict, unlabelled if unusable."""

    transport: Transport
    settings: JudgeSettings
    build: Callable[[Sequence[Item]], Request]
    parse: Callable[[str, Sequence[Item]], dict[Item, Verdict]]
    cache: VerdictCache
    _pacer: Pacer = field(default_factory=Pacer, init=False)

    def ask(self, batches: list[list[Item]]) -> Generator[tuple[Item, Verdict], None, None]:
        self._announce(batches)
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            for done in as_completed([pool.submit(self._work, batch) for batch in batches]):
                yield from done.result().items()
        finally:
            self._pacer.stop()
            pool.shutdown(cancel_futures=True)  # calls in flight are paid for, so wait for them

    def _announce(self, batches: list[list[Item]]) -> None:
        requests = map(self.build, batches)
        characters = sum(len(request.instructions) + len(request.data) for request in requests)
        overhead = self.transport.overhead_tokens * len(batches)
        log.info(
            "About to make %d calls, of roughly %s prompt and %s completion tokens in all",
            len(batches),
            f"{characters // CHARACTERS_PER_TOKEN + overhead:,}",
            f"{TOKENS_PER_ANSWER * sum(map(len, batches)):,}",
            extra=NOTE,
        )

    def _work(self, batch: list[Item]) -> dict[Item, Verdict]:
        try:
            return self._settle(batch)
        except AuditError:
            self._pacer.stop()
            raise
        except InterruptedError:
            return {}  # the worker that stopped the run reports why

    def _settle(self, batch: list[Item]) -> dict[Item, Verdict]:
        """Ask about the batch, then again about just the items whose answer was unusable."""
        verdicts: dict[Item, Verdict] = {}
        for attempt in range(self.settings.attempts):
            try:
                reply = self._send(self.build(batch))
            except TryLater as error:
                if isinstance(error, Rejected) and len(batch) > 1:
                    return verdicts | self._halve(batch)
                verdicts |= dict.fromkeys(batch, Verdict(None, reason=str(error)))
                if isinstance(error, Moderated) or attempt + 1 == self.settings.attempts:
                    break
                self._pacer.rest(error, attempt)
                continue
            verdicts |= self._keep(reply, batch)
            if reply.divisible and len(batch) > 1:
                return verdicts | self._halve(batch)
            if not (batch := [item for item in batch if not verdicts[item].label]):
                break
        return verdicts

    def _halve(self, batch: list[Item]) -> dict[Item, Verdict]:
        middle = len(batch) // 2
        return self._settle(batch[:middle]) | self._settle(batch[middle:])

    def _keep(self, reply: Reply, items: list[Item]) -> dict[Item, Verdict]:
        if reply.fault:
            verdicts = dict.fromkeys(items, Verdict(None, reason=reply.fault))
        else:
            verdicts = self.parse(reply.text, items)
        verdicts = {item: replace(one, answered_by=reply.model) for item, one in verdicts.items()}
        raw = reply.text.encode(errors="backslashreplace").decode()
        self.cache.save(
            {item: verdict for item, verdict in verdicts.items() if verdict.label},
            call=(items, raw, reply.prompt_tokens, reply.completion_tokens),
        )
        return verdicts

    def _send(self, request: Request) -> Reply:
        """Send a request, waiting out rate limits and outages, which use up no attempts."""
        while True:
            started = self._pacer.take_turn()
            try:
                reply = self.transport.send(request)
            except RateLimited as error:
                self._pacer.refused(started, error, PAUSES_FOR_A_RATE_LIMIT)
            except Unavailable as error:
                self._pacer.refused(started, error, PAUSES_PER_ATTEMPT * self.settings.attempts)
            else:
                self._pacer.answered(started)
                return reply
