"""Rates and shares corrected for judge error, from hand labels on a stratified sample.

This is double sampling (Tenenbein, 1970): a rate is the sum, over the sample's strata, of each
stratum's share of the pairs times the share that people call fabricated in it. Its interval stays
open when no fabrication is found, where a normal approximation collapses to [0, 0].

The tables here have one row a pair, with `key`, `exact`, `stratum`, and `truth`: 1, 0, 0.5 where
people are split, or NaN where the pair is not a labelled member of the sample. `unsure` marks the
members that nobody could decide or that were skipped. They are no random pairs, so each limit
supposes the worst of them. `stratum_rate` is the mean truth of the pair's stratum in its condition.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from roundtrip_audit.records import FABRICATIONS, FEWEST_LABELS
from roundtrip_audit.stats.design import ALPHA, Design, Floats
from roundtrip_audit.stats.intervals import around, difference, spanning, undefined
from roundtrip_audit.stats.shapes import Estimate, Estimates

DRAWS = 10_000
ENOUGH_FOR_BETA = 40  # labels; with fewer, the Beta approximation's coverage is too low
FEWEST_FOUND = 5


class HandSample(Design):
    """The hand sample's design. A label stands for its stratum, and an exact copy for itself."""

    def __init__(self, rows: pd.DataFrame) -> None:
        known = rows.truth.notna()
        inclusion = known.groupby(rows.stratum).transform("mean")
        super().__init__(rows, (1 / inclusion).where(known, 0).mask(rows.exact, 1))
        self.unfair = _unlabelled_stratum(rows)

    def imputed(self, truth: float) -> "HandSample":
        """The sample as if people had given this truth to each unsure pair."""
        rows = self.rows
        return HandSample(rows.assign(truth=rows.truth.mask(rows.unsure, truth), unsure=False))

    def efficiency(self, alpha: float = ALPHA) -> float:
        """One pair's effective sample size in the corrected rate, given clustering by document."""
        rows = self.rows
        expected = rows.groupby("stratum").truth.transform("mean").fillna(rows.stratum_rate)
        influence = expected + self.weight * (rows.truth - expected).fillna(0)
        return self.clustering(influence.mask(rows.exact, 0)).efficiency(alpha)


def in_halves(design: Design) -> Design:
    """The labelled rows with a boolean `by_people`. A split vote becomes two half-weight rows.

    The new rows are numbered afresh, and `row` has each one's place in the old table.
    """
    rows = design.labelled.assign(row=design.labelled.index, weight=design.weight)
    sides = (
        rows.assign(by_people=side, weight=rows.weight * abs(1 - side - rows.truth))
        for side in (False, True)
    )
    both = pd.concat(sides).query("weight > 0").sort_index(kind="stable").reset_index(drop=True)
    return Design(both, both.weight)


@dataclass(frozen=True)
class Stratum:
    size: float  # pairs
    distinct: int
    labels: float  # Kish's effective number, since a repeated pair counts for more
    rate: float  # among the labelled; with no labels, `stratum_rate`, which no limit uses

    @classmethod
    def of(cls, rows: pd.DataFrame, efficiency: float = 1) -> "Stratum":
        """The stratum at its effective size, if each pair counts as `efficiency` of a pair."""
        size, labelled = len(rows) * efficiency, rows[rows.truth.notna()]
        if labelled.empty:
            return cls(size, rows.key.nunique(), 0, rows.stratum_rate.iloc[0])
        repeats = labelled.key.value_counts().to_numpy()
        labels = repeats.sum() ** 2 / (repeats**2).sum()
        return cls(size, rows.key.nunique(), labels * efficiency, labelled.truth.mean())

    def limits(self, rng: np.random.Generator) -> Floats:
        """(2, DRAWS): draws of the lower and of the upper Clopper-Pearson limit of the rate."""
        yes = self.labels * self.rate
        positive, negative, extra = rng.gamma([yes, self.labels - yes, 1], size=(DRAWS, 3)).T
        return np.stack([positive, positive + extra]) / (positive + negative + extra)


def strata_of(rows: pd.DataFrame, efficiency: float = 1) -> list[Stratum]:
    return [Stratum.of(group, efficiency) for _, group in rows[~rows.exact].groupby("stratum")]


def _unlabelled_stratum(rows: pd.DataFrame) -> str | None:
    """The reason why these pairs can't be corrected, if one of their strata has no label."""
    for name, group in rows[~rows.exact].groupby("stratum"):
        if group.truth.isna().all():
            return (
                f"too few hand labels: none is in the group '{name}', which has {len(group)} of "
                "these pairs; label the rest of the sample, or raise `hand_sample`"
            )
    return None


def corrected_rate(sample: HandSample, seed: int, alpha: float = ALPHA) -> Estimate:
    """The fabrication rate by hand labels, in any subset chosen without looking at those labels."""
    rows = sample.rows
    strata, labelled = strata_of(rows), rows.key[rows.truth.notna()].nunique()
    if rows.empty or any(np.isnan(stratum.rate) for stratum in strata):
        reason = _unlabelled_stratum(rows[rows.stratum_rate.isna()])
        return undefined(reason or "no pairs", labelled=labelled)
    if labelled < min(FEWEST_LABELS, rows.key[~rows.exact & ~rows.unsure].nunique()):
        reason = f"{labelled} of these pairs have one, and {FEWEST_LABELS} would do"
        return undefined(f"too few hand labels: {reason}", labelled=labelled)
    value = sum(stratum.size * stratum.rate for stratum in strata) / len(rows)

    def limits(sample: HandSample) -> tuple[float, float]:
        efficiency = sample.efficiency(alpha)
        strata = strata_of(sample.rows, efficiency)
        return rate_interval(strata, rows.exact.sum() * efficiency, seed, alpha)

    if rows.unsure.any():
        low, high = limits(sample.imputed(0))[0], limits(sample.imputed(1))[1]
    else:
        low, high = limits(sample)
    return around(value, low, high, labelled=labelled)


def corrected_difference(
    first: HandSample, second: HandSample, seed: int, alpha: float = ALPHA
) -> Estimate:
    """The second condition's corrected rate less the first's, on the sentences that both have.

    A pair that both share cancels whatever its label, so it is treated like an exact one.
    """
    one, two = (sample.rows.set_index("sentence") for sample in (first, second))
    one, two = one.align(two, "inner", axis=0)
    differs = one.key != two.key
    first, second = (
        HandSample(rows.assign(exact=rows.exact | ~differs, truth=rows.truth.where(differs)))
        for rows in (one, two)
    )
    return rate_difference(first, second, seed, alpha)


def rate_difference(
    first: HandSample, second: HandSample, seed: int, alpha: float = ALPHA
) -> Estimate:
    """The corrected rate of the second set of pairs, less that of the first."""
    found = difference(corrected_rate(first, seed, alpha), corrected_rate(second, seed, alpha))
    if found["value"] is None or not (first.rows.unsure.any() or second.rows.unsure.any()):
        return found
    lowest = rate_difference(first.imputed(1), second.imputed(0), seed, alpha)
    highest = rate_difference(first.imputed(0), second.imputed(1), seed, alpha)
    return spanning(found, lowest, highest)


def rate_interval(
    strata: list[Stratum], exact: float, seed: int, alpha: float = ALPHA
) -> tuple[float, float]:
    if sum(stratum.labels for stratum in strata) >= ENOUGH_FOR_BETA:
        lower = _beta_limit(strata, exact, 0.25, alpha / 2)
        return lower, _beta_limit(strata, exact, 0.75, 1 - alpha / 2)
    # Melded Clopper-Pearson limits (Fay, Proschan and Brittain, 2015). The sentences are a sample
    # too, so the strata's shares vary. One more pair, faithful for the lower limit and fabricated
    # for the upper, makes this Clopper-Pearson when all are labelled.
    rng = np.random.default_rng(seed)
    sizes = [1, exact, *(stratum.size for stratum in strata)]
    extra, _, *shares = rng.dirichlet(np.maximum(sizes, 1e-9), DRAWS).T
    limits = np.stack([np.zeros(DRAWS), extra])
    for weight, stratum in zip(shares, strata, strict=True):
        limits += weight * stratum.limits(rng)
    return float(np.quantile(limits[0], alpha / 2)), float(np.quantile(limits[1], 1 - alpha / 2))


def _beta_limit(strata: list[Stratum], exact: float, leaning: float, level: float) -> float:
    """A quantile of the Beta distribution that has the rate's posterior mean and variance.

    The prior is one label in all, shared among the strata by size, with mean `leaning`.
    """
    size, labels, rate = np.array([(s.size, s.labels, s.rate) for s in strata]).T
    pairs, prior = size.sum() + exact, size / size.sum()
    mean = (labels * rate + leaning * prior) / (labels + prior)
    variance, share = mean * (1 - mean) / (labels + prior + 1), size / pairs
    centre = share @ mean
    of_shares = (share @ (mean**2 + variance * (1 - share)) - centre**2) / (pairs + 1)
    strength = centre * (1 - centre) / (share**2 @ variance + of_shares) - 1
    limit = betaincinv(centre * strength, (1 - centre) * strength, level)
    return float(limit if rate.any() or level > 0.5 else 0)


def expected_width(strata: list[Stratum], exact: float, seed: int) -> float:
    low, high = rate_interval(strata, exact, seed)
    return high - low


def labels_to_halve(sample: HandSample, seed: int) -> int | None:
    """How many more hand labels would halve the interval, or None if it takes more sentences."""
    grown = strata = strata_of(sample.rows)
    exact, efficiency = int(sample.rows.exact.sum()), sample.efficiency()
    now = expected_width(strata_of(sample.rows, efficiency), exact * efficiency, seed)
    # More labels take nothing from the part of the variance that lies between documents.
    if (room := 1 / 4 - 1 + (expected_width(strata, exact, seed) / now) ** 2) <= 0:
        return None
    while any(stratum.labels < stratum.distinct for stratum in grown):
        grown = [replace(s, labels=min(max(s.labels * 1.1, 1), s.distinct)) for s in grown]
        if expected_width(grown, exact, seed) <= now * room**0.5:
            return round(sum(s.labels for s in grown) - sum(s.labels for s in strata))
    return None


def judge_accuracy(sample: HandSample, seed: int) -> Estimates:
    """The current judge's precision and recall, even if another judge stratified the sample."""
    rows = sample.rows[sample.rows.judged & ~sample.rows.exact].drop_duplicates("key")
    sample = HandSample(rows.assign(stratum_rate=rows.groupby("stratum").truth.transform("mean")))
    if reason := "no judged pairs" if rows.empty else sample.unfair:
        return dict.fromkeys(("precision", "recall"), undefined(reason))
    cells = list(sample.rows.groupby(["stratum", "fabricated"]))
    least, most = sample.imputed(0).rows, sample.imputed(1).rows
    found = {False: 0.0, True: 0.0}  # the fabrications, by whether they are flagged
    for (_, flagged), group in cells:
        found[flagged] += len(group) * Stratum.of(group).rate

    def limits(influence: pd.Series) -> Floats:
        """(unflagged or flagged, lower or upper, DRAWS): the fabrications among those pairs."""
        rng, drawn = np.random.default_rng(seed), np.zeros((2, 2, DRAWS))
        efficiency = sample.clustering((sample.weight * influence).dropna()).efficiency()
        for (_, flagged), group in cells:
            draws = Stratum.of(least.loc[group.index], efficiency).limits(rng)
            if group.unsure.any():
                draws[1] = Stratum.of(most.loc[group.index], efficiency).limits(rng)[1]
            drawn[int(flagged)] += len(group) * draws
        return drawn

    def ratio(whole: float, draws: Floats) -> Estimate:
        low, high = np.quantile(draws[0], ALPHA / 2), np.quantile(draws[1], 1 - ALPHA / 2)
        return around(found[True] / whole, low, high)

    precision, recall = undefined("nothing is flagged"), undefined("people found no fabrication")
    if flags := int(rows.fabricated.sum()):
        influence = rows.truth[rows.fabricated] - found[True] / flags
        precision = ratio(flags, limits(influence)[1] / flags)
    if real := sum(found.values()):
        influence = rows.truth * (rows.fabricated - found[True] / real)
        missed, caught = limits(influence[rows.truth > 0])
        # Recall is lowest when the flagged are at their lower limit and the missed at their upper.
        recall = ratio(real, caught / np.maximum(caught + missed[::-1], 1e-12))
    passed = rows.truth[~rows.fabricated]
    if found[True] and not passed.sum() and passed.isna().any():
        reason = (
            f"no miss was sampled, in {passed.count()} of the {len(passed)} unflagged non-exact "
            f"pairs; recall could be as low as {recall['low']:.0%}"
        )
        recall |= {"value": None, "reason": reason}
    return {"precision": precision, "recall": recall}


def unsure_share(sample: HandSample) -> float:
    """The share of the pairs that people would be unsure of."""
    rows = sample.rows
    reached = rows[rows.unsure | rows.truth.notna()]
    in_stratum = rows.stratum.map(reached.groupby("stratum").unsure.mean())
    return float(in_stratum.astype(float).fillna(0).mean())  # with no rows, `map` gives text


def corrected_share(
    sample: HandSample,
    part: pd.Series,
    whole: pd.Series,
    seed: int,
    of: str = "fabrications",
    within: pd.Series | None = None,
) -> Estimate:
    """The corrected share that `part` is of `whole`, each of which gives every row a count.

    `within` marks the rows that would be in the part, where that does not depend on their label.
    """
    found = _share(sample, part, whole, seed, of)
    if found["value"] is None or not (unsure := sample.rows.unsure).any():
        return found
    inside, outside = (1, 1) if within is None else (1.0 * within, 1.0 - within)
    sample = sample.imputed(0)
    lowest = _share(sample, part.mask(unsure, 0), whole.mask(unsure, outside), seed, of)
    highest = _share(sample, part.mask(unsure, inside), whole.mask(unsure, inside), seed, of)
    return spanning(found, lowest, highest)


def _share(sample: HandSample, part: pd.Series, whole: pd.Series, seed: int, of: str) -> Estimate:
    if sample.unfair:
        return undefined(sample.unfair)
    rows, weights = sample.rows, sample.weight[sample.labelled.index]
    counts = pd.DataFrame({"part": part, "rest": whole - part}).loc[weights.index].astype(float)
    # The rows of one pair are one observation.
    by_key = counts.assign(weight=weights).groupby(rows.key)
    by_pair = by_key.agg({"part": "mean", "rest": "mean", "weight": "sum"})
    found, pairs = float(by_pair.part.sum() + by_pair.rest.sum()), rows.key.nunique()
    if len(by_pair) < pairs and found < FEWEST_FOUND:
        needed = ceil(len(by_pair) * 2 * FEWEST_FOUND / max(found, 0.5))
        enough = f"about {needed} would find {2 * FEWEST_FOUND}"
        would_do = enough if needed < pairs else f"label all {pairs}"
        held = f"{len(by_pair)} of these pairs hold {found:g} {of}"
        return undefined(f"too few hand labels: {held}; {would_do}")
    if not found:
        return undefined(f"people found no {of}")
    sides = by_pair.part, by_pair.part + by_pair.rest
    mean_part, mean_whole = (np.average(side, weights=by_pair.weight) for side in sides)
    influence = weights * (part - whole * mean_part / mean_whole)
    efficiency = sample.clustering(influence[whole > 0].dropna()).efficiency()

    # Each side is a weighted sum of Poisson counts. Its upper limit has one more at the greatest
    # weight (Fay and Feuer, 1997), since what the sample lacks may be just what the judge misses.
    rng, sums = np.random.default_rng(seed), by_pair.groupby("weight").sum() * efficiency
    inside, outside = (
        rng.gamma(sums[side], size=(DRAWS, len(sums))) @ sums.index.to_numpy() for side in sums
    )
    unseen = rng.exponential(sums.index.max(), DRAWS)
    total = inside + outside + unseen
    low = np.quantile(inside / total, ALPHA / 2)
    high = np.quantile(1 - outside / total, 1 - ALPHA / 2)
    return around(mean_part / mean_whole, low, high, found=found)


def corrected_category(sample: HandSample, categories: Sequence[str], seed: int) -> Estimate:
    """The share of fabrications that is in these categories, by the hand labels."""
    rows = sample.rows[~sample.rows.exact]
    part, whole = (rows[list(names)].sum(axis="columns") for names in (categories, FABRICATIONS))
    return corrected_share(HandSample(rows), part, whole, seed)


def could_be_commonest(shares: Estimates) -> list[str]:
    """The categories whose interval overlaps that of the largest share, the largest first."""
    ranked = sorted(shares, key=lambda name: -(shares[name]["value"] or 0))
    return [
        name for name in ranked if (shares[name]["high"] or 0) >= (shares[ranked[0]]["low"] or 0)
    ]
