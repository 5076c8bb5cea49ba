"""Labelling tools' exports, and files that hold several people."""

import json
from pathlib import Path

import pytest

from roundtrip_audit.checking.hand_labels import read_hand_labels
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Texts

GATES = Texts("Two gates shut.", "Ten gates shut.")
RAIN = Texts("It rained.", "Rain fell.")
PAIRS = {"a": GATES, "b": RAIN}


def read(parents=None, **files):
    names = [name.replace("_", ".") for name in files]
    for name, content in zip(names, files.values(), strict=True):
        Path(name).write_text(content)
    labels, people = read_hand_labels(names, PAIRS, parents or {})
    found = [(row["person"], row["key"], row["subcategory"] or row["label"]) for row in labels]
    return found, {own["person"]: own["unlabelled"] for own in people}


def annotation(person, *controls, **more):
    result = [{"from_name": f"q{n}", "value": {"choices": own}} for n, own in enumerate(controls)]
    return {"completed_by": person, "result": result, **more}


def task(texts, *annotations):
    data = texts._asdict() | {"label": "garbled"}
    return {"data": data, "annotations": annotations, "predictions": [annotation(9, ["added"])]}


def doccano(*labels):
    rows = [
        {"text": "both", **texts._asdict(), "label": own, "Comments": [{"comment": "hard"}]}
        for texts, own in zip(PAIRS.values(), labels, strict=False)
    ]
    return "\n".join(map(json.dumps, rows))


def test_label_studio():
    tasks = [
        task(
            GATES,
            annotation(1, ["very sure"], ["Number"]),
            annotation({"id": 2, "email": "li@example.org"}, ["faithful"]),
            annotation(3, ["dropped"], was_cancelled=True),
        ),
        task(RAIN),
    ]
    assert read(studio_json=json.dumps(tasks)) == (
        [("studio 1", "a", "number"), ("li@example.org", "a", "faithful")],
        {"studio 1": 1, "li@example.org": 1},
    )


def test_a_lone_task_with_a_label_and_its_subcategory():
    content = json.dumps(task(GATES, annotation(1, ["number"], ["count"])))
    assert read({"count": "number"}, one_json=content)[0] == [("one 1", "a", "count")]


def test_doccano():
    assert read(li_jsonl=doccano(["number"], [])) == ([("li", "a", "number")], {"li": 1})
    assert read(li_jsonl=doccano(["number"])) == ([("li", "a", "number")], {"li": 0})


def test_columns_of_one_label_are_no_export():
    assert read(li_json='{"key": ["a"], "label": ["number"]}')[0] == [("li", "a", "number")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (doccano([], ["number", "added"]), "line 2: label holds 2 values"),
        (json.dumps([task(RAIN, annotation(1, ["number"], ["added"]))]), "record 1: label holds 2"),
        (json.dumps([task(RAIN, annotation(1, ["good"]))]), "'good' is not a label"),
    ],
)
def test_what_is_not_one_label_stops(content, message):
    with pytest.raises(AuditError, match=message):
        read(labels_jsonl=content)


def test_an_annotator_column_names_people_across_files():
    found, people = read(
        monday_csv="key,label,annotator\na,number,Li\na,number,Omar\nb,,\n",
        friday_csv="key,label,annotator\nb,faithful,li\n",
    )
    assert found == [("Li", "a", "number"), ("Li", "b", "faithful"), ("Omar", "a", "number")]
    assert list(people) == ["Li", "Omar"]


def test_a_number_names_a_person_only_within_its_file():
    rows = "key,label,annotator\na,number,1\n"
    assert list(read(li_csv=rows, omar_csv=rows)[1]) == ["li 1", "omar 1"]


def test_one_annotator_cant_give_two_labels():
    with pytest.raises(AuditError, match="row 3: this pair is labelled added here"):
        read(all_csv="key,label,annotator\na,number,Li\na,added,Li\n")


TRANSLATED = {"source": "Zwei Tore.", "target": GATES.original, "prediction": GATES.reconstruction}
FLAT = {**GATES._asdict(), "annotator": 1, "annotation_id": 7}
TAXONOMY = {"taxonomy": [["number", "count"]]}


@pytest.mark.parametrize(
    "record",
    [
        {"data": TRANSLATED, "annotations": [annotation(1, ["count"])]},
        TRANSLATED | {"label": "count"},
        GATES._asdict() | {"label": "count"},
        task(GATES, {"result": [{"value": TAXONOMY}]}),
        annotation(1, ["count"], task={"data": TRANSLATED}),
        FLAT | {"sure": "very", "verdict": "number", "kind": "count"},
        FLAT | {"verdict": [TAXONOMY]},
        TRANSLATED | {"cats": ["count"], "Comments": []},
    ],
)
def test_each_layout_under_the_columns_setting(record):
    for content in (record, [record]):
        Path("li.json").write_text(json.dumps(content))
        labels, _ = read_hand_labels(
            ["li.json"], PAIRS, {"count": "number"}, {"original": "target"}
        )
        assert [(row["key"], row["subcategory"]) for row in labels] == [("a", "count")]


def test_a_flat_export_with_two_fields_of_labels_stops():
    with pytest.raises(AuditError, match="'label' and 'verdict' each hold labels"):
        read(li_json=json.dumps([FLAT | {"label": "added", "verdict": "number"}]))


def people_in(files):
    for name, rows in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"key,label\n{rows}")
    return [(one["person"], one["labels"]) for one in read_hand_labels(list(files), PAIRS)[1]]


@pytest.mark.parametrize(
    "copy",
    [
        *("ann (1).csv", "ann(2).csv", "ann - Copy.csv", "ann - Copy (2).csv", "ann copy 2.csv"),
        *("Copy of ann.csv", "ann (another copy).csv", "ann - Kopie.csv", "ann-2.csv", "ann.txt"),
        *("ann (Ann's conflicted copy 2024-03-01).csv", "ann_v2.csv", "ann (1) (1).csv"),
    ],
)
def test_a_files_copy_is_the_same_person(copy):
    assert people_in({"ann.csv": "a,number", copy: "a,number\nb,faithful"}) == [("ann", 2)]
    with pytest.raises(AuditError, match="list only a person's newest file"):
        people_in({"ann.csv": "a,number", copy: "a,faithful"})


@pytest.mark.parametrize(
    "names", [("rater-1.csv", "rater-2.csv"), ("ann.csv", "anna.csv"), ("x/l.csv", "y/l (1).csv")]
)
def test_other_files_are_other_people(names):
    assert len(people_in(dict(zip(names, ["a,number", "a,faithful"], strict=True)))) == 2
