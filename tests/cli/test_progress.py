"""The time left, on a clock that the tests turn."""

from pathlib import Path

import pytest

from roundtrip_audit.cli.stages import Attempt, Stage, gather
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.notices import quiet
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.progress import Progress, Status, reporting_to, rough


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.mark.parametrize("batch", [1, 64])
def test_loading_the_model_is_no_part_of_the_pace(batch):
    progress, lefts = Progress("Judging", 10 * batch, clock=(clock := Clock())), []
    clock.now = 200
    for _ in range(5):
        clock.now += 3
        for _ in range(batch):
            progress.advance()
        lefts.append(progress.left)
    assert lefts == [None, None, pytest.approx(21), pytest.approx(18), pytest.approx(15)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("overhead", [5, 30])
def test_work_sorted_by_length_is_foreseen(order, overhead):
    lengths = list(range(10, 110))[::order]
    seconds = [overhead + length for length in lengths]
    progress = Progress("Judging", 100, sum(lengths), clock=(clock := Clock()))
    for length, taken in zip(lengths[:20], seconds, strict=False):
        clock.now += taken
        progress.advance(1, length)
    assert progress.left == pytest.approx(sum(seconds[20:]), rel=0.35)


def test_a_log_gets_a_plain_line_now_and_then(capsys):
    with Progress("Judging", 3600, clock=(clock := Clock())) as progress:
        for _ in range(3600):
            clock.now += 1
            progress.advance()
    lines = capsys.readouterr().err.split("\n")[:-1]
    assert 10 < len(lines) < 30 and all(map(str.isprintable, lines))
    assert (lines[1], lines[-1]) == (
        "Judging: 17 of 3,600, about 1 h left",
        "Judging: 3,600 of 3,600",
    )


def test_the_run_hears_of_progress_unless_it_is_quiet(capsys):
    def work():
        with reporting_to(Path("status")), Progress("Judging", 4, clock=(clock := Clock())) as own:
            clock.now += 60
            own.advance()

    with quiet():
        work()
    assert (Status.read(Path("status")), capsys.readouterr().err) == (Status(), "")  # only begun
    work()
    assert Status.read(Path("status")) == Status("Judging", "1 of 4", 0.25)


def shards(kind, *states, used=None):
    jobs = [Attempt(Path(), Path(), shard) for shard in range(4)]
    for job, (started, ended, left) in zip(jobs, states, strict=False):
        job.started, job.ended = started, ended
        job.status = Status("Decoding", "1 of 2", 0.5, left, used)
    return Stage("", kind == "judge", [*jobs, Attempt(Path(), Path())])


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        (shards("judge", (0, None, None)), None),
        (shards("judge", (0, None, 50)), (50 + 3 * 150, True)),
        (shards("judge", (0, None, 50), used=1), (50, True)),
        (shards("judge", (0, None, 50), (0, None, 50)), (50 + 150, True)),
        (shards("roundtrip", (0, None, 50)), (50 + 3 * 150, False)),
        (shards("roundtrip", (0, 80, None), (80, None, 5)), (60 + 2 * 80, True)),
    ],
)
def test_the_time_left_allows_for_shards_that_have_not_started(stage, expected):
    assert stage.left(now=100) == expected


def test_a_stage_has_one_line_and_a_name():
    jobs = Plan(load_config(overrides={"systems": {"gpt-2": {}}})).jobs
    running = [jobs[name] for name in ("judge", "judge-1", "system-gpt_2-0", "system-gpt_2")]
    stages = gather(jobs.values(), {job: Attempt(Path(), Path(), job.shard) for job in running})
    assert [(stage.title, len(stage.jobs)) for stage in stages] == [
        ("Make the round trips: gpt_2", 2),
        ("Judge the pairs", 2),
    ]


def test_estimates_are_round():
    assert list(map(rough, [1, 43, 200, 8000])) == ["5 s", "45 s", "3 min", "2 h 10 min"]
