"""Studies whose truth is known, taken through the real sampler and the real corrections.

A study has 1,500 sentences in three length bins, under two conditions, and 57% of pairs are exact.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import ndtr

from roundtrip_audit.checking.sample import draw_sample
from roundtrip_audit.stats.agreement import agreement
from roundtrip_audit.stats.correction import (
    corrected_difference,
    corrected_rate,
    corrected_share,
    judge_accuracy,
    sample_weights,
)
from roundtrip_audit.stats.cosine import corrected_threshold
from roundtrip_audit.stats.ranking import ranking

SENTENCES, EXACT = 1500, 0.57
JUDGES = {
    "weak": (0.45, 0.02),
    "strong": (0.9, 0.01),
}  # recall, and false alarms on non-exact pairs
THRESHOLD = 1.4  # of suspicion, which is N(0, 1) for faithful pairs and N(1, 1) for fabrications
SECOND_RATE = 1.2  # times the first, where the two conditions' outputs are their own


@dataclass(frozen=True)
class World:
    rate: float
    judge: str
    blind: float = 0  # the correlation, among fabrications, of being flagged with a low cosine
    shared: float = 0  # the share of sentences for which both conditions give the same output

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
            key=keys, original=range(size), sentence=range(size), judged=True,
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
        "kappa": metrics.cohen_kappa_score(changed.real, changed.fabricated),
        "auroc": ndtr(1 / np.sqrt(2)),
        "average_precision": metrics.average_precision_score(changed.real, -changed.cosine),
    }


def labelled_study(world, labels, seed):
    both = pd.concat(world.study(np.random.default_rng(seed)), keys=range(2))
    distinct = both[~both.exact].drop_duplicates("key")
    with TemporaryDirectory() as folder:
        flags = dict(zip(distinct.key, distinct.fabricated, strict=True))
        sample = draw_sample(flags, labels, seed, Path(folder, "ledger"))
    both["stratum"] = both.key.map(
        {key: name for name, own in sample.strata.items() for key in own}
    )
    both["truth"] = both.real.astype(float).where(both.key.isin(sample.members()))
    return [
        rows.assign(unsure=False, stratum_rate=rows.groupby("stratum").truth.transform("mean"))
        for rows in (both.loc[0], both.loc[1])
    ]


def estimates(world, labels, seed):
    rows, second = labelled_study(world, labels, seed)
    found = {
        "rate": corrected_rate(rows, seed),
        "difference": corrected_difference(rows, second, seed),
        "short": corrected_rate(rows[rows.length == 0], seed),
        "missed": corrected_threshold(rows, -THRESHOLD, seed)["missed"],
        "category": corrected_share(rows, rows.truth * rows.number, rows.truth, seed),
        "recall": judge_accuracy(rows, seed)["recall"],
    }
    if (weights := sample_weights(rows)) is not None:
        seen = rows.loc[weights.index]
        raters = (np.where(seen[own], "number", "faithful") for own in ("fabricated", "real"))
        found["kappa"] = agreement(*raters, 500, seed, weights)["binary"]["kappa"]
        ranked = ranking(seen.assign(fabricated=seen.real), -seen.cosine, 200, seed, weights)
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
