"""Simulated studies that cross documents, missing labels and hand labels at a low and a high rate.

A study has 1,500 sentences under two conditions. Its 30 documents differ in their rate, their kind
of error and their cosines. The judge finds 70% of the fabrications, and flags 3% of the other
non-exact pairs. Its labels go missing at random, and more often in long sentences.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from roundtrip_audit.records import ENTITY_OR_NUMBER, FABRICATIONS
from roundtrip_audit.stats import correction, rates
from roundtrip_audit.stats.correction import HandSample
from roundtrip_audit.stats.cosine import corrected_threshold, cosine_gate
from roundtrip_audit.stats.design import Design, Judged
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.paired import paired_design, paired_difference
from roundtrip_audit.stats.table import with_length_bins
from support.simulation import answered, drawn

SENTENCES, PER_DOCUMENT, HAND_LABELS, THRESHOLD = 1500, 50, 200, 0.95
CORRELATION = 0.05  # of two sentences of one document, in being fabricated
MISSING = np.array([0.4, 0.6, 0.75])  # by length


@dataclass(frozen=True)
class Scenario:
    rate: float
    documents: bool
    missing: bool

    def condition(self, rng, size, rate, name):
        document, length = np.arange(size) // PER_DOCUMENT, np.arange(size) % 3
        count, strength = document.max() + 1, 1 / CORRELATION - 1
        risk, (kind, offset) = np.full(count, rate), np.zeros((2, count))
        if self.documents:
            risk = rng.beta(rate * strength, (1 - rate) * strength, count)
            kind, offset = rng.uniform(-0.2, 0.2, count), rng.normal(0, 0.006, count)
        real = rng.random(size) < risk[document] * (0.7 + 0.3 * length)
        exact = ~real & (rng.random(size) < 0.6)
        flagged = ~exact & (rng.random(size) < np.where(real, 0.7, 0.03))
        number = rng.random(size) < 0.6 + kind[document]
        cosine = rng.normal(0.975 - 0.02 * real + offset[document], 0.02)
        judged = exact | (rng.random(size) >= MISSING[length] * self.missing)
        rows = pd.DataFrame(
            {
                "key": np.char.add(name, np.arange(size).astype(str)),
                "sentence": range(size),
                "document": document if self.documents else None,
                "extent": length + 1,
                "exact": exact,
                "cosine": np.where(exact, 1, cosine),
                "real": real,
                "flagged": flagged,
                "label": np.where(number, "number", "added"),
                "judged": judged,
                "fabricated": flagged & judged,
            }
        )
        return with_length_bins(rows, [(1, 1), (2, 2), (3, 3)])

    def study(self, rng, size=SENTENCES):
        return [
            self.condition(rng, size, self.rate * x, name) for x, name in [(1, "a"), (1.2, "b")]
        ]


SCENARIOS = [Scenario(*each) for each in product((0.04, 0.3), (False, True), (False, True))]


@cache
def truths(scenario):
    """Counted in a very large study, without any code of ours."""
    rows, second = scenario.study(np.random.default_rng(1), 2_000_000)
    found = {"exact": rows.exact.mean()}
    for suffix, column in (("", "flagged"), (", corrected", "real")):
        wrong = rows[column]
        figures = {
            "rate": wrong.mean(),
            "short": wrong[rows.extent == 1].mean(),
            "long": wrong[rows.extent == 3].mean(),
            "difference": second[column].mean() - wrong.mean(),
            "entity or number": (rows.label[wrong] == "number").mean(),
            "missed": (rows.cosine[wrong] > THRESHOLD).mean(),
            "held back": (rows.cosine[~wrong] <= THRESHOLD).mean(),
        }
        found |= {name + suffix: value for name, value in figures.items()}
    labelled = rows[rows.judged]
    return found | {
        "precision": labelled.real[labelled.flagged].mean(),
        "recall": labelled.flagged[labelled.real].mean(),
    }


def estimates(scenario, seed):
    tables = scenario.study(np.random.default_rng(seed))
    with TemporaryDirectory() as folder:  # a pair without a label is sampled with the flagged ones
        strata = [rows.assign(fabricated=rows.fabricated | ~rows.judged) for rows in tables]
        sample, _ = drawn(strata, HAND_LABELS, seed, folder)
    rows, second = answered(tables, sample)
    rows = rows.assign(**{kind: rows.truth * (rows.label == kind) for kind in FABRICATIONS})
    design, people = Judged(rows), HandSample(rows)
    lengths, gate = rates.by_length(design), cosine_gate(design, [THRESHOLD])["thresholds"][0]
    change = paired_difference(rows.fabricated, second.fabricated, paired_design(rows, second))
    real_gate = corrected_threshold(people, THRESHOLD, seed)
    corrected = {
        "rate": correction.corrected_rate(people, seed),
        "short": correction.corrected_rate(HandSample(rows[rows.extent == 1]), seed),
        "long": correction.corrected_rate(HandSample(rows[rows.extent == 3]), seed),
        "difference": correction.corrected_difference(people, HandSample(second), seed),
        "entity or number": correction.corrected_category(people, ENTITY_OR_NUMBER, seed),
        "missed": real_gate["missed"],
        "held back": real_gate["faithful_flagged"],
    }
    return {
        "exact": share(rows.exact, Design(rows)),
        "rate": rates.fabrication_rate(design),
        "short": lengths["1-1"],
        "long": lengths["3-3"],
        "difference": change["difference"],
        "entity or number": rates.entity_or_number(design),
        "missed": gate["missed"],
        "held back": gate["faithful_flagged"],
        **{f"{name}, corrected": found for name, found in corrected.items()},
        **correction.judge_accuracy(people, seed),
    }


def coverage(scenario, studies):
    """For each figure, the share of its intervals that hold the truth, and their mean width."""
    rows = pd.DataFrame(
        (
            name,
            found["low"] <= truths(scenario)[name] <= found["high"],
            found["high"] - found["low"],
        )
        for seed in range(studies)
        for name, found in estimates(scenario, seed).items()
        if found["low"] is not None
    ).set_axis(["figure", "covers", "width"], axis="columns")
    return rows.groupby("figure", sort=False).mean()
