"""Extracting the JSON answer from a model's reply, ignoring its thinking and its quotations."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from roundtrip_audit.llm import Reply, storable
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
    name = completion.get("model")
    # llama.cpp may give the path of its file, whose folders are nobody's business.
    model = storable(re.sub(r"^(/|\w:\\)(.*[/\\])?", "", name)) if isinstance(name, str) else None
    match completion:
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return Reply(text, read, written, fault, model=model)
    return Reply(text, fault=fault, model=model)


def _answer(message: Json, ending: Any) -> tuple[str, str | None]:
    text = _text(message.get("content"))
    if message.get("refusal") or ending == "content_filter":
        return text or _text(message.get("refusal")), REFUSED
    if ending in ("length", "model_length", "max_tokens"):
        return text, CUT
    if text.strip():
        return text, None
    # If a model does no thinking, a server that expects some returns the answer as reasoning.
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


def json_in(text: str, schema: Json, judged: Iterable[str]) -> Json | None:
    """Find the reply's one JSON answer, ignoring thinking and quotations of the `judged` texts.

    An object among prose may be a loose quotation, so only its deciding fields are compared.
    """
    objects, after_thinking = _objects(text)
    alone, source = _whole(after_thinking), " ".join(judged)
    answers = [
        one
        for one in objects
        if one.keys() & schema["properties"].keys()
        and not is_quoted(one if one == alone else _decision(one), source)
    ]
    agreed = all(_decision(one) == _decision(answers[0]) for one in answers)
    return answers[0] if answers and agreed else None


def is_quoted(answer: Json, source: str) -> bool:
    """Whether the source holds each field of an answer, in any order, case, spacing or quotes."""

    def plain(text: str) -> str:
        return re.sub(r"[^\w:]|_", "", text.casefold())

    source = plain(source)
    return all(
        any(plain(json.dumps({name: value}, ensure_ascii=way)) in source for way in (False, True))
        for name, value in answer.items()
    )


def _decision(answer: Json) -> Json:
    return {name: value for name, value in answer.items() if name not in EXPLANATIONS}


def _unambiguous(fields: list[tuple[str, Any]]) -> Json:
    """Refuse a field with two values, as when a quotation breaks out of its string."""
    found = dict(fields)
    if any(found[name] != value for name, value in fields):
        raise ValueError("a field has two values")
    return found


def _whole(text: str) -> Any:
    try:
        return json.loads(re.sub(r"^```(?:json)?|```$", "", text.strip()))
    except (ValueError, RecursionError):
        return None


def _objects(text: str) -> tuple[list[Json], str]:
    """The JSON objects outside any thinking, and the text after it. Tags in strings are ignored."""
    objects: list[Json] = []
    decoder = json.JSONDecoder(object_pairs_hook=_unambiguous)
    position, start, thinking = 0, 0, False
    while landmark := LANDMARK.search(text, position):
        position = landmark.end()
        if landmark["opens"]:
            thinking = True
        elif landmark["closes"]:
            if not thinking:  # the chat template opened it, before the reply began
                objects.clear()
            start, thinking = position, False
        else:
            with suppress(ValueError, RecursionError):
                found, position = decoder.raw_decode(text, landmark.start())
                if not thinking:
                    objects.append(found)
    return [] if thinking else objects, text[start:]
