"""The corrected rate, by seeded simulation through the real sampler."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from roundtrip_audit.checking.sample import draw_sample, flagged_quota
from roundtrip_audit.stats import correction
from roundtrip_audit.stats.correction import (
    HandSample,
    Stratum,
    corrected_rate,
    corrected_share,
    judge_accuracy,
    labels_to_halve,
    rate_difference,
    rate_interval,
)
from support.simulation import KINDS, World, intervals, names_the_commonest

PAIRS, EXACT_SHARE, RECALL, FALSE_ALARMS = 1500, 0.55, 0.7, 0.04


def simulate(rate, rng):
    """The exact pairs, and the (size, fabrications) of the flagged and of the unflagged stratum."""
    harmless = 1 - EXACT_SHARE - rate
    chances = [rate * RECALL, harmless * FALSE_ALARMS, rate * (1 - RECALL)]
    chances += [harmless * (1 - FALSE_ALARMS), EXACT_SHARE]
    caught, alarms, missed, passed, exact = rng.multinomial(PAIRS, chances)
    return exact, [(caught + alarms, caught), (missed + passed, missed)]


@pytest.mark.full
@pytest.mark.parametrize("labels", [10, 100])
@pytest.mark.parametrize("rate", [0.01, 0.04, 0.1, 0.3])
def test_the_interval_covers_the_true_rate(rate, labels, monkeypatch):
    monkeypatch.setattr(correction, "DRAWS", 2000)
    rng = np.random.default_rng(0)
    covered, none_found = [], []
    for trial in range(300):
        exact, populations = simulate(rate, rng)
        strata = []
        for size, positives in populations:
            drawn = min(labels // 2, size)
            found = rng.hypergeometric(positives, size - positives, drawn)
            strata.append(Stratum(size, size, drawn, found / drawn))
        low, high = rate_interval(strata, exact, trial)
        covered.append(low <= rate <= high)
        none_found.append(not any(stratum.rate for stratum in strata))
    assert np.mean(covered) >= 0.93
    if (rate, labels) == (0.01, 10):
        assert sum(none_found) > 20
        assert np.mean(np.array(covered)[none_found]) >= 0.93


def table(*groups):
    """Each group is (stratum, pairs, labelled, of those fabricated). Stratum None is exact."""
    rows = pd.DataFrame(
        {
            "key": f"{stratum}{number}",
            "exact": stratum is None,
            "stratum": stratum,
            "fabricated": stratum == "flagged",
            "judged": True,
            "truth": float(number < positives) if number < labelled else np.nan,
        }
        for stratum, size, labelled, positives in groups
        for number in range(size)
    )
    rates = rows.groupby("stratum").truth.transform("mean")
    return HandSample(rows.assign(unsure=False, document=None, stratum_rate=rates))


def test_the_estimates_weight_each_stratum_by_its_size():
    rows = table((None, 500, 0, 0), ("flagged", 100, 50, 30), ("passed", 400, 50, 5))
    assert corrected_rate(rows, 0)["value"] == pytest.approx((60 + 40) / 1000)
    accuracy = judge_accuracy(rows, 0)
    assert accuracy["precision"]["value"] == pytest.approx(0.6)
    assert accuracy["recall"]["value"] == pytest.approx(60 / (60 + 40))
    exact = stats.binomtest(30, 50).proportion_ci()
    assert accuracy["precision"]["low"] == pytest.approx(exact.low, abs=0.01)


def test_no_positive_leaves_the_interval_open():
    rows = table(("passed", 5000, 30, 0))
    result = corrected_rate(rows, 0)
    assert (result["value"], result["low"]) == (0, 0)
    assert result["high"] == pytest.approx(stats.binomtest(0, 30).proportion_ci().high, abs=0.005)
    assert 30 <= labels_to_halve(table(("passed", 5000, 40, 0)), 0) <= 50  # at zero it falls as 1/n
    assert judge_accuracy(rows, 0)["recall"]["value"] is None


def test_an_unlabelled_stratum_gives_no_rate():
    assert corrected_rate(table(("flagged", 9, 9, 5), ("passed", 90, 0, 0)), 0)["value"] is None


@pytest.mark.full
def test_the_estimate_is_unbiased_under_the_real_sampler(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.2
    flagged = np.where(truth, rng.random(400) < 0.6, rng.random(400) < 0.1)
    keys = [str(number) for number in range(400)]
    estimates = []
    for seed in range(150):
        sample = draw_sample(dict(zip(keys, flagged, strict=True)), 60, seed, tmp_path / f"{seed}")
        members = sample.members().items()
        estimates.append(sum(truth[int(key)] / chance for key, (_, chance) in members) / 400)
    assert np.mean(estimates) == pytest.approx(truth.mean(), abs=0.01)


def test_the_sample_is_drawn_once_and_only_grows(tmp_path):
    ledger = tmp_path / "samples.jsonl"
    flagged = {str(number): number < 10 for number in range(200)}
    first = draw_sample(flagged, 40, 0, ledger).members()
    assert sorted(chance for _, chance in first.values()) == [30 / 190] * 30 + [1] * 10

    reversed_judge = {key: not flag for key, flag in flagged.items()}
    assert draw_sample(reversed_judge, 40, 99, ledger).members() == first
    assert draw_sample(flagged, 10, 0, ledger).members() == first
    history = ledger.read_text()
    larger = draw_sample(flagged | {"new": False}, 80, 0, ledger).members()
    assert larger.keys() > first.keys() | {"new"}
    assert ledger.read_text().startswith(history)


@pytest.mark.full
@pytest.mark.parametrize("world", [World(0.04, "weak", 0.8, 0.6), World(0.3, "strong", 0.8, 0.6)])
def test_every_corrected_interval_covers(world, monkeypatch):
    """A quick look at what benchmarks/intervals.py measures. At 93%, 35 of 40 is common."""
    monkeypatch.setattr(correction, "DRAWS", 2000)
    found = intervals(world, labels=100, studies=40).groupby("figure").covers
    assert len(found) == 10 and found.size().min() > 30
    assert found.mean().min() >= 35 / 40 and found.mean().mean() >= 0.95


@pytest.mark.full
def test_the_intervals_cover_when_hard_pairs_are_left_blank(monkeypatch):
    monkeypatch.setattr(correction, "DRAWS", 2000)
    found = intervals(World(0.3, "weak", 0.8, 0.6, blank=0.6), 100, 15).groupby("figure").covers
    assert len(found) == 9 and found.size().min() > 12
    assert found.mean().min() >= 0.93


def test_the_intervals_hold_those_of_any_labels_on_the_unsure_pairs():
    rows = table(("flagged", 100, 40, 25), ("passed", 400, 60, 10)).rows
    hard = rows.key.isin([f"{name}{n}" for name in ("flagged", "passed") for n in range(5, 11)])
    even = pd.Series(rows.index % 2 == 0)

    def figures(rows):
        yield from judge_accuracy(HandSample(rows), 0).values()
        yield corrected_share(HandSample(rows), rows.truth * even, rows.truth, 0, within=even)
        yield corrected_share(HandSample(rows), rows.truth * even, rows.truth, 0)
        yield rate_difference(HandSample(rows[even]), HandSample(rows[~even]), 0)

    wide = list(figures(rows.assign(truth=rows.truth.mask(hard), unsure=hard)))
    for truth in (even, ~even, rows.fabricated, ~rows.fabricated):
        known = figures(rows.assign(truth=rows.truth.mask(hard, 1.0 * truth)))
        for outer, inner in zip(wide, known, strict=True):
            assert outer["low"] - 0.01 <= inner["low"] and inner["high"] <= outer["high"] + 0.01


@pytest.mark.full
def test_the_commonest_kind_is_among_those_named(monkeypatch):
    monkeypatch.setattr(correction, "DRAWS", 2000)
    close, clear = (
        np.array([names_the_commonest(World(0.3, "weak"), KINDS[name], seed) for seed in range(15)])
        for name in ("close", "clear")
    )
    assert min(close[:, 0].mean(), clear[:, 0].mean()) >= 0.93
    assert np.median(clear[:, 1]) == 1


@pytest.mark.full
@pytest.mark.parametrize(("recall", "alarms", "most"), [(0.45, 0.02, 0.065), (0.9, 0.01, 0.046)])
def test_a_hundred_labels_give_a_narrow_interval(recall, alarms, most):
    rng, widths = np.random.default_rng(0), []
    chances = [0.04 * recall, 0.39 * alarms, 0.04 * (1 - recall), 0.39 * (1 - alarms), 0.57]
    for seed in range(1000):
        caught, false, missed, passed, exact = rng.multinomial(PAIRS, chances)
        flagged = flagged_quota(2 * (caught + false), 2 * (missed + passed), 100) // 2
        strata = [
            Stratum(yes + no, yes + no, drawn, rng.hypergeometric(yes, no, drawn) / drawn)
            for yes, no, drawn in ((caught, false, flagged), (missed, passed, 50 - flagged))
        ]
        widths.append(np.ptp(rate_interval(strata, exact, seed)))
    assert np.mean(widths) <= most


def test_recall_is_not_given_when_no_miss_was_sampled():
    recall = judge_accuracy(table(("flagged", 50, 14, 12), ("passed", 900, 86, 0)), 0)["recall"]
    assert recall["value"] is None and "no miss was sampled, in 86 of the 900" in recall["reason"]


def test_a_share_is_weighted_and_says_when_labels_are_too_few():
    def missed(*groups):
        rows = (sample := table(*groups)).rows
        return corrected_share(sample, rows.truth * ~rows.fabricated, rows.truth, 0)

    weighted = missed(("flagged", 20, 10, 8), ("passed", 500, 50, 2))
    assert weighted["value"] == pytest.approx(20 / (16 + 20))
    whole, exact = missed(("flagged", 20, 20, 8), ("passed", 50, 50, 2)), stats.binomtest(2, 10)
    assert (whole["low"], whole["high"]) == pytest.approx(exact.proportion_ci(), abs=0.01)
    few = missed(("flagged", 20, 10, 2), ("passed", 500, 50, 0))
    assert "hold 2 fabrications; about 300 would find 10" in few["reason"]


def test_flagged_pairs_are_drawn_at_twice_the_rate(tmp_path):
    flagged = {str(number): number < 200 for number in range(1200)}
    chances = Counter(
        own for _, own in draw_sample(flagged, 140, 0, tmp_path / "a").members().values()
    )
    assert chances == {0.2: 40, 0.1: 100}
    assert [flagged_quota(n, 1200, 100) for n in (9, 40, 5000)] == [9, 14, 50]
