"""What is said of hand labels after the judge, the rubric or the label files have changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from roundtrip_audit import AuditError, audit
from roundtrip_audit.analysis import run_comparison
from roundtrip_audit.analysis.people import People
from roundtrip_audit.analysis.run_comparison import compare_runs
from roundtrip_audit.checking.label_ledger import judge_event, older_than
from roundtrip_audit.checking.sample import draw_sample
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.pipeline.archive import recompute
from roundtrip_audit.report.markdown import render
from roundtrip_audit.stats.design import Design
from roundtrip_audit.store.artifacts import write_artifact
from support.project import as_an_earlier_release_left_it, write_jsonl
from support.servers import completion

# The scripted judge flags a changed number, and misses "never".
TRUTH = {"ran 3": "number", "never ran 2": "negation", "worked 2": "faithful"}
ROWS = [
    {"original": f"Mill {n} ran 2 shifts.", "reconstruction": f"Mill {n} {change} shifts."}
    for n, change in enumerate(["ran 3"] * 35 + ["never ran 2"] * 35 + ["worked 2"] * 40)
]


def truth(pair):
    return next(label for words, label in TRUTH.items() if words in pair["reconstruction"])


def label_the_sample(name="anna.jsonl", **columns):
    rows = json.loads(Path("out/calibration_keys.json").read_text())["rows"]
    answers = [{"key": row["key"], "label": truth(row), **columns} for row in rows]
    write_jsonl(Path(name), answers)
    return answers


def edited_rubric():
    rubric = load_rubric("v1").model_dump(mode="json")
    rubric["categories"]["number"]["definition"] = "Any figure differs."
    Path("edited.yaml").write_text(json.dumps(rubric))
    return "edited.yaml"


@pytest.mark.full
def test_label_tune_extend_and_revert(chat):
    def run(rubric="v1", **settings):
        judge = chat.settings(rubric=rubric)
        found = audit(pd.DataFrame(ROWS), judge=judge, second_judge=None, **settings).results
        return found["hand_labels"], Path("out/results.md").read_text()

    run(hand_sample=30)
    shutil.copytree("out", "before")
    label_the_sample()
    chat.script = lambda _, pair: completion({"label": truth(pair), "reason": "", "words": []})
    hand, report = run(edited_rubric(), hand_sample=30, hand_labels="anna.jsonl")  # in one go
    assert (hand["older_than_judge"], hand["people"][0]["newer"]) == (30, None)
    assert "both possibly tuned" in report and "| anna, possibly tuned" in report
    assert "under other definitions of number: 30 in all" in report
    assert "changed after 30 pairs had been labelled" in Path("out/methods.tex").read_text()
    assert "made under other definitions" in Path("out/methods.tex").read_text()
    compared = compare_runs(Path("before"), Path("out"))
    assert compared["against_people"]["gain"]["low"] > 0
    assert "can't tell which" in render("comparison.md", **compared)

    run("edited.yaml", hand_sample=80, hand_labels="anna.jsonl")
    label_the_sample()
    hand, report = run("edited.yaml", hand_sample=80, hand_labels="anna.jsonl")
    newer = hand["people"][0]["newer"]
    assert (hand["older_than_judge"], newer["pairs"]) == (30, 50)
    assert newer["binary"]["kappa"]["value"] == 1 and "anna, on the newer labels alone" in report
    assert "under other definitions of number: 30 in all" in report
    printed = render("comparison.md", **compare_runs(Path("before"), Path("out")))
    assert "On the 50 newer labels alone" in printed and "The second run's judge" in printed
    Path("out/kept/labels.jsonl").rename("labels.jsonl")  # an archive has no need of it
    assert recompute(Path("out")) == []
    Path("labels.jsonl").rename("out/kept/labels.jsonl")

    hand, report = run(hand_sample=80, hand_labels="anna.jsonl")
    assert "possibly tuned" not in report.lower()
    assert "under other definitions of number: 50 in all" in report


@pytest.mark.parametrize("edited", [False, True])
def test_an_upgraded_studys_labels_arrived_under_its_judge(chat, edited):
    def run(rubric, **settings):
        judge = chat.settings(rubric=rubric)
        return audit(pd.DataFrame(ROWS), judge=judge, second_judge=None, **settings).results

    write_jsonl(Path("anna.jsonl"), [row | {"label": truth(row)} for row in ROWS[:9]])
    assert run("v1", hand_labels="anna.jsonl")["hand_labels"]["older_than_judge"] == 0
    as_an_earlier_release_left_it("labels.jsonl")
    found = run(edited_rubric() if edited else "v1", hand_labels="anna.jsonl", hand_sample=9)
    assert found["hand_labels"]["older_than_judge"] == 9 * edited
    assert len(found["run"]["notices"]) == edited


def judged(verdicts, backend="nli", rubric="a"):
    judge = {"backend": backend, "model": "m", "rubric_digest": rubric}
    rows = [{"key": key, "label": label} for key, label in verdicts.items()]
    return judge_event({"judge": judge, "rows": rows})


FIRST, LABELLED = {"x": "faithful", "y": "number"}, {"event": "labels", "rows": [{"key": "x"}]}


@pytest.mark.parametrize(
    ("earlier", "judge", "older"),
    [
        ([LABELLED], judged(FIRST), ""),
        ([judged(FIRST), LABELLED], judged(FIRST, rubric="b"), ""),
        ([judged(FIRST), LABELLED], judged(FIRST | {"y": "added"}), "x"),
        ([judged(FIRST), LABELLED], judged(FIRST | {"z": "added"}), ""),
        ([judged(FIRST | {"y": None}), LABELLED], judged(FIRST), ""),
        ([judged(FIRST, "openai"), LABELLED], judged(FIRST, "openai", "b"), "x"),
        ([judged({"z": "added"}), judged(FIRST), LABELLED], judged({"x": "added"}), "x"),
    ],
    ids=["first run", "nli wording", "refit", "more pairs", "a retry", "wording", "other corpus"],
)
def test_what_makes_a_judge_newer_than_a_label(earlier, judge, older):
    assert older_than(judge, [*earlier, judge]) == set(older)


@pytest.mark.full
def test_labels_that_are_gone_renamed_or_made_under_a_named_rubric(audit_rows, caplog):
    def notices(*files, rubric="v1", **more):
        judge = {"backend": "given", "rubric": rubric}
        project = audit_rows(rows, judge=judge, hand_labels=list(files), hand_sample=20, **more)
        return project.read("results.json")["run"]["notices"]

    rows = [row | {"label": truth(row)} for row in ROWS]
    notices()
    assert notices(rubric=edited_rubric()) == []
    answers = label_the_sample(definitions=load_rubric("v1").definitions_digest)
    (notice,) = notices("anna.jsonl", rubric="edited.yaml")
    assert "anna were made under other definitions of number: 20 in all" in notice
    Path("anna.jsonl").rename("berg.jsonl")
    assert notices("berg.jsonl") == []
    write_jsonl(Path("berg.jsonl"), answers[:12])
    (notice,) = notices("berg.jsonl")
    assert "from berg that are now gone: 8 in all" in notice and notice in caplog.text
    assert notices(dropped_labellers="Berg") == []
    events = pd.read_json("out/kept/labels.jsonl", lines=True).rows.dropna()
    assert {row["key"] for row in events.explode().dropna()} == {row["key"] for row in answers}


def test_a_second_adjudication_keeps_the_first(audit_rows):
    def disputed(*files):
        project = audit_rows(rows, hand_labels="anna.jsonl", adjudication=list(files))
        return project, pd.read_csv("out/tables/disputed.csv", keep_default_na=False)

    rows = [row | {"label": "number"} for row in ROWS[:3]]
    hard = [row | {"label": "unsure", "note": "=1+1"} for row in rows[:2]]
    write_jsonl(Path("anna.jsonl"), [*hard, rows[2]])
    project, sheet = disputed()
    assert list(sheet.remarks) == ["anna: =1+1"] * 2
    assert "gave 1 labels, of which 1 are in the sample" in project.report
    sheet.assign(label=["added", ""], note="plain").to_csv("first.csv", index=False)
    sheet.assign(label=["", "dropped"]).to_csv("second.csv", index=False)
    sheet.assign(label=["garbled", ""]).to_csv("other.csv", index=False)
    assert list(disputed("first.csv", "second.csv")[1].label) == ["added", "dropped"]
    newest = disputed("first.csv")[1]
    newest.assign(label=newest.label.replace("", "dropped")).to_csv("newest.csv", index=False)
    marks = disputed("newest.csv")[0].read("marks.json")
    assert sorted(marks["rulings"].values()) == ["added", "dropped"]
    assert list(marks["notes"].values()) == 2 * [{"anna": "=1+1", "the adjudication": "plain"}]
    assert "An adjudication decided 2 pairs" in Path("out/methods.tex").read_text()
    with pytest.raises(AuditError, match=r"ruled added in .*first.csv, and garbled in .*other.csv"):
        disputed("first.csv", "other.csv")


@pytest.mark.full
def test_the_clean_kappa_covers_the_truth_and_rarely_favours_a_tuned_judge(tmp_path, monkeypatch):
    """The second judge is as good as the first, but has learnt the first 100 labels by heart."""
    monkeypatch.setattr(run_comparison, "RESAMPLES", 400)
    rng, keys, outcomes = np.random.default_rng(0), [f"{n:x}" for n in range(1000)], []
    for study in range(200):
        real = rng.random(len(keys)) < 0.15
        first, second = rng.random((2, len(keys))) < np.where(real, 0.65, 0.06)
        layout, flagged = Layout(tmp_path / str(study)), dict(zip(keys, first, strict=True))
        older = set(draw_sample(flagged, 100, study, layout.sample_ledger).members())
        sample = draw_sample(flagged, 200, study, layout.sample_ledger)
        drawn = [{"key": key, "stratum": name} for key, (name, _) in sample.members().items()]
        about = {"strata": sample.strata, "extended": True}
        write_artifact(layout.calibration_keys, "calibration-keys", drawn, **about)
        write_artifact(layout.calibration_hand, "calibration-hand", [], people=[], rulings={})
        table = pd.DataFrame({"truth": real * 1.0, "fabricated": first, "document": None}, keys)
        table["fabricated_after"] = np.where(table.index.isin(older), real, second)
        weights = pd.Series(People(layout).newer_weights(sample.members(), older))
        clean = run_comparison._kappas(Design(table.loc[weights.index], weights))
        kappa = clean["kappa"]["after"]
        covered = kappa["low"] <= cohen_kappa_score(second, real) <= kappa["high"]
        outcomes.append((covered, clean["better"] == "after"))
    covered, favoured = np.mean(outcomes, axis=0)
    assert covered >= 0.93 and favoured <= 0.05
