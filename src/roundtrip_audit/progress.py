"""How far a piece of work has come: for the screen, and for the run that started this job."""

import json
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, Self

from roundtrip_audit.notices import is_quiet

SECONDS_BETWEEN_DRAWS = 0.25
FIRST_LINE_SECONDS = 2
STEP_SECONDS = 0.1  # the items of one batch arrive within this, and are one step
# A pace is believed once it has held for this many seconds and steps.
EVIDENCE_SECONDS, EVIDENCE_STEPS = 4, 2
# A model pays for each text as well as for each token.
SHARE_PER_ITEM = 1 / 5


@dataclass(frozen=True)
class Status:
    activity: str = ""
    count: str = ""  # such as "12 of 300"
    share: float = 0.0  # of the activity's work
    left: float | None = None  # seconds of the activity
    shards: int | None = None  # how many of the stage's shards have any work

    @classmethod
    def read(cls, path: Path) -> Self | None:
        with suppress(OSError, ValueError, TypeError):  # its job may be writing it
            return cls(**json.loads(path.read_text()))
        return None


_channels: dict[Path, Status] = {}


@contextmanager
def reporting_to(path: Path) -> Iterator[None]:
    """Keep this job's status in a file, which reaches the run from any node of a cluster."""
    _channels[path] = Status()
    report()
    try:
        yield
    finally:
        del _channels[path]


def report(**changes: Any) -> None:
    for path, status in _channels.items():
        _channels[path] = replace(status, **changes)
        with suppress(OSError):  # the work matters more
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(asdict(_channels[path])))


class Progress:
    """Shows the progress of work on `total` items. Without an `activity`, it shows nothing.

    Where longer items take longer, give their summed `length`, here and at each advance.
    """

    def __init__(
        self,
        activity: str,
        total: int,
        length: int = 0,
        done: int = 0,
        in_bytes: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.activity, self.total, self.length, self.in_bytes = activity, total, length, in_bytes
        self.done, self.length_done, self.clock = done, 0, clock
        self.started = self.drawn = clock()
        self.next_line, self.shown = self.started + FIRST_LINE_SECONDS, False
        # The time and the share after the first step, which alone waits for a model to load.
        self.first: tuple[float, float] | None = None
        self.steps, self.stepped, self.drawn_share = 0, -inf, 0.0

    def __enter__(self) -> Self:
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        self._draw(last=True)

    def advance(self, count: int = 1, length: int = 0) -> None:
        self.done, self.length_done = self.done + count, self.length_done + length
        if (now := self.clock()) - self.stepped >= STEP_SECONDS:
            self.stepped, self.steps = now, self.steps + 1
        if self.steps == 1:
            self.first = now, self.share
        if now - self.drawn >= SECONDS_BETWEEN_DRAWS or self.share - self.drawn_share >= 0.005:
            self._draw()

    @property
    def share(self) -> float:
        items = min(self.done / self.total, 1) if self.total else 0
        if not self.length:
            return items
        return SHARE_PER_ITEM * items + (1 - SHARE_PER_ITEM) * self.length_done / self.length

    @property
    def left(self) -> float | None:
        if self.first is None or self.steps <= EVIDENCE_STEPS:
            return None
        seconds, gained = self.clock() - self.first[0], self.share - self.first[1]
        if seconds < EVIDENCE_SECONDS or gained <= 0:
            return None
        return (1 - self.share) * seconds / gained

    def _draw(self, last: bool = False) -> None:
        if not self.activity or is_quiet():
            return
        self.drawn, self.drawn_share, left = self.clock(), self.share, self.left
        unit, suffix = (10**6, " MB") if self.in_bytes else (1, "")
        count = f"{self.done // unit:,}" + f" of {self.total // unit:,}" * bool(self.total) + suffix
        report(activity=self.activity, count=count, share=self.share, left=left)
        line = f"{self.activity}: {count}" + (
            f", about {rough(left)} left" if left and not last else ""
        )
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            line = "\r" + line.ljust(width)[:width]
            print(line, end="\n" * last, file=sys.stderr, flush=True)
        elif self.shown if last else self.drawn >= self.next_line:
            self.next_line, self.shown = self.drawn + pause(self.drawn - self.started), True
            print(line, file=sys.stderr, flush=True)


def pause(elapsed: float) -> float:
    """Give the seconds until a log's next line of progress. A long job writes them more rarely."""
    return min(max(elapsed / 4, 15), 600)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def rough(seconds: float) -> str:
    """Write an estimated duration with no more digits than it deserves."""
    step = 5 if seconds < 90 else 60 if seconds < 3600 else 600
    whole = duration(max(round(seconds / step), 1) * step)
    return whole.removesuffix(" 0 s").removesuffix(" 0 min")
