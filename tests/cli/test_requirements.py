"""What an installation needs: the libraries' lowest versions, and which Macs `make` accepts."""

import os
import re
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement

from support.project import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
ALLOWED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("filelock", "3.13.4"),  # its FileLock takes no `blocking`
        ("psutil", "5.9.3"),  # these lack a wheel for Python 3.11 or 3.12
        ("pyyaml", "6.0"),
        ("sentencex", "1.0.10"),
    ],
)
def test_a_version_that_fails_is_not_allowed(name, version):
    assert version not in ALLOWED[name]


def test_a_plain_installation_keeps_a_newer_torch():
    assert "2.16.0" in ALLOWED["torch"] and "5.27.1" in ALLOWED["transformers"]
    assert not ALLOWED.keys() & {"fairseq2", "sonar-space", "torchaudio"}


def test_every_library_has_a_lowest_version_and_a_pin_that_it_allows():
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "envs/requirements.txt").read_text()))
    for name, allowed in ALLOWED.items():
        assert pins[name] in allowed and "0" not in allowed, name


@pytest.mark.parametrize(
    ("system", "release", "target", "said"),
    [
        ("Darwin x86_64", "15.1", "demo", "no build for Intel Macs"),
        ("Darwin arm64", "13.6.1", "study", "need macOS 14 or later, and this is 13.6.1"),
        ("Darwin arm64", "13.6.1", "demo", ""),
        ("Darwin arm64", "14.0", "study", ""),
        ("Linux x86_64", "13.0", "study", ""),
    ],
)
def test_make_says_which_macs_it_needs(tmp_path, system, release, target, said):
    for program, answer in {"uname": system, "sw_vers": release}.items():
        (tmp_path / program).write_text(f"#!/bin/sh\necho {answer}\n")
        (tmp_path / program).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = ["make", "--dry-run", "--always-make", target]
    made = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert said in made.stderr and bool(made.returncode) == bool(said)
