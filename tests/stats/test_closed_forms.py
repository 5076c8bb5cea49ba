"""The formulas that spare a job from importing scipy.stats and statsmodels, against those."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.contingency_tables import Table, mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.rates import confint_poisson

from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import proportion
from roundtrip_audit.stats.paired import compare_conditions
from roundtrip_audit.stats.rates import length_effect
from roundtrip_audit.stats.recommendation import conformal_threshold
from support.designs import design, paired_difference


def close(expected):
    return pytest.approx(expected, rel=1e-10, abs=0)


@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_wilsons_interval(count, others):
    found = proportion(count, count + others)
    expected = proportion_confint(count, count + others, 0.05, "wilson")
    assert (found["low"], found["high"]) == close(expected)


@pytest.mark.parametrize("counts", [(0, 0), (0, 1), (7, 7), (9, 0), (3, 40), (900, 1000)])
def test_mcnemars_test(counts):
    first = [True] * (counts[0] + 1) + [False] * counts[1]
    second = [True] + [False] * counts[0] + [True] * counts[1]
    expected = mcnemar([[1, counts[0]], [counts[1], 0]], exact=True).pvalue
    assert paired_difference(first, second)["p"] == close(expected)


@pytest.mark.parametrize("seed", range(3))
def test_holms_adjustment(seed):
    names = np.repeat(list("abcde"), 60)
    chances = np.repeat([0.1, 0.1, 0.2, 0.4, 0.4], 60)
    table = pd.DataFrame({"condition": names, "strategy": names, "sentence": [*range(60)] * 5})
    table = table.assign(
        judged=True, exact=False, noise=0, transform=None, system=None, document=None
    )
    found = compare_conditions(
        table.assign(fabricated=np.random.default_rng(seed).random(300) < chances)
    )
    expected = multipletests([own["p"] for own in found], method="holm")[1]
    assert [own["p_holm"] for own in found] == close(expected)


@pytest.mark.parametrize("miss_share", [0.05, 0.1, 0.25, 0.5])
@pytest.mark.parametrize("confidence", [0.75, 0.9, 0.95])
def test_the_conformal_rank(miss_share, confidence):
    for size in range(120):
        risks = stats.binom.cdf(range(size), size, miss_share)
        expected = (risks <= 1 - confidence).sum() or None
        assert (
            conformal_threshold(pd.Series(range(1, size + 1)), design(size), miss_share, confidence)
            == expected
        )


@pytest.mark.parametrize("seed", range(3))
def test_the_length_effect(seed):
    rng = np.random.default_rng(seed)
    tokens = rng.integers(1, 31, 400)
    fabricated, bins = rng.random(400) < 0.1 + tokens / 200, (tokens - 1) // 10
    length = pd.Categorical.from_codes(bins, list("abc"))
    rows = pd.DataFrame({"extent": tokens, "fabricated": fabricated, "length": length})
    found = length_effect(Design(rows.assign(document=None)))

    counts = pd.crosstab(bins, fabricated).to_numpy()
    assert found["trend"]["p"] == close(Table(counts).test_ordinal_association().pvalue)
    interval = confint_poisson(fabricated.sum(), tokens.sum() / 100, method="exact-c")
    assert (found["per_100_tokens"]["low"], found["per_100_tokens"]["high"]) == close(interval)
    kept = optimize.brentq(lambda q: (q**tokens).sum() - (~fabricated).sum(), 0, 1, xtol=1e-16)
    cells = np.column_stack([np.bincount(bins, own) for own in (kept**tokens, 1 - kept**tokens)])
    assert found["constant_risk"]["p"] == close(stats.chisquare(counts, cells, 3, None).pvalue)
