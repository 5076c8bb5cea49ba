import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from roundtrip_audit.report.cells import percent
from roundtrip_audit.report.markdown import text

NASTY = "=1+1 | `a` <script>alert(1)</script> **b**\n# [c](d) \x1b[31m $x$"


def rows(*groups, **columns):
    """Each group is (count, label, cosine); the label "exact" makes copies."""
    return [
        {
            "original": f"Sentence {index} {number}.",
            "reconstruction": f"Sentence {index} {number}{'.' if label == 'exact' else '!'}",
            "label": None if label == "exact" else label,
            "cosine": cosine,
            **columns,
        }
        for index, (count, label, cosine) in enumerate(groups)
        for number in range(count)
    ]


def assert_well_formed(report):
    assert not re.search(r"\b(nan|None(?! of)|inf)\b|{{|\[\]", report)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", report):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1, table
        _, rule, *body = table.splitlines()
        assert rule.startswith("|---")
        columns = zip(*(re.split(r"(?<!\\)\|", line)[1:-1] for line in body), strict=True)
        assert all("".join(column).strip(" –") for column in columns), table


@pytest.mark.figures
def test_no_fabrications(audit_rows):
    project = audit_rows(rows((20, "faithful", 0.99), strategy="greedy", tokens=10))
    assert_well_formed(project.report)
    assert "0.0% [0.0, 16.1] (0 of 20)" in project.report
    greedy = project.read("results.json")["conditions"]["greedy"]
    assert greedy["scores"]["cosine"]["auroc"]["value"] is None
    assert greedy["cosine_gate"]["thresholds"][0]["caught"]["reason"] == "none was found"


@pytest.mark.figures
def test_no_non_exact_pairs(audit_rows):
    project = audit_rows(rows((5, "exact", 1)))
    assert_well_formed(project.report)
    assert "100.0% [56.6, 100.0] (5 of 5)" in project.report
    assert "nothing to label" in project.report


def test_one_strategy_and_an_empty_bin(audit_rows):
    short = rows((9, "faithful", 0.99), (1, "number", 0.9), strategy="greedy", tokens=10)
    long = [row | {"original": row["original"] * 2, "tokens": 30} for row in short]
    project = audit_rows(short + long)
    assert_well_formed(project.report)
    assert "| 8-15 tokens | 26-40 tokens |" in project.report
    assert "16-25 tokens" not in project.report
    assert "predictions b, e (this run can't resolve them)" in project.report
    results = project.read("results.json")
    assert results["comparisons"] == []
    outcomes = [row["outcome"] for row in results["predictions"]["rows"]]
    assert outcomes == [False, None, True, False, None]


@pytest.mark.figures
def test_a_bare_file_claims_no_more_than_it_holds(audit_rows):
    report = audit_rows(rows((6, "faithful", None), (2, "added", None), (2, None, None))).report
    assert_well_formed(report)
    assert "25.0% [7.1, 59.1] (2 of 8)" in report
    assert "between 20.0% and 40.0%" in report
    assert "the cosine gate (the pairs have no cosines)" in report
    assert "no token counts" not in report and "1-9 tokens" not in report
    assert "The file holds **no exact copy**" in report.partition("\n---\n")[0]
    assert "SONAR" not in report


@pytest.mark.figures
def test_a_condition_with_no_labels_or_no_shared_sentences(audit_rows):
    unlabelled = [{"original": "Other.", "reconstruction": "", "strategy": "b"}]
    report = audit_rows(rows((3, "number", 0.5), strategy="a") + unlabelled).report
    assert_well_formed(report)
    assert "| b | **0.0% to 100.0%** [0.0, 100.0] | 1 |" in report
    assert "differences between conditions (no sentence is judged in both)" in report


@pytest.mark.parametrize(
    ("groups", "finding"),
    [
        ([(60, "faithful", 0.99), (20, "number", 0.8)], "| works well |"),
        ([(60, "faithful", 0.99), (20, "number", 0.995)], "| misses most |"),
        ([(60, "faithful", 0.8), (20, "number", 0.8)], "| unclear |"),
        ([(900, "exact", 1), (60, "faithful", 0.8), (20, "number", 0.8)], "| works well |"),
        ([(60, "faithful", 0.99), (8, "number", 0.8), (12, "added", 0.999)], "helps in part"),
        ([(3, "faithful", 0.99), (20, "number", 0.8)], "too few pairs to rate"),
    ],
)
def test_the_finding_follows_the_numbers(audit_rows, groups, finding):
    assert finding in audit_rows(rows(*groups)).report


@pytest.mark.figures
def test_users_text_stays_text(audit_rows):
    pair = {"original": NASTY, "reconstruction": "-" + NASTY, "label": "added", "strategy": "$a|b$"}
    project = audit_rows([pair])
    assert_well_formed(project.report)
    page = MarkdownIt().enable(["table", "strikethrough"]).render(project.report)
    assert "| `a` &lt;script&gt;alert(1)&lt;/script&gt; **b**<br># [c](d) \\x1b[31m $x$" in page
    with (project.out / "tables/pairs.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["original"], row["reconstruction"]) == ("'" + NASTY, "'-" + NASTY)


@given(st.text("ab_*`~|<>&[]()!#\\$:/.; ", max_size=20))
def test_escaped_text_renders_as_itself(value):
    renderer = MarkdownIt().enable("strikethrough")
    (inline,) = renderer.parseInline(f"x {text(value)} x")
    assert [(token.type, token.content) for token in inline.children] == [("text", f"x {value} x")]


def test_a_small_share_is_not_rounded_to_none():
    assert [percent(value) for value in (0, 0.0002, 0.036, 0.9999)] == [
        "0.0",
        "0.02",
        "3.6",
        "99.99",
    ]


def test_the_first_screen(audit_rows):
    groups = (30, "exact", 1), (4, "garbled", 0.999), (5, "number", 0.97), (1, "added", 0.9)
    project = audit_rows(rows(*groups))
    first_screen, rest = project.report.split("**Contents:**")
    assert (
        "| 25.0% [14.2, 40.2] (10 of 40) | 75.0% [59.8, 85.8] (30 of 40) "
        "| 50.0% [23.7, 76.3] (5 of 10) | number "
        "| 90.0% [59.6, 98.2] (9 of 10) |"
    ) in first_screen
    assert re.findall(r"\| (\w+) \| 0\.9", first_screen) == ["number", "added", "garbled"]
    beyond_definitions = rest.split("## Kinds of fabrication")[1]
    assert "25.0% [14.2, 40.2]" not in beyond_definitions and rest.count("<ins>") == 10 - 3
    assert not re.search(r"\| all \||under all\b|\| Condition", project.report)
    assert "<sub>[14.2, 40.2]</sub>" in (project.out / "results.md").read_text()
    headings = re.findall(r"(?m)^## (.*)", rest)
    assert re.findall(r"\[([^]]+)\]\(#", rest) == headings and "Appendix" in headings


def test_thresholds_are_on_each_scores_own_scale(audit_rows):
    report = audit_rows(rows((60, "faithful", 0.9973), (40, "number", 0.9973))).report
    assert "| < 0.9973 |" in report and "| ≤ 0.9973 |" in report
    assert "0.0027" not in report


@pytest.mark.full
def test_the_report_grows_no_faster_than_the_conditions(audit_rows):
    def size(conditions):
        groups = (6, "faithful", 0.99), (3, "number", 0.9)
        every = [row for n in range(conditions) for row in rows(*groups, strategy=f"_{n:02}")]
        report = audit_rows(every, analysis={"resamples": 100}).report
        assert_well_formed(report)
        return len(report)

    five, ten, twenty = map(size, (5, 10, 20))
    assert twenty - ten <= 2.02 * (ten - five)
