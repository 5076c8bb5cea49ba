"""The manual's code blocks, followed from the top of each page as a reader would."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from contextlib import redirect_stdout
from io import StringIO
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import yaml

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.systems import laid_over
from roundtrip_audit.judges.rubric import Rubric, rubric_path
from roundtrip_audit.predictions.declaration import PredictionFile
from roundtrip_audit.probes.templates import ProbeFile
from roundtrip_audit.records import LABELS
from support.project import BIN, ROOT

TUTORIAL = ROOT / "docs/tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "out/README.md", *sorted(ROOT.glob("docs/*.md"))]
STEPS = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$|^> ([^\n]+)")
RUN = {"sh", "console", "python", "snakemake"}
TOYS = {
    "codec": "examples/my_codec.py:Codec",
    "corpus": {"sources": ["sentences.txt"], "bins": [[1, 40]], "per_bin": 60},
    "judge": {"backend": "examples/my_judge.py:by_rules"},
    "second_judge": None,
}
PAIRS = """\
original,reconstruction
Ada sold 12 maps.,Ada sold 21 maps.
Bo is at home.,Bo is not at home.
The bridge is open.,The bridge is open!
The ship left at dawn.,The ship left at dawn.
"""


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    return [code for language, code, _ in STEPS.findall(page.read_text()) if language in languages]


def commands(language, code):
    """Each command of a shell block, with the output that is shown for it."""
    code = code.replace("\\\n", "")
    if language == "console":
        return re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", code)
    return [(line.strip(), "") for line in code.splitlines()]


def configure(settings):
    file = Path("config.yaml")
    before = yaml.safe_load(file.read_text()) if file.exists() else {}
    file.write_text(yaml.safe_dump(laid_over(before, settings)))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A reader's folder, with settings that need no model and no network."""
    shutil.copytree(ROOT / "examples", "examples")
    Path("mine.csv").write_text(PAIRS)
    facts = product(["Ada", "Bo", "Chen", "Dara"], range(2, 7), ["maps", "lamps", "kites"])
    sentences = (f"{who} sold {count} {goods} at the market.\n\n" for who, count, goods in facts)
    Path("sentences.txt").write_text("".join(sentences))
    configure(TOYS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def shell(command):
    if re.match(r"(make|pip) ", command):
        return ""
    if starts_afresh := re.fullmatch(r"roundtrip-audit init *(#.*)?", command):
        Path("config.yaml").unlink()
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, shell=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    if starts_afresh:
        configure(TOYS)
    return done.stdout


def assert_shows(shown, printed):
    """The page leaves text out with an ellipsis, and may space it differently."""
    parts = (re.escape(" ".join(part.split())) for part in shown.split("…"))
    assert re.fullmatch(".*".join(parts), " ".join(printed.split())), printed


def follow(page):
    """Run a page's blocks. A block of plain text is the output of the one before it."""
    names, printed = {}, ""
    for language, code, quotation in STEPS.findall(page.read_text()):
        if quotation and page == TUTORIAL:
            changes = Path("out/changes.md")
            assert (
                quotation in (changes if changes.exists() else Path("out/results.md")).read_text()
            )
        elif language in ("sh", "console"):
            for command, shown in commands(language, code):
                assert_shows(shown or "…", printed := shell(command))
        elif language == "python":
            with redirect_stdout(StringIO()) as output:
                exec(code, names)
            printed = output.getvalue()
        elif language == "snakemake":
            Path("theirs.smk").write_text(code)
            printed = shell("snakemake --snakefile theirs.smk --dry-run audit_all")
        elif language == "yaml" and code.startswith("# config.yaml\n"):
            configure(yaml.safe_load(code))
        elif code and language in ("", "text"):
            assert_shows(code, printed)
        else:
            assert quotation or language == "yaml", f"No test reads a block of {language}"


def marks(page):
    starts_the_program = re.search("roundtrip-audit |snakemake", "".join(blocks(page, *RUN)))
    return [pytest.mark.full] if starts_the_program else []


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=marks(page), id=name_of(page)) for page in PAGES]
)
def test_following_a_page_gives_what_it_shows(page, folder):
    follow(page)
    if page == TUTORIAL:  # its prose gives these counts
        (person,) = json.loads(Path("out/results.json").read_text())["hand_labels"]["people"]
        assert (person["labels"], person["newer"]["pairs"]) == (160, 60)
        shell("python examples/tutorial.py fill pairs.csv")
        assert (pd.read_csv("pairs.csv").label != "faithful").sum() == 180


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_yaml_block_is_a_valid_file_of_its_kind(page, folder):
    Path("config.yaml").unlink()
    rubric = yaml.safe_load(rubric_path("v3").read_text())
    for content in map(yaml.safe_load, blocks(page, "yaml")):
        if content.keys() <= set(LABELS):
            Rubric.model_validate(laid_over(rubric, {"categories": content}))
        elif content.keys() <= Rubric.model_fields.keys():
            Rubric.model_validate(laid_over(rubric, content))
        elif isinstance(content.get("probes"), dict):
            ProbeFile.model_validate(content)
        elif isinstance(content.get("predictions"), list):
            PredictionFile.model_validate(content)
        else:
            load_config(overrides=content)


def test_make_and_pip_lines_name_real_targets_and_extras():
    targets = re.findall(r"(?m)^([\w-]+):(?!=)", (ROOT / "Makefile").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    manual = "\n".join(page.read_text() for page in PAGES)
    code = "\n".join(block for page in PAGES for block in blocks(page, "sh", "console"))
    made = re.findall(r"\bmake ([\w-]+)", code) + re.findall(r"`make ([\w-]+)", manual)
    extras = ",".join(re.findall(r"pip install [^\s\[]*\[([\w,-]+)\]", manual)).split(",")
    assert "test" in made and set(made) <= set(targets)
    assert set(extras) <= set(project["optional-dependencies"])
