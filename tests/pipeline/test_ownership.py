"""A run replaces or deletes only the files that it wrote."""

import csv
import re
import shutil
from pathlib import Path

import pytest

from roundtrip_audit import AuditError, audit
from roundtrip_audit.config.loading import load_config
from support.farms import ROWS
from support.project import Project, write_jsonl

LABELLED = [row | {"label": ["faithful", "number"][n % 2]} for n, row in enumerate(ROWS)]


@pytest.fixture
def project(tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", LABELLED)
    return Project(tmp_path, pairs="pairs.jsonl", judge={"backend": "given"})


def write(*names):
    for file in map(Path, names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"My {file}")


def intact(*names):
    return all(Path(name).read_text() == f"My {name}" for name in names)


@pytest.mark.full
def test_a_papers_folder_stops_the_run_and_then_keeps_what_is_not_in_the_way(project):
    in_the_way = "paper/paper.tex", "paper/references.bib", "paper/figures/rates.pdf"
    beside = "paper/figures/plot.pdf", "paper/tables/mine.tex", "paper/logs/latex.log"
    write(*in_the_way, *beside)
    message = project.run("--config", "out=paper", succeeds=False).stderr
    assert all(name in message for name in in_the_way) and intact(*in_the_way, *beside)
    assert not Path("paper/pairs.json").exists()
    for name in in_the_way:
        Path(name).unlink()
    project.run("--config", "out=paper")
    write("paper/figures/later.png")
    project.run("all", "--config", "out=paper", "--forcerun", "report")
    assert intact(*beside, "paper/figures/later.png")
    assert not Path("paper/kept/edited").exists()


@pytest.mark.parametrize(
    "name", ["settings.json", "results.json", "input.jsonl", "tables/rates.csv"]
)
def test_no_file_of_the_users_is_written_over_from_python(project, name):
    write(f"out/{name}")
    with pytest.raises(AuditError, match=f"out/{name}"):
        audit([("It is 5.", "It is 6.")], judge=lambda originals, _: ["number"], second_judge=None)
    assert intact(f"out/{name}")


def test_a_study_has_its_id_from_its_first_job_and_a_new_one_at_its_path_has_another(project):
    file = Path("out/kept/study-id.txt")
    project.stages("roundtrip")
    first = file.read_text()
    assert re.fullmatch(r"[0-9a-f]{6}\n", first)
    project.configure(seed=1)
    project.stages("roundtrip", "judge", "calibration")
    assert file.read_text() == first
    shutil.rmtree("out")
    with pytest.raises(AuditError, match=r"absent\.csv"):  # so it stops before its first job
        audit(hand_labels="absent.csv")
    assert file.read_text() != first


def test_a_file_that_arrives_between_two_runs_is_the_users(project):
    project.run("roundtrip")
    write("out/paper.tex")
    assert "out/paper.tex" in project.command("stage", "report", succeeds=False).stderr
    assert intact("out/paper.tex")


@pytest.mark.full
def test_an_edited_output_stays_until_its_job_reruns_and_is_then_kept(project):
    project.run()
    paper = Path("out/paper.tex")
    paper.write_text(edited := paper.read_text() + "% My thoughts\n")
    assert project.pending("report", "roundtrip") == set()
    project.configure(analysis={"examples": 1})
    assert "out/paper.tex may hold edits of yours" in project.run().stderr
    (kept,) = Path("out/kept/edited").iterdir()
    assert kept.read_text() == edited and "My thoughts" not in paper.read_text()


@pytest.mark.full
def test_disputes_can_be_settled_where_they_lie(project):
    for person, label in (("ann", "number"), ("bo", "added")):
        write_jsonl(Path(f"{person}.jsonl"), [ROWS[1] | {"label": label}])
    project.configure(hand_labels=["ann.jsonl", "bo.jsonl"])
    audit()
    disputed = Path("out/tables/disputed.csv")
    with disputed.open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    with disputed.open("w") as file:
        csv.writer(file).writerows([row, (row | {"label": "negation"}).values()])
    filled_in = disputed.read_bytes()
    project.configure(adjudication=str(disputed))
    project.run()
    assert list(project.read("calibration_hand.json")["rulings"].values()) == ["negation"]
    assert project.pending() == set()
    audit(analysis={"examples": 1})
    assert disputed.read_bytes() == filled_in


def test_an_earlier_studys_tables_go(project):
    write_jsonl(Path("two.jsonl"), [row | {"strategy": s} for row in LABELLED for s in "ab"])
    audit("two.jsonl")
    assert Path("out/tables/comparisons.csv").exists()
    audit()
    assert not Path("out/tables/comparisons.csv").exists()


def test_an_output_is_never_cleared_by_the_job_that_reads_it(project):
    audit()
    pairs = Path("out/pairs.json").read_bytes()
    with pytest.raises(AuditError, match=r"named in your settings: out/pairs\.json"):
        audit("out/pairs.json")
    assert Path("out/pairs.json").read_bytes() == pairs


def test_snakemakes_own_ways_of_deleting_spare_the_users_files(project, tmp_path):
    write("out/paper.tex", "out/results.md")
    assert "out/paper.tex" in project.run("--delete-all-output", succeeds=False).stderr
    # Snakemake would back up ../../out/x as .snakemake/backups/../../out/x, which is ./out/x.
    assert load_config(overrides={"out": "../../out"}).out == tmp_path.parents[1] / "out"
    assert intact("out/paper.tex", "out/results.md")


def test_a_file_that_the_users_judge_never_closes_is_written_out(project):
    Path("mine.py").write_text(
        "notes = open('notes.txt', 'a')\n"
        "def judge(originals, reconstructions):\n"
        "    notes.write('asked')\n"
        "    return ['number'] * len(originals)\n"
    )
    project.configure(judge={"backend": "mine.py:judge"}, second_judge=None)
    project.run("judge")
    assert "asked" in Path("notes.txt").read_text()


def test_a_dry_run_changes_nothing_in_the_output_folder(project):
    audit()
    before = {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}
    assert "roundtrip" in project.pending("--config", "seed=1")
    assert before == {file: file.read_bytes() for file in Path("out").rglob("*") if file.is_file()}


def test_the_scores_of_a_gate_that_is_no_longer_listed_go(project):
    audit(gates=["words"])
    write("out/gates/mine.json")
    audit()
    assert [file.name for file in Path("out/gates").iterdir()] == ["mine.json"]


def test_a_file_with_the_name_of_a_log_is_the_users_too(project):
    audit()
    write("out/logs/judge.log")
    assert "out/logs/judge.log" in project.run(succeeds=False).stderr
    assert intact("out/logs/judge.log")


def test_a_report_that_fails_leaves_none_of_its_tables(project, monkeypatch):
    monkeypatch.setattr("roundtrip_audit.report.paper.write_paper", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        audit()
    assert not [*Path("out/tables").glob("*"), *Path("out/figures").glob("*")]
    monkeypatch.undo()
    monkeypatch.chdir(project.folder)
    assert audit().rates.pairs.sum() == len(LABELLED) and Path("out/tables/rates.csv").exists()
