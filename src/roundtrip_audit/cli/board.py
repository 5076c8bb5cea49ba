"""One line a stage: redrawn on a terminal, and written now and then to anything else."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from roundtrip_audit.cli.stages import Attempt, Stage
from roundtrip_audit.progress import Status, pause
from roundtrip_audit.text.diff import visible

SECONDS_BETWEEN_LOOKS = 0.5
BAR_WIDTH = 12
PASSED_ON = ("Warning: ", "Note: ")
STYLES = {"waiting": "dim", "failed": "red"}


class Board:
    def __init__(self, stages: list[Stage]) -> None:
        self.stages, self.started = stages, time.monotonic()
        self.console = Console(file=sys.stderr, force_terminal=sys.stderr.isatty(), highlight=False)
        self.said: set[str] = set()
        self.read_to_the_end: set[int] = set()
        self.next_line = self.started + pause(0)

    @contextmanager
    def shown(self) -> Iterator[None]:
        redraws = self.console.is_terminal and not self.console.is_dumb_terminal
        live, ended = Live(console=self.console, auto_refresh=False), threading.Event()

        def look() -> None:
            with suppress(OSError):  # the run outlives its reader
                for job in (job for stage in self.stages for job in stage.jobs):
                    self._read(job)
                if redraws:
                    live.update(self._table(ended.is_set()), refresh=True)
                else:
                    self._write_lines()

        def watch() -> None:
            while not ended.wait(SECONDS_BETWEEN_LOOKS):
                look()

        if redraws:
            live.start()
            self.console.show_cursor()  # or a kill would leave the shell without one
        (watcher := threading.Thread(target=watch, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            look()
            live.stop()

    def _read(self, job: Attempt) -> None:
        if job.started is None or id(job) in self.read_to_the_end:
            return
        if job.running and job.following and job.following.status_file.exists():
            job.ended = job.following.started = time.monotonic()
        if job.ended is not None:
            self.read_to_the_end.add(id(job))
        job.status = Status.read(job.status_file) or job.status
        for line in job.lines():
            if line.startswith(PASSED_ON):
                self._say_once(line)

    def _say_once(self, line: str) -> None:
        if line not in self.said:
            self.said.add(line)
            self.console.print(Text(visible(line)), soft_wrap=True)

    def _write_lines(self) -> None:
        if due := (now := time.monotonic()) >= self.next_line:
            self.next_line = now + pause(now - self.started)
        for stage in self.stages:
            if stage.state == "done" or (due and stage.state == "running"):
                self._say_once(f"{stage.title}: {stage.describe(now)}")

    def _table(self, last: bool) -> Table:
        stages, now = self.stages, time.monotonic()
        if last:
            stages = [stage for stage in stages if stage.state != "waiting"]
        elif len(stages) >= self.console.height:
            stages = [stage for stage in stages if stage.state != "done"][: self.console.height - 1]
        table = Table.grid(padding=(0, 1))
        table.add_column(no_wrap=True, max_width=36)
        table.add_column(width=BAR_WIDTH)
        table.add_column(overflow="fold")
        for stage in stages:
            state = "stopped" if last and stage.state == "running" else stage.describe(now)
            share = 1 if stage.state == "done" else stage.share
            bar = ProgressBar(1, share, BAR_WIDTH, complete_style="cyan", finished_style="green")
            table.add_row(Text(stage.title), bar, Text(state), style=STYLES.get(stage.state))
        return table
