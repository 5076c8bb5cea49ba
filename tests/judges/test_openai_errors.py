"""A server's errors: which stop the run, which are waited out, and which change the request."""

import json
import time
from itertools import pairwise

import pytest

from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import pacer
from roundtrip_audit.llm.refusals import delay_in, retry_after
from roundtrip_audit.records import Texts
from support.farms import LABELS, TEXTS
from support.servers import RateLimit, error


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401), "name that variable in `api_key_env`"),
        (error(429, code="insufficient_quota"), "quota is spent"),
        (error(403, message="This key has no permission."), "No key was sent"),
        (error(200, code=401), "No key was sent"),
        (error(404), "judge.model"),
        (error(400, message="max_tokens must be at most 16"), "Lower `judge.max_tokens`"),
        (error(400, param="max_tokens", code="unsupported_parameter"), "max_tokens_field"),
        (error(429, message="Request too large", code="rate_limit_exceeded"), "batch_size"),
        (error(400, param="temperature", code="unsupported_value"), "judge.temperature: null"),
        (error(429, {"Retry-After": 3600}), "pause of 3600 s"),
    ],
)
def test_what_no_retry_can_mend_stops_at_once(judge, chat, reply, advice):
    chat.script = lambda *_: reply
    with pytest.raises(AuditError, match=advice):
        judge()
    assert len(chat.requests) == 1


@pytest.mark.parametrize("relay", ["direct", "text", "object", "inside a 200"])
@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("`temperature` is deprecated for this model.", "`judge.temperature: null`"),
        ("Unrecognized request argument supplied: reasoning_effort", "`judge.reasoning_effort`"),
        ('"llama3" does not support thinking', "`judge.reasoning_effort`"),
        ('Unknown name "max_completion_tokens"', "`judge.max_tokens_field: max_tokens`"),
        ("property 'max_completion_tokens' is unsupported", "`judge.max_tokens_field: max_tokens`"),
        ("safety_settings: Extra inputs are not permitted", "`safety_settings` in `judge.extra_b"),
        ("scripted is not a valid model ID", "`judge.model`"),
        ("'messages[0].role' does not support 'system' with this model.", "a system message"),
        ("Your credit balance is too low to access the Anthropic API.", "Add credit"),
        ("Insufficient Balance", "Add credit"),
    ],
)
def test_a_400_that_every_pair_would_get_names_its_remedy(judge, chat, message, advice, relay):
    reply = error(400, message=message)
    if relay != "direct":  # as by OpenRouter
        metadata = {"raw": reply[2] if relay == "object" else json.dumps(reply[2])}
        status = 200 if relay == "inside a 200" else 400
        reply = error(status, message="Provider returned error", code=400, metadata=metadata)
    chat.script = lambda *_: reply
    with pytest.raises(AuditError, match=advice) as stop:
        judge(reasoning_effort="low", extra_body={"safety_settings": []})
    assert message.rstrip(".") in str(stop.value)
    assert len(chat.requests) == 1


@pytest.mark.parametrize("text", ["The temperature was 5.", "Her balance is too low by 5."])
def test_an_error_that_quotes_a_pair_fails_that_pair_alone(judge, chat, text):
    refusal = error(400, message=f"Can't process: {text}")
    chat.script = lambda _, data: data["original"] == text and refusal
    texts = [Texts(text, "It was 6."), Texts("Barns hold 5.", "Barns hold 6.")]
    assert judge(texts, max_failed_share=0.5) == [None, "number"]


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, {"retry-after-ms": 200}),
        error(429, details=[{"retryDelay": "0.2s"}]),
        (429, {}, [{"error": {"message": "You exceeded your quota. Please retry in 0.2s."}}]),
        error(200, code=429, message="Try again in 200ms."),
        error(200, {"retry-after": 0.2}, code="rate_limit_exceeded"),
        error(503, {"retry-after": 0.2}),
    ],
)
def test_a_rate_limit_is_waited_out(judge, chat, refusal):
    times = []

    def script(number, _):
        times.append(time.monotonic())
        return number <= 2 and refusal

    chat.script = script
    assert judge(attempts=1) == LABELS
    assert all(later - earlier >= 0.2 for earlier, later in pairwise(times[:3]))


def test_many_workers_slow_down_together(judge, chat, monkeypatch):
    """Twenty calls in any 5 s, at a tenth of the time."""
    monkeypatch.setattr(pacer, "FIRST_PAUSE_SECONDS", 0.05)
    chat.script = limit = RateLimit(calls=20, seconds=0.5)
    texts = [Texts(f"Barn {n} holds 5.", f"Barn {n} holds 6.") for n in range(100)]
    assert judge(texts, concurrency=32, attempts=1, max_failed_share=0) == ["number"] * 100
    assert 0 < limit.refused < 70


def test_an_endless_rate_limit_and_a_dead_server_end(judge, chat):
    chat.script = lambda *_: error(429)
    with pytest.raises(AuditError, match="Stopped after 16 tries"):
        judge()
    with pytest.raises(AuditError, match="can't be reached"):
        judge(base_url=chat.url.replace("http:", "https:"), attempts=1)


def test_retry_after_forms():
    assert retry_after({"retry-after": "2"}) == 2
    assert retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}) == 0
    assert retry_after({"retry-after": "soon"}) is None


@pytest.mark.parametrize(
    ("body", "seconds"),
    [
        ('{"retryDelay": "17.25s"}', 17.25),
        ('{"retry_delay": {"seconds": 9}}', 9),
        ('{"retry_after": 3, "limit": 500}', 3),
        ('{"retry_after_ms": 1500}', 1.5),
        ('{"retry_after_seconds": 4}', 4),
        ('{"raw": "{\\"retryDelay\\": \\"8s\\"}"}', 8),
        ("Used 30000 tokens. Please try again in 1m2.5s. See the docs.", 62.5),
        ("Please retry after 6 seconds.", 6),
        ("Try again in 2 minutes", 120),
        ("The limit is 20 calls. Try again later.", None),
    ],
)
def test_a_delay_in_the_body(body, seconds):
    assert delay_in(body) == seconds


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, message="This model has no json_schema mode."),
        error(400, param="response_format"),
        (422, {}, {"detail": [{"loc": ["body", "response_format", "type"], "msg": "Bad value"}]}),
    ],
)
def test_json_object_serves_where_a_schema_is_refused(judge, chat, caplog, refusal):
    def script(number, _):
        return chat.requests[number - 1]["response_format"] != {"type": "json_object"} and refusal

    chat.script = script
    assert judge(concurrency=3, attempts=1) == LABELS
    assert len(chat.requests) <= 6 + 3
    assert caplog.text.count("Asking for json_object") == 1
    assert '"required": ["reason", "words", "label"]' in chat.requests[-1]["messages"][0]["content"]

    chat.requests.clear()
    assert judge() == LABELS
    assert chat.requests == []


@pytest.mark.parametrize(
    ("call", "details"),
    [
        (1, {"message": "Error: jsonschema: '/label' is bad", "code": "json_validate_failed"}),
        (1, {"message": "Bad response_format output", "failed_generation": "rate limit, safety"}),
        (1, {"message": "The model's output does not match the JSON schema."}),
        (3, {"message": "Something about json_schema went wrong this once."}),
    ],
)
def test_one_bad_output_costs_one_retry_and_later_calls_keep_the_schema(judge, chat, call, details):
    chat.script = lambda number, _: number == call and error(400, **details)
    assert judge() == LABELS
    forms = [request["response_format"]["type"] for request in chat.requests]
    assert len(forms) == 7 and forms[call + 1 :] == ["json_schema"] * (6 - call)


@pytest.mark.parametrize(
    "details",
    [
        {"message": "Could not finish the message because max_tokens was reached."},
        {"message": "The output was cut. Please try again with a higher `max_completion_tokens`."},
        {"code": "json_validate_failed", "failed_generation": "max completion tokens reached"},
    ],
)
def test_a_400_for_a_reply_that_ran_out_of_tokens_is_one_cut_pair(judge, chat, details):
    chat.script = lambda _, data: data == TEXTS[1]._asdict() and error(400, **details)
    assert judge(max_failed_share=0.2) == ["faithful", None, *LABELS[2:]]
    assert "cut at the token limit" in judge.verdicts[1].reason

    chat.requests.clear()
    chat.script = lambda number, _: number == 1 and error(400, **details)
    assert judge(batch_size=6) == LABELS
    assert [request["max_completion_tokens"] for request in chat.requests] == [6000, 6000]


def test_a_server_with_no_json_mode_stops_the_run(judge, chat):
    chat.script = lambda *_: error(400, param="response_format")
    with pytest.raises(AuditError, match="Choose a model that offers"):
        judge()
    assert len(chat.requests) == 2
