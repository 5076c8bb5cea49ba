"""The report under a judge that misses what the cosine misses, with and without hand labels."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from roundtrip_audit.stats.agreement import Ratings, compare_kappas
from support.designs import design
from support.project import ROOT, write_jsonl
from support.servers import completion, verdict_on

# The scripted judge flags a changed number, and misses "never", which has a high cosine.
KINDS = {
    "ran 3": ("number", 0.85),
    "ran 2.0": ("faithful", 0.99),
    "never ran 2": ("negation", 0.99),
    "worked 2": ("faithful", 0.99),
    "ran 2": ("faithful", 1),
}
COUNTS = {"greedy": [20, 4, 30, 46, 100], "nucleus": [20, 34, 30, 96, 20]}
ROWS = pd.DataFrame(
    {"original": f"Mill {n} ran 2 shifts.", "reconstruction": f"Mill {n} {change} shifts."}
    | {
        "strategy": name,
        "tokens": 10 + 10 * (n % 2),
        "truth": KINDS[change][0],
        "cosine": KINDS[change][1],
    }
    for name, counts in COUNTS.items()
    for n, change in enumerate(
        k for k, count in zip(KINDS, counts, strict=True) for _ in range(count)
    )
)
PAIRS = ROWS.drop(columns="truth").to_dict("records")
TRUTH = dict(zip(ROWS.reconstruction, ROWS.truth, strict=True))


def label(name, rows, **changes):
    answers = [row | {"label": (TRUTH | changes)[row["reconstruction"]]} for row in rows]
    return str(write_jsonl(Path(name), answers))


def test_without_hand_labels_no_table_speaks_of_fabrications(audit_rows, chat):
    project = audit_rows(PAIRS, judge=chat.settings())
    tables = [line for line in project.report.splitlines() if line.startswith("|")]
    assert [
        line for line in tables if "fabricat" in line.lower() and not re.match(r"\| [a-e]\. ", line)
    ] == []
    assert "False alarms alone could make a difference" in project.report
    assert "A promise about flagged pairs says nothing" in project.report
    forecast = project.read("results.json")["hand_labels"]["forecast"]
    widths = [row["width"]["greedy"] for row in forecast]
    assert [row["labels"] for row in forecast] == [
        50,
        100,
        200,
        ROWS.query("cosine < 1").reconstruction.nunique(),
    ]
    assert widths == sorted(widths, reverse=True)


def test_with_every_pair_labelled_each_corrected_figure_is_the_true_one(audit_rows, chat):
    project = audit_rows(PAIRS, judge=chat.settings(), hand_labels=label("anna.jsonl", PAIRS))
    results = project.read("results.json")
    greedy, (comparison,) = results["conditions"]["greedy"], results["comparisons"]
    found = greedy["corrected_findings"]
    assert (greedy["rate"]["value"], greedy["corrected"]["value"]) == (0.12, 0.25)
    assert [own["value"] for own in found["by_length"].values() if own["value"]] == [0.25, 0.25]
    assert found["by_category"]["negation"]["value"] == pytest.approx(0.6)
    assert found["cosine_thresholds"][1]["missed"]["value"] == pytest.approx(0.6)
    assert greedy["cosine_gate"]["thresholds"][1]["missed"]["count"] == 4
    assert comparison["difference"]["value"] == pytest.approx(0.15) and comparison["p"] < 0.001
    assert (comparison["corrected"]["value"], comparison["corrected"]["differs"]) == (0, False)
    outcomes = {
        row["id"]: (row["outcome"], row["corrected"]["outcome"])
        for row in results["predictions"]["rows"]
    }
    assert [outcomes[name] for name in "ace"] == [(False, True), (True, False), (True, False)]
    assert re.search(
        r"tokens, corrected.*\n.*\n\| greedy \| 25.0%[^|]*\|[^|]*\| 25.0%", project.report
    )
    assert found["entity_or_number"]["value"] == pytest.approx(0.4)
    assert "corrected by hand labels, the meaning changed in 25.0%" in project.report
    assert greedy["recommended"]["vector"]["labels"] == "people"
    assert re.search(r"\| greedy \| 25.0%.*\| negation or number \| 60.0%", project.report)
    assert "fabrications, by hand labels" in project.report


def test_a_samples_kappa_is_weighted_back_to_the_run(audit_rows, chat):
    sample = audit_rows(PAIRS, judge=chat.settings()).read("calibration_keys.json")["rows"]
    project = audit_rows(PAIRS, judge=chat.settings(), hand_labels=label("anna.jsonl", sample))
    said = [verdict_on(row)["label"] != "faithful" for row in sample]
    real = [TRUTH[row["reconstruction"]] != "faithful" for row in sample]
    weights = [1 / row["inclusion_probability"] for row in sample]
    (anna,) = project.read("results.json")["hand_labels"]["people"]
    assert anna["binary"]["kappa"]["value"] == pytest.approx(
        cohen_kappa_score(said, real, sample_weight=weights)
    )
    assert anna["binary"]["kappa"]["value"] != pytest.approx(
        cohen_kappa_score(said, real), abs=1e-3
    )


@pytest.mark.full
def test_an_adjudication_overrules_and_is_no_person(audit_rows, chat):
    disputed = "Mill 0 ran 3 shifts."
    Path("labels").mkdir()
    label("labels/anna.jsonl", PAIRS)
    label("labels/boris.jsonl", PAIRS, **{disputed: "faithful"})
    project = audit_rows(PAIRS, judge=chat.settings(), hand_labels="labels")
    assert project.read("results.json")["conditions"]["greedy"]["corrected"][
        "value"
    ] == pytest.approx(49.5 / 200)
    sheet = pd.read_csv("out/tables/disputed.csv")
    assert (list(sheet.reconstruction), list(sheet.votes)) == (
        [disputed],
        ["anna: number; boris: faithful"],
    )

    label("labels/chen.jsonl", PAIRS)
    sheet.assign(label="faithful").to_csv("labels/final.csv", index=False)
    audit_rows(PAIRS, judge=chat.settings(), hand_labels="labels", adjudication="labels/final.csv")
    results = project.read("results.json")
    assert results["conditions"]["greedy"]["corrected"]["value"] == pytest.approx(49 / 200)
    assert (len(results["hand_labels"]["people"]), results["hand_labels"]["disputed"]) == (3, [])


def test_the_judge_is_scored_against_the_files_labels(audit_rows, chat):
    rows = ROWS.query("strategy == 'greedy'").rename(columns={"truth": "label"}).to_dict("records")
    scored = audit_rows(rows, judge=chat.settings()).read("results.json")["file_labels"]
    counts = [
        (scored[name]["count"], scored[name]["total"])
        for name in ("recall", "precision", "false_alarms")
    ]
    assert counts == [(20, 50), (20, 24), (4, 50)]


def test_compare_pairs_runs_by_sentence(audit_rows, chat):
    for name in COUNTS:
        own = [row | {"strategy": "greedy"} for row in PAIRS if row["strategy"] == name]
        project = audit_rows(own, judge=chat.settings(), out=name)
    printed = project.command("compare", *COUNTS).stdout
    assert re.search(
        r"greedy \| 12\.0% .*\(24 of 200\) \| 27\.0% .*\(54 of 200\) \| \+15\.0", printed
    )


@pytest.mark.full
def test_compare_says_which_judge_agrees_with_people(audit_rows, chat):
    sample = audit_rows(PAIRS, judge=chat.settings(), out="first").read("calibration_keys.json")[
        "rows"
    ]
    chat.script = lambda _, pair: completion(
        {"label": TRUTH[pair["reconstruction"]], "reason": "", "words": []}
    )
    audit_rows(PAIRS, judge=chat.settings(), out="second")
    project = audit_rows(
        PAIRS, judge=chat.settings(), out="first", hand_labels=label("anna.jsonl", sample)
    )
    assert (
        "The second run's judge and rubric agree"
        in project.command("compare", "first", "second").stdout
    )
    assert (
        "The first run's judge and rubric agree"
        in project.command("compare", "second", "first").stdout
    )


def test_a_subcategory_is_rolled_up_and_unsure_is_no_label(audit_rows):
    rubric = yaml.safe_load((ROOT / "workflow/rubrics/v1.yaml").read_text())
    rubric["categories"]["number"]["subcategories"] = {"unit": {"definition": "Another unit."}}
    Path("mine.yaml").write_text(yaml.safe_dump(rubric))
    labels = ["unit", "number", "number", "added", "added"]
    rows = [row | {"label": own} for row, own in zip(PAIRS, labels, strict=False)]
    write_jsonl(Path("anna.jsonl"), [*rows[:4], rows[4] | {"label": "unsure"}])
    project = audit_rows(
        rows, judge={"backend": "given", "rubric": "mine.yaml"}, hand_labels="anna.jsonl"
    )
    assert re.search(r"\| number \| 60.0%.*\n\| number, of which unit \| 20.0%", project.report)
    corrected = project.read("results.json")["conditions"]["greedy"]["corrected"]
    assert (corrected["value"], corrected["labelled"]) == (1, 4)
    assert corrected["low"] <= binomtest(4, 5).proportion_ci().low  # as if the fifth were faithful
    assert "| anna: unsure |" in project.report


def test_a_judge_that_flags_nothing_is_not_the_better_one():
    """It is right more often, 93 times in 100 against 90, but its kappa is 0."""
    truth, before = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [50, 20, 80, 850], axis=1)
    ratings = Ratings(np.array([before, 0 * before, truth]), 2, design(1000), 500, 0)
    *_, gain = compare_kappas(ratings)
    assert gain["value"] == pytest.approx(-cohen_kappa_score(before, truth)) and gain["high"] < 0


def test_findings_are_corrected_when_the_judge_flags_nothing(audit_rows, chat):
    rows = [row for row in PAIRS if verdict_on(row)["label"] == "faithful"]
    report = audit_rows(rows, judge=chat.settings(), hand_labels=label("anna.jsonl", rows)).report
    first_screen = report[: report.index("**Contents:**")]
    assert "Commonest kind, corrected | Missed by a cosine gate at 0.95, corrected" in first_screen
    assert "| negation | 100.0%" in first_screen and "Rise from shortest to longest" in report


def test_one_label_leaves_the_judge_unchecked(audit_rows, chat):
    sample = audit_rows(PAIRS, judge=chat.settings()).read("calibration_keys.json")["rows"]
    report = audit_rows(
        PAIRS, judge=chat.settings(), hand_labels=label("a.jsonl", sample[:1])
    ).report
    assert "The judge is unchecked" in report and "| 50 labels |" in report
    assert "no corrected rate (too few hand labels" in report


@pytest.mark.full
def test_a_blank_is_unsure_unless_someone_else_labels_it(audit_rows, chat):
    sample = audit_rows(PAIRS, judge=chat.settings()).read("calibration_keys.json")["rows"]
    unsure = {row["reconstruction"]: "unsure" for row in sample[10:60:5]}
    others = label("boris.jsonl", sample[5:6])
    found = []
    for rows in (sample[:80], [row for row in sample[:80] if row["reconstruction"] not in unsure]):
        files = [label("anna.jsonl", rows[:5] + rows[6:], **unsure), others]
        project = audit_rows(PAIRS, judge=chat.settings(), hand_labels=files)
        found.append(project.read("results.json"))
    answered, blank = (
        [c["corrected"], c["corrected_findings"]]
        for c in (each["conditions"]["greedy"] for each in found)
    )
    assert answered == blank and found[1]["hand_labels"]["unsure"] == 10
    methods = (project.out / "methods.tex").read_text()
    assert "Another 10 pairs of the sample had no label" in methods
    assert "only if its interval excludes zero." in methods


@pytest.mark.full
def test_the_methods_name_the_judge_that_formed_the_strata(audit_rows, chat):
    def strata(**changes):
        project = audit_rows(PAIRS, hand_labels=label("anna.jsonl", PAIRS), **changes)
        return re.search("strata were formed from (.*)", (project.out / "methods.tex").read_text())[
            1
        ]

    assert strata(judge=chat.settings(model="first")) == "the labels that we report."
    chat.script = lambda _, pair: completion(
        {"label": TRUTH[pair["reconstruction"]], "reason": "", "words": []}
    )
    assert "an earlier judge (the language model first," in strata(judge=chat.settings(model="new"))
    ledger = Path("out/kept/samples.jsonl")
    draw = json.loads(ledger.read_text())
    del draw["judge"]
    write_jsonl(ledger, [draw])
    assert strata(judge=chat.settings(model="newer")) == "the labels of an earlier judge."


def test_the_report_warns_of_a_sample_that_is_too_small(audit_rows, chat, caplog):
    report = audit_rows(PAIRS, judge=chat.settings(), hand_sample=4).report
    assert re.search(r"Warning:.* too small to correct the rate of greedy, nucleus", report)
    assert "before anyone labels" in caplog.text


def test_a_pair_that_a_file_labels_in_two_ways_is_no_sign_of_an_earlier_judge(audit_rows):
    rows = [row | {"label": "number"} for row in PAIRS[:6]]
    twice = [*rows, rows[0] | {"label": "faithful", "strategy": "nucleus"}]
    run = audit_rows(twice, judge={"backend": "given"}).read("results.json")["run"]
    assert run["strata_judges"] == [{"judge": None, "earlier": False}]


@pytest.mark.parametrize("backend", ["nli", "local", "openai", "codex", "own", "given"])
def test_any_earlier_judge_can_have_formed_the_strata(audit_rows, chat, backend):
    rows = PAIRS[::4]
    audit_rows(rows, judge=chat.settings())
    ledger = Path("out/kept/samples.jsonl")
    draw = json.loads(ledger.read_text())
    draw["judge"] |= {"backend": backend, "model": "Forerunner"}
    write_jsonl(ledger, [draw])
    project = audit_rows(rows, judge=chat.settings(), hand_labels=label("anna.jsonl", rows))
    said = re.search(
        "the labels of an earlier judge (.*)", (project.out / "methods.tex").read_text()
    )
    assert ("came with the pairs" if backend == "given" else "Forerunner") in said[1]
