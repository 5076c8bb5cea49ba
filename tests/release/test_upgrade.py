"""A study that an earlier release finished opens whole, and nothing costly is done again."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import pandas as pd
import pytest

import roundtrip_audit
from support.project import Project
from support.releases import RELEASES, WITH_SURFACE, surface, unpack_study

CHEAP = {"subsample", "calibration", "hand_labels", "analysis", "report"}
# The rules that may run again: the cheap ones, and those whose results have improved since.
REDONE = CHEAP | {"gate_words"}
PAIRS_BY_CONDITION = {"5fa946b": [100] * 2, "c17fa28": [60] * 2, "670af95": [40] * 5}
# What need not stand as it was. Intervals have improved since the first release, and the second
# blamed the decoder where beam search might have found the original.
FREE = {
    "5fa946b": {"low", "high", "labels_to_halve"},
    "c17fa28": {"cause", "shares"},
    "670af95": set(),
}
FIGURES = ["results.json", "labels_v1.json", "labels_v2.json", "calibration_keys.json"]
CHEAP_IN_UNRUN_STUDY = {
    "default": ["planted", "questions", "grounding"],
    "translation": ["mitigations"],
    "pairs": ["roundtrip", "judge"],  # both only copy from the file
    "vectors": ["questions", "grounding"],
}
# The embedded judge and the `words` gate compare words better, and mitigations rest on both.
ALIGNED_AGAIN = ["*gate_words", "mitigations"]
# In `vectors`, the answers are verified by that gate, and the LLM's replies come from the cache.
ALIGNED_IN = {"default": ["*judge"], "translation": ["judge"], "vectors": ["answers"]}
ALIGNED_IN["pairs"] = ["gate_verifier"]  # which now leaves out the pairs that are not in English
# Answers are checked for refusals, and `vectors` gained a condition.
IMPROVED_SINCE_5FA946B = {
    "default": ["answers", "answer_gate_*"],
    "translation": [],
    "pairs": [],
    "vectors": ["roundtrip", "*judge", "gate_*", "answers", "answer_gate_*"],
}
ADAPTER = ["adapter_config.json", "adapter_model.safetensors", "training.json"]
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
    return unpack_study(release)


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


def recorded_figures(study, release):
    figures = {name: study.read(name) for name in FIGURES}
    if release == "5fa946b":
        (person,) = figures["results.json"]["hand_labels"]["people"]
        del person["binary"], person["eight_way"]  # that release did not weight them
        for condition in figures["results.json"]["conditions"].values():
            del condition["scores"]["words"], condition["recommended"]["source"]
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


def test_its_results_can_be_written_up_again(study):
    study.command("stage", "report")
    assert "Fabrication rate, corrected" in study.report


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_upgrade_repeats_nothing_costly_and_loses_nothing(study, release, runner, chat):
    precious = "*.csv", "parts/*", "out/kept/*.jsonl", "out/**/vectors.npy", "out/**/pairs.json"
    files, verdicts = snapshot(*precious), cached_verdicts()
    names, figures = set(snapshot("out/[!.]*", "out/[!.]*/**/*")), recorded_figures(study, release)
    headings = {file: set(pd.read_csv(file)) for file in study.out.glob("tables/*.csv")}

    RUNNERS[runner](study)

    assert chat.requests == [] and calls_to_own_parts() == set()
    assert snapshot(*precious).items() >= files.items() and cached_verdicts() == verdicts
    assert {file for file in names if not file.exists() and file.name[0] != "."} == set()
    assert not (study.out / "kept/edited").exists()
    for name, content in figures.items():
        assert_holds(study.read(name), content, FREE[release], name)
    if release != "5fa946b":
        assert all(columns <= set(pd.read_csv(file)) for file, columns in headings.items())
    study.configure(shards=2)
    assert study.pending() == set()


def test_a_dry_run_changes_no_file(study, release):
    before = snapshot("**/*")
    assert study.pending() <= REDONE
    study.configure(shards=2)
    assert study.pending() <= REDONE
    after = snapshot("**/*")
    changed = {file for file in before | after if before.get(file) != after.get(file)}
    assert changed == {Path("config.yaml")}


def test_its_cached_verdicts_answer_for_the_same_judge_only(study, chat):
    study.run("judge", "--forcerun", "judge")
    assert chat.requests == []
    study.configure(judge={"max_tokens": 999})
    study.run("judge")
    assert chat.requests


def test_its_round_trip_stands_only_for_its_own_settings(study):
    study.configure(decoding={"max_tokens": 29})
    assert "roundtrip" in study.pending()


@pytest.mark.parametrize("release", ["670af95"])
def test_its_second_rubric_is_paid_for_too(study, chat):
    study.configure(second_judge={"backend": "openai"})
    study.run("second_judge")
    assert study.read("labels_v2.json")["judge"]["usage"]["calls"] == 12
    assert chat.requests == []


@pytest.mark.parametrize("release", ["670af95"])
def test_a_data_file_that_was_edited_before_the_upgrade_is_noticed(study):
    Path("parts/scales.txt").write_text("2\n" * 80)
    study.run("roundtrip")
    assert calls_to_own_parts() == {"encode", "decode"}


@pytest.mark.parametrize("release", ["c17fa28", "670af95"])
def test_a_helper_that_was_edited_before_the_upgrade_is_noticed(study):
    helper = Path("parts/call_log.py")
    helper.write_text(helper.read_text() + "\nEDITED = True\n")
    study.run()
    assert calls_to_own_parts() == {"encode", "decode", "gate", "judge"}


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


def pending_after_unrun_study(release, name, **changes):
    """What would run if a placeholder stood for each file that the study would write."""
    recorded = surface(release)["unrun_studies"][name]
    unpack_study(RELEASES[0])
    for output in map(Path, recorded["files"]):
        if output.name in ("figures", "tables"):
            continue
        for file in [output] if output.suffix else [output / name for name in ADAPTER]:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("" if ".stamps" in file.parts else '{"version": 1, "rows": []}')
    now = time.time()
    for path in Path("unrun").rglob("*"):
        os.utime(path, (now, now))
    return Project(Path.cwd(), **recorded["settings"] | changes).pending(*recorded["targets"])


@pytest.mark.parametrize("release", WITH_SURFACE)
@pytest.mark.parametrize("name", CHEAP_IN_UNRUN_STUDY)
def test_every_kind_of_costly_job_is_kept(release, name):
    allowed = [*CHEAP, *CHEAP_IN_UNRUN_STUDY[name], *ALIGNED_AGAIN, *ALIGNED_IN.get(name, [])]
    if release == "5fa946b":
        allowed += IMPROVED_SINCE_5FA946B[name]
    pending = pending_after_unrun_study(release, name)
    assert {rule for rule in pending if not any(fnmatch(rule, each) for each in allowed)} == set()


@pytest.mark.parametrize("release", WITH_SURFACE)
def test_scores_are_kept_for_no_other_choice_of_columns(release):
    changed = {"columns": {"original": "target"}}
    assert "gate_verifier" in pending_after_unrun_study(release, "pairs", **changed)
