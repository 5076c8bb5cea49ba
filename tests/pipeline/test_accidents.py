"""Runs that lack something from the start, and runs that meet with an accident."""

import errno
import json
import os
import shutil
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from roundtrip_audit import cli
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.preflight import check_ahead
from roundtrip_audit.store.verdicts import VerdictCache
from support.farms import ROWS
from support.project import Project, write_jsonl
from support.servers import ChatServer, error, serve


@pytest.fixture
def project(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    return Project(
        tmp_path, pairs="pairs.jsonl", judge=chat.settings(concurrency=1), second_judge=None
    )


@pytest.mark.parametrize("rater", ["judge", "second_judge"])
def test_a_refused_key_stops_the_run_before_any_download(tmp_path, chat, rater):
    asked = []
    with serve(lambda handler, _: asked.append(handler.path) or error(401)) as url:
        project = Project(tmp_path, judge=chat.settings(), sonar={"download_url": url})
        project.configure(**{rater: {"base_url": f"{url}/v1"}})
        for _ in range(2):  # it leaves no lock behind
            assert f"Error: {rater}: " in project.run(succeeds=False).stderr
    assert asked and all(path.startswith("/v1/models") for path in asked)


@pytest.mark.parametrize(
    ("settings", "job", "free", "message"),
    [
        ({}, "weights", 3e9, "3.00 GB free, and this run needs 6.60"),
        (
            {
                "gates": "verifier",
                "detectors": {"precision": "fp16"},
                "verifier": {"base": "google/flan-t5-small"},
            },
            "gate-verifier",
            1e12,
            "overflows in fp16",
        ),
        ({}, "report", 1e6, "or change `out`"),
        (
            {"device": "cuda:63"},
            "roundtrip-0",
            1e12,
            "device is cuda:63, but PyTorch finds none",
        ),
        (
            {"gates": "entailment", "detectors": {"nli_model": "./no such/model"}},
            "gate-entailment",
            1e12,
            "no such/model",
        ),
    ],
)
def test_what_a_later_job_would_lack_is_named(monkeypatch, settings, job, free, message):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    with pytest.raises(AuditError, match=message):
        check_ahead(Plan(load_config(overrides=settings)), [job], on_this_machine=True)


def test_lost_files_are_made_again_and_cached_verdicts_need_no_server(tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    with serve(chat := ChatServer()) as chat.url:
        project = Project(tmp_path, pairs="pairs.jsonl", judge=chat.settings(), second_judge=None)
        project.run()
    with closing(VerdictCache(project.out / "kept/verdicts.sqlite", {})) as cache:
        assert cache.studies() == {Plan(load_config()).recipe("roundtrip")}
    whole = {name: (project.out / name).read_text() for name in ("results.md", "labels_v1.json")}
    (project.out / "results.md").write_text(whole["results.md"][:500])
    assert project.pending() == {"report"}
    (project.out / "results.json").unlink()
    assert project.pending("report") == {"analysis", "report"}
    (project.out / "labels_v1.json").unlink()
    pairs = project.out / "pairs.json"
    pairs.write_bytes(bytes(9) + pairs.read_bytes()[9:])
    project.run()
    assert {name: (project.out / name).read_text() for name in whole} == whole
    assert project.pending() == set()


def test_an_interrupt_is_called_one_and_a_kill_needs_no_unlock(project, chat):
    def start(stop):
        waiting, ended = threading.Event(), threading.Event()
        chat.script = lambda *_: waiting.set() or (ended.wait(3) and None)
        process = project.start("run", "judge", start_new_session=True)
        assert waiting.wait(120)
        stop(process)
        stderr = process.communicate()[1]
        ended.set()
        return stderr

    def kill(process):
        os.killpg(process.pid, signal.SIGSTOP)
        other = project.start("run", "judge")
        assert "is still working" in other.communicate()[1]  # the first run still lives
        os.killpg(process.pid, signal.SIGKILL)

    stderr = start(lambda process: os.killpg(process.pid, signal.SIGINT))
    assert "Interrupted. The same command" in stderr and "memory" not in stderr
    start(kill)
    chat.script = lambda *_: None
    project.run("judge")
    assert [row["label"] for row in project.read("labels_v1.json")["rows"]] == [
        "faithful",
        "number",
    ] * 2


def test_an_output_folder_that_cannot_be_written_gives_one_line(project):
    Path("file").touch()
    project.configure(out="file/out")
    assert project.run(succeeds=False).stderr.splitlines()[-1].endswith("Not a directory")


def test_a_full_disk_gives_one_line(project, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    monkeypatch.setattr(sys, "argv", ["roundtrip-audit", "stage", "roundtrip"])
    monkeypatch.setattr(cli.logging, "getLogger", lambda *_: cli.logging.Logger("scratch"))
    with pytest.raises(SystemExit, match=r"Error: No space left on device\. Make room"):
        cli.main()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-4096], lambda b: bytes(100) + b[100:]], ids=["cut", "header"]
)
def test_a_damaged_cache_is_kept_and_its_verdicts_saved(audit_rows, chat, damage):
    audit_rows(ROWS, judge=chat.settings())
    cache = Path("out/kept/verdicts.sqlite")
    cache.write_bytes(damaged := damage(cache.read_bytes()))
    with pytest.raises(
        AuditError, match=r"kept as verdicts\.sqlite\.damaged-1\. 4 verdicts are saved"
    ):
        audit_rows(ROWS, judge=chat.settings())
    assert "(2 of 4)" in audit_rows(ROWS, judge=chat.settings()).report
    assert (len(chat.requests), Path(f"{cache}.damaged-1").read_bytes()) == (4, damaged)


@pytest.mark.parametrize(
    ("accident", "standing"),
    [("deleted", "added"), ("all deleted", "added"), ("damaged", "edited")],
)
def test_no_accident_to_the_ledger_freezes_an_edited_prediction(
    audit_rows, chat, accident, standing
):
    def run(bound):
        prediction = {"id": "a", "statement": "A.", "probability": 0.5, "above": bound}
        prediction["result"] = {"name": "rate", "condition": "all"}
        Path("mine.json").write_text(json.dumps({"predictions": [prediction]}))
        return audit_rows(ROWS, judge=chat.settings(), predictions="mine.json")

    run(0.9)
    run(0.1)
    ledger = Path("out/kept/predictions.jsonl")
    if accident == "deleted":
        ledger.unlink()
    elif accident == "all deleted":
        shutil.rmtree(ledger.parent)
    else:
        ledger.write_text(ledger.read_text().replace('"event": "labels"', "\0"))
        with pytest.raises(
            AuditError, match=r"kept as predictions\.jsonl\.damaged-1\. Its first 1 "
        ):
            run(0.1)
    (row,) = run(0.1).read("results.json")["predictions"]["rows"]
    assert row["standing"] == f"{standing} after the labels"


def test_only_a_round_trip_that_was_judged_before_goes_on_without_the_server(audit_rows):
    with serve(chat := ChatServer()) as chat.url:
        audit_rows(ROWS, judge=chat.settings(), out="earlier")
    cache = Path("earlier/kept/verdicts.sqlite")
    plan = Plan(load_config(overrides={"pairs": None, "out": "new", "verdict_cache": cache}))
    with pytest.raises(AuditError, match="run the `roundtrip` target first"):
        check_ahead(plan, ["roundtrip", "judge"], on_this_machine=True)
    with closing(VerdictCache(cache, {})) as opened:
        opened.note_study(plan.recipe("roundtrip"))
    check_ahead(plan, ["roundtrip", "judge"], on_this_machine=True)
