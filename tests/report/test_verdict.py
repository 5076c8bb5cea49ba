"""The findings that open the report, and the length of what comes before its appendix."""

import re

import pandas as pd
import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.report.markdown import results_text
from support.mill_codec import SENTENCES
from support.project import ROOT, Project, write_jsonl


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


def first_screen_text(results):
    return results_text(results, {}, explorer=None, first_screen_only=True)


def opening(project):
    """The findings, without their bold type."""
    return project.report.split("\n\n")[2].replace("**", "")


def test_the_worst_condition_is_described_and_names_are_told_from_words(audit_rows):
    rows = [
        row
        for name, counts in {"a": (1, 0, 19), "b": (2, 8, 10), "c": (0, 0, 20)}.items()
        for row in pairs(*counts, strategy=name, cosine=0.99)
    ]
    project = audit_rows(rows, analysis={"resamples": 100})
    for part in (
        "in 50.0% (95% interval 29.9 to 70.1) of the pairs under b and ",
        "in 0.0% (0.0 to 16.1) under c. These are the highest and the lowest of 3 rates.",
        "Under b, the commonest kind of change is entity-substitution",
        "(10 in all: a name in 2, an ordinary word in 8)",
        "at 0.95 would miss 100.0% (72.2 to 100.0) of the pairs labelled fabricated under b",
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
        (pairs(0, 0, 5), ["in 0.0% (95%", "No content word was lost.", "harder texts."]),
        (pairs(1, 1, 5), ["too few pairs labelled fabricated", "have no cosines"]),
    ],
    ids=["no flag", "a handful with no cosine"],
)
def test_it_claims_no_more_than_the_run_shows(audit_rows, rows, parts):
    said = opening(audit_rows(rows, analysis={"resamples": 100}))
    assert [part for part in parts if part not in said] == []
    assert "kappa" not in said and "Brier" not in said


def test_the_first_screen_has_kappa_and_the_brier_score(audit_rows, tmp_path):
    rows = pairs(4, 4, 2, strategy="greedy")
    for row in rows[2:4] + rows[6:8]:
        row["label"] = "faithful"
    ann = [row | {"label": "faithful"} if n == 0 else row for n, row in enumerate(rows[:8])]
    write_jsonl(tmp_path / "ann.jsonl", ann)
    project = audit_rows(rows, hand_labels="ann.jsonl", analysis={"resamples": 100})
    assert "Of these, 2 are exact copies." in project.report
    # They agree on 7 of 8 pairs, and would on half by chance.
    assert "kappa is 0.75 against ann (" in opening(project)
    # 4 of 10 is outside [0.15, 0.35], and all are entities: (0.45² + 0.65²) / 2.
    assert re.search(r"Brier score of 2 predictions is 0\.31[23]", opening(project))
    assert "measure no one's foresight" in opening(project)


def test_only_a_sonar_study_stands_beside_the_reference(audit_rows):
    rows = [
        row
        for strategy in ("greedy", "nucleus", "beam")
        for row in pairs(1, 1, 6, strategy=strategy, cosine=0.99, tokens=10)
    ]
    results = audit_rows(rows, analysis={"resamples": 100}).read("results.json")
    assert "| The reference study |" not in first_screen_text(results)
    results["run"]["codec"] |= {"name": "sonar", "settings": {"precision": "fp32"}}
    shown = re.sub("</?sub>", "", first_screen_text(results))
    for row in (
        "greedy | 25.0% [7.1, 59.1] (2 of 8) | 3.6% [2.8, 4.7] (54 of 1,500) |",
        "| 8-15 tokens, nucleus | 25.0% [7.1, 59.1] (2 of 8) | 2.2% [1.2, 3.9] (11 of 500) |",
        "0.95, nucleus | 100.0% [34.2, 100.0] (2 of 2) | 70.5% [58.1, 80.4] (43 of 61) |",
    ):
        assert row in shown
    assert ", beam |" not in shown and "| 26-40 tokens, greedy | – | 6.2%" in shown


def test_the_worst_condition_has_its_words_table(audit_rows):
    rows = [row for n in range(1, 6) for row in pairs(n, 0, 6 - n, strategy=f"c{n}")]
    report = audit_rows(rows, analysis={"resamples": 100}).report
    assert re.findall(r"(c\d): share lost", report) == ["c3", "c4", "c5"]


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
