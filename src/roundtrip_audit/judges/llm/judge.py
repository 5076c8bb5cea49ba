"""An LLM as judge: batches, concurrency and retries, over any transport."""

import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from roundtrip_audit.config import JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.hashing import digest
from roundtrip_audit.judges.cache import VerdictCache
from roundtrip_audit.judges.llm import prompt
from roundtrip_audit.judges.llm.transport import Reply, Request, Transport, TryLater
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import Json, Texts, Verdict

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_ANSWER = 60
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 120
PAUSES_PER_ATTEMPT = 2

log = logging.getLogger(__name__)


class LlmJudge:
    def __init__(self, transport: Transport, settings: JudgeSettings, rubric: Rubric) -> None:
        self.transport, self.settings, self.rubric = transport, settings, rubric
        self.batched = settings.batch_size > 1
        self._stopped = threading.Event()
        self._quiet_until = 0.0

    def identity(self) -> Json:
        return {
            "rubric": self.rubric.digest,
            "prompt": digest(prompt.instructions(self.rubric, self.batched)),
            "batch_size": self.settings.batch_size,
            **self.transport.identity(),
        }

    def describe(self, pairs: Sequence[Texts]) -> Json:
        model = self.settings.model or "its default model"
        settings = self.transport.identity() | {"batch_size": self.settings.batch_size}
        del settings["backend"], settings["model"]
        return {"model": model, "signals": [model], "settings": settings}

    def probe(self) -> str:
        return self.transport.probe()

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        batches = make_batches(pairs, self.settings.batch_size)
        self._announce(batches)
        self._stopped.clear()
        pool = ThreadPoolExecutor(self.settings.concurrency)
        try:
            for done in as_completed([pool.submit(self._settle, b, cache) for b in batches]):
                yield from done.result().items()
        finally:
            self._stopped.set()
            pool.shutdown(cancel_futures=True)  # calls in flight are paid for, so let them land

    def _announce(self, batches: list[list[Texts]]) -> None:
        requests = (prompt.build_request(self.rubric, batch, self.batched) for batch in batches)
        characters = sum(len(request.instructions) + len(request.data) for request in requests)
        overhead = self.transport.overhead_tokens * len(batches)
        log.info(
            "About to make %d calls, of roughly %s prompt and %s completion tokens in all",
            len(batches),
            f"{characters // CHARACTERS_PER_TOKEN + overhead:,}",
            f"{TOKENS_PER_ANSWER * sum(map(len, batches)):,}",
        )

    def _settle(self, batch: list[Texts], cache: VerdictCache) -> dict[Texts, Verdict]:
        """Ask about the batch, then again about just the pairs whose answer was unusable."""
        verdicts: dict[Texts, Verdict] = {}
        try:
            for attempt in range(self.settings.attempts):
                if pending := [p for p in batch if p not in verdicts or not verdicts[p].label]:
                    verdicts |= self._ask(pending, cache, attempt)
        except AuditError:
            self._stopped.set()
            raise
        except InterruptedError:
            return {}  # the worker that stopped the run reports why
        return verdicts

    def _ask(self, pairs: list[Texts], cache: VerdictCache, attempt: int) -> dict[Texts, Verdict]:
        try:
            reply = self._send(prompt.build_request(self.rubric, pairs, self.batched))
        except TryLater as error:
            if attempt + 1 < self.settings.attempts:
                self._stopped.wait(self._pause(error, attempt))
            return prompt.failed(pairs, str(error))
        if reply.fault:
            verdicts = prompt.failed(pairs, reply.fault)
        else:
            verdicts = prompt.parse_reply(reply.text, pairs, self.batched)
        raw = reply.text.encode(errors="backslashreplace").decode()
        cache.save(
            {pair: verdict for pair, verdict in verdicts.items() if verdict.label},
            call=(pairs, raw, reply.prompt_tokens, reply.completion_tokens),
        )
        return verdicts

    def _send(self, request: Request) -> Reply:
        """Wait out what blocks every call, since that is no fault of these pairs."""
        pauses = 0
        while not self._stopped.wait(max(self._quiet_until - time.monotonic(), 0)):
            try:
                return self.transport.send(request)
            except TryLater as error:
                if not error.blocks_every_call:
                    raise
                if pauses == PAUSES_PER_ATTEMPT * self.settings.attempts:
                    raise AuditError(
                        f"Stopped after {pauses + 1} tries: {error}. Finished verdicts are kept."
                    ) from None
                resume = time.monotonic() + self._pause(error, pauses)
                self._quiet_until = max(self._quiet_until, resume)
                pauses += 1
        raise InterruptedError

    def _pause(self, error: TryLater, earlier_pauses: int) -> float:
        if error.seconds is None:
            return min(FIRST_PAUSE_SECONDS * 2**earlier_pauses, LONGEST_PAUSE_SECONDS)
        if error.seconds > LONGEST_PAUSE_SECONDS:
            raise AuditError(
                f"The server asks for a pause of {error.seconds:.0f} s: {error}. Run again then; "
                "finished verdicts are kept."
            )
        return error.seconds


def make_batches(pairs: Sequence[Texts], size: int) -> list[list[Texts]]:
    """Shuffled, and no two in a batch open alike, so that the echo exposes any shifted answer."""
    full: list[dict[str, Texts]] = []
    filling: list[dict[str, Texts]] = []
    for pair in sorted(pairs, key=lambda pair: pair.key):  # the key is a hash
        opening = prompt.opening(pair.original)
        place = next((at for at, batch in enumerate(filling) if opening not in batch), len(filling))
        if place == len(filling):
            filling.append({})
        filling[place][opening] = pair
        if len(filling[place]) == size:
            full.append(filling.pop(place))
    return [list(batch.values()) for batch in full + filling]
