"""What a run shows."""

import os
import pty
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from roundtrip_audit.cli.starter import write_starter_files
from roundtrip_audit.config.loading import load_config
from support.farms import ROWS
from support.project import BIN, ROOT, Project, write_jsonl
from support.servers import error


@pytest.fixture
def project(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    judge = chat.settings(concurrency=1, attempts=1, max_failed_share=0.5)
    return Project(tmp_path, pairs="pairs.jsonl", judge=judge, second_judge=None)


def test_a_log_has_a_line_a_stage_the_warnings_and_one_summary(project, chat):
    chat.script = lambda number, _: number == 1 and error(500)
    shown = project.run().stderr
    assert all(map(str.isprintable, shown.split("\n")))
    assert shown.startswith(("Gather the pairs: ", "Read any hand labels: "))
    assert shown.count("Judge the pairs: done in ") == shown.count("out/report.html") == 1
    assert "Warning: 1 pairs could not be judged" in shown
    assert "Note: About to make 4 calls" in shown
    assert "jobid" not in shown and "jobid" in (project.out / "logs/snakemake.txt").read_text()

    again = project.run().stderr
    assert again.startswith("Everything is up to date.") and again.count("out/report.html") == 1
    assert project.run("judge").stderr == "Everything is up to date.\nSee out/labels_v1.json\n"
    verbose = project.run("all", "--forcerun", "report", "--verbose").stderr.partition(
        "Complete log"
    )
    assert "jobid" in verbose[0] and verbose[2].count("out/report.html") == 1
    plain = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--forcerun", "report"]
    closing = subprocess.run(plain, capture_output=True, text=True, check=True).stderr
    assert closing.rpartition("(100%) done")[2].count("out/report.html") == 1


def test_a_terminal_gets_bars(project):
    ours, theirs = pty.openpty()
    project.environment |= {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    process, shown = project.start("run", "roundtrip", stderr=theirs), b""
    os.close(theirs)
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0
    *_, stage, last = shown.decode().strip().split("\r\n")
    assert "Gather the pairs" in stage and "━" * 12 in stage and "done in" in stage
    assert last.endswith("See out/meta.json, out/pairs.json")


def test_a_fault_in_ones_own_code_shows_its_traceback_and_no_more(project):
    Path("mine.py").write_text("def judge(*pairs):\n    return 1 / 0\n")
    project.configure(judge={"backend": "mine.py:judge"})
    process = project.start("run", "judge")
    cause = process.communicate()[1].partition("\n\n")[2].splitlines()
    assert process.returncode == 1
    assert cause[0].startswith("Traceback") and "    return 1 / 0" in cause and len(cause) < 9
    assert cause[-2].startswith("Error: ") and cause[-1] == "The log is out/logs/judge.log"


def test_snakemakes_own_objection_is_shown(project):
    assert "No rule to produce reprot" in project.run("reprot", succeeds=False).stderr


@pytest.mark.parametrize(("send", "sign"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_stops_the_jobs_too(project, chat, send, sign):
    waiting, ended = threading.Event(), threading.Event()
    chat.script = lambda *_: waiting.set() or (ended.wait(3) and None)
    process = project.start("run", "judge", start_new_session=True)
    assert waiting.wait(120)
    jobs = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, sign)
    assert process.communicate()[1].endswith(
        "\nInterrupted. The same command carries on from here.\n"
    )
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


def test_init_keeps_the_rubrics_of_a_study_that_has_run(tmp_path):
    (tmp_path / "old/out").mkdir(parents=True)
    (tmp_path / "old/out/settings.json").write_text("{}")
    write_starter_files(tmp_path / "old")
    config = load_config([tmp_path / "old/config.yaml"])
    assert (config.judge.rubric, config.second_judge.rubric) == (
        "rubrics/v1.yaml",
        "rubrics/v2.yaml",
    )
    assert sorted(file.stem for file in (tmp_path / "old/rubrics").iterdir()) == ["v1", "v2"]
