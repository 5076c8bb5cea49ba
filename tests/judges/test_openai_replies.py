"""Finding the verdict in a reply, and never in the model's drafts."""

import json

import pytest

from support.farms import TEXTS
from support.servers import completion

FINAL = {"reason": "Five became six.", "words": [], "label": "number"}
ANSWER, DRAFT = json.dumps(FINAL), json.dumps(FINAL | {"label": "faithful"})
QUOTING = json.dumps(FINAL | {"reason": "It adds </think> and {."})


def parts(*content):
    return 200, {}, {"choices": [{"finish_reason": "stop", "message": {"content": content}}]}


@pytest.mark.parametrize(
    "reply",
    [
        parts(
            {"type": "thinking", "text": DRAFT},
            {"type": "text", "text": ANSWER[:9]},
            {"type": "picture"},
            {"type": "text", "text": ANSWER[9:]},
        ),
        completion(f"<think>Perhaps {DRAFT}</think>{ANSWER}"),
        completion(f"[THINK]{DRAFT}[/THINK]{ANSWER}"),
        completion(f"Perhaps {DRAFT}. No.</think>\n```json\n{ANSWER}\n```"),
        completion(f'<think>{{"label": "fai</think>{ANSWER}'),
        completion(QUOTING),
        completion(f"<think>{DRAFT}</think>{QUOTING}"),
        completion(f'Of {{"original": "x"}} and {{y}} I say {ANSWER}. Again: {ANSWER}'),
        completion("", reasoning_content=ANSWER),
        completion(None, reasoning=ANSWER),
        completion(ANSWER, reasoning=DRAFT),
    ],
)
def test_the_answer_is_found_in_one_call(judge, chat, reply):
    chat.script = lambda *_: reply
    assert judge(TEXTS[:1]) == ["number"]
    assert len(chat.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        completion(f"Either {DRAFT} or {ANSWER}"),
        completion(f"<think>Perhaps {DRAFT}"),
        completion(f"<think>{DRAFT}</think>"),
        completion(f"{DRAFT}</think>I can't say."),
        completion("", reasoning_content=f"Perhaps {DRAFT}, but"),
        completion("", "length", reasoning_content=DRAFT),
        completion("", None, reasoning_content=DRAFT),
    ],
)
def test_a_draft_is_never_a_verdict(judge, chat, reply):
    chat.script = lambda *_: reply
    assert judge(TEXTS[:1], max_failed_share=1) == [None]
