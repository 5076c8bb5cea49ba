"""Studies whose truth is known, taken through the real sampler and the real corrections.

A study has 1,500 sentences in three length bins, under two conditions, and 57% of pairs are exact.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtr

from roundtrip_audit.checking.sample import draw_sample, random_part, shortfall
from roundtrip_audit.records import FABRICATIONS
from roundtrip_audit.stats.agreement import agreement
from roundtrip_audit.stats.correction import (
    HandSample,
    corrected_category,
    corrected_difference,
    corrected_rate,
    corrected_share,
    could_be_commonest,
    judge_accuracy,
    unsure_share,
)
from roundtrip_audit.stats.cosine import corrected_threshold
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.ranking import ranking

SENTENCES, EXACT = 1500, 0.57
JUDGES = {
    "weak": (0.45, 0.02),
    "strong": (0.9, 0.01),
}  # recall, and false alarms on non-exact pairs
THRESHOLD = 1.4  # of suspicion, which is N(0, 1) for faithful pairs and N(1, 1) for fabrications
KINDS = {  # each kind's share of the fabrications
    "close": [0.3, 0.25, 0.2, 0.1, 0.05, 0.05, 0.05],
    "even": [0.16, *[0.14] * 6],
    "clear": [0.7, *[0.05] * 6],
}
EIGHT_RATES = {"alike": [0.04] * 8, "sweep": [0.01, 0.02, 0.04, 0.06, 0.1, 0.15, 0.2, 0.3]}
SECOND_RATE = 1.2  # times the first, where the two conditions' outputs are their own


@dataclass(frozen=True)
class World:
    rate: float
    judge: str
    blind: float = 0  # the correlation, among fabrications, of being flagged with a low cosine
    shared: float = 0  # the share of sentences for which both conditions give the same output
    blank: float = 0  # the share of the judge's misses that people leave blank, as too hard

    def condition(self, rng, size, rate, name):
        luck, suspicion, noise = rng.random(size), *rng.standard_normal((2, size))
        length = np.arange(size) % 3
        fabricated, exact = luck < rate * (0.9 + 0.1 * length), luck > 1 - EXACT
        recall, alarms = JUDGES[self.judge]
        seen = ndtr(-self.blind * suspicion - np.sqrt(1 - self.blind**2) * noise) < recall
        flagged = np.where(fabricated, seen, ndtr(noise) < alarms) & ~exact
        columns = {"real": fabricated, "exact": exact, "fabricated": flagged, "length": length}
        keys = np.char.add(name, np.arange(size).astype(str))
        return pd.DataFrame(columns).assign(
            key=keys, original=range(size), sentence=range(size), judged=True, document=None,
            cosine=-suspicion - fabricated,
            number=fabricated & (rng.random(size) < np.where(flagged, 0.4, 0.1)),  # seldom missed
        )  # fmt: skip

    def study(self, rng, size=SENTENCES):
        first = self.condition(rng, size, self.rate, "a")
        second = self.condition(rng, size, self.rate * SECOND_RATE, "b")
        same = rng.random(size) < self.shared
        return first, pd.concat([first[same], second[~same]]).sort_index()


@cache
def truths(world):
    """Counted in a very large study, without any code of ours."""
    from sklearn import metrics

    rows, _ = world.study(np.random.default_rng(1), 1_000_000)
    real, changed = rows[rows.real], rows[~rows.exact]
    return {
        "rate": world.rate,
        "difference": world.rate * (SECOND_RATE - 1) * (1 - world.shared),
        "short": world.rate * 0.9,
        "missed": ndtr(THRESHOLD - 1),
        "category": real.number.mean(),
        "recall": JUDGES[world.judge][0],
        "precision": rows.real[rows.fabricated].mean(),
        "kappa": metrics.cohen_kappa_score(changed.real, changed.fabricated),
        "auroc": ndtr(1 / np.sqrt(2)),
        "average_precision": metrics.average_precision_score(changed.real, -changed.cosine),
    }


def drawn(tables, labels, seed, folder):
    """The sample of these conditions, and its warnings."""
    changed = [rows[~rows.exact] for rows in tables]
    flags = {
        key: flag for rows in changed for key, flag in zip(rows.key, rows.fabricated, strict=True)
    }
    conditions = {str(number): set(rows.key) for number, rows in enumerate(changed)}
    sample = draw_sample(flags, labels, seed, Path(folder, "ledger"), conditions)
    return sample, shortfall(sample, conditions)


def sheet(sample):
    """What the pipeline keeps of a sample."""
    rows = [{"key": key, "stratum": name} for key, (name, _) in sample.members().items()]
    return {"rows": rows, "strata": sample.strata, "extended": sample.draws > 1}


def answered(tables, sample, blank=()):
    """The tables, once someone has given the truth of each sampled pair but the blank ones."""
    labelled = sample.members().keys() - set(blank)
    reached = random_part(sheet(sample), labelled)
    stratum = {key: name for name, keys in sample.strata.items() for key in keys}
    for rows in tables:
        truth = rows.real.astype(float).where(rows.key.isin(reached & labelled))
        strata = rows.key.map(stratum.get)
        rates = truth.groupby(strata).transform("mean")
        unsure = rows.key.isin(reached - labelled)
        yield rows.assign(truth=truth, stratum=strata, unsure=unsure, stratum_rate=rates)


def labelled_study(world, labels, seed):
    rng = np.random.default_rng(seed)
    tables = world.study(rng)
    with TemporaryDirectory() as folder:
        sample, _ = drawn(tables, labels, seed, folder)
    missed = pd.concat(tables).query("real & ~fabricated").key.unique()
    return answered(tables, sample, missed[rng.random(len(missed)) < world.blank])


def names_the_commonest(world, shares, seed):
    """Whether the first kind, the truly commonest, is named, and how many are. None if none is."""
    rows, _ = labelled_study(world, 100, seed)
    kinds = np.random.default_rng([seed, 1]).choice(FABRICATIONS, len(rows), p=shares)
    rows = rows.assign(**{kind: rows.truth * (kinds == kind) for kind in FABRICATIONS})
    found = {kind: corrected_category(HandSample(rows), [kind], seed) for kind in FABRICATIONS}
    if found[FABRICATIONS[0]]["value"] is None:
        return None
    named = could_be_commonest(found)
    return FABRICATIONS[0] in named, len(named)


def many_conditions(rates, shared, seed):
    """Whether 100 labels drew a warning, and each condition's corrected rate once it is heeded.

    Each output is, with the chance `shared`, that of a further condition with the first rate.
    """
    rng, world = np.random.default_rng(seed), World(0, "strong")
    common = world.condition(rng, 500, rates[0], "common")
    tables = []
    for number, rate in enumerate(rates):
        same, rows = rng.random(500) < shared, world.condition(rng, 500, rate, f"c{number}-")
        tables.append(pd.concat([common[same], rows[~same]]))
    with TemporaryDirectory() as folder:
        sample, warnings = drawn(tables, 100, seed, folder)
        if warnings:
            enough = int(re.search(r"hand_sample to (\d+)", warnings[0])[1])
            sample, _ = drawn(tables, enough, seed, folder)
    found = [corrected_rate(HandSample(rows), seed) for rows in answered(tables, sample)]
    truth = shared * rates[0] + (1 - shared) * np.array(rates)
    return {
        "warned": bool(warnings),
        "labels": len(sample.members()),
        "corrected": all(rate["value"] is not None for rate in found),
        "covers": np.mean(
            [
                r["value"] is not None and r["low"] <= t <= r["high"]
                for r, t in zip(found, truth, strict=True)
            ]
        ),
    }


def estimates(world, labels, seed):
    rows, second = labelled_study(world, labels, seed)
    sample, changed = HandSample(rows), HandSample(rows[~rows.exact])
    found = {
        "rate": corrected_rate(sample, seed),
        "difference": corrected_difference(sample, HandSample(second), seed),
        "short": corrected_rate(HandSample(rows[rows.length == 0]), seed),
        "missed": corrected_threshold(sample, -THRESHOLD, seed)["missed"],
        "category": corrected_share(changed, rows.truth * rows.number, rows.truth, seed),
        **judge_accuracy(sample, seed),
    }
    if not changed.unfair:
        seen = changed.labelled
        names = {True: "number", False: "faithful"}
        if not world.blank:  # kappa speaks only of the pairs that were given a label
            raters = seen.fabricated.map(names), seen.real.map(names)
            found["kappa"] = agreement(*raters, changed, 500, seed)["binary"]["kappa"]
        real = Design(seen.assign(fabricated=seen.real), changed.weight)
        ranked = ranking(-seen.cosine, real, 200, seed, unsure_share(changed))
        found |= {name: ranked[name] for name in ("auroc", "average_precision")}
    return found


def intervals(world, labels, studies):
    """A row for each interval that was given: its `figure`, its `width`, and if it `covers`."""
    return pd.DataFrame(
        {
            "figure": name,
            "width": own["high"] - own["low"],
            "covers": own["low"] <= truths(world)[name] <= own["high"],
        }
        for seed in range(studies)
        for name, own in estimates(world, labels, seed).items()
        if own["low"] is not None
    )
