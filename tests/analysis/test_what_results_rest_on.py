"""Results are shown only beside their own labels, and say truly which judge gave those."""

import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, compare, load
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges.embedded.blend import SHIPPED, read_blend
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.report.contents.accuracy import accuracy, models_used
from support.project import write_jsonl
from support.releases import RELEASES, unpack_study

ROWS = [
    {"original": f"Kiln {n} fired jars.", "reconstruction": f"Kiln {n} fired jugs."}
    for n in range(8)
]
UNKNOWN = "can't know whether the judge was tuned"


def own_judge(label, file="rater.py"):
    Path(file).write_text(f"def rate(originals, outputs): return [{label!r}] * len(outputs)\n")
    write_jsonl(Path("pairs.jsonl"), ROWS)
    return {"pairs": "pairs.jsonl", "judge": {"backend": f"{file}:rate"}, "second_judge": None}


def run_stages(settings, *stages):
    for stage in stages:
        run_stage(stage, load_config(overrides=settings))


def hand_labels(label="added"):
    write_jsonl(Path("mira.jsonl"), [row | {"label": label} for row in ROWS])
    return {"hand_labels": ["mira.jsonl"]}


@pytest.mark.parametrize("change", ["the judge", "a cosine"])
def test_results_are_refused_beside_newer_labels_or_pairs(change):
    audit(**(settings := own_judge("faithful")))
    if change == "the judge":
        run_stages(own_judge("added"), "judge")
    else:
        write_jsonl(Path("pairs.jsonl"), [row | {"cosine": 0.5} for row in ROWS])
        run_stages(settings, "roundtrip")
    for read in (load, lambda: run_stages(settings, "report")):
        with pytest.raises(AuditError, match="computed from other pairs or labels"):
            read()
    assert list(audit(**settings).rates.rate_count) == [8 * (change == "the judge")]


def test_compare_takes_no_corrected_rate_from_stale_results():
    settings = own_judge("added") | hand_labels()
    for out in ("before", "out"):
        audit(**settings, out=out)
    (found,) = compare("before", "out")["conditions"].values()
    assert found["corrected"]["value"] == 0
    run_stages(own_judge("dropped"), "judge")
    (found,) = compare("before", "out")["conditions"].values()
    assert found["corrected"] is None


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("change", ["the model", "a label"])
def test_an_earlier_releases_results_are_checked_by_judge_and_counts(release, change):
    labels = unpack_study(release).read("labels_v1.json")
    assert len(load().pairs) == len(labels["rows"])
    if change == "the model":
        labels["judge"]["model"] = "another"
    else:
        next(row for row in labels["rows"] if row["label"] == "number")["label"] = "added"
    Path("out/labels_v1.json").write_text(json.dumps(labels))
    with pytest.raises(AuditError, match="computed from other pairs or labels"):
        load()


@pytest.mark.parametrize("readable", [True, False])
def test_a_first_run_that_stopped_after_judging_ends_as_a_whole_one(readable):
    settings = own_judge("added") | hand_labels("added" if readable else "no such label")
    run_stages(settings, "roundtrip", "judge")
    hand_labels()
    stopped, whole = (audit(**settings, out=out).results for out in ("out", "whole"))
    assert stopped["hand_labels"] == whole["hand_labels"]
    assert UNKNOWN in Path("out/results.md").read_text()


def test_a_judge_that_ran_alone_came_before_later_labels():
    run_stages(settings := own_judge("added"), "roundtrip", "judge")
    hand = audit(**settings, **hand_labels()).results["hand_labels"]
    assert (hand["before_first_judge"], hand["older_than_judge"]) == (False, 0)


@pytest.mark.parametrize("edited", [None, "rater.py", "verdict.txt", "codec.bin"])
def test_an_edit_to_an_own_judge_makes_another_judge(edited):
    files = {"verdict.txt": "added", "codec.bin": "added"}
    files["rater.py"] = "def rate(_, b): return [open('verdict.txt').read()] * len(b)  # added"
    settings = own_judge("added") | {"watch": list(files)}
    for name, text in files.items():
        Path(name).write_text(text)
    audit(**settings, out="before")
    if edited:
        Path(edited).write_text(files[edited].replace("added", "dropped"))
    audit(**settings)
    assert compare("before", "out")["same_judge"] == (edited in (None, "codec.bin"))


def test_a_python_function_is_the_same_judge_until_it_is_edited():
    def audited(label, cell):
        source = "\n" * cell + f"def rate(originals, outputs): return [{label!r} for _ in outputs]"
        exec(compile(source, f"cell {cell}", "exec"), names := {})
        return audit(pd.DataFrame(ROWS), judge=names["rate"], second_judge=None)

    first = audited("added", 1)
    assert compare(first, audited("added", 2))["same_judge"]
    assert not compare(first, audited("faithful", 3))["same_judge"]


@pytest.mark.parametrize(
    ("file", "quoted"),
    [
        ("default", ["276 whole inputs", "kappa of 0.83", "79.2% (42 of 53)", "1.3% (3 of 223)"]),
        ("minilm", ["180 whole inputs", "kappa of 0.40", "35.3% (6 of 17)", "2.5% (4 of 163)"]),
        ("multilingual", ["411 pairs", "none SONAR's output", "82.6% (176 of 213)"]),
    ],
)
def test_a_study_quotes_the_accuracy_on_whole_inputs(file, quoted):
    judge = {"backend": "nli", "model": "m", **vars(read_blend(SHIPPED / f"{file}.json"))}
    (sentence,) = map(accuracy, models_used(judge, "eng_Latn"))
    assert [part for part in quoted if part not in sentence] == []


def test_pairs_that_the_judge_was_refitted_on_are_left_out_of_its_accuracy():
    """The judge flags all 8. People agree on the 4 that taught it, and on 1 of the others."""
    said = ["added"] * 5 + ["faithful"] * 3
    write_jsonl(Path("mira.jsonl"), [r | {"label": a} for r, a in zip(ROWS, said, strict=True)])
    settings = own_judge("added") | {"hand_labels": ["mira.jsonl"]}
    run_stages(settings, "roundtrip", "judge")
    labels = json.loads((path := Path("out/labels_v1.json")).read_text())
    labels["judge"]["taught_on"] = sorted(row["key"] for row in labels["rows"][:4])
    path.write_text(json.dumps(labels))
    run_stages(settings, "calibration", "hand_labels", "analysis", "report")
    results = load().results
    assert results["hand_labels"]["accuracy"]["precision"]["value"] == pytest.approx(1 / 4)
    assert results["hand_labels"]["people"][0]["pairs"] == 4
    assert results["conditions"]["all"]["corrected"]["value"] == pytest.approx(5 / 8)
    assert "refitted on 4 of the pairs" in Path("out/results.md").read_text()
