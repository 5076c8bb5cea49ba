"""A program that was written against an earlier release still works."""

import inspect

import pytest
import typer

import roundtrip_audit
from roundtrip_audit.cli.commands import app
from roundtrip_audit.config.loading import load_config
from support.releases import RELEASES, WITH_SURFACE, surface, unpack_study

pytestmark = pytest.mark.parametrize("release", WITH_SURFACE)
KEY = {"api_key_env": "OPENAI_API_KEY"}
DEFAULTS_THEN = {"5fa946b": {"judge": KEY | {"precision": "fp32"}}, "c17fa28": {"judge": KEY}}


def test_its_commands_and_flags(release):
    commands = typer.main.get_command(app).commands
    for name, released in surface(release)["commands"].items():
        options = [option.opts[0] for option in commands[name].params]
        assert set(released) <= set(options)
        then, now = ([word for word in words if word[0] != "-"] for words in (released, options))
        assert now[: len(then)] == then


def test_its_targets_and_the_rules_that_can_be_forced(release):
    study, released = unpack_study(release), surface(release)
    rules = {line.split()[0] for line in study.run("--list-rules").stdout.splitlines()}
    assert set(released["rules"]) <= rules
    study = unpack_study(RELEASES[0])  # which has no `systems`
    assert set(released["targets"]) <= set(study.run("--list-target-rules").stdout.split())


def test_its_settings_and_their_defaults(release):
    released = load_config(overrides=surface(release)["settings"])
    assert released == load_config(overrides=DEFAULTS_THEN[release] | {"language": "eng_Latn"})


def test_its_python_signatures(release):
    for name, released in surface(release)["functions"].items():
        parameters = inspect.signature(getattr(roundtrip_audit, name)).parameters.values()
        now = [[each.name, each.kind.name, repr(each.default)] for each in parameters]
        positional = [each for each in released if each[1] == "POSITIONAL_OR_KEYWORD"]
        assert now[: len(positional)] == positional, name
        assert all(each in now for each in released), name
