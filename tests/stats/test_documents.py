"""Intervals and tests for sentences that come in documents."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.rates import length_effect
from roundtrip_audit.stats.table import with_length_bins
from support.designs import agree, design, paired_difference, share

STUDIES, CORRELATION = 1000, 0.05
SIZES = {"equal": np.full(30, 50), "unequal": np.geomspace(5, 200, 30).astype(int)}


def flags(rng, rate, documents):
    """Beta-binomial, so that two flags of one document have the correlation asked for."""
    weight = 1 / CORRELATION - 1
    rates = rng.beta(rate * weight, (1 - rate) * weight, documents.max() + 1)
    return rng.random(len(documents)) < rates[documents]


def covers(found, truth):
    return found["low"] <= truth <= found["high"]


def coverage(sizes, rate):
    rng, documents, rows = np.random.default_rng(0), np.repeat(np.arange(30), sizes), []
    for _ in range(STUDIES):
        one, same, higher = (flags(rng, each, documents) for each in (rate, rate, 1.5 * rate))
        rows.append(
            {
                "plain rate": covers(share(one), rate),
                "rate": covers(share(one, documents=documents), rate),
                "plain difference": covers(paired_difference(one, higher)["difference"], rate / 2),
                "difference": covers(
                    paired_difference(one, higher, documents)["difference"], rate / 2
                ),
                "false alarm": paired_difference(one, same, documents)["p"] < 0.05,
            }
        )
    return pd.DataFrame(rows).mean()


@pytest.mark.full
@pytest.mark.parametrize(("sizes", "rate"), [("equal", 0.04), ("equal", 0.2), ("unequal", 0.1)])
def test_intervals_cover_when_documents_differ(sizes, rate):
    found = coverage(SIZES[sizes], rate)
    print(found.to_dict())
    assert max(found["plain rate"], found["plain difference"]) < 0.8
    assert 0.93 <= found["rate"] <= 0.98 and 0.93 <= found["difference"] <= 0.98
    assert found["false alarm"] <= 0.06


def test_equal_documents_give_the_t_test_of_their_means():
    documents = np.repeat(np.arange(30), 50)
    values = flags(np.random.default_rng(1), 0.2, documents) - 0.15
    z = values.mean() / stats.sem(values)
    expected = stats.ttest_1samp(values.reshape(30, 50).mean(axis=1), 0).pvalue
    assert design(1500, documents).effect(pd.Series(values)).p_value(z) == pytest.approx(expected)


@pytest.mark.parametrize(
    "documents", [None, [None] * 50, ["a"] * 50, range(50), ["a", *[None] * 49]]
)
def test_nothing_changes_without_documents_to_allow_for(documents):
    # Newcombe (1998), paired data, table III, method 10.
    one, two = (np.repeat(side, [20, 2, 12, 16]) for side in ([1, 1, 0, 0], [1, 0, 1, 0]))
    found = paired_difference(one, two, documents)
    limits = found["difference"]["low"], found["difference"]["high"]
    assert limits == pytest.approx((0.0562, 0.3292), abs=5e-5)
    assert found["p"] == pytest.approx(stats.binomtest(2, 14).pvalue)
    rate, wilson = (
        share(one, documents=documents),
        stats.binomtest(22, 50).proportion_ci(method="wilson"),
    )
    assert (rate["low"], rate["high"]) == pytest.approx(wilson)


def test_one_bad_document_shows_no_difference_and_no_trend():
    documents = np.repeat(np.arange(10), 20)
    bad = documents == 9
    assert paired_difference(np.zeros(200), bad)["p"] < 1e-5
    assert paired_difference(np.zeros(200), bad, documents)["p"] > 0.1
    rows = pd.DataFrame({"extent": documents + 1, "fabricated": bad, "judged": True})
    rows = with_length_bins(rows, [(1, 5), (6, 10)])
    assert length_effect(Design(rows.assign(document=None)))["trend"]["p"] < 1e-5
    assert length_effect(Design(rows.assign(document=documents)))["trend"]["p"] > 0.1


@pytest.mark.parametrize("outcome", [0, 1])
def test_outcomes_that_never_vary_keep_an_interval(outcome):
    documents = np.repeat(np.arange(4), 5)
    found = paired_difference(np.zeros(20), np.full(20, outcome), documents)
    assert found["difference"]["low"] < found["difference"]["high"] and 0.01 < found["p"] <= 1
    assert share([], documents=[])["value"] is paired_difference([], [], [])["p"] is None


def test_kappa_is_unsure_when_the_raters_differ_in_two_documents_only():
    documents = np.repeat(np.arange(10), 20)
    first = np.where(np.arange(200) % 2, "number", "faithful")
    second = np.where(documents < 2, first[::-1], first)
    apart, together = (
        agree(first, second, 2000, 0, documents=each)["binary"]["kappa"]
        for each in (None, documents)
    )
    assert apart["value"] == together["value"] == pytest.approx(0.6)
    # Kappa is twice the agreement less 1 here, and 8 of 10 has an exact lower limit of 44%.
    assert together["low"] < 2 * 0.5 - 1 and apart["low"] > 0.45
