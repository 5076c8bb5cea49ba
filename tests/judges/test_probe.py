import json
from datetime import date, timedelta
from urllib.parse import unquote

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Request, open_transport
from support.project import ROOT
from support.servers import error, serve

TWO = [{"id": "large"}, {"id": "small"}]


def transport(url, model, **more):
    judge = {"backend": "openai", "base_url": url, "model": model, **more}
    return open_transport(load_config(overrides={"judge": judge}).judge)


def probe(pages, model="m", path="/v1"):
    """`pages` has the response to each path, or just the models that a path lists."""
    methods = set()

    def respond(handler, _):
        methods.add(handler.command)
        page = pages.get(unquote(handler.path).removeprefix("/v1/"), error(404))
        return (200, {}, {"data": page}) if isinstance(page, list) else page

    with serve(respond) as url:
        try:
            return transport(url + path, model).probe()
        finally:
            assert methods == {"GET"}


@pytest.mark.parametrize(
    "pages",
    [
        {"models": [*TWO, {"id": "m"}]},
        {"models": [*TWO, {"id": "m:latest"}]},
        {"models": [*TWO, {"id": "models/m"}]},
        {"models": [*TWO, {"id": "*"}]},
        {"models": TWO, "models/m": (200, {}, {"id": "m-2031"})},
        {"models": (200, {}, {"data": TWO, "has_more": True})},
        {"models": [{"id": "weights.gguf", "owned_by": "llamacpp"}]},
        {"models": [{"id": "only"}], "models/m": None},
        {"models": (200, {"Content-Type": "text/html"}, b"<html>")},
        {"models": error(403, message="Missing scopes: api.model.read")},
        {"models": error(429)},
        {},
    ],
)
def test_a_server_that_may_work_passes(pages, caplog):
    assert "answers" in probe(pages)
    assert not caplog.text


@pytest.mark.parametrize(
    ("pages", "shown"),
    [
        ({"models": TWO}, "no model m.*offers: large, small$"),
        ({"models": [{"id": "only", "owned_by": "vllm"}]}, "offers: only$"),
        ({"models": [{"id": "only"}], "models/m": error(404, code="model_not_found")}, "only$"),
        ({"models": error(401)}, "No key was sent.*name that variable in `api_key_env`"),
        ({"models": error(400, message="API key not valid")}, "No key was sent"),
        ({"models": [{"id": "m"}], "models/m": error(401)}, "wants a key"),
        ({"models": None}, "can't be reached"),
        (
            {"models": [*TWO, {"id": "m", "shutdown_date": "2020-02-03"}]},
            "shut down on 2020-02-03.*offers: large, small$",
        ),
        ({"models/m": (200, {}, {"id": "m", "shutdown_date": 1580688000})}, "on 2020-02-03"),
    ],
)
def test_a_certain_failure_is_found(pages, shown):
    with pytest.raises(AuditError, match=shown):
        probe(pages)


@pytest.mark.parametrize("key", ["the-right-key", "a-wrong-key"])
def test_a_key_that_may_not_list_models_is_tried_on_chat_for_nothing(monkeypatch, key):
    monkeypatch.setenv("MY_KEY", key)
    sent = []

    def respond(handler, body):
        if handler.command == "GET":
            return error(401, message="Invalid bearer token")
        sent.append(json.loads(body)["messages"])
        known = handler.headers["Authorization"] == "Bearer the-right-key"
        return error(400, message="At least one message is required") if known else error(401)

    with serve(respond) as url:
        server = transport(f"{url}/v1", "m", api_key_env="MY_KEY")
        if key == "the-right-key":
            assert "answers" in server.probe()
        else:
            with pytest.raises(AuditError, match=r"Check the key in \$MY_KEY\.$"):
                server.probe()
    assert sent == [[]]


def test_a_coming_shutdown_is_a_warning(caplog):
    day = str(date.today() + timedelta(30))
    probe({"models": [{"id": "m"}], "models/m": (200, {}, {"id": "m", "shutdown_date": day})})
    assert f"m will be shut down on {day}" in caplog.text


def test_an_address_without_v1_is_mended():
    with pytest.raises(AuditError, match=r"base_url` to http://127.0.0.1:\d+/v1$"):
        probe({"models": TWO}, path="")


def test_a_missing_model_is_asked_for(chat):
    nameless = transport(f"{chat.url}/v1", None)
    for call in (nameless.probe, lambda: nameless.send(Request("Judge.", "{}", {}, 1))):
        with pytest.raises(AuditError, match=r"Name a model.*offers: scripted$"):
            call()
    assert chat.requests == []


def test_the_papers_settings_name_no_model_and_ask_for_a_key():
    judge = load_config([ROOT / "workflow/configs/paper.yaml"]).judge
    assert judge.model is None
    with pytest.raises(AuditError, match=r"\$OPENAI_API_KEY.*judge.model"):
        _ = open_transport(judge).client
