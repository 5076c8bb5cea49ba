"""`compare` as a regression check."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, compare
from roundtrip_audit.analysis.run_comparison import check_rise
from roundtrip_audit.report.markdown import render
from support.designs import paired_difference
from support.project import Project


def run(wrong, out="out"):
    rows = [(f"Farm {n} has 5.", f"Farm {n} had {5 + (n < wrong)}.") for n in range(30)]
    pairs = pd.DataFrame(rows, columns=["original", "reconstruction"])
    pairs["label"] = ["number"] * wrong + ["faithful"] * (30 - wrong)
    return audit(pairs, out=out, judge={"backend": "given"}, second_judge=None, gates=[])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def runs(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return run(0, "before"), run(10, "after")


@pytest.mark.full
def test_the_exit_status_tells_a_regression_from_a_mistake(folder, runs):
    project = Project(folder)
    failed = project.command(
        *"compare before after --json --fail-if-worse 15".split(), succeeds=False
    )
    found = json.loads(failed.stdout, parse_constant=pytest.fail)
    assert (failed.returncode, found["format"], found["version"]) == (1, "comparison", 1)
    # Wilson's limits are 11.35% for 0 of 30 and 19.23% for 10: 33.33 - hypot(14.10, 11.35).
    assert found["check"]["worse"][0]["at_least"] == pytest.approx(15.23, abs=0.01)
    assert "rose by at least 15.2 points" in failed.stderr
    assert (
        found
        == compare(*runs, allowed_rise=15)
        == compare(folder / "before", runs[1], allowed_rise=15)
    )
    assert "Passed" in project.command(*"compare before after --fail-if-worse 16".split()).stdout
    mistaken = project.command(*"compare before typo --fail-if-worse 5".split(), succeeds=False)
    assert (mistaken.returncode, mistaken.stdout) == (2, "") and "typo" in mistaken.stderr


def test_a_fall_passes(runs):
    assert compare(*runs[::-1], allowed_rise=0)["check"]["worse"] == []


def test_what_cannot_be_checked_does_not_pass(folder, runs):
    before, after = runs
    other_judge = after.results | {"judge": {"backend": "openai", "model": "m"}}
    for second, points, message in [
        (replace(after, pairs=after.pairs.assign(original="No.")), 5, "no sentence under"),
        (replace(after, pairs=after.pairs.assign(label=None)), 5, "has a label in both"),
        (replace(after, results=other_judge), 5, "differ in their judge"),
        (after, float("nan"), "from 0 to under 100"),
        (after, -1, "from 0 to under 100"),
        (after.pairs, 5, "not a DataFrame"),
    ]:
        with pytest.raises(AuditError, match=message):
            compare(before, second, allowed_rise=points)
    with pytest.raises(AuditError, match="could never fail"):
        compare(folder / "after", Path(folder, "before/../after"), allowed_rise=5)


def corrected(run, rate, **results):
    found = run.results["conditions"]["all"]
    found = found | {"corrected": {"value": rate, "low": rate - 0.03, "high": rate + 0.04}}
    return replace(run, results=run.results | {"conditions": {"all": found}} | results)


def test_corrected_rates_show_what_the_judge_missed(runs):
    found = compare(corrected(runs[0], 0.1), corrected(runs[0], 0.4), allowed_rise=5)
    least = pytest.approx(30 - 5 * 2.2414 / 1.96, abs=0.01)  # z for two tests, and for one
    assert found["check"]["worse"] == [{"condition": "all", "rate": "corrected", "at_least": least}]
    assert "+30.0 points" in render("comparison.md", **found)


def test_only_corrected_rates_decide_between_two_judges(runs):
    after = corrected(runs[1], 0.1, judge={"backend": "openai", "model": "m"})
    check = compare(corrected(runs[0], 0.1), after, allowed_rise=0)["check"]
    assert (check["tests"], check["worse"]) == (1, [])


@pytest.mark.full
@pytest.mark.parametrize("rate", [0.04, 0.3])
def test_many_conditions_raise_few_false_alarms(rate):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        flags = rng.random((8, 2, 200)) < rate
        found = {n: paired_difference(*two) | {"corrected": None} for n, two in enumerate(flags)}
        found = {n: one | {"at_worst": one["difference"]} for n, one in found.items()}
        alarms += bool(check_rise(found, True, 0)["worse"])
    assert alarms <= 20  # 2.5% is 10; eight unwidened intervals would give about 70
