"""Labelling again, after the sample has grown."""

import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit.checking.answers import HEADER
from roundtrip_audit.cli.label import label_sample
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Texts
from roundtrip_audit.report.labelling_page import read_page
from support.project import write_jsonl
from support.rubrics import UNIT, rubric_with

ROWS = [
    {"original": f"=Mill {n} ran.", "reconstruction": f"=Mill {n} spun.", "label": label}
    for n, label in enumerate(["number", "faithful"] * 6)
]
GONE = {"original": "Gone.", "reconstruction": "Away."}


def label(name, annotator=None):
    label_sample(Path(name), annotator, load_config())


def as_released(texts, label, note=None):
    """A row as the page and the terminal of release c17fa28 saved it."""
    texts = Texts(texts["original"], texts["reconstruction"])
    answer = {"label": label, "subcategory": None, "note": note}
    return HEADER | {"key": texts.key, **texts._asdict(), **answer}


def test_earlier_answers_are_carried_and_stay_one_person(audit_rows):
    first = audit_rows(ROWS, hand_sample=4).read("calibration_keys.json")["rows"]
    Path("labels").mkdir()
    sheet = pd.DataFrame(first[:2])[["original", "reconstruction"]]
    sheet.assign(label=["Added", "unsure"], note=["", "hard"]).to_csv("labels/ann.csv")
    write_jsonl(Path("labels/bob.jsonl"), [as_released(first[3], "garbled")])
    beside = [as_released(first[2], "number") | {"definitions": "v0"}, as_released(GONE, "dropped")]
    write_jsonl(Path("ann.jsonl"), [row | {"annotator": "ann"} for row in beside])
    audit_rows(ROWS, hand_sample=8, hand_labels=["labels"])
    label("ann.html")
    page = read_page(Path("ann.html"))  # an unlisted file that names no study may be another's
    assert (len(page["earlier"]), len(page["offered"])) == (2, 2)
    audit_rows(ROWS, hand_sample=8, hand_labels=["labels", "ann.jsonl"])

    label("ann.html")
    page = read_page(Path("ann.html"))
    expected = [
        (first[0]["original"], "added", None, None),
        (first[1]["original"], "unsure", "hard", None),
        (first[2]["original"], "number", None, "v0"),
        ("Gone.", "dropped", None, None),
    ]
    fields = ["original", "label", "note", "definitions"]
    assert {tuple(row[name] for name in fields) for row in page["earlier"]} == set(expected)
    assert {pair["key"] for pair in page["pairs"][:3]} == {row["key"] for row in first[:3]}

    label("round2.csv", "ann")
    sheet = pd.read_csv("round2.csv").dropna(subset="key")
    assert (len(sheet), set(sheet.annotator)) == (9, {"ann"})
    assert sorted(sheet.label.dropna()) == ["added", "dropped", "number", "unsure"]
    shown = ["kv0", *["k" + load_rubric("v3").definitions_digest] * 5]
    assert (list(sheet.note.dropna()), list(sheet.definitions.dropna())) == (["hard"], shown)
    with pytest.raises(AuditError, match=r"label round2-2.csv --annotator ann$"):
        label("round2.csv", "ann")

    for name in ("ann.jsonl", "ann (1).jsonl"):
        write_jsonl(Path("labels", name), page["earlier"])
    project = audit_rows(ROWS, hand_sample=8, hand_labels=["labels", "round2.csv"])
    people = project.read("calibration_hand.json")["people"]
    assert [(person["person"], person["labels"]) for person in people] == [("ann", 2), ("bob", 1)]


def test_whose_page_it_is_and_what_it_may_replace(audit_rows):
    project = audit_rows(ROWS)
    project.configure(hand_labels=["not_saved_yet.jsonl"])
    write_jsonl(Path("round.jsonl"), ROWS)  # the judge's labels, which no page may show
    label("round.html", "ann")
    label("round.html")
    page = read_page(Path("round.html"))
    assert (page["annotator"], page["earlier"]) == ("ann", [])

    report = Path("out/report.html").read_bytes()
    with pytest.raises(AuditError, match="is not a labelling page"):
        label("out/report.html")
    assert Path("out/report.html").read_bytes() == report

    Path("elsewhere").mkdir()
    write_jsonl(Path("elsewhere/old.jsonl"), [as_released(ROWS[0], "added") | {"annotator": "Ann"}])
    Path("out/settings.json").write_text(json.dumps({"hand_labels": ["elsewhere"]}))
    label("round.html")
    assert [row["label"] for row in read_page(Path("round.html"))["earlier"]] == ["added"]


@pytest.mark.parametrize(
    ("second", "cause"),
    [({"annotator": "bob"}, "row 2 is bob's answer"), ({"label": "added"}, "added, and number in")],
)
def test_a_file_that_saving_would_cut_down_is_refused(audit_rows, second, cause):
    audit_rows(ROWS)
    row = as_released(ROWS[0], "number")
    write_jsonl(Path("ann.jsonl"), [row, row | second])
    with pytest.raises(AuditError, match=cause):
        label("ann.jsonl", "ann")


def test_a_numbered_page_is_the_same_persons_and_a_moved_folder_the_same_study(audit_rows):
    audit_rows(ROWS)
    label("anna.html")
    Path("out").rename("moved")
    audit_rows(ROWS, out="moved")
    for name in ("anna-2.html", "rater-1.html", "rater-2.html"):
        label(name)
    pages = [read_page(Path(f"{name}.html")) for name in ("anna", "anna-2", "rater-2")]
    assert [page["annotator"] for page in pages] == ["anna", "anna", "rater-2"]
    assert pages[0]["store"] == pages[1]["store"]


def test_the_newer_of_two_files_wins_and_a_study_id_names_no_person(audit_rows):
    early, late = "2026-03-01T09:00:00.000Z", "2026-03-01T10:00:00.000Z"
    one = as_released(ROWS[0], "added", "right") | {"labelled_at": early, "noted_at": late}
    other = as_released(ROWS[0], "number", "wrong") | {"labelled_at": late, "noted_at": early}
    files = {"ann.study-12ab34.jsonl": one, "ann.study-12ab34 (1).jsonl": other}
    for name, row in files.items():
        write_jsonl(Path(name), [row | {"study_id": "12ab34"}])
    (row,) = audit_rows(ROWS, hand_labels=list(files)).read("calibration_hand.json")["rows"]
    assert (row["person"], row["label"], row["note"]) == ("ann", "number", "right")
    with pytest.raises(AuditError, match="holds another study's answers"):
        label("ann.study-12ab34.jsonl")


def fill(name, answer):
    pd.read_csv(name, dtype=str).assign(label=answer).to_csv(name, index=False)


def test_the_form_has_the_rubric_that_the_run_was_given(audit_rows):
    audit_rows(ROWS, judge={"backend": "given", "rubric": rubric_with(number=UNIT)})
    Path("config.yaml").unlink()
    label("ann.html")
    assert "unit" in [choice["subcategory"] for choice in read_page(Path("ann.html"))["choices"]]


def test_a_removed_subcategory_counts_as_its_label(audit_rows):
    judge = {"backend": "given", "rubric": rubric_with(number=UNIT)}
    audit_rows(ROWS, judge=judge)
    label("ann.csv")
    fill("ann.csv", "unit")
    audit_rows(ROWS, judge=judge, hand_labels="ann.csv")
    rubric_with()
    hand = audit_rows(ROWS, judge=judge, hand_labels="ann.csv").read("calibration_hand.json")
    assert [row["label"] for row in hand["rows"]] == ["number"] * len(ROWS)
    label("ann-2.csv", "ann")
    assert set(pd.read_csv("ann-2.csv").label.dropna()) == {"number"}


def test_labels_of_other_pairs_count_once_and_make_no_labeller(audit_rows):
    gone = [as_released(GONE, "dropped")]
    for name in ("bob.jsonl", "bob-2.jsonl"):
        write_jsonl(Path(name), gone)
    write_jsonl(Path("ann.jsonl"), [as_released(row, row["label"]) for row in ROWS])
    project = audit_rows(ROWS, hand_labels=["ann.jsonl", "bob*.jsonl"])
    people = project.read("calibration_hand.json")["people"]
    assert [(one["person"], one["not_in_this_run"]) for one in people] == [("ann", 0), ("bob", 1)]
    assert "1 person labelled a total of 12" in (project.out / "methods.tex").read_text()
