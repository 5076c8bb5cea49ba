"""The progress of long work: a bar on a terminal or in a notebook, and a rare line in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, Self

from roundtrip_audit.notices import is_quiet

FIRST_LINE_SECONDS, REDRAW_SECONDS = 10, 0.25
SHARE_PER_ITEM = 1 / 5  # a model pays for each text as well as for each token

_cells: list[Any] = []  # IPython's handle on the output that shows the bars, if there is one
_running: list["Progress"] = []


@contextmanager
def shown_in_a_notebook() -> Iterator[None]:
    """In a notebook, draw all progress bars in one output, even when the log is silenced."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        _cells.append(ipython.display.display({"text/plain": ""}, raw=True, display_id=True))
    try:
        yield
    finally:
        _cells.clear()


class Progress:
    """Shows the progress of work on `total` items. Without an `activity`, it shows nothing.

    Where longer items take longer, give their summed `length`, here and at each advance.
    """

    def __init__(
        self, activity: str, total: int, length: int = 0, done: int = 0, in_bytes: bool = False
    ) -> None:
        from rich import progress
        from rich.console import Console

        self.activity, self.total, self.length, self.done = activity, total, length, done
        self.unit, self.suffix = (10**6, " MB") if in_bytes else (1, "")
        self.shown, self.started = bool(activity) and not is_quiet(), time.monotonic()
        self.next_line, self.drawn = self.started + FIRST_LINE_SECONDS, self.started
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            speed_estimate_period=600,
            redirect_stdout=False,
            disable=not (self.shown and sys.stderr.isatty()),
        )
        self.task = self.bar.add_task(self._count(), total=total or None, completed=done)

    def __enter__(self) -> Self:
        if not self.bar.disable:
            self.bar.start()
            self.bar.console.show_cursor()  # or a kill would leave the shell without one
        _running.append(self)
        self._draw()
        return self

    def __exit__(self, *_: object) -> None:
        if not self.bar.disable:
            self.bar.stop()
        _running.remove(self)
        self._draw()

    def advance(self, count: int = 1, length: int = 0) -> None:
        self.done += count
        by_length = length * self.total / self.length if self.length else count
        work = SHARE_PER_ITEM * count + (1 - SHARE_PER_ITEM) * by_length
        self.bar.update(self.task, advance=work, description=self._count())
        if self.shown and self.bar.disable and (now := time.monotonic()) >= self.next_line:
            self.next_line = now + min(max((now - self.started) / 4, 15), 600)
            left = self.bar.tasks[0].time_remaining
            ending = f", about {max(round(left / 60), 1)} min left" if left else ""
            print(self._count() + ending, file=sys.stderr, flush=True)
        if _cells and (_running[:1] == [self] or time.monotonic() > self.drawn + REDRAW_SECONDS):
            self._draw()

    def _draw(self) -> None:
        if _cells and self.activity:
            self.drawn = time.monotonic()
            bars = [(each.done, each.total, each._count()) for each in _running if each.activity]
            html = (
                f'<progress value="{n}" max="{of}"></progress> {escape(t)}' for n, of, t in bars
            )
            text = "\n".join(text for *_, text in bars)
            _cells[-1].update({"text/html": "<br>".join(html), "text/plain": text}, raw=True)

    def _count(self) -> str:
        of = f" of {self.total // self.unit:,}" if self.total else ""
        return f"{self.activity}: {self.done // self.unit:,}{of}{self.suffix}"
