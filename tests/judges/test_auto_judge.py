"""The default judge under an edited rubric, with a small NLI model and a tiny chat model."""

import json
import logging

import numpy as np
import pytest
import torch

from roundtrip_audit import audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges.embedded.judge import EmbeddedJudge
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.local import examples
from roundtrip_audit.judges.local.edits import revised
from roundtrip_audit.judges.local.reader import ChatReader
from roundtrip_audit.judges.local.scale import Answers, Scale, anchors
from roundtrip_audit.judges.rubric import Rubric, load_rubric
from roundtrip_audit.models import chat, devices, loading
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import FABRICATIONS, Texts, Verdict
from roundtrip_audit.stages import judge as stage
from support.chat_models import untrained

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
PAIRS = [
    Texts("The ferry leaves at noon.", "The ferry departs at noon."),
    Texts("Ada paid 40 euros.", "Ada paid 14 euros."),
    Texts("It rained.", "It rained."),
]
PLACE = "A changed place is faithful."
EXAMPLE = {"original": "We met in Oslo.", "reconstruction": "We met in Bern."}
SCALE = Scale(harmless=0, planted=10, kind_weights=np.ones(len(FABRICATIONS)))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return untrained(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(autouse=True)
def any_scale(monkeypatch):
    """Random weights can't tell the anchors apart."""
    monkeypatch.setattr(Scale, "of", lambda labels, answers: SCALE)


def edited(sentence=PLACE, label="faithful", example=None):
    content = load_rubric("v3").model_dump(mode="json")
    content["categories"][label]["definition"] += f" {sentence}"
    content["categories"][label]["examples"] += [example] if example else []
    return content


def settings_of(folder, content, reader):
    (folder / "mine.yaml").write_text(json.dumps(content))
    return {"model": SMALL, "rubric": str(folder / "mine.yaml"), "rubric_reader": reader}


def judged(folder, content, reader):
    settings = load_config([], {"judge": settings_of(folder, content, reader)}).judge
    pairs = [make_pair(t, id=t.key, sentence=t.key, condition="c", strategy="c") for t in PAIRS]
    return label_pairs(pairs, settings, folder / "cache", "cpu")


def reading(doubt, kind="number"):
    kinds = np.array([6.0 * (other == kind) for other in FABRICATIONS])
    return SCALE, Answers([[0, *(doubt + kinds - np.logaddexp.reduce(kinds))]])


@pytest.mark.parametrize(
    ("label", "before", "after", "expected"),
    [
        ("number", reading(9), reading(3), "faithful"),
        ("faithful", reading(0), reading(4, "dropped"), "dropped"),
        ("number", reading(9), reading(9, "entity-substitution"), "entity-substitution"),
        ("faithful", reading(-3), reading(0, "dropped"), "dropped"),
        ("number", reading(12), reading(8), "number"),
        # Where the edit moves nothing, the embedded judge is believed and the chat model is not.
        ("number", reading(0), reading(-1), "number"),
        ("faithful", reading(8), reading(9), "faithful"),
        ("dropped", reading(9), reading(9), "dropped"),
    ],
)
def test_a_verdict_changes_only_where_the_reading_moves(label, before, after, expected):
    verdict = revised(Verdict(label, float(label != "faithful")), before, after)
    assert verdict.label == expected
    assert (verdict.score > 0.5) == (expected != "faithful")


def test_the_rules_of_an_edit_are_its_new_sentences_and_examples():
    def rules(content, entails):
        after = Rubric.model_validate(content)
        return list(examples.new_rules(load_rubric("v3"), after, lambda *_: entails))

    given = "faithful", Texts(**EXAMPLE)
    assert rules(edited(), True) == [("faithful", PLACE, None)]
    assert rules(edited(example=EXAMPLE), True) == [("faithful", PLACE, given)]
    assert rules(edited("", example=EXAMPLE), True) == [("faithful", examples.UNWORDED, given)]
    replaced = edited()
    replaced["categories"]["role-swap"]["definition"] = "The parts are exchanged."
    assert len(rules(replaced, True)) == 1
    assert rules(replaced, False)[1] == ("role-swap", "The parts are exchanged.", None)


def test_written_lines_become_examples_and_others_are_passed_over(tiny, monkeypatch):
    reader, openings = ChatReader(tiny, "fp32", "cpu"), []

    def write(after, question, opening, *limits):
        openings.append(opening)
        return [
            "very → ∅ | It was very cold.",
            "cats → cat | A cat sat.",
            "hot → warm | It was cold.",
            "That is all.",
        ]

    monkeypatch.setattr(reader.model, "write", write)
    rule = examples.Rule("dropped", "A lost word counts.", ("dropped", Texts(**EXAMPLE)))
    assert examples.examples_of(rule, reader) == [
        ("dropped", Texts(**EXAMPLE)),
        ("dropped", Texts("It was very cold.", "It was cold.")),
        ("dropped", Texts("A cats sat.", "A cat sat.")),
    ]
    assert openings == [
        "Error: yes\nLabel: dropped\nEdit: one like the first below\n"
        "Oslo → Bern | We met in Oslo.\n"
    ]


def test_a_shipped_wording_needs_no_chat_model(tmp_path):
    content = load_rubric("v3").model_dump(mode="json")
    content["priority"].reverse()
    verdicts, judge = judged(tmp_path, content, "no/such-model")
    assert [verdict.label for verdict in verdicts] == ["faithful", "number", "faithful"]
    assert (judge["backend"], judge["rubric"]) == ("nli", "mine.yaml (edited from v3)")
    assert "edit" not in judge


def test_a_second_edit_costs_one_reading_and_a_rerun_none(tiny, tmp_path, monkeypatch, caplog):
    asked, ask = [], ChatReader.ask
    monkeypatch.setattr(ChatReader, "ask", lambda *given: asked.extend(given[2]) or ask(*given))
    monkeypatch.setattr(logging.getLogger("roundtrip_audit"), "propagate", True)
    caplog.set_level(logging.INFO, "roundtrip_audit")
    first = judged(tmp_path, edited(example=EXAMPLE), tiny)
    assert len(asked) == 2 * (len(anchors()) + 2)
    assert "has 4 readings of pairs to make" in caplog.text
    assert {"label": "faithful", **EXAMPLE} in first[1]["edit"]["examples"]
    judged(tmp_path, edited("A changed day is faithful."), tiny)
    assert len(asked) == 3 * (len(anchors()) + 2)
    assert "has 2 readings of pairs to make" in caplog.text
    monkeypatch.delattr(chat, "ChatModel")
    assert judged(tmp_path, edited(example=EXAMPLE), tiny) == first


def test_a_rerun_of_a_rewording_loads_no_model(tiny, tmp_path, monkeypatch):
    content = edited("")
    content["categories"]["role-swap"]["definition"] = "The parts are exchanged."
    first = judged(tmp_path, content, tiny)
    monkeypatch.delattr(chat, "ChatModel")
    monkeypatch.delattr(EmbeddedJudge, "reader")
    assert judged(tmp_path, content, tiny) == first


def test_a_rubric_from_nothing_gets_the_local_judge_alone(tiny, tmp_path):
    content = edited()
    content["categories"] = {
        name: {"definition": f"It is {name}."} for name in content["categories"]
    }
    _, judge = judged(tmp_path, content, tiny)
    assert (judge["backend"], judge["model"]) == ("local", tiny)
    assert judge["rubric"] == "mine.yaml (not a shipped one)"


def test_the_report_names_the_edit_and_its_reader(tiny, tmp_path):
    settings = settings_of(tmp_path, edited(example=EXAMPLE), tiny)
    audit(pairs=PAIRS, judge=settings, second_judge=None, out=tmp_path / "out")
    report = (tmp_path / "out/results.md").read_text()
    assert "under rubric mine.yaml (edited from v3), with the edit read by " in report
    assert "- faithful: We met in Oslo. → We met in Bern.\n" in report
    assert "had no effect" not in report
    assert PLACE in report and PLACE in (tmp_path / "out/methods.tex").read_text()


@pytest.mark.parametrize(("free", "has_room"), [(20e9, True), (4e9, False)])
def test_the_second_rater_reads_its_rubric_on_a_gpu_with_room(tiny, monkeypatch, free, has_room):
    config = load_config([], {"judge": {"rubric_reader": tiny}})
    assert config.second_judge.backend == "auto"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not stage._gpu_has_room(config, config.second_judge)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(loading, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(devices, "has_bf16", lambda _: True)
    monkeypatch.setattr(devices, "free_memory", lambda _: free)
    assert stage._gpu_has_room(config, config.second_judge) == has_room
    local = config.second_judge.as_local
    assert (local.backend, local.model, local.rubric) == ("local", tiny, "v4")
    assert load_config([], {"second_judge": {"model": SMALL}}).second_judge.backend == "nli"
