"""A run's jobs, gathered into the stages that the screen shows, and each stage's time left."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.progress import Status, duration, rough


@dataclass
class Attempt:
    """How far one job of this run has come."""

    log: Path
    status_file: Path
    shard: int | None = None
    started: float | None = None
    ended: float | None = None
    failed: bool = False
    status: Status = field(default_factory=Status)
    following: "Attempt | None" = None  # the next shard of the same process

    @property
    def running(self) -> bool:
        return self.started is not None and self.ended is None

    def share(self, steady: bool) -> float:
        if self.ended is not None and not self.failed:
            return 1
        between_two = self.status.share >= 1 and not steady
        return 0 if between_two else self.status.share

    def seconds(self, now: float) -> float:
        return 0 if self.started is None else (self.ended or now) - self.started

    def lines(self) -> list[str]:
        """The whole lines of its log."""
        try:
            return re.split(r"[\r\n]", self.log.read_text(errors="replace"))[:-1]
        except OSError:
            return []


@dataclass
class Stage:
    """A job and its shards, which share a line."""

    title: str
    steady: bool  # if not, it knows only the pace of its present activity
    jobs: list[Attempt]

    @property
    def state(self) -> str:
        if any(job.failed for job in self.jobs):
            return "failed"
        if all(job.ended is not None for job in self.jobs):
            return "done"
        return "running" if any(job.started is not None for job in self.jobs) else "waiting"

    @property
    def working(self) -> list[Attempt]:
        """The jobs that take its time: neither empty shards, nor the one that joins them."""
        used = max((job.status.shards or 0 for job in self.jobs), default=0)
        shards = [job for job in self.jobs if job.shard is not None]
        return [job for job in shards if not used or (job.shard or 0) < used] or self.jobs

    @property
    def share(self) -> float:
        return fmean(job.share(self.steady) for job in self.working)

    def left(self, now: float) -> tuple[float, bool] | None:
        """The seconds left, and whether they cover all of its work."""
        running = [job for job in self.working if job.running]
        waiting = sum(job.started is None for job in self.working)
        lengths = [job.seconds(now) for job in self.working if job.ended is not None]
        whole = self.steady
        paced = [(job, left) for job in running if (left := job.status.left) is not None]
        # What a shard takes, the loading of its model included.
        foreseen = [job.seconds(now) + left for job, left in paced]
        each = (foreseen or lengths) if whole else (lengths or foreseen)
        if not running or not each:
            return None
        lefts = [
            job.status.left
            if whole and job.status.left is not None
            else max(fmean(each) - job.seconds(now), job.status.left or 0)
            for job in running
        ]
        for _ in range(waiting):  # each takes the place of the first to end
            lefts[lefts.index(min(lefts))] += fmean(each)
        return (max(lefts), whole or bool(lengths)) if max(lefts) else None

    def describe(self, now: float) -> str:
        first = min(job.started or now for job in self.jobs)
        if self.state == "done":
            return f"done in {duration(max(job.ended or now for job in self.jobs) - first)}"
        if self.state != "running":
            return self.state
        working = self.working
        if (job := next((job for job in working if job.running), None)) is None:
            return "finishing" if self.share == 1 else "waiting"
        status, words = job.status, []
        if status.activity and status.share < 1 and not self.steady:
            words.append(status.activity[0].lower() + status.activity[1:])
        if len(working) > 1:
            ended = sum(each.ended is not None for each in working)
            words.append(f"in shard {ended + 1} of {len(working)}")
        elif 0 < status.share < 1:
            words.append(status.count)
        if estimate := self.left(now):
            timing = f"{'about' if estimate[1] else 'over'} {rough(estimate[0])} left"
        else:
            timing = f"{duration(now - first)} so far"
        return ", ".join(filter(None, [" ".join(words), timing]))


def gather(jobs: Iterable[Job], attempts: Mapping[Job, Attempt]) -> list[Stage]:
    stages = []
    for job in jobs:
        running = [attempts[each] for each in (*job.shards, job) if each in attempts]
        if running and job.shard is None:
            part = job.name.partition("-")[2]
            stages.append(Stage(f"{job.title}: {part}" if part else job.title, job.steady, running))
    return stages
