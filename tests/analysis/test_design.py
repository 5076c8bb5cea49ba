"""Missing labels, documents and the order of a file, from the pairs to what the user reads."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, compare
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.report.summary import print_summary
from support.first_screen import Scenario, coverage
from support.project import write_jsonl

GIVEN = {"judge": {"backend": "given"}, "second_judge": None, "analysis": {"resamples": 100}}
JUNK = "zz qq zz qq zz"


def pairs(labels, **columns):
    """A pair for each label, where `copy` is an exact one and `junk` has no label."""
    originals = [f"Mill {n} ground the corn." for n in range(len(labels))]
    outputs = [
        {"copy": text, "junk": JUNK}.get(label, text.replace("corn", "rye"))
        for text, label in zip(originals, labels, strict=True)
    ]
    given = [None if label in ("copy", "junk") else label for label in labels]
    return pd.DataFrame(
        {"original": originals, "reconstruction": outputs, "label": given} | columns
    )


def first_screen(out="out"):
    return Path(out, "results.md").read_text().partition("\n---\n")[0]


def test_labelled_pairs_stand_for_the_others_that_are_not_copies(capsys):
    labels = ["copy"] * 200 + (["number"] + ["faithful"] * 4 + [None] * 15) * 10
    rate = audit(pairs(labels), **GIVEN).results["conditions"]["all"]["rate"]
    assert rate["value"] == pytest.approx(0.1)  # a fifth of half, where 10 of 250 would be 4%
    assert rate["low"] < 0.06 and rate["high"] > 0.16  # 10 of 50 is 11% to 33%
    print_summary(Layout(Path("out")), is_new=True)
    for text in (first_screen(), capsys.readouterr().err, Path("out/methods.tex").read_text()):
        assert "A label is missing for 150 of the 400 pairs" in text
    assert "(10 of 250, weighted)" in first_screen()


def test_each_length_and_each_group_is_weighted_by_itself():
    labels = ["number"] * 10 + [None] * 90 + ["faithful"] * 100 + ["copy", None] * 2
    rows = pairs(labels, tokens=[10] * 100 + [20] * 104, site=["a"] * 200 + ["b"] * 4)
    found = audit(rows, by="site", **GIVEN).results["conditions"]["all"]
    assert found["rate"]["value"] == pytest.approx(100 / 204)
    assert found["by_column"]["site"]["b"]["bounds"] == [0, 0.5]


@pytest.mark.parametrize("unlabelled", [{}, {"tokens": [10] * 60 + [30] * 40}])
def test_an_unfair_sample_gives_bounds_and_no_rate(unlabelled):
    labels = ["copy"] * 30 + ["number"] * 5 + ["faithful"] * 25
    rows = pairs(labels + [None if unlabelled else "junk"] * 40, **unlabelled)
    rate = audit(rows, **GIVEN).results["conditions"]["all"]["rate"]
    assert (rate["value"], rate["bounds"]) == (None, pytest.approx([0.05, 0.45]))
    assert "between 5.0% and 45.0%" in first_screen() and "no fair sample" in first_screen()
    assert r"5.0\% to 45.0\%" in Path("out/tables/headline.tex").read_text()


def test_the_check_does_not_pass_on_what_nobody_judged():
    labels = ["copy"] * 60 + ["faithful"] * 39
    before = audit(pairs([*labels, "faithful"]), out="before", **GIVEN)
    for spoilt in (pairs(["junk"] * 40 + labels[40:] + ["faithful"]), pairs(labels)[:60]):
        with pytest.raises(AuditError, match="40 pairs have no label in one of the runs"):
            compare(before, audit(spoilt, **GIVEN), allowed_rise=2)
    found = compare(before, audit(pairs([*labels, "junk"]), **GIVEN), allowed_rise=2)
    assert (found["check"]["worse"], found["conditions"]["all"]["unjudged"]) == ([], 1)


def test_documents_widen_corrected_rates_and_changes():
    rows = pairs(["number"] * 40 + ["faithful"] * 160, document=np.arange(200) // 20)
    rows.drop(columns="document").to_csv("ann.csv", index=False)
    audit(rows.assign(label="faithful"), **GIVEN)
    found = audit(rows, hand_labels="ann.csv", **GIVEN).results["conditions"]["all"]
    changed = json.loads(Path("out/changes.json").read_text())["rates"]["all"][1]
    for rate in (found["rate"], found["corrected"], changed):  # 2 of 10 is 5.7% to 51%
        assert rate["value"] == pytest.approx(0.2) and rate["low"] < 0.057 and rate["high"] > 0.51


def test_sorting_a_file_changes_no_verdict():
    one = pairs(["number", "faithful", "added"], strategy="a")
    rows = pd.concat([one, one.assign(strategy="b", label="faithful"), one.assign(label="dropped")])
    before = audit(rows, **GIVEN)
    after = audit(rows[::-1], **GIVEN)
    assert not Path("out/changes.md").exists() and compare(before, after)["changed"] == []
    audit(rows.replace("added", "garbled"), **GIVEN)
    (moved,) = json.loads(Path("out/changes.json").read_text())["pairs"]
    assert (moved["condition"], moved["before"], moved["after"]) == ("a", "added", "garbled")


def test_an_even_split_is_half_a_fabrication_in_a_comparison():
    judged = ["number", "faithful"] * 50
    flipped = [*judged[1:31], *judged[30:]]
    for name, labels in {"ann": judged, "bo": flipped}.items():
        write_jsonl(Path(f"{name}.jsonl"), pairs(labels).to_dict("records"))
    for out in ("one", "two"):
        audit(pairs(judged), out=out, hand_labels=["ann.jsonl", "bo.jsonl"], **GIVEN)
    found = compare("one", "two")["against_people"]
    assert (found["pairs"], found["kappa"]["after"]["value"]) == (100, pytest.approx(0.7))


@pytest.mark.full
def test_the_first_screens_intervals_cover():
    """A quick look at one of the scenarios that benchmarks/intervals.py measures."""
    found = coverage(Scenario(0.3, documents=True, missing=True), 20).covers
    assert len(found) == 17 and found.min() >= 0.8 and found.mean() >= 0.94
