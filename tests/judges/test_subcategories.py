import hashlib
import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.llm import LlmJudge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.readers.pairs import read_pairs, read_unlabelled_pairs
from roundtrip_audit.records import Texts
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.rates import by_subcategory
from support.project import write_jsonl
from support.rubrics import UNIT, rubric_with
from support.servers import completion

PAIR = {"original": "It is 5 km.", "reconstruction": "It is 5 miles."}


def test_a_rubric_without_them_is_asked_as_before():
    """These digests were recorded before rubrics could have sub-categories."""
    assert [load_rubric(name).digest for name in ("v1", "v2")] == [
        "26fb4181278f22f6",
        "b8c57e98bbaf98e9",
    ]
    for batched, recorded in [(False, "1368c2a807125e7d"), (True, "fbb31ee2fff15f9b")]:
        settings = {"backend": "openai", "batch_size": 2 if batched else 1}
        judge = LlmJudge(load_config([], {"judge": settings}).judge, load_rubric("v1"), "cpu")
        request = judge.request([Texts("a", "b")])
        sent = json.dumps(list(vars(request).values())).encode()
        assert hashlib.sha256(sent).hexdigest()[:16] == recorded


@pytest.mark.parametrize("name", ["added", "unsure", "unit", "Unit", "two words", ""])
def test_a_name_that_could_be_misread_is_refused(name):
    with pytest.raises(AuditError, match=f"sub-category '{name}'"):
        load_rubric(rubric_with(number=UNIT, dropped={name: UNIT["unit"]}))


def test_an_llm_names_one_and_the_cache_keeps_it(chat):
    chat.script = lambda *_: completion({"label": "unit", "reason": "", "words": []})
    config = load_config(overrides={"judge": chat.settings(rubric=rubric_with(number=UNIT))})
    pairs = read_pairs(str(write_jsonl(Path("pairs.jsonl"), [PAIR])))
    for _ in range(2):
        (verdict,), _ = label_pairs(pairs, config.judge, config.cache_path, "cpu")
        assert (verdict.label, verdict.subcategory) == ("number", "unit")
    (request,) = chat.requests
    assert "  - unit: The same figure has another unit." in request["messages"][0]["content"]
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["label"]["enum"][8:] == ["unit"]


def test_a_pairs_file_names_one(audit_rows):
    given = [{"label": "Unit"}, {"label": "number", "subcategory": "unit"}]
    given += [{"label": "added", "subcategory": "sport"}, {"label": "unsure"}]
    judge = {"backend": "given", "rubric": rubric_with(number=UNIT)}
    project = audit_rows([PAIR | own for own in given], judge=judge)
    found = [(row["label"], row["subcategory"]) for row in project.read("labels_v1.json")["rows"]]
    assert found == [("number", "unit"), ("number", "unit"), ("added", None), (None, None)]
    assert len(read_unlabelled_pairs("pairs.jsonl", {})) == 4


def test_a_subcategory_that_moves_takes_its_given_labels_along(audit_rows):
    for parent in ("number", "added"):
        judge = {"backend": "given", "rubric": rubric_with(**{parent: UNIT})}
        (row,) = audit_rows([PAIR | {"label": "unit"}], judge=judge).read("labels_v1.json")["rows"]
        assert (row["label"], row["subcategory"]) == (parent, "unit")


def test_they_roll_up_as_shares_of_the_flagged_pairs():
    rows = pd.DataFrame(
        [("number", "unit", True)] * 2
        + [("number", "date", True), ("number", None, True), ("added", None, True)]
        + [("faithful", "synonym", False), (None, None, False)],
        columns=["label", "subcategory", "fabricated"],
    ).assign(document=None)
    shares = by_subcategory(Design(rows))
    assert {name: own["value"] for name, own in shares["number"].items()} == {
        "date": 0.2,
        "unit": 0.4,
    }
    assert shares["added"] == {}
    assert not any(by_subcategory(Design(rows.assign(subcategory=float("nan")))).values())
