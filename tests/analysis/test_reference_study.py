"""The reference study's counts, in; its published tables, out."""

import csv
import zipfile

import pytest

from support.project import Project, write_jsonl
from support.reference_study import reference_pairs


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    write_jsonl(folder / "it's my pairs.jsonl", reference_pairs())
    project = Project(
        folder,
        out="""the "big" run's $HOME""",
        pairs="it's my pairs.jsonl",
        judge={"backend": "given"},
        second_judge=None,
    )
    project.run()
    return project


@pytest.mark.parametrize(
    "figure",
    [
        "3.6% [2.8, 4.7] (54 of 1,500)",
        "4.1% [3.2, 5.2] (61 of 1,500)",
        "72.2% [59.1, 82.4] (39 of 54)",
        "| 1.8% [0.9, 3.4] (9 of 500) | 2.8% [1.7, 4.6] (14 of 500) |",
        "(14 of 500) | 6.2% [4.4, 8.7] (31 of 500) |",
        "| 72.2% [59.1, 82.4] (39 of 54) | entity-substitution",
        "64.8% [51.5, 76.2] (35 of 54)",
        "70.5% [58.1, 80.4] (43 of 61)",
        "57.3% [54.8, 59.8] (860 of 1,500)",
        "The mean Brier score of the 5 resolved is 0.179",
        "| rises, p = 0.0002 | is not rejected, ",
        "| nucleus | greedy | ",
        "| can't tell, p = ",
        "| 21.3% [18.2, 24.8] (125 of 586) |",
        "| helps in part |",
        "None of them was frozen before the labels",
    ],
)
def test_the_report_has(study, figure):
    assert figure in study.report


def test_the_tables(study):
    results = study.read("results.json")
    greedy = results["conditions"]["greedy"]
    bins = [(row["rate"]["count"], row["rate"]["total"]) for row in greedy["cosine_gate"]["bins"]]
    assert bins == [(7, 10), (12, 30), (20, 124), (15, 1336)]
    assert [rate["count"] for rate in greedy["by_length"].values()] == [9, 14, 31]
    strictest = greedy["cosine_gate"]["thresholds"][-1]
    assert (strictest["caught"]["count"], strictest["flagged"]["count"]) == (39, 164)
    assert (greedy["entity_or_number"]["count"], greedy["entity_or_number"]["total"]) == (39, 54)
    assert greedy["scores"]["cosine"]["pairs"] == 1500
    briers = [row["brier"] for row in results["predictions"]["rows"]]
    assert briers == pytest.approx([0.2025, 0.0784, 0.4225, 0.09, 0.1024])
    assert greedy["reweighted"]["value"] is None


def test_the_csv_tables(study):
    with (study.out / "tables/rates.csv").open(encoding="utf-8-sig") as file:
        rows = [(r["condition"], r["rate_count"], r["rate_total"]) for r in csv.DictReader(file)]
    assert rows == [("greedy", "54", "1500"), ("nucleus", "61", "1500")]


def test_every_artifact_is_strict_versioned_json(study):
    names = {path.name for path in study.out.glob("*.json")}
    assert names >= {"pairs.json", "meta.json", "calibration_keys.json", "calibration_hand.json"}
    assert {study.read(name)["version"] for name in names} == {2}


def test_snakemakes_own_report(study):
    study.run("--report", "report.zip")
    names = zipfile.ZipFile(study.folder / "report.zip").namelist()
    assert {name.rpartition("/")[2] for name in names if "/raw/" in name} == {
        "results.md",
        "report.html",
    }
