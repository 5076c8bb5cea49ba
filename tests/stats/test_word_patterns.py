"""The search for patterns, against statsmodels and on simulated words."""

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit.stats.word_loss import CLASSES
from roundtrip_audit.stats.word_patterns import Contrast, strongest_pattern


def simulated(rng, sentences):
    """Words whose risk of loss differs from sentence to sentence, and grows with its length."""
    length = rng.integers(5, 40, sentences)
    pair = np.repeat(np.arange(sentences), length)
    rare = rng.random(len(pair)) < 0.2
    risk = rng.beta(1, 2, sentences) * length / 40
    columns = {
        "kind": rng.choice(CLASSES, len(pair), p=[0.15, 0.05, 0.02, 0.78]),
        "place": np.concatenate([np.arange(size) + 1 for size in length]),
        "length": length[pair],
        "lost": rng.random(len(pair)) < risk[pair],
    }
    return pd.DataFrame({"pair": pair, "document": pair, "rare": rare, "common": ~rare} | columns)


@pytest.mark.full
def test_random_losses_get_a_pattern_in_under_one_study_in_ten():
    rng = np.random.default_rng(0)
    assert sum(strongest_pattern(simulated(rng, 100)) is not None for _ in range(100)) < 10


def test_the_ratio_and_the_variance_are_mantel_and_haenszels():
    from statsmodels.stats.contingency_tables import StratifiedTable

    words = simulated(np.random.default_rng(1), 40)
    tables = [
        [[(side & w.lost).sum(), (side & ~w.lost).sum()] for side in (w.rare, w.common)]
        for _, w in words.groupby("pair")
    ]
    expected, found = StratifiedTable(tables), Contrast(words, words.rare)
    assert found.ratio["value"] == pytest.approx(expected.riskratio_pooled)
    statistic = expected.test_null_odds().statistic
    assert found.excess**2 / found.chance_variance == pytest.approx(statistic)


def test_a_fault_in_only_two_documents_is_no_pattern():
    words = simulated(np.random.default_rng(2), 100)
    words = words.assign(lost=words.kind == "names")
    assert strongest_pattern(words)["words"] == "names"
    assert strongest_pattern(words.assign(document=words.pair % 2)) is None
