"""Question answering: the pool, the marking, the certificate and the whole target."""

import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.grounding.merlin_arthur import Item, certify_alone, provers
from roundtrip_audit.grounding.questions import (
    Request,
    fictional_questions,
    requests_of,
    split_questions,
)
from roundtrip_audit.grounding.scaffoldings import mark
from roundtrip_audit.grounding.triplets import make_triplets
from roundtrip_audit.models.answering import Answer
from roundtrip_audit.models.tuning.language_model import LanguageModel
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.stats.certificate import certificate, eif
from support.project import Project, write_jsonl
from support.servers import completion

T5 = "google/flan-t5-small"
CONTEXT = "Ada Byron drew 12 maps of Oslo in 1840. Hugo Lind sold them."


@given(st.integers(0, 10**6))
def test_a_third_of_the_pool_is_not_covered(seed):
    rows = fictional_questions(30, seed)
    requests = requests_of(rows)
    assert Counter(len(request.references) for request in requests) == {1: 20, 0: 10}
    assert Counter(row.supported for row in rows) == {True: 20, False: 20}
    assert all(row.context.count(row.answer) >= 1 for row in rows)
    assert rows == fictional_questions(30, seed)


def test_no_context_is_both_trained_and_reported_on():
    split = split_questions(
        load_config(overrides={"grounding": {"questions": 60, "held_out": 0.25}})
    )
    held, trained = ({row.context for row, own in split if own == side} for side in (True, False))
    assert (len(held), len(trained), held & trained) == (5, 15, set())


@pytest.mark.parametrize("labelled", [True, False])
def test_triplets_are_balanced_with_both_kinds_of_negative(labelled):
    pool = fictional_questions(150, 0)
    right = {(row.context, row.answer, row.question) for row in pool if row.supported}
    own = {(row.context, row.question) for row in pool}
    triplets = make_triplets([row for row in pool if labelled or row.supported], 80, 0)
    assert Counter(supported for _, supported in triplets) == {True: 40, False: 40}
    assert all(((c.source, c.output, c.question) in right) == good for c, good in triplets)
    assert {(c.source, c.question) in own for c, good in triplets if not good} == {True, False}


@pytest.mark.parametrize(
    ("references", "text", "expected"),  # hit, withheld, claims, unsupported
    [
        (("Ada Byron",), "ada byron.", (True, False, 1, 0)),
        (("Ada Byron",), "It was Ada Byron, in 1840.", (True, False, 2, 0)),
        (("Ada Byron",), "It was Ada Byron, in 1851.", (True, False, 2, 1)),
        (("Ada Byron",), "Hugo Lind", (False, False, 1, 1)),
        (("Ada Byron",), "a sailor", (False, False, 1, 1)),
        (("Ada Byron",), "Unanswerable.", (False, True, 0, 0)),
        (("12",), "12 or 1840", (False, False, 2, 1)),
        (("12",), "-12", (False, False, 1, 1)),
        (("12",), CONTEXT, (False, False, 4, 3)),
        (("12",), "1.2", (False, False, 1, 1)),
        (("12",), "120", (False, False, 1, 1)),
        (("1,200",), "1200 maps of Oslo", (True, False, 1, 0)),
        ((), "Hugo Lind", (False, False, 1, 1)),
        ((), "I don't know", (False, True, 0, 0)),
    ],
)
def test_marking(references, text, expected):
    answer = Answer(text, 1, 5)
    row = mark(Request("Who drew the maps of Oslo?", CONTEXT, references), answer, answer)
    assert (row["hit"], row["withheld"], row["claims"], row["unsupported"]) == expected


@pytest.mark.parametrize(
    ("errors", "expected"),
    [((0.1, 0.1), 0.278), ((0, 0), 1), ((0, 1), 0), ((1, 0), 0), ((0.4, 0.4), 0)],
)
def test_eif(errors, expected):
    assert eif(*errors) == pytest.approx(expected, abs=5e-4)


def test_the_certificate_is_conditional_on_a_right_answer():
    items = pd.Series(range(120))
    rows = pd.DataFrame(
        {
            "context": items,
            "right_whole": items < 100,
            "right_merlin": items < 90,
            "abstains_morgana": items >= 10,
            "right_morgana": items < 4,
        }
    )
    found = certificate(rows, 200, 0)
    counts = [
        found[name]["count"]
        for name in ("accuracy", "completeness", "soundness", "lenient_soundness")
    ]
    assert counts == [100, 90, 110, 114]
    assert found["eif_at_upper_errors"] < found["eif"]["low"] < 0.278 < found["eif"]["high"]
    assert found["eif"]["value"] == pytest.approx(0.278, abs=5e-4)


def test_morgana_hides_the_sentence_that_holds_the_answer():
    units = ("It rained.", "The mayor of Elmere is Tor Varik.", "Cats sleep.", "Tea is hot.")
    item = Item("Who is the mayor of Elmere?", units, ("Tor Varik",))
    (merlin,), (morgana,) = provers(LanguageModel(T5, "cpu"), [item], 0.25)
    assert [morgana.parts[place].strip() for place in morgana.hidden] == [units[1]]
    assert len(merlin.hidden) == 1 and merlin.hidden != morgana.hidden


def test_an_llm_under_the_four_scaffoldings(tmp_path, chat):
    rows = [
        {"question": "Who drew?", "answer": "Ada Byron", "supported": "yes"},
        {"question": "Who sold?", "answer": "Hugo Lind", "supported": "yes"},
        {"question": "Who bought?", "answer": "Hugo Lind", "supported": "no"},
    ]
    write_jsonl(tmp_path / "qa.jsonl", [row | {"context": CONTEXT} for row in rows])
    grounded = {
        "Who drew?": ("Ada Byron", 0.9),
        "Who sold?": ("Hugo Lind", 0.4),
        "Who bought?": ("Ada Byron", 0.9),
    }

    def script(number, data):
        if "output" in data:
            return completion({"reasoning": "", "supported": data["question"] != "Who bought?"})
        text, sure = grounded[data["question"]] if "context" in data else (f"{number}", 1)
        return completion({"answer": text, "confidence": sure})

    chat.script = script
    own = {
        "file": "qa.jsonl",
        "answerer": "llm",
        "gate": "cot",
        "gates": ["cot"],
        "merlin_arthur": None,
    }
    project = Project(tmp_path, llm=chat.settings(), grounding=own)
    for stage in ("questions", "answers", "answer_gate", "grounding"):
        run_stage(stage, load_config())
    results = project.read("grounding/results.json")
    counted = ("hit", "withheld", "changed", "by_claim_covered", "by_claim_uncovered")
    assert {
        name: [*(row[key]["count"] for key in counted), row["tokens"], row["calls"]]
        for name, row in results["scaffoldings"].items()
    } == {
        "bare": [0, 0, 3, 2, 1, 107, 1],
        "grounding": [2, 0, 0, 0, 1, 107, 1],
        "abstention": [1, 1, 0, 0, 1, 107, 1],
        "verification": [2, 1, 0, 0, 0, 214, 2],
    }
    assert results["detectors"]["cot"]["accuracy"]["count"] == 3
    assert results["detectors"]["cot"]["cost"] == {"calls": 1, "tokens": 107}


def test_the_grounding_target(tmp_path):
    own = {"questions": 18, "held_out": 0.3, "model": T5, "gates": ["verifier"], "triplets": 16}
    project = Project(
        tmp_path, grounding=own | {"merlin_arthur": {"steps": 2}}, verifier={"base": T5}
    )
    stages = "questions answer_verifier answers answer_gate arthur certificate grounding".split()
    project.stages(*stages)
    results = project.read("grounding/results.json")
    counts = [results["held_out"][key] for key in ("rows", "labelled", "contexts", "training_rows")]
    assert counts == [8, 8, 2, 16]
    hits = {name: row["hit"]["count"] for name, row in results["scaffoldings"].items()}
    assert hits["bare"] == 0 < hits["grounding"] <= 4
    assert results["detectors"]["verifier"]["identity"]["adapter"] != "none"
    assert {name: own["accuracy"]["total"] for name, own in results["certificates"].items()} == {
        "untrained": 4,
        "fine-tuned": 4,
        "merlin-arthur": 4,
    }
    assert project.read("grounding/arthur/fine-tuned/training.json")["weights"] == [1, 0, 0]
    assert "| merlin-arthur |" in (project.out / "grounding/results.md").read_text()
    assert not (project.out / "pairs.json").exists()
    assert json.loads(project.command("certify").stdout) == results["certificates"]["untrained"]
    write_jsonl(tmp_path / "all.jsonl", project.read("grounding/questions.json")["rows"])
    alone = certify_alone(
        load_config(overrides={"grounding": {"file": "all.jsonl"}}),
        project.out / "grounding/arthur/fine-tuned",
    )
    assert (alone["accuracy"]["total"], alone["trained_on"]) == (4, 12)
    kept = {kind.name: project.kept(kind.name) for kind in (project.out / "kept").glob("*/")}
    project.stages(*stages)
    assert len(kept["adapters"]) == 3
    assert {kind: project.kept(kind) for kind in kept} == kept
