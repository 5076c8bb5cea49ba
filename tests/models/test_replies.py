"""Further shapes of replies and errors, read without a server."""

import json

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.llm.refusals import Moderated, RateLimited, Response, delay_in
from roundtrip_audit.llm.replies import json_in, read_completion

SCHEMA = {"properties": {"label": {}, "reason": {}}}
DRAFT, FINAL = '{"label": "faithful", "reason": "a"}', '{"label": "number", "reason": "b"}'


@pytest.mark.parametrize(
    "marks",
    ["◁think▷ ◁/think▷", "<|begin_of_thought|> <|end_of_thought|>", "<analysis> </analysis>"],
)
def test_a_draft_between_marks_is_passed_over(marks):
    thinking = marks.replace(" ", DRAFT)
    assert json_in(f"{thinking} Not sure.", SCHEMA, []) is None
    assert json_in(thinking + FINAL, SCHEMA, [])["label"] == "number"


def test_a_part_marked_as_thought_and_a_reworded_repeat():
    parts = [{"type": "text", "text": DRAFT, "thought": True}, {"type": "text", "text": FINAL}]
    assert read_completion({"choices": [{"message": {"content": parts}}]}).text == FINAL
    assert json_in(FINAL + FINAL.replace('"b"', '"c"'), SCHEMA, [])["label"] == "number"
    assert json_in(DRAFT + FINAL, SCHEMA, []) is None


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (200, {"object": "error", "code": 429, "message": "slow down"}, RateLimited),
        (200, {"error": {"status_code": 429, "message": "slow down"}}, RateLimited),
        (403, {"error": {"message": "Access denied: the prompt violates our rules"}}, Moderated),
    ],
)
def test_what_an_error_means(status, body, kind):
    refusal = Response(status, {}, json.dumps(body)).refusal
    assert type(refusal.error(load_config().judge, "")) is kind


def test_a_list_of_formats_without_ours_is_a_refusal_of_it():
    assert Response(422, {}, "Input should be 'text' or 'json_object'").refusal.of_format


@pytest.mark.parametrize("words", ["wait 40 seconds", "resets in 40s", "available in 40 seconds"])
def test_a_delay_in_other_words(words):
    assert delay_in(f"Limit reached; {words}.") == 40
