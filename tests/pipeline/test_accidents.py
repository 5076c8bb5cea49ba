"""Runs that lack something from the start, and runs that meet with an accident."""

import json
import os
import shutil
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from roundtrip_audit import audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.stages import all_jobs
from roundtrip_audit.stages.preflight import check_ahead
from support.farms import ROWS
from support.project import ROOT, Project, write_jsonl
from support.servers import ChatServer, error, serve

FULL_DISK = """
import errno, os, sys

def full(descriptor):
    raise OSError(errno.ENOSPC, "No space left on device")

if "stage" in sys.argv or "stage" in sys.orig_argv:
    os.fsync = full
"""


@pytest.fixture
def project(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    return Project(
        tmp_path, pairs="pairs.jsonl", judge=chat.settings(concurrency=1), second_judge=None
    )


@pytest.mark.parametrize("rater", ["judge", "second_judge"])
@pytest.mark.full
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
            "roundtrip",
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
    config = load_config(overrides=settings)
    with pytest.raises(AuditError, match=message):
        check_ahead(config, [each for each in all_jobs(config) if each.name == job])


def test_an_output_folder_that_cannot_be_written_gives_one_line(project):
    Path("file").touch()
    project.configure(out="file/out")
    assert project.run(succeeds=False).stderr.splitlines()[-1].endswith("Not a directory")


def test_a_full_disk_gives_one_message(project):
    Path("sitecustomize.py").write_text(FULL_DISK)
    project.environment["PYTHONPATH"] = os.pathsep.join([".", str(ROOT / "src")])
    lines = project.run(succeeds=False).stderr.splitlines()
    assert lines[-1].startswith("Error: No space left on device. Make room") and len(lines) < 9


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


@pytest.mark.full
def test_lost_or_cut_files_are_made_again_and_cached_verdicts_need_no_server(tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    with serve(chat := ChatServer()) as chat.url:
        project = Project(tmp_path, pairs="pairs.jsonl", judge=chat.settings(), second_judge=None)
        project.run()
    names = "results.md", "labels_v1.json", "tables/pairs.csv", "figures/risk.png", "pairs.json"
    whole = {project.out / name: (project.out / name).read_bytes() for name in names}
    for name in ("results.md", "tables/pairs.csv", "figures/risk.png"):
        (file := project.out / name).write_bytes(whole[file][:99])
        assert project.pending() == {"report"}, name
    (project.out / "labels_v1.json").unlink()
    (pairs := project.out / "pairs.json").write_bytes(bytes(9) + whole[pairs][9:])
    (leftover := project.out / ".pairs.json.123.partial").touch()
    project.run()
    assert {file: file.read_bytes() for file in whole} == whole
    assert project.pending() == set() and not leftover.exists()


@pytest.mark.full
def test_a_kill_asks_for_an_unlock_and_loses_no_verdict(project, chat):
    waiting, ended = threading.Event(), threading.Event()
    chat.script = lambda *_: len(chat.requests) > 2 and (waiting.set() or (ended.wait(60) and None))
    process = project.start("run", "judge", start_new_session=True)
    assert waiting.wait(120)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    ended.set()
    assert "roundtrip-audit run --unlock" in project.run("judge", succeeds=False).stderr
    project.run("--unlock")
    project.run("judge")
    labels = [row["label"] for row in project.read("labels_v1.json")["rows"]]
    assert labels == ["faithful", "number"] * 2 and len(chat.requests) == len(ROWS) + 1


def test_a_forgotten_pairs_file_starts_no_download(project):
    audit()
    report = project.report
    project = Project(Path.cwd(), hand_labels=[])
    message = project.run(succeeds=False).stderr
    assert "audited pairs.jsonl" in message and "`pairs: YOUR_FILE`" in message
    assert project.report == report
    assert "weights" in project.pending("--config", "codec=sonar")
