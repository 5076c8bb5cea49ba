"""Rate limiting for all workers. Servers count refused calls too, so all slow down together."""

import logging
import random
import threading
import time

from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm.refusals import TryLater

FIRST_PAUSE_SECONDS = 0.5
MOST_DOUBLINGS = 7  # to 64 s, which clears a limit per minute
LONGEST_DELAY_SECONDS = 120
LONG_PAUSE_SECONDS = 10
JITTER = 0.2
GAPS_PER_PAUSE = 10
WIDENING, NARROWING = 1.3, 0.97

log = logging.getLogger(__name__)


class Pacer:
    """Spaces out calls. A refusal pauses all workers and widens the gap; an answer narrows it."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._queue, self._state = threading.Lock(), threading.Lock()
        self._random = random.Random()  # jobs that share a seed must not share their jitter
        self._next_call = self._slowed_at = self._gap = 0.0
        self._pauses = 0  # since the last answer

    def stop(self) -> None:
        self._stopped.set()

    def take_turn(self) -> float:
        """Wait until a call may start, and return that time."""
        with self._queue:
            while not self._stopped.wait(max(self._next_call - time.monotonic(), 0)):
                with self._state:
                    if (now := time.monotonic()) >= self._next_call:
                        self._next_call = now + self._jittered(self._gap)
                        return now
        raise InterruptedError

    def answered(self, started: float) -> None:
        with self._state:
            if started > self._slowed_at:
                self._pauses = 0
                self._gap *= NARROWING

    def refused(self, started: float, error: TryLater, most_pauses: int) -> None:
        with self._state:
            now, pause = time.monotonic(), _delay(error)
            # Calls that were already in flight say nothing about the new pace.
            if started > self._slowed_at:
                if self._pauses >= most_pauses:
                    raise AuditError(
                        f"Stopped after {self._pauses + 1} tries: {error}. "
                        "Finished verdicts are kept."
                    )
                pause = max(pause, _backoff(self._pauses))
                if not self._slowed_at or pause >= LONG_PAUSE_SECONDS:
                    log.warning("Pausing for %.1f s and slowing down, as %s", pause, error)
                self._gap = max(
                    self._gap * (1 if self._pauses else WIDENING), pause / GAPS_PER_PAUSE
                )
                self._slowed_at = now
                self._pauses += 1
            self._next_call = max(self._next_call, now + self._jittered(pause))

    def rest(self, error: TryLater, earlier_pauses: int) -> None:
        """Pause this worker alone."""
        self._stopped.wait(self._jittered(_delay(error) or _backoff(earlier_pauses)))

    def _jittered(self, seconds: float) -> float:
        return seconds * self._random.uniform(1, 1 + JITTER)


def _backoff(earlier_pauses: int) -> float:
    return FIRST_PAUSE_SECONDS * 2.0 ** min(earlier_pauses, MOST_DOUBLINGS)


def _delay(error: TryLater) -> float:
    if (seconds := error.seconds or 0) > LONGEST_DELAY_SECONDS:
        raise AuditError(
            f"The server asks for a pause of {seconds:.0f} s: {error}. Run again then; "
            "finished verdicts are kept."
        )
    return seconds
