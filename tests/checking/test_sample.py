"""Which pairs are drawn for labelling, and which labels then count as a random sample."""

import re

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit.checking.sample import draw_sample, random_part, shortfall
from support.simulation import EIGHT_RATES, many_conditions, sheet

FLAGGED = {str(number): number % 10 == 0 for number in range(1000)}
THIRTY = {f"c{n}": {str(key) for key in range(1000) if key // 10 % 30 == n} for n in range(30)}


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "samples.jsonl"


def test_a_pair_is_skipped_only_above_the_last_label(ledger):
    sample = draw_sample(FLAGGED, 100, 0, ledger)
    order = list(sample.members())
    for end in range(8, 101):
        labelled = order[:2] + order[3 : end - 2] + [order[end - 1]]
        assert random_part(sheet(sample), labelled) == set(order[:end])
    assert random_part(sheet(sample), order[:30] + order[-1:]) == set(order[:30])


def test_picked_labels_are_no_random_sample(ledger):
    sample, rng = sheet(draw_sample(FLAGGED, 100, 0, ledger)), np.random.default_rng(0)
    for share in (0.2, 0.5, 0.7):
        picks = ([key for key in FLAGGED if rng.random() < share] for _ in range(100))
        assert sum(bool(random_part(sample, picked)) for picked in picks) <= 5


@pytest.mark.parametrize("done", [40, 100])
def test_earlier_labels_count_from_the_first_new_one_on(ledger, done):
    labelled = set(list(draw_sample(FLAGGED, 100, 0, ledger).members())[:done])
    larger = draw_sample(FLAGGED, 250, 0, ledger)
    for key in larger.members():
        assert random_part(sheet(larger), labelled) == labelled
        labelled.add(key)
    skipped = list(larger.members())[150]
    assert random_part(sheet(larger), labelled - {skipped}) == labelled


@pytest.mark.parametrize(("rates", "shared"), [("alike", 0), ("sweep", 0.6)])
def test_each_of_eight_conditions_is_corrected(rates, shared):
    found = pd.DataFrame(many_conditions(EIGHT_RATES[rates], shared, seed) for seed in range(10))
    assert found.corrected.all() and found.covers.mean() >= 0.93
    assert set(found.labels) == {100}


def test_the_size_that_a_warning_names_is_enough(ledger):
    first = draw_sample(FLAGGED, 100, 0, ledger, THIRTY)
    (warning,) = shortfall(first, THIRTY)
    enough = int(re.search(r"hand_sample to (\d+)", warning)[1])
    larger = draw_sample(FLAGGED, enough, 0, ledger, THIRTY)
    assert not shortfall(larger, THIRTY) and len(larger.members()) == enough
    assert larger.members().keys() > first.members().keys()
    for keys in THIRTY.values():
        flags = [FLAGGED[key] for key in keys & larger.members().keys()]
        assert len(flags) >= 5 and set(flags) == {False, True}


def test_conditions_change_neither_a_recorded_sample_nor_that_of_a_single_one(ledger, tmp_path):
    order = list(draw_sample(FLAGGED, 100, 0, ledger).members())
    assert list(draw_sample(FLAGGED, 100, 0, ledger, THIRTY).members()) == order
    assert (
        list(draw_sample(FLAGGED, 100, 0, tmp_path / "one", {"a": {*FLAGGED}}).members()) == order
    )
