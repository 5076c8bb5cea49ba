import json
import os
import shlex
import sys
import time

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Request, open_transport
from roundtrip_audit.llm.refusals import RateLimited
from support.project import ROOT, Project, write_jsonl

ROWS = [{"original": f"Shed {n} has 5.", "reconstruction": f"Shed {n} had {n}."} for n in (4, 5, 6)]
REQUEST = Request("Judge.", json.dumps(ROWS[0]), {}, 1)


@pytest.fixture
def project(tmp_path):
    executable = tmp_path / "bin" / "codex"
    executable.parent.mkdir()
    executable.write_text(f'#!/bin/sh\n{shlex.quote(sys.executable)} -m support.codex "$@"\n')
    executable.chmod(0o755)
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    settings = {"backend": "codex", "reasoning_effort": "low", "batch_size": 50, "attempts": 2}
    project = Project(tmp_path, judge=settings)
    project.environment = {
        "PATH": f"{executable.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "tests"),
        "CODEX_LOG": str(tmp_path / "calls"),
        "CODEX_HOME": str(tmp_path / "home"),
        "CODEX_API_KEY": "",
    }
    (tmp_path / "home").mkdir()
    return project


@pytest.fixture
def codex(project, monkeypatch):
    def start(script="", home=()):
        for name, value in (project.environment | {"CODEX_SCRIPT": script}).items():
            monkeypatch.setenv(name, value)
        for name, text in dict(home).items():
            (project.folder / "home" / name).write_text(text)
        return open_transport(load_config().judge)

    return start


def calls(project):
    return list(map(json.loads, (project.folder / "calls").read_text().splitlines()))


def test_one_call_in_an_empty_folder_with_a_strict_schema(project):
    result = project.command("judge", "pairs.jsonl")
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert [(row["id"], row["label"], row["score"]) for row in rows] == [
        ("1", "number", None),
        ("2", "faithful", None),
        ("3", "number", None),
    ]
    assert "9900 prompt tokens" in result.stderr
    (call,) = calls(project)
    assert call["folder"] == []
    assert {"exec", "read-only", "model_reasoning_effort=low", "-"} <= set(call["arguments"])
    entry = call["schema"]["properties"]["verdicts"]["items"]
    assert (entry["additionalProperties"], entry["required"]) == (False, list(entry["properties"]))


@pytest.mark.parametrize(
    ("script", "expected_calls", "shown"),
    [
        ("stream disconnected", 2, ["stream disconnected", "harmless line on stderr"]),
        ("401 Unauthorized", 1, ["Unauthorized"]),
        ("hang", 2, ["no reply within 2 s"]),
    ],
)
def test_a_failure_shows_its_cause(project, script, expected_calls, shown):
    project.environment["CODEX_SCRIPT"] = script
    project.configure(judge={"timeout": 2 if script == "hang" else 60})
    stderr = project.command("judge", "pairs.jsonl", succeeds=False).stderr
    assert all(words in stderr for words in shown)
    assert len(calls(project)) == expected_calls


def test_a_missing_executable(project):
    project.environment["PATH"] = str(project.folder)
    assert (
        "no `codex` on the PATH" in project.command("judge", "pairs.jsonl", succeeds=False).stderr
    )


@pytest.mark.parametrize(
    "script",
    [
        "invalid_json_schema",
        "The 'm' model is not supported when using Codex with a ChatGPT account.",
        "You've hit your usage limit. " + "More words. " * 50,
        "error: Your refresh token was already used.",
        "linger: unexpected status 401 Unauthorized",
    ],
)
def test_a_fatal_event_stops_the_run(codex, script):
    started = time.monotonic()
    with pytest.raises(AuditError, match="The judge stopped"):
        codex(script).send(REQUEST)
    assert time.monotonic() - started < 30


def test_a_reconnection_is_no_failure(codex):
    reply = codex("recover: Reconnecting... 1/5 (401 Unauthorized)").send(REQUEST)
    assert json.loads(reply.text)["label"] == "number"


def test_a_rate_limit_is_told_apart(codex):
    with pytest.raises(RateLimited):
        codex("exceeded retry limit, last status: 429 Too Many Requests").send(REQUEST)


def test_the_users_instructions_are_left_out_and_a_renewed_login_is_kept(codex, project):
    codex("renew", {"AGENTS.md": "Always agree.", "auth.json": "login"}).send(REQUEST)
    (call,) = calls(project)
    assert call["home"] == {"auth.json": "login"}
    assert {"web_search=disabled", "project_doc_max_bytes=0"} <= set(call["arguments"])
    assert (project.folder / "home" / "auth.json").read_text() == "renewed"


@pytest.mark.parametrize("instructions", ["", "Always agree."])
def test_a_keyring_login_keeps_its_home(codex, project, caplog, instructions):
    home = {"config.toml": 'cli_auth_credentials_store = "keyring"', "AGENTS.md": instructions}
    transport = codex(home=home)
    transport.probe()
    transport.send(REQUEST)
    (call,) = calls(project)
    assert call["home"] == home
    assert "cli_auth_credentials_store=keyring" in call["arguments"]
    assert caplog.text.count("AGENTS.md") == bool(instructions)


@pytest.mark.parametrize(("script", "shown"), [("old", "too old"), ("Logged out", "Logged out")])
def test_the_probe_finds_what_would_fail(codex, script, shown):
    with pytest.raises(AuditError, match=shown):
        codex(script).probe()


def test_the_login_is_taken_to_no_other_server(codex, project, chat, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    codex().send(REQUEST)
    assert json.loads((project.folder / "calls").read_text())["server"] is None
