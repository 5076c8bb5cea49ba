"""What the figures and the advice say when hand labels are skipped, used up or out of date."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from roundtrip_audit import AuditError
from roundtrip_audit.analysis.run_comparison import compare_runs
from roundtrip_audit.cli.label import label_sample
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.summary import _next_step
from support.designs import agree
from support.project import write_jsonl

PAIRS = [{"original": f"Mill {n} ran.", "reconstruction": f"Mill {n} sat."} for n in range(200)]


def judged(flagged):
    return [p | {"label": "number" if n in flagged else "faithful"} for n, p in enumerate(PAIRS)]


def answer(fabricated, skipped=(), name="ann.jsonl"):
    sample = json.loads(Path("out/calibration_keys.json").read_text())["rows"]
    numbers = [int(row["original"].split()[1]) for row in sample]
    write_jsonl(Path(name), [judged(fabricated)[n] for n in numbers if n not in skipped])
    return numbers


def next_step(project):
    return _next_step(ReportView(project.read("results.json")), Layout(Path("out")))


def test_kappas_interval_holds_every_completion():
    labels = ["faithful", "number", "added"]
    judge = [*np.random.default_rng(0).choice(labels, 40).tolist(), *labels, "faithful"]
    found = agree(judge, judge[:40] + ["unsure"] * 4, 300, 0)
    kappa = found["eight_way"]["kappa"]
    every = [cohen_kappa_score(judge, [*judge[:40], *end]) for end in product(labels, repeat=4)]
    assert (found["pairs"], kappa["value"]) == (40, 1) and kappa["low"] < min(every)


@pytest.mark.parametrize(("hard", "corrected"), [(range(20, 70), True), (range(20, 140), False)])
def test_skipping_the_judges_misses(audit_rows, hard, corrected):
    rows, real = judged(range(20)), range(hard.stop)
    audit_rows(rows, hand_sample=80)
    sampled = answer(real, hard)
    project = audit_rows(rows, hand_sample=80, hand_labels="ann.jsonl")
    hand = project.read("results.json")["hand_labels"]
    kappa = hand["people"][0]["binary"]["kappa"]
    truth = cohen_kappa_score(*([n in side for n in range(200)] for side in (range(20), real)))
    assert kappa["value"] == 1 and kappa["low"] < truth < 0.4
    last = max(place for place, n in enumerate(sampled) if n not in hard)
    skipped = [n for n in sampled[:last] if n in hard]
    assert f"{len(skipped)} in all" in (step := next_step(project)) and "--annotator ann" in step
    first_screen = project.report.partition("\n---\n")[0]
    assert (f"unsure of, another {len(skipped)}." in first_screen) == corrected
    assert "from its top" not in project.report
    write_jsonl(Path("ruled.jsonl"), [judged(real)[n] for n in sampled if n in hard])
    project = audit_rows(rows, hand_sample=80, hand_labels="ann.jsonl", adjudication="ruled.jsonl")
    assert "for a paper" in next_step(project)


def test_compare_names_no_winner_that_skipped_pairs_could_overturn(audit_rows):
    """The second judge mends 25 misses, and raises 50 false alarms on which nobody would decide."""
    for out, flagged in {"out": range(25), "other": range(100)}.items():
        audit_rows(judged(flagged), hand_sample=200, out=out)
    answer(range(50), skipped=range(50, 100))
    audit_rows(judged(range(25)), hand_sample=200, hand_labels="ann.jsonl")
    found = compare_runs(Path("out"), Path("other"))["against_people"]
    assert found["gain"]["value"] > 0.4 and found["gain"]["low"] < 0.5 - 0.6
    assert not found["better"]


@pytest.mark.full
def test_the_advice_when_every_flag_has_an_older_label(audit_rows):
    audit_rows(judged(range(6)), hand_sample=30)
    answer(range(60))
    project = audit_rows(judged(range(6)), hand_sample=30, hand_labels="ann.jsonl")
    assert "can't know whether" not in project.report
    tuned = {"rows": judged(range(7)), "hand_labels": "ann.jsonl", "hand_sample": 90}
    assert "label the 60 sampled pairs that have no label" in next_step(audit_rows(**tuned))
    older = {row["original"] for row in pd.read_json("ann.jsonl", lines=True).to_dict("records")}
    newer = [n for n in answer(range(60)) if PAIRS[n]["original"] not in older and n >= 7]
    project = audit_rows(**tuned)
    assert "agreement, add sentences" in next_step(project)
    misses = project.read("results.json")["hand_labels"]["newer_misses"]
    assert misses["value"] == pytest.approx(np.mean(np.array(newer) < 60))
    assert "You can also quote this one" in project.report
    shutil.rmtree("out")
    assert "can't know whether the judge was tuned" in audit_rows(**tuned).report


@pytest.mark.parametrize("edited", ["the task", "the priority", "year"])
def test_a_sheet_that_was_out_during_an_edit(audit_rows, edited):
    def run(*files):
        judge = {"backend": "given", "rubric": "edited.yaml"}
        return audit_rows(judged(range(20)), hand_sample=10, judge=judge, hand_labels=list(files))

    audit_rows(judged(range(20)), hand_sample=10)
    label_sample(Path("ann.csv"), None, load_config())
    rubric = load_rubric("v3").model_dump(mode="json")
    rubric["task"] += " Be strict." * (edited == "the task")
    if edited == "the priority":
        rubric["priority"].reverse()
    if edited == "year":
        rubric["categories"]["number"]["subcategories"] = {"year": {"definition": "A year."}}
    Path("edited.yaml").write_text(json.dumps(rubric))
    run()
    sheet = pd.read_csv("ann.csv").dropna(subset="key")
    sheet.assign(label="added").to_csv("ann.csv", index=False)
    assert f"under other definitions of {edited}: 10 in all" in run("ann.csv").report
    sheet.assign(label="garbled").to_csv("ann-2.csv", index=False)
    with pytest.raises(AuditError, match=r"ann-2.csv.* garbled here, and added in .*ann.csv"):
        run("ann.csv", "ann-2.csv")


def test_a_larger_sample_asks_for_its_new_pairs(audit_rows):
    rows = judged(range(60))
    audit_rows(rows, hand_sample=30)
    answer(range(60))
    project = audit_rows(rows, hand_sample=60, hand_labels="ann.jsonl")
    assert "label the rest of the sample, 30 in all" in next_step(project)
    assert "Nobody has labelled 30 of the sampled pairs yet" in project.report
