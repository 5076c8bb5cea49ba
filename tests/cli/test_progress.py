"""What long work shows."""

import itertools
import time

import rich.progress  # noqa: F401  # or it would take the tests' clock for its own

from roundtrip_audit.notices import quiet
from roundtrip_audit.progress import Progress


def work(monkeypatch):
    """An hour of it, on a clock that gains a second at each reading."""
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    with Progress("Judging", 3600) as progress:
        for _ in range(3600):
            progress.advance()


def test_a_log_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    work(monkeypatch)
    lines = capsys.readouterr().err.splitlines()
    assert 10 < len(lines) < 40 and all(map(str.isprintable, lines))
    assert lines[0].startswith("Judging: 10 of 3,600")


def test_quiet_work_shows_nothing(capsys, monkeypatch):
    with quiet():
        work(monkeypatch)
    assert capsys.readouterr().err == ""
