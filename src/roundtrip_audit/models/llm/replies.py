"""Finding the answer in what a model sent, and never in its drafts."""

import json
import re
from contextlib import suppress
from typing import Any

from roundtrip_audit.models.llm.transport import Reply
from roundtrip_audit.records import Json

CUT = "the reply was cut at the token limit (judge.max_tokens)"
REFUSED = "the model refused"
EXPLANATIONS = ("reason", "reasoning", "words")  # two answers may differ in these
THINKING = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis|scratchpad)"
LANDMARK = re.compile(
    rf"(?P<opens>[<\[◁]{THINKING}[>\]▷]|<\|channel\|>analysis|<\|begin_of_thought\|>)"
    rf"|(?P<closes>[<\[◁]/{THINKING}[>\]▷]|<\|channel\|>final|<\|end_of_thought\|>)"
    r'|\{(?=\s*")',
    re.IGNORECASE,
)


def read_completion(completion: Any) -> Reply | None:
    """Read the reply in a chat completion. Any other body gives None."""
    match completion:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            text, fault = _answer(message, choice.get("finish_reason"))
        case _:
            return None
    match completion:
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return Reply(text, read, written, fault)
    return Reply(text, fault=fault)


def _answer(message: Json, ending: Any) -> tuple[str, str | None]:
    text = _text(message.get("content"))
    if message.get("refusal") or ending == "content_filter":
        return text or _text(message.get("refusal")), REFUSED
    if ending in ("length", "model_length", "max_tokens"):
        return text, CUT
    if text.strip():
        return text, None
    # A server that expects thinking files the whole answer under it when the model does none.
    reasoning = _text(message.get("reasoning_content") or message.get("reasoning"))
    if ending in ("stop", "eos", "end_turn") and _whole(reasoning) is not None:
        return reasoning, None
    return text, "the reply is empty"


def _text(content: Any) -> str:
    match content:
        case {"thought": True}:
            return ""
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_text, parts))
    return ""


def json_in(text: str, schema: Json) -> Any:
    """Parse the text, or else its one object outside any thinking with a field of the schema."""
    if (whole := _whole(text)) is not None:
        return whole
    answers = [one for one in _objects(text) if one.keys() & schema["properties"].keys()]
    decisions = [one | dict.fromkeys(EXPLANATIONS) for one in answers]
    return answers[0] if answers and all(one == decisions[0] for one in decisions) else None


def _whole(text: str) -> Any:
    try:
        return json.loads(re.sub(r"^```(?:json)?|```$", "", text.strip()))
    except (ValueError, RecursionError):
        return None


def _objects(text: str) -> list[Json]:
    """List the JSON objects outside any thinking. A tag inside one of their strings is no tag."""
    objects: list[Json] = []
    position, thinking = 0, False
    while landmark := LANDMARK.search(text, position):
        position = landmark.end()
        if landmark["opens"]:
            thinking = True
        elif landmark["closes"]:
            if not thinking:  # the chat template opened it, before the reply began
                objects.clear()
            thinking = False
        else:
            with suppress(ValueError, RecursionError):
                found, position = json.JSONDecoder().raw_decode(text, landmark.start())
                if not thinking:
                    objects.append(found)
    return [] if thinking else objects
