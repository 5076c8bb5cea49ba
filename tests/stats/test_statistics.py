import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from roundtrip_audit.records import LABELS
from roundtrip_audit.stats.cosine import cosine_gate
from roundtrip_audit.stats.design import Design, Judged
from roundtrip_audit.stats.intervals import proportion
from roundtrip_audit.stats.paired import compare_conditions
from roundtrip_audit.stats.ranking import ranking
from roundtrip_audit.stats.rates import length_effect, reweighted
from roundtrip_audit.stats.table import with_length_bins
from support.designs import agree, paired_difference


def interval(estimate):
    return estimate["low"], estimate["high"]


@pytest.mark.parametrize(
    ("count", "total", "expected"),
    # Newcombe (1998), "Two-sided confidence intervals for the single proportion", table II.
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson(count, total, expected):
    assert interval(proportion(count, total)) == pytest.approx(expected, abs=5e-5)


def paired(both, only_first, only_second, neither):
    counts = [both, only_first, only_second, neither]
    return np.repeat([1, 1, 0, 0], counts), np.repeat([1, 0, 1, 0], counts)


@pytest.mark.parametrize(
    ("counts", "expected"),
    # Newcombe (1998), paired data, table III, method 10.
    [((36, 2, 12, 0), (0.0569, 0.3404)), ((20, 2, 12, 16), (0.0562, 0.3292))],
)
def test_paired_interval(counts, expected):
    difference = paired_difference(*paired(*counts))["difference"]
    assert difference["value"] == pytest.approx(0.2)
    assert interval(difference) == pytest.approx(expected, abs=5e-5)


def test_comparisons_pair_by_sentence_and_adjust():
    outcomes = {"a": [0] * 8, "b": [1] * 6 + [0] * 2, "c": [0] * 8}
    table = pd.DataFrame(
        {"condition": name, "sentence": sentence, "fabricated": bool(flag), "judged": True}
        for name, flags in outcomes.items()
        for sentence, flag in enumerate(flags)
    ).assign(noise=np.nan, exact=False, strategy=None, transform=None, system=None, document=None)
    table = table.sample(frac=1, random_state=0).sort_values("condition", kind="stable")
    comparisons = compare_conditions(table)
    assert [row["p"] for row in comparisons] == pytest.approx([2 / 2**6, 1, 2 / 2**6])
    assert [row["p_holm"] for row in comparisons] == pytest.approx([6 / 2**6, 1, 6 / 2**6])


def test_reweighting():
    rows = pd.DataFrame({"length": np.repeat(["short", "long"], 100), "document": None})
    design = Design(rows.assign(fabricated=np.tile(range(100), 2) < np.repeat([10, 50], 100)))
    assert reweighted(design, {"short": 3000, "long": 1000})["value"] == pytest.approx(0.2)
    assert reweighted(design, {"short": 1, "longer": 1})["value"] is None


def test_reweighting_copies_gives_no_narrower_interval():
    rows = pd.DataFrame({"length": np.repeat(["short", "long"], 100), "document": None})
    design = Design(rows.assign(fabricated=False, exact=True))
    # Weights of 3 and 1 leave Kish's 400**2 / 1000 = 160 pairs, and Wilson's limit is z²/(n + z²).
    high = reweighted(design, {"short": 3000, "long": 1000})["high"]
    assert high == pytest.approx(3.8415 / (160 + 3.8415), rel=1e-3)


def by_length(fabrications):
    rows = [
        {"extent": tokens, "fabricated": number < count, "document": None}
        for tokens, count in zip((10, 20, 40), fabrications, strict=True)
        for number in range(1000)
    ]
    return length_effect(
        Design(with_length_bins(pd.DataFrame(rows), [(10, 10), (20, 20), (40, 40)]))
    )


def test_a_constant_risk_is_told_from_a_rising_one():
    constant = by_length([round(1000 * (1 - 0.99**tokens)) for tokens in (10, 20, 40)])
    assert constant["constant_risk"]["p"] > 0.99
    assert constant["trend"]["direction"] == "rises"
    assert by_length([10, 40, 300])["constant_risk"]["p"] < 1e-6
    assert by_length([10, 20, 40])["per_100_tokens"]["value"] == pytest.approx(0.1)
    assert by_length([0, 0, 0])["trend"]["p"] is None


def scored(rows):
    table = pd.DataFrame(rows, columns=["cosine", "fabricated"])
    return table.assign(judged=True, exact=False, original=range(len(table)), document=None)


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=30))
def test_ranking_agrees_with_scikit_learn(rows):
    table = scored([*rows, (3, True), (2, False)])
    result = ranking(table.cosine, Design(table), 20, seed=0)
    truth, score = table.fabricated, table.cosine
    assert result["auroc"]["value"] == pytest.approx(metrics.roc_auc_score(truth, score))
    expected = metrics.average_precision_score(truth, score)
    assert result["average_precision"]["value"] == pytest.approx(expected)


def test_a_cosine_on_the_threshold_is_caught():
    gate = cosine_gate(Judged(scored([(0.95, True), (0.951, True), (np.nan, True)])), [0.95])
    assert gate["thresholds"][0]["caught"]["value"] == 0.5
    assert [row["rate"]["total"] for row in gate["bins"]] == [1, 1]
    assert gate["without_cosine"] == 1


@given(st.lists(st.tuples(st.sampled_from(LABELS), st.sampled_from(LABELS)), max_size=30))
def test_kappa_agrees_with_scikit_learn(rows):
    first, second = zip(*rows, ("faithful", "faithful"), ("added", "number"), strict=True)
    result = agree(first, second, 100, seed=0)
    eight_way = metrics.cohen_kappa_score(first, second)
    binary = metrics.cohen_kappa_score(np.array(first) == LABELS[0], np.array(second) == LABELS[0])
    assert result["eight_way"]["kappa"]["value"] == pytest.approx(eight_way)
    assert result["binary"]["kappa"]["value"] == pytest.approx(binary)
    assert result["confusion"]["added"]["number"] == rows.count(("added", "number")) + 1


def test_kappa_is_undefined_when_nobody_flags():
    binary = agree(["faithful"] * 40, ["faithful"] * 40, 100, seed=0)["binary"]
    assert binary["agreement"]["value"] == 1
    assert binary["kappa"]["value"] is None
    assert "same label" in binary["kappa"]["reason"]


def test_perfect_agreement_gets_no_interval_of_zero_width():
    labels = ["faithful"] * 8 + ["number"] * 2
    kappa = agree(labels, labels, 200, seed=0)["binary"]["kappa"]
    assert kappa["value"] == kappa["high"] == 1 and kappa["low"] < 0.5


def test_weighted_kappa_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    first, other = rng.choice(LABELS[:3], (2, 80))
    second, weights = np.where(rng.random(80) < 0.6, first, other), rng.choice([1.5, 20], 80)
    found = agree(first, second, 100, 0, weights)
    expected = metrics.cohen_kappa_score(first, second, sample_weight=weights)
    assert found["eight_way"]["kappa"]["value"] == pytest.approx(expected)
    assert found["eight_way"]["agreement"]["value"] == pytest.approx(
        np.average(first == second, weights=weights)
    )
