import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from support.project import BIN, ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.compile(r"(?ms)^```(\w+)\n(.*?)^```$|^> ([^\n]+)")


def shell(command):
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        command, shell=True, env=os.environ | path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.full
def test_following_the_page_gives_what_it_shows(tmp_path):
    for name in ("tutorial.py", "my_judge.py"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    quoted = []
    for language, block, quotation in STEPS.findall(PAGE):
        if language == "yaml":
            with (tmp_path / "config.yaml").open("a") as config:
                config.write(block)
        elif language == "sh":
            shell(block)
        elif language == "console":
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
                assert shell(command) == shown
        else:
            first_screen = (tmp_path / "out/results.md").read_text().split("\n---\n")[0]
            changes = tmp_path / "out/changes.md"
            assert quotation in (changes.read_text() if changes.exists() else first_screen)
            quoted.append(quotation)
    assert any("Fabrication rate, corrected" in line for line in quoted)
    (person,) = json.loads((tmp_path / "out/results.json").read_text())["hand_labels"]["people"]
    assert (person["labels"], person["newer"]["pairs"]) == (160, 60)

    shutil.copy("pairs.csv", "truth.csv")
    shell("python tutorial.py fill truth.csv")
    assert pd.read_csv("truth.csv").label.value_counts().to_dict() == {
        "faithful": 820,
        "entity-substitution": 120,
        "number": 40,
        "negation": 20,
    }
