"""The fabrication rate corrected for judge error, from hand labels on a stratified sample.

This is double sampling (Tenenbein, 1970): the rate is the sum, over the sample's strata, of each
stratum's share of the pairs times the share that people call fabricated in it. The interval melds
Clopper-Pearson limits (Fay, Proschan and Brittain, 2015), so it stays open when no positive is
found, where a normal approximation collapses to [0, 0].

The tables here have one row a pair, with `key`, `exact`, `stratum`, and `truth`: 1, 0, 0.5 where
people are split, or NaN where the pair is not a labelled member of the sample.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roundtrip_audit.records import Json
from roundtrip_audit.stats.intervals import ALPHA, estimate, undefined

DRAWS = 10_000


@dataclass(frozen=True)
class Stratum:
    size: int  # pairs
    distinct: int
    labels: float  # Kish's effective number, since a repeated pair counts for more
    rate: float  # among the labelled; NaN if there are none

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Stratum":
        labelled = rows[rows.truth.notna()]
        repeats = labelled.key.value_counts().to_numpy()
        labels = repeats.sum() ** 2 / (repeats**2).sum() if len(repeats) else 0
        return cls(len(rows), rows.key.nunique(), labels, labelled.truth.mean())

    def limits(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """(2, DRAWS): draws of the lower and of the upper limit of the rate."""
        yes = self.labels * self.rate if self.labels else 0
        positive, negative, extra = rng.gamma([yes, self.labels - yes, 1], size=(DRAWS, 3)).T
        return np.stack([positive, positive + extra]) / (positive + negative + extra)


def corrected_rate(rows: pd.DataFrame, seed: int) -> Json:
    """For the pairs of one condition. Exact pairs need no label."""
    strata = [Stratum.of(group) for _, group in rows[~rows.exact].groupby("stratum")]
    labelled = rows.key[rows.truth.notna()].nunique()
    if not all(stratum.labels for stratum in strata):
        return undefined("a stratum of the sample has no hand label yet", labelled=labelled)
    exact = int(rows.exact.sum())
    value = sum(stratum.size * stratum.rate for stratum in strata) / len(rows)
    low, high = rate_interval(strata, exact, seed)
    return estimate(
        value,
        min(low, value),
        max(high, value),
        labelled=labelled,
        labels_to_halve=_labels_to_halve(strata, exact, seed, high - low),
    )


def rate_interval(strata: list[Stratum], exact: int, seed: int) -> tuple[float, float]:
    rng = np.random.default_rng(seed)
    # The sentences are a sample too, so the strata's shares vary. One more pair, faithful for the
    # lower limit and fabricated for the upper, makes this Clopper-Pearson when all are labelled.
    sizes = [[1], [exact], *([stratum.size] for stratum in strata)]
    extra, _, *shares = rng.dirichlet(np.maximum(np.ravel(sizes), 1e-9), DRAWS).T
    limits = np.stack([np.zeros(DRAWS), extra])
    for weight, stratum in zip(shares, strata, strict=True):
        limits += weight * stratum.limits(rng)
    return float(np.quantile(limits[0], ALPHA / 2)), float(np.quantile(limits[1], 1 - ALPHA / 2))


def judge_accuracy(rows: pd.DataFrame, seed: int) -> Json:
    """Precision and recall of today's `fabricated` column, whichever judge the sample came from."""
    rows = rows[rows.judged & ~rows.exact].drop_duplicates("key")
    stratum_rates = rows.groupby("stratum").truth.mean()
    if stratum_rates.isna().any() or rows.empty:
        missing = undefined("a stratum of the sample has no hand label yet")
        return {"precision": missing, "recall": missing}
    rng = np.random.default_rng(seed)
    found = dict.fromkeys((False, True), 0.0)
    limits = {flagged: np.zeros((2, DRAWS)) for flagged in (False, True)}
    for (name, flagged), group in rows.groupby(["stratum", "fabricated"]):
        cell = Stratum.of(group)
        found[flagged] += cell.size * (cell.rate if cell.labels else stratum_rates[name])
        limits[flagged] += cell.size * cell.limits(rng)

    def ratio(value: float, whole: float, draws: NDArray[np.float64], reason: str) -> Json:
        if not whole:
            return undefined(reason)
        low, high = np.quantile(draws[0], ALPHA / 2), np.quantile(draws[1], 1 - ALPHA / 2)
        return estimate(value / whole, min(low, value / whole), max(high, value / whole))

    flags = int(rows.fabricated.sum())
    # Recall is lowest when the flagged are at their lower limit and the missed at their upper.
    recalls = limits[True] / np.maximum(limits[True] + limits[False][::-1], 1e-12)
    return {
        "precision": ratio(found[True], flags, limits[True] / max(flags, 1), "nothing is flagged"),
        "recall": ratio(found[True], sum(found.values()), recalls, "people found no fabrication"),
    }


def _labels_to_halve(strata: list[Stratum], exact: int, seed: int, width: float) -> int | None:
    """More labels needed if the shares found so far hold. None if only more sentences will do."""
    grown = strata
    while any(stratum.labels < stratum.distinct for stratum in grown):
        grown = [replace(s, labels=min(s.labels * 1.1, s.distinct)) for s in grown]
        low, high = rate_interval(grown, exact, seed)
        if high - low <= width / 2:
            return round(sum(s.labels for s in grown) - sum(s.labels for s in strata))
    return None
