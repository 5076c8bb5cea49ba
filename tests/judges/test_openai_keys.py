"""Which server gets which key."""

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Request, open_transport
from support.servers import completion, error, serve

REQUEST = Request("Judge.", "{}", {}, 1)


@pytest.fixture(autouse=True)
def environment(monkeypatch, chat):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Team: private")
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    monkeypatch.setenv("MY_KEY", "my-own-key")


def settings(**judge):
    return load_config(overrides={"judge": {"backend": "openai", "model": "m", **judge}}).judge


def recording(seen):
    def respond(handler, _):
        seen.append(handler.headers)
        return completion("{}")

    return serve(respond)


@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("MY_KEY", "Bearer my-own-key")])
def test_another_server_gets_the_named_key_or_none(variable, sent):
    with recording(seen := []) as url:
        server = open_transport(settings(base_url=f"{url}/v1", api_key_env=variable))
        server.probe()
        server.send(REQUEST)
    assert [headers["Authorization"] for headers in seen] == [sent] * 3
    assert not [headers for headers in seen if "private" in str(headers)]


def test_a_redirect_to_another_server_carries_no_key():
    with recording(seen := []) as other, serve(lambda *_: (307, {"Location": other}, {})) as url:
        open_transport(settings(base_url=url, api_key_env="MY_KEY")).send(REQUEST)
    assert [headers["Authorization"] for headers in seen] == [None]


@pytest.mark.parametrize(
    ("url", "host"),
    [(None, "api.openai.com"), ("https://eu.api.openai.com/v1/", "eu.api.openai.com")],
)
def test_openai_gets_its_key_and_its_organisation(url, host):
    """The client is only inspected, and makes no call."""
    client = open_transport(settings(base_url=url)).client
    assert (client.base_url.host, client.organization) == (host, "private-ORG_ID")
    assert client.default_headers["Authorization"] == "Bearer private-API_KEY"


@pytest.mark.parametrize(
    "url",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://myapi.openai.com/v1",
        "https://api.openai.com:8443/v1",
        "https://proxy.example/api.openai.com/v1",
        "https://proxy.example#.api.openai.com/",
        "https://mine.openai.azure.com/openai/v1",
    ],
)
def test_an_address_that_looks_like_openai_has_no_key(url):
    assert settings(base_url=url).key_variable is None


@pytest.mark.parametrize("role", ["second_judge", "llm"])
@pytest.mark.parametrize(
    ("given", "variable"),
    [
        ({"model": "other"}, "MY_KEY"),
        ({"base_url": "http://127.0.0.1:2/v1"}, None),
        ({"base_url": "http://127.0.0.1:2/v1", "api_key_env": "ITS_KEY"}, "ITS_KEY"),
        ({"base_url": None}, "OPENAI_API_KEY"),
    ],
)
def test_a_key_is_inherited_only_with_its_server(role, given, variable):
    judge = {"backend": "openai", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "MY_KEY"}
    config = load_config(overrides={"judge": judge, role: given})
    assert getattr(config, role).key_variable == variable


def test_a_named_variable_that_is_not_set_is_not_replaced(chat):
    chat.script = lambda *_: error(401)
    with pytest.raises(AuditError, match=r"\$NO_KEY, which is not set"):
        open_transport(settings(**chat.settings(api_key_env="NO_KEY"))).send(REQUEST)
    assert chat.keys == [None]
