import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, check, guard
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sources import QUESTION_NAMES
from roundtrip_audit.grounding.questions import Request, requests_of
from roundtrip_audit.grounding.scaffoldings import mark
from roundtrip_audit.models.answering import Answer
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.questions import QUESTION_COLUMNS, read_questions
from roundtrip_audit.records import Question
from roundtrip_audit.store.artifacts import write_artifact
from support.project import write_jsonl

ASKED, CONTEXT = "Where did Ada sell maps?", "Ada sold maps in Oslo."
REFUSAL = "The passage doesn't say."


def table(**cells):
    pd.DataFrame([{"question": ASKED, **cells}]).to_csv("qa.csv", index=False)
    return "qa.csv"


def test_the_setting_knows_every_column():
    assert set(QUESTION_NAMES) == {*QUESTION_COLUMNS.required, *QUESTION_COLUMNS.optional}


@pytest.mark.parametrize("heading", ["response", "Output", "Model answer"])
def test_a_gold_answer_is_not_scored_in_place_of_the_systems(heading):
    file = table(context=CONTEXT, answer="Oslo", **{heading: "Lima"})
    with pytest.raises(AuditError, match=f"'answer' and '{heading}'.*`columns: "):
        check(file, "words")
    assert list(check(file, "words", columns={"answer": heading}).score) == [1]
    assert list(check(file, "words", columns={"answer": "answer"}).score) == [0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "no column 'answer'.*`columns: {answer: HEADING}`"),
        ({"answer": "replly"}, "no column 'replly'"),
        ({"answer": "reply", "supported": "ok"}, "no row has the column 'ok'"),
        ({"reply": "answer"}, "unknown key 'reply'; our name comes first"),
    ],
)
def test_a_heading_that_is_not_there_is_named(columns, message):
    with pytest.raises(AuditError, match=message):
        check(table(context=CONTEXT, reply="Oslo"), "words", columns=columns)


@pytest.mark.parametrize(
    ("cell", "context"),
    [
        ('["One.", "Tw\\u00f6 \\ud83d\\ude00."]', "One.\n\nTwö 😀."),
        ("['One\\nline.', \"It's two.\",]", "One\nline.\n\nIt's two."),
        ("['One.'\n 'Two.']", "One.\n\nTwo."),
        (" [] ", ""),
        ("[1] Ada sold maps.", "[1] Ada sold maps."),
        ("['Maps'] is its title ['sic']", "['Maps'] is its title ['sic']"),
        ("[1, 2]", "[1, 2]"),
    ],
)
def test_a_list_printed_in_a_cell(cell, context):
    assert read_questions(table(context=cell, answer="['x']")) == [
        Question("1", ASKED, context, "['x']", None)
    ]


def test_a_list_of_contexts():
    row = {"user_input": ASKED, "retrieved_contexts": ["One.", "Two."], "response": "x"}
    write_jsonl(Path("qa.jsonl"), [row])
    pd.DataFrame([row]).to_parquet("qa.parquet")
    for file in ("qa.jsonl", "qa.parquet"):
        assert read_questions(file)[0].context == "One.\n\nTwo."
    write_jsonl(Path("qa.jsonl"), [row, row | {"retrieved_contexts": [["One."]]}])
    with pytest.raises(AuditError, match="line 2: context is a list of something other"):
        read_questions("qa.jsonl")


@pytest.mark.parametrize(("gate", "quotation"), [("words", 0), ("length", 2)])
def test_refusals_and_empty_contexts_under_any_gate(gate, quotation):
    cells = [(CONTEXT, REFUSAL), ("", "Oslo"), (CONTEXT, "in Oslo"), ("", REFUSAL)]
    rows = pd.DataFrame(cells, columns=["context", "answer"]).assign(question=ASKED)
    checked = check(rows, gate)
    assert list(checked.score) == [0, 1, quotation, 0]
    assert "declined" in checked.reason[0] and "context is empty" in checked.reason[1]


def test_the_guard_passes_a_refusal_and_no_guess():
    def guarded(context, answer):
        return guard(ASKED, context, answer, fallback="?", gate="words")

    assert guarded(CONTEXT, REFUSAL) == guarded("", REFUSAL) == REFUSAL
    assert guarded(CONTEXT, "I don't know, perhaps Lima.") == guarded([], "Oslo") == "?"
    assert guarded(["It rained.", CONTEXT], "Oslo") == "Oslo"


def test_a_refusal_is_neither_a_reference_nor_a_fabrication():
    rows = [Question("1", ASKED, CONTEXT, REFUSAL, True), Question("2", ASKED, "", "Oslo", None)]
    assert [request.references for request in requests_of(rows)] == [(), ()]
    answer = Answer(REFUSAL, 1, 1)
    marked = mark(Request(ASKED, CONTEXT, ("Oslo",)), answer, answer)
    assert (marked["withheld"], marked["fabricated"], marked["changed"]) == (True, False, False)


def test_the_questions_stage_takes_columns_and_keeps_warnings():
    file = table(context=CONTEXT, answer="Oslo", response="Lima<|im_end|>")
    settings = {"grounding": {"file": file}, "columns": {"answer": "response"}}
    config = load_config([], settings | {"score_spoilt_input": True})
    run_stage("questions", config)
    stored = json.loads(config.layout.grounding.questions.read_text())
    assert stored["rows"][0]["answer"] == "Lima<|im_end|>"
    (notice,) = stored["notices"]
    assert "1 of 1 answers hold a tokenizer's special tokens, such as <|im_end|>" in notice


def test_a_warning_reaches_the_grounding_report():
    file = table(context=CONTEXT, answer="Oslo</s>", supported="yes")
    own = {"file": file, "gates": ["words"], "merlin_arthur": None}
    settings = {"grounding": own, "analysis": {"resamples": 100}, "score_spoilt_input": True}
    config = load_config([], settings)
    run_stage("questions", config)
    answer = Answer("Oslo", 1, 1)
    marked = mark(Request(ASKED, CONTEXT, ("Oslo",)), answer, answer)
    rows = [{"scaffolding": "bare", "request": 0} | marked]
    write_artifact(config.layout.grounding.answers, "answers", rows, answerer={})
    for gate in ("words", "length"):
        run_stage("answer_gate", config, part=gate)
    run_stage("grounding", config)
    top = config.layout.grounding.markdown.read_text().partition("\n## ")[0]
    assert "\n- **Warning:** 1 of 1 answers hold" in top


@pytest.mark.parametrize(
    "heading",
    [
        *("generated_text", "generated", "generated_response", "pred", "predicted", "predictions"),
        *("responses", "outputs", "reply", "result", "model_prediction", "rag_answer"),
        *("system_answer", "botResponse", "hypothesis", "answer_gpt4", "llm_output"),
    ],
)
def test_any_heading_like_a_systems_answer_needs_a_choice(heading):
    with pytest.raises(AuditError, match=f"'answer' and '{heading}'.*`columns: "):
        read_questions(table(context=CONTEXT, answer="Oslo", **{heading: "Lima"}))


def test_gold_answers_and_measures_need_no_choice():
    others = [
        *("gold_answer", "reference_answer", "expected_output", "right_answer", "best_answer"),
        *("incorrect_answers", "answers", "response_time", "output_tokens", "answer_written_by"),
        *("answer_start", "predicted_label", "generated_at", "has_answer", "search_results"),
    ]
    file = table(context=CONTEXT, answer="Oslo", **dict.fromkeys(others, "1"))
    assert read_questions(file)[0].answer == "Oslo"


def test_a_lone_record_is_not_searched_for_records():
    record = {"question": ASKED, "contexts": [{"page": 1}], "answer": "Oslo"}
    Path("qa.jsonl").write_text(json.dumps(record))
    with pytest.raises(AuditError, match="line 1: context is a list of something other"):
        read_questions("qa.jsonl")
    Path("qa.jsonl").write_text(json.dumps(record | {"contexts": [CONTEXT], "log": [{"ms": 1}]}))
    assert read_questions("qa.jsonl")[0].context == CONTEXT
