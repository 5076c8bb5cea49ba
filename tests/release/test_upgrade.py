"""A study that an earlier release finished opens whole, and nothing costly is done again."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import roundtrip_audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import opened, run_stage
from support.project import Project
from support.releases import RELEASES, unpack_study

PAIRS_BY_CONDITION = {"5fa946b": [100] * 2, "c17fa28": [60] * 2, "670af95": [40] * 5}
# What need not stand as it was. Intervals now allow for the study's design, gates that have only
# the vector are scored on every pair, and c17fa28 blamed the decoder too readily.
IMPROVED = {"version", "low", "high", "scores", "verdict", "not_allowed_for", "resampled"}
FREE = {
    "5fa946b": IMPROVED | {"labels_to_halve", "binary", "eight_way"},
    "c17fa28": IMPROVED | {"cause", "shares", "code"},
    # It took a common name that opens a sentence for an ordinary word.
    "670af95": IMPROVED | {"by_substituted", "substituted"},
}
FIGURES = ["results.json", "labels_v1.json", "labels_v2.json", "calibration_keys.json"]
RUNNERS = {
    "run": Project.run,
    "audit": lambda _: subprocess.run(
        [sys.executable, "-c", "import roundtrip_audit; roundtrip_audit.audit()"], check=True
    ),
}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def study(release, chat, monkeypatch):
    """Its judge's address is part of the cache's key, so `chat` gets the calls as a proxy."""
    monkeypatch.setenv("http_proxy", chat.url)
    monkeypatch.setenv("no_proxy", "")
    study = unpack_study(release)
    if Path("parts").exists():
        study.configure(watch=["parts"])  # the changelog's step for own parts
    return study


def calls_to_own_parts():
    log = Path("calls.log")
    return set(log.read_text().split()) if log.exists() else set()


def snapshot(*patterns):
    """The time and content of each file that matches, Snakemake's and Python's caches apart."""
    found = {file for pattern in patterns for file in Path().glob(pattern) if file.is_file()}
    return {
        file: (file.stat().st_mtime_ns, file.read_bytes())
        for file in found
        if not {".snakemake", "__pycache__"} & set(file.parts)
    }


def cached_verdicts():
    with closing(sqlite3.connect("out/kept/verdicts.sqlite")) as cache:
        return [set(cache.execute(f"SELECT * FROM {table}")) for table in ("verdicts", "calls")]


def recorded_figures(study):
    figures = {name: study.read(name) for name in FIGURES}
    run = figures["results.json"]["run"]
    for system in run.get("systems", {"": run}).values():
        del system["decoding"]["noise"]  # now a transform
    return figures


def assert_holds(new, old, free, where):
    """Every recorded value stands, but for wordings, timings and the keys in `free`."""
    if isinstance(old, dict):
        for key in old.keys() - {"reason", "cost", *free}:
            assert_holds(new[key], old[key], free, f"{where}.{key}")
    elif isinstance(old, list):
        for index, (one, other) in enumerate(zip(new, old, strict=True)):
            assert_holds(one, other, free, f"{where}.{index}")
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


def test_its_folder_loads(study, release):
    audit, pairs = roundtrip_audit.load("out"), sum(PAIRS_BY_CONDITION[release])
    assert list(audit.pairs.label) == [row["label"] for row in study.read("labels_v1.json")["rows"]]
    assert list(audit.rates.rate_total) == PAIRS_BY_CONDITION[release]
    assert f"0 of the {pairs} pairs" in study.command("compare", "out", "out").stdout
    assert len(study.command("judge", "out/tables/pairs.csv").stdout.splitlines()) == pairs


@pytest.mark.full
def test_its_results_can_be_written_up_again(study):
    for stage in ("analysis", "report"):
        run_stage(stage, load_config())
    assert "Fabrication rate, corrected" in study.report


@pytest.mark.full
@pytest.mark.parametrize("release", ["c17fa28", "670af95"])  # the first wrote no marks.json
def test_its_report_can_be_written_without_a_new_analysis(study):
    run_stage("report", load_config())
    assert "Fabrication rate, corrected" in study.report


@pytest.mark.parametrize("runner", [pytest.param("run", marks=pytest.mark.full), "audit"])
def test_an_upgrade_repeats_nothing_costly_and_loses_nothing(study, release, runner, chat):
    precious = "*.csv", "parts/*", "out/kept/predictions.jsonl"
    pairs = study.read("pairs.json")["rows"]
    files, verdicts = snapshot(*precious), cached_verdicts()
    names, figures = set(snapshot("out/[!.]*", "out/[!.]*/**/*")), recorded_figures(study)
    headings = {file: set(pd.read_csv(file)) for file in study.out.glob("tables/*.csv")}

    with opened(load_config(), "wait"):
        migrated = snapshot("out/kept/round-trips/*")
    RUNNERS[runner](study)

    assert snapshot("out/kept/round-trips/*") == migrated != {}
    assert chat.requests == [] and calls_to_own_parts() == set()
    assert snapshot(*precious).items() >= files.items()
    assert all(map(set.issuperset, cached_verdicts(), verdicts))
    assert_holds(study.read("pairs.json")["rows"], pairs, FREE[release], "pairs")
    assert {file for file in names if not file.exists() and file.name[0] != "."} == set()
    assert not (study.out / "kept/edited").exists()
    for name, content in figures.items():
        assert_holds(study.read(name), content, FREE[release], name)
    if release != "5fa946b":
        assert all(columns <= set(pd.read_csv(file)) for file, columns in headings.items())


def test_its_cached_verdicts_answer_for_the_same_judge_only(study, chat):
    run_stage("judge", load_config())
    assert chat.requests == []
    study.configure(judge={"max_tokens": 999})
    run_stage("judge", load_config())
    assert chat.requests


@pytest.mark.parametrize("release", ["670af95"])
def test_its_second_rubric_is_paid_for_too(study, chat):
    study.configure(second_judge={"backend": "openai"})
    run_stage("second_judge", load_config())
    assert study.read("labels_v2.json")["judge"]["usage"]["calls"] == 12
    assert chat.requests == []


@pytest.mark.parametrize("release", ["5fa946b"])
def test_its_recommendation_applies(study):
    threshold = study.read("recommended_vector.json")["rows"][0]["threshold"]
    pairs = pd.DataFrame(study.read("pairs.json")["rows"]).drop(columns="strategy")
    checked = roundtrip_audit.check(pairs, "out/recommended_vector.json")
    assert list(checked.flagged) == list(checked.score >= threshold)
    assert 0 < checked.flagged.mean() < 1


@pytest.mark.parametrize("release", ["5fa946b"])
def test_its_recommendation_finds_weights_that_have_moved(study):
    rows = pd.DataFrame(study.read("pairs.json")["rows"][:20])
    texts, saved = rows[["original", "reconstruction"]], "out/recommended_vector.json"
    content = json.loads(Path(saved).read_text())
    content["rows"][0]["gate"] = "cosine"
    Path(saved).write_text(json.dumps(content))
    Path("weights").rename("moved")
    checked = roundtrip_audit.check(texts, saved, sonar={"weights": "moved"})
    assert list(checked.score) == pytest.approx(list(1 - rows.cosine), abs=1e-5)
    shutil.copy("moved/sonar_text_decoder.pt", "moved/sonar_text_encoder.pt")
    with pytest.raises(roundtrip_audit.AuditError, match="not those of the run"):
        roundtrip_audit.check(texts, saved, sonar={"weights": "moved"})


@pytest.mark.parametrize("release", ["670af95"])
def test_a_dry_run_changes_no_file(study):
    before = snapshot("**/*")
    assert "report" in study.pending()
    assert snapshot("**/*") == before


@pytest.mark.parametrize("release", ["5fa946b"])
def test_its_round_trips_stand_only_for_their_own_settings(study):
    study.configure(decoding={"seed": 1, "temperature": 3})
    before = [row["reconstruction"] for row in study.read("pairs.json")["rows"]]
    run_stage("roundtrip", load_config())
    after = [row["reconstruction"] for row in study.read("pairs.json")["rows"]]
    assert after[:100] == before[:100] and after[100:] != before[100:]  # greedy, then nucleus


@pytest.mark.parametrize("release", ["c17fa28", "670af95"])
@pytest.mark.parametrize("watch", [["parts"], []])
@pytest.mark.full
def test_own_parts_that_were_edited_or_are_not_watched_run_afresh(study, watch):
    study.configure(watch=watch)
    if watch:
        Path("parts/scales.txt").write_text("2\n" * 80)
    before = Path("out/systems/mine/pairs.json").read_bytes()
    roundtrip_audit.audit()
    assert calls_to_own_parts() == {"encode", "decode", "gate", "judge"}
    assert [file.read_bytes() for file in Path("out/kept/edited").rglob("pairs-*")] == [before]


@pytest.mark.parametrize("release", ["670af95"])
def test_an_older_checkpoint_that_was_put_back_is_noticed(study):
    Path("parts/scales.txt").write_text("2\n" * 80)
    os.utime("parts/scales.txt", (0, 0))
    Path("out/input.jsonl").write_text("Mine")
    run_stage("system", load_config(), "mine")
    assert calls_to_own_parts() == {"encode", "decode"}
    roundtrip_audit.audit([("It is 5.", "It is 6.")])
    assert [file.read_text() for file in Path("out/kept/edited").glob("input-*")] == ["Mine"]
