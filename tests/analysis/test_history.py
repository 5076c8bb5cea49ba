"""What a rerun says of the verdicts that it changed."""

import json
from pathlib import Path

import pytest
import yaml

from roundtrip_audit import AuditError, audit
from support.project import ROOT, Project, as_an_earlier_release_left_it, write_jsonl
from support.servers import completion, verdict_on

# Six changed places, three changed numbers, and one harmless rewording.
ROWS = [
    *({"original": f"Ada sold {n} in Oslo.", "output": f"Ada sold {n} in Lima."} for n in range(6)),
    *({"original": f"Bo has {n} hats.", "output": f"Bo has {n}0 hats."} for n in range(1, 4)),
    {"original": "It is big.", "output": "It is large."},
]
LENIENT = " A changed <b>place</b> is faithful."


@pytest.fixture
def project(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    edit_rubric("")

    def follow_the_rubric(number, pair):
        if "changed <b>place" in Path("rubric.yaml").read_text() and "Oslo" in pair["original"]:
            return completion(verdict_on(pair) | {"label": "faithful"})
        return None

    chat.script = follow_the_rubric
    judge = chat.settings(rubric="rubric.yaml")
    return Project(tmp_path, pairs="pairs.jsonl", judge=judge, second_judge=None)


def edit_rubric(addition):
    rubric = yaml.safe_load((ROOT / "workflow/rubrics/v1.yaml").read_text())
    rubric["categories"]["faithful"]["definition"] += addition
    Path("rubric.yaml").write_text(yaml.safe_dump(rubric, width=1000))


def history():
    return [json.loads(line) for line in Path("out/kept/history.jsonl").read_text().splitlines()]


@pytest.mark.full
def test_a_rubric_edit_is_accounted_for(project, browser):
    labels = ["faithful", "faithful", "entity-substitution"]
    write_jsonl(Path("ann.jsonl"), [r | {"label": a} for r, a in zip(ROWS, labels, strict=False)])
    project.configure(hand_labels="ann.jsonl")
    audit()
    assert not Path("out/changes.md").exists()
    edit_rubric(LENIENT)
    shown = project.run().stderr.partition("Since the last run")[2]
    assert "rubric, faithful: " in shown and f"{{+{LENIENT}+}}" in " ".join(shown.split())
    assert shown.index("90.0%") < shown.index("30.0%")
    assert "changed on 6 of the 10 pairs" in shown and "mended 2 and broke 1" in shown
    assert "6 from entity-substitution to faithful" in shown and "out/changes.md" in shown
    listed = Path("out/changes.md").read_text()
    assert listed.count("<del>Oslo</del> <ins>Lima</ins>") == 6 and "<b>" not in listed
    assert [run["rates"]["all"]["rate"]["count"] for run in history()] == [9, 3]

    page = browser.new_page()
    for value, count in {"yes": 6, "broken": 1}.items():
        page.goto(f"{(project.out / 'report.html').as_uri()}#changed={value}")
        page.get_by_text(f"{count} of 10 pairs").wait_for()
    assert "Since the last run" not in project.run().stderr


def test_the_history_has_a_line_for_each_distinct_run_and_the_results_have_none(project):
    first = audit().results
    audit(analysis={"examples": 1})
    assert len(history()) == 1
    edit_rubric(LENIENT)
    audit()
    edit_rubric("")
    assert audit().results == first
    assert len(history()) == 3 and project.read("changes.json")["is_last_run"]
    audit(analysis={"examples": 1})
    assert not project.read("changes.json")["is_last_run"]
    assert project.read("changes.json")["moves"] == [["faithful", "entity-substitution", 6]]


def test_an_edit_that_moves_no_label_says_so(project):
    audit()
    audit(judge={"temperature": 0.5})
    changes = project.read("changes.json")
    assert (changes["edits"], changes["moves"]) == ([["setting temperature", "0.0", "0.5"]], [])


def test_other_pairs_are_no_change_of_verdict(project):
    audit()
    audit([("It is 5.", "It is 6.")], judge={"temperature": 0.5})
    assert len(history()) == 2 and not Path("out/changes.md").exists()


@pytest.mark.full
def test_wording_that_the_judge_cannot_read_is_called_out(project):
    write_jsonl(Path("pairs.jsonl"), [{"original": "It is 5.", "output": "It is 5."}])
    project.settings["judge"] = {}
    project.configure(judge={"backend": "nli", "rubric": "rubric.yaml"})
    assert "wording_unread" not in audit().results["judge"]
    edit_rubric(LENIENT)
    closing = project.run().stderr.rpartition("Exact copies")[2]
    for text in (closing, project.report.partition("\n---\n")[0]):
        assert "wording in rubric.yaml (edited from v1) had no effect" in text
        assert "set `backend: auto` under `judge`" in text


def test_a_cut_history_is_set_aside_and_its_whole_lines_are_kept(project):
    audit()
    edit_rubric(LENIENT)
    audit()
    path = Path("out/kept/history.jsonl")
    path.write_bytes(cut := path.read_bytes()[:-40])
    with pytest.raises(AuditError, match=r"kept as history\.jsonl\.damaged-1\. Its first 1 "):
        audit()
    assert Path(f"{path}.damaged-1").read_bytes() == cut
    audit()
    assert [run["rates"]["all"]["rate"]["count"] for run in history()] == [9, 3]


def test_a_report_from_before_there_was_a_history_is_compared_too(project):
    audit()
    as_an_earlier_release_left_it("history.jsonl")
    edit_rubric(LENIENT)
    audit()
    changes = project.read("changes.json")
    assert changes["moves"] == [["entity-substitution", "faithful", 6]]
    assert [name for name, *_ in changes["edits"]] == ["rubric"]
