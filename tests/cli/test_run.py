"""What a run shows."""

import os
import pty
import signal
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from roundtrip_audit.cli.running import each_once
from roundtrip_audit.cli.starter import write_starter_files
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from support.farms import ROWS
from support.project import ROOT, Project, write_jsonl
from support.servers import error


@pytest.fixture
def project(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    judge = chat.settings(concurrency=1, attempts=1, max_failed_share=0.5)
    return Project(tmp_path, pairs="pairs.jsonl", judge=judge, second_judge=None)


def test_snakemakes_own_objection_is_shown(project):
    assert "No rule to produce reprot" in project.run("reprot", succeeds=False).stderr


@pytest.mark.parametrize(("send", "sign"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
@pytest.mark.full
def test_a_signal_stops_the_jobs_too(project, chat, send, sign):
    waiting, ended = threading.Event(), threading.Event()
    chat.script = lambda *_: waiting.set() or (ended.wait(3) and None)
    process = project.start("run", "judge", start_new_session=True)
    assert waiting.wait(120)
    jobs = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, sign)
    assert "Traceback" not in process.communicate()[1]
    ended.set()
    assert process.returncode == 1 and len(chat.requests) < len(ROWS)
    assert not psutil.wait_procs(jobs, timeout=60)[1]
    assert not list(Path(".snakemake").glob("locks/*"))


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("--dry-run", "rule judge:"), ("--dag", "digraph"), ("--snakemake-help", "--rerun-triggers")],
)
def test_flags_that_only_print_are_snakemakes(project, flag, expected):
    assert expected in project.run(flag).stdout
    assert not (project.out / "logs").exists()


def test_the_help_fits_one_screen(project):
    lines = project.command("run", "--help").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80


def test_init_writes_few_settings_and_they_are_the_defaults(project):
    Path("config.yaml").unlink()
    expected = load_config().model_dump(mode="json")
    project.command("init")
    expected["predictions"] = "predictions.yaml"
    for rater, rubric in (("judge", "v3"), ("llm", "v3"), ("second_judge", "v4")):
        expected[rater]["rubric"] = f"rubrics/{rubric}.yaml"
    assert load_config().model_dump(mode="json") == expected
    assert len(Path("config.yaml").read_text().splitlines()) < 30
    assert Path("configs/defaults.yaml").read_text() == (ROOT / "config.yaml").read_text()


def test_a_log_has_a_line_a_job_the_warnings_and_one_summary(project, chat):
    chat.script = lambda number, _: number == 1 and error(500)
    shown = project.run().stderr
    assert all(map(str.isprintable, shown.split("\n"))) and "jobid" not in shown
    assert shown.count("judge: done in ") == shown.count("out/report.html") == 1
    assert "Warning: 1 pairs could not be judged" in shown
    assert "Note: About to make 4 calls" in shown

    again = project.run("--directory", project.folder).stderr
    assert "Everything is up to date." in again and again.count("out/report.html") == 1
    verbose = project.run("all", "--forcerun", "report", "--verbose").stderr
    assert "jobid" in verbose and verbose.count("Report: out/report.html") == 1


def test_a_terminal_gets_a_bar(project):
    ours, theirs = pty.openpty()
    project.environment |= {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    process, shown = project.start("run", "judge", stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    assert "Judging: 4 of 4" in shown.decode() and "━" * 12 in shown.decode()


def test_a_fault_in_ones_own_code_shows_its_traceback_and_ends_with_the_cause(project):
    Path("mine.py").write_text("def judge(*pairs):\n    return 1 / 0\n")
    project.configure(judge={"backend": "mine.py:judge"})
    process = project.start("run", "judge")
    lines = process.communicate()[1].splitlines()
    assert process.returncode == 1 and "    return 1 / 0" in lines and len(lines) < 20
    assert lines[-1].startswith("Error: Your judge mine.py:judge raised ZeroDivisionError")


def test_an_option_that_is_given_twice_applies_twice():
    words = "judge --config a=1 -n --configfile x --config=b=2 -C c=3 --configfiles y".split()
    given = each_once(words)
    assert (given[""], given["config"], given["configfile"]) == (
        ["judge"],
        ["--config", "a=1", "b=2", "c=3"],
        ["--configfile", "x", "y"],
    )


@pytest.mark.parametrize("words", ["--cores 1 -c2", "--config a=1 --config a=2", "-d a --direct b"])
def test_or_else_it_stops(words):
    with pytest.raises(AuditError, match="twice"):
        each_once(words.split())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "seed: 1\nseed: 2"),
        ("my.yaml", "seed: 1\nseed: 2"),
        ("my.json", '{"seed": 1, "seed": 2}'),
    ],
)
def test_a_repeated_key_stops(project, name, text):
    Path(name).write_text(text)
    assert "'seed' is repeated" in project.run("-n", "--configfile", name, succeeds=False).stderr


def test_a_study_with_verdicts_under_the_first_rubrics_keeps_them(tmp_path, monkeypatch):
    def rubrics(**settings):
        config = load_config(overrides=settings)
        return config.judge.rubric, config.second_judge.rubric

    assert rubrics() == ("v3", "v4")
    Path("out/kept").mkdir(parents=True)
    sqlite3.connect("out/kept/verdicts.sqlite").execute("PRAGMA user_version = 1")
    assert (rubrics(), rubrics(judge={"rubric": "v3"})) == (("v1", "v2"), ("v3", "v4"))
    write_starter_files(Path())
    assert rubrics() == ("rubrics/v1.yaml", "rubrics/v2.yaml")
