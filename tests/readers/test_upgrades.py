import copy
import json
import tarfile
from dataclasses import fields
from pathlib import Path

import pytest

from roundtrip_audit.records import Condition, Pair
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.store.migrations import upgraded


def test_a_released_study_gains_fields_and_loses_none(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "release/5fa946b/study.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    read = {}
    for name in ("pairs", "meta", "corpus", "calibration_hand", "weights", "results"):
        stored = json.loads((path := tmp_path / f"out/{name}.json").read_text())
        read[name] = read_artifact(path, stored["format"])
        assert stored.keys() <= read[name].keys()
        assert upgraded(copy.deepcopy(read[name])) == read[name]
    for row in read["pairs"]["rows"]:
        assert row.keys() == {field.name for field in fields(Pair)}
        assert row["predates_causes"]
    assert (read["meta"]["codec"]["unit"], read["meta"]["notices"]) == ("tokens", [])
    assert read["calibration_hand"]["rulings"] == read["weights"]["device_trials"] == {}
    assert read["results"]["hand_labels"]["disputed"] == read["corpus"]["notices"] == []


def test_noise_becomes_a_transform():
    stored = {"condition": "beam+noise0.25", "strategy": "beam", "noise": 0.25}
    (row,) = upgraded({"format": "pairs", "version": 1, "rows": [stored]})["rows"]
    assert Condition.of(row) == Condition.decoded("beam", "noise0.25", 0.25)


@pytest.mark.parametrize(
    ("system", "alone", "name"),
    [("a", True, "a"), ("a", False, "a/beam"), ("a/b", True, "a/b"), ("a/b", False, "a/b/beam")],
)
def test_a_recommendation_learns_its_system(system, alone, name):
    assert Condition.decoded("beam").in_system(system, alone).name == name
    saved = {"settings": {"systems": {"a": {}, "a/b": {}}}, "rows": [{"condition": name}]}
    (row,) = upgraded({"format": "recommendation", "version": 1, **saved})["rows"]
    assert row["system"] == system
