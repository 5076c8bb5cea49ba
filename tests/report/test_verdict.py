"""The sentences that open the report, and the length of what comes before its appendix."""

import re

import pandas as pd
import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from support.mill_codec import SENTENCES
from support.project import ROOT, Project


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("roundtrip_audit.report.figures.FIGURES", {})


def pairs(names, nouns, copies, **columns):
    edits = [("Okonkwo", "Okafor")] * names + [("boat", "cart")] * nouns + [("", "")] * copies
    return [
        {"original": (text := f"We sold Okonkwo boat {n}."), "reconstruction": text.replace(*edit)}
        | {"label": "entity-substitution" if edit[0] else "faithful", **columns}
        for n, edit in enumerate(edits)
    ]


def opening(project):
    return project.report.split("\n\n")[2]


def test_the_worst_condition_is_described_and_names_are_told_from_words(audit_rows):
    rows = [
        row
        for name, counts in {"a": (1, 0, 19), "b": (2, 8, 10), "c": (0, 0, 20)}.items()
        for row in pairs(*counts, strategy=name, cosine=0.99)
    ]
    project = audit_rows(rows, analysis={"resamples": 100})
    for part in (
        "in 50.0% (95% interval 29.9 to 70.1) of the pairs under b and ",
        "in 0.0% (0.0 to 16.1) under c, the highest and lowest of 3 rates.",
        "Under b, the commonest kind of change is entity-substitution",
        "(a name in 2, an ordinary word in 8)",
        "at 0.95 would miss 100.0% (72.2 to 100.0) of the pairs labelled fabricated there",
        "Next, check the labels",
    ):
        assert part in opening(project)
    assert "the breakdowns and gates under c (" in project.report
    assert "the tables of kinds and gates under a (" in project.report
    written = pd.read_csv(project.out / "tables/pairs.csv").substituted.value_counts()
    assert written.to_dict() == {"a name": 3, "an ordinary word": 8}
    assert "ordinary word" in (project.out / "tables/kinds.tex").read_text()


@pytest.mark.parametrize(
    ("rows", "parts"),
    [
        (pairs(0, 0, 5), ["in 0.0% (95%", "No word of substance was lost.", "harder texts."]),
        (pairs(1, 1, 5), ["too few pairs labelled fabricated", "have no cosines"]),
    ],
    ids=["no flag", "a handful with no cosine"],
)
def test_it_claims_no_more_than_the_run_shows(audit_rows, rows, parts):
    said = opening(audit_rows(rows, analysis={"resamples": 100}))
    assert [part for part in parts if part not in said] == []
    assert len(re.findall(r"\.( |$)", said)) == 4


@pytest.mark.figures
def test_a_study_like_the_demo_is_short_before_its_appendix(tmp_path, chat):
    (tmp_path / "texts.txt").write_text("\n".join(SENTENCES))
    project = Project(
        tmp_path,
        texts="texts.txt",
        codec=f"{ROOT}/tests/support/mill_codec.py:Codec",
        transforms=[{"noise": 0.02}],
        judge=chat.settings(),
        second_judge={"model": "second", "sample": 30},
        analysis={"resamples": 100},
    )
    stages = "corpus roundtrip judge subsample second_judge calibration hand_labels analysis report"
    for stage in stages.split():
        run_stage(stage, load_config())
    main, _ = project.report.split("\n## Appendix\n")
    for section in ("What gets lost", "Kinds of", "Between", "Why it happened", "Would a cosine"):
        assert f"\n## {section}" in main
    assert main.count("\n|---") <= 8
    assert len(re.sub(r"(?m)^\|.*", "", main).split()) <= 1200
