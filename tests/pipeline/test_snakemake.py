"""The workflow behaves as a user of Snakemake expects."""

import re
from pathlib import Path

import pytest

from roundtrip_audit.cli.starter import write_starter_files
from support.farms import ROWS
from support.project import ROOT, Project, write_jsonl

LABELLED = [row | {"label": ["faithful", "number"][n % 2]} for n, row in enumerate(ROWS)]
MAKE_PAIRS = """

rule make_pairs:
    input: "source.jsonl"
    output: "{made}"
    shell: "cp {{input}} {{output}}"
"""
MODULE = """
module audit:
    snakefile: "{root}/Snakefile"
    config: {{"pairs": "made.jsonl", "judge": {{"backend": "given"}}}}
    {prefix}

use rule * from audit as audit_*
"""


@pytest.fixture
def project(tmp_path):
    write_jsonl(tmp_path / "source.jsonl", LABELLED)
    write_starter_files(tmp_path)
    return Project(tmp_path, pairs="source.jsonl", judge={"backend": "given"})


def test_a_folder_from_init_takes_ones_own_rule_and_a_table_as_a_target(project):
    with Path("Snakefile").open("a") as file:
        file.write(MAKE_PAIRS.format(made="made.jsonl"))
    project.configure(pairs="made.jsonl")
    graph = project.snakemake("--rulegraph").stdout
    project.snakemake("out/tables/pairs.csv")
    assert len(Path("out/tables/pairs.csv").read_text().splitlines()) == 1 + len(ROWS)
    assert project.snakemake("--rulegraph").stdout.count("->") == graph.count("->")
    rows = [line for line in project.snakemake("--summary").stdout.splitlines() if "out/" in line]
    assert len(rows) > 9 and all(row.endswith("\tok\tno update") for row in rows)
    project.snakemake("--report", "study.html")
    assert "results.md" in Path("study.html").read_text()


def test_every_rule_says_what_it_does(project):
    listed = project.snakemake("--list").stdout.splitlines()
    assert len(listed) > 20 and all(re.fullmatch(r"\w+ \(.+\.\)", line) for line in listed)


@pytest.mark.parametrize("prefix", ["", "mine"])
@pytest.mark.full
def test_the_workflow_is_a_module(project, prefix):
    Path("config.yaml").write_text("samples: [a, b]")
    module = MODULE.format(root=ROOT, prefix=prefix and f'prefix: "{prefix}"')
    Path("Snakefile").write_text(module + MAKE_PAIRS.format(made=Path(prefix, "made.jsonl")))
    project.snakemake("audit_judge")
    assert '"label": "number"' in Path(prefix, "out/labels_v1.json").read_text()
    assert "Nothing to be done" in project.snakemake("audit_judge", "-n").stdout


def test_a_named_file_that_has_gone_stops_the_run(project):
    project.snakemake("roundtrip")
    Path("source.jsonl").unlink()
    assert "Error: source.jsonl does not exist" in project.run(succeeds=False).stderr


def test_braces_and_spaces_in_a_files_name_are_text(project):
    Path("source.jsonl").rename("my {x} $y.jsonl")
    project.configure(pairs="my {x} $y.jsonl", out="my out")
    project.snakemake("roundtrip")
    assert Path("my out/pairs.json").exists()
