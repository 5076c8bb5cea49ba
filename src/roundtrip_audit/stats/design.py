"""The sampling design: each pair's document (its cluster), its weight, and missing labels.

Every estimate takes a `Design`, and none looks for documents or missing labels by itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, sqrt

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

ALPHA = 0.05
UNFAIR = "the labelled pairs are no fair sample"
Floats = NDArray[np.float64]

# Covariates known for every pair, each with its name and the least difference that matters.
TRAITS = {"chrf": ("chrF", 3), "cosine": ("cosine", 0.005), "extent": ("length", 3)}
CLEAR_P, CLEAR_Z = 0.001, 3.3  # the evidence needed to say that labels aren't missing at random
NEGLIGIBLE = 0.01  # of the pairs; so few only widen a rate's interval, whatever they are like


@dataclass(frozen=True)
class DesignEffect:
    """The design effect of weights and documents on one mean, against a simple random sample."""

    ratio: float = 1  # the mean's variance over that in a simple sample; at least 1
    documents: int | None = None  # None if the rows are taken as independent
    freedom: float = inf  # the degrees of freedom that the documents leave that variance
    rows: float = inf

    def efficiency(self, alpha: float = ALPHA) -> float:
        """One row's effective sample size, for an interval at confidence 1 - `alpha`.

        Korn and Graubard (1998), "Confidence intervals for proportions with small expected number
        of positive counts estimated from survey data".
        """
        quantiles = stdtrit([self.rows - 1, self.freedom], alpha / 2)
        return float((quantiles[0] / quantiles[1]) ** 2 / self.ratio)

    def p_value(self, z: float) -> float:
        """The two-sided p of a statistic that would be standard normal for a simple sample."""
        return float(2 * stdtr(self.freedom, -abs(z) / sqrt(self.ratio)))


class Design:
    """A table with a row for each pair, and how each row counts in an estimate.

    A row whose `document` is empty is a document by itself. Its weight is the number of pairs that
    it stands for, which is 0 if its label is missing.
    """

    unfair: str | None = None  # why the labelled rows can't stand for the others, if they can't

    def __init__(self, rows: pd.DataFrame, weight: ArrayLike = 1.0) -> None:
        self.rows, self.document = rows, rows["document"]
        self.weight = pd.Series(weight, rows.index, dtype=float)

    @cached_property
    def labelled(self) -> pd.DataFrame:
        return self.rows[self.weight > 0]

    @property
    def missing(self) -> int:
        return int((self.weight == 0).sum())

    def part(self, chosen: pd.Index | pd.Series) -> "Design":
        """The design of some of the rows, which keep the weights that they have in the whole."""
        return Design(self.rows.loc[chosen], self.weight[chosen])

    def effect(self, residuals: pd.Series) -> DesignEffect:
        """The design effect of weights and documents on a mean, from each row's residual."""
        weight, values = self.weight[residuals.index].to_numpy(), residuals.to_numpy(float)
        clustered = self.clustering(pd.Series(weight * values, residuals.index))
        if (weight == 1).all():
            return clustered
        # With few events, the heavy rows may hold none by luck. An exact copy never holds one.
        exact = self.rows.get("exact")
        varying = weight if exact is None else weight[~exact[residuals.index].to_numpy(bool)]
        unequal = max(_mean_weight(weight, weight * values**2), _mean_weight(varying, varying))
        return replace(clustered, ratio=clustered.ratio * unequal)

    def clustering(self, influence: pd.Series) -> DesignEffect:
        """The design effect of documents alone on an estimate, from each row's influence on it."""
        codes = self._codes[influence.index].to_numpy() if self._has_documents else np.empty(0)
        if not (codes >= 0).any() or len(codes) == 1:
            return DesignEffect()
        codes = pd.factorize(codes)[0]
        sizes, rows = np.bincount(codes), len(codes)
        if len(sizes) == 1:  # the other documents could be quite different
            return DesignEffect(1, 1, 1, rows)
        parts = influence.to_numpy(float) - influence.mean()
        # Bell and McCaffrey's (2002) variance holds up when a few documents have most of the rows.
        together = (np.bincount(codes, parts) ** 2 / (1 - sizes / rows)).sum()
        apart = parts @ parts * rows / (rows - 1)
        ratio = max(together / apart, 1) if apart > 1e-20 else 1
        # Satterthwaite's degrees of freedom, from each document's part in the variance.
        others = sizes @ (sizes - 1) / rows  # in a row's document, on average
        correlation = min((ratio - 1) / others, 1) if others else 0
        shares = sizes * (1 + (sizes - 1) * correlation)
        freedom = max(shares.sum() ** 2 / (shares @ shares) - 1, 1)
        return DesignEffect(float(ratio), len(sizes), float(freedom), rows)

    def groups(self) -> pd.Series:
        """For each row, the unit that a split into folds keeps whole: its document or sentence."""
        if not self.clustering(self.weight).documents:
            return self.rows.original
        by_sentence = self.document.groupby(self.rows.original).transform("first")
        return by_sentence.astype(object).fillna(self.rows.original)

    @cached_property
    def _has_documents(self) -> bool:
        return bool(self._codes.max() >= 0 and self._codes.nunique() > 1)

    @cached_property
    def _codes(self) -> pd.Series:
        """Each row's document as a number, which is negative for a row without a document."""
        codes = pd.factorize(self.document)[0]
        return pd.Series(np.where(codes < 0, -1 - np.arange(len(codes)), codes), self.rows.index)


def _mean_weight(weight: Floats, importance: Floats) -> float:
    return float(np.average(weight, weights=importance)) if importance.any() else 1


class Judged(Design):
    """The design of one condition's pairs, with inverse-probability weights for missing labels.

    An exact copy needs no judge, so only the other pairs are weighted, within each `length` bin.
    `kind` takes the place of `exact` for a table in which a row has two outputs.
    """

    def __init__(self, rows: pd.DataFrame, kind: pd.Series | None = None) -> None:
        super().__init__(rows, rows.judged)
        self.unknown = 0.0  # the share of the pairs that no labelled pair can stand for
        if rows.judged.all():
            return
        kind = rows.exact if kind is None else kind
        cell = rows.groupby([kind, rows.get("length", kind)], dropna=False).ngroup()
        labelled, of_kind = (rows.judged.groupby(by).transform("mean") for by in (cell, kind))
        # A small length bin may have no label by chance, and then the others stand for it.
        luck = (1 - of_kind) ** cell.map(cell.value_counts())
        unknown = (labelled == 0) & ((luck < CLEAR_P) | (of_kind == 0))
        reason = f"{unknown.sum():,} non-exact pairs are of lengths at which none has a label"
        if not rows.judged[~rows.exact].any():
            reason = "only exact copies have a label"
        elif unknown.mean() <= NEGLIGIBLE and (differences := _differences(rows, cell)):
            unknown, reason = ~rows.judged, differences
        self.unknown = float(unknown.mean())
        if self.unknown > NEGLIGIBLE:
            self.unfair = reason
            return
        weight = (1 / labelled).where(rows.judged, 0)
        scale = weight.groupby(kind).transform("mean")
        self.weight = (weight / scale).fillna(0)

    def within(self, chosen: pd.Index | pd.Series) -> "Judged":
        """The design of a group of the pairs, in which only the group's own labels count."""
        group = Judged(self.rows.loc[chosen])
        # A small group may be too small to show the bias that the whole condition has shown.
        if self.unfair and not group.unfair and group.missing > NEGLIGIBLE * len(group.rows):
            group.unfair, group.weight = self.unfair, self.weight[chosen]
        return group


def _differences(rows: pd.DataFrame, cell: pd.Series) -> str | None:
    """Describe how unlabelled pairs clearly differ from labelled ones in their cells, if they do.

    This is a stratified permutation test of each trait's mean, by its normal approximation.
    """
    for column, (name, least_gap) in TRAITS.items():
        if column not in rows:
            continue
        known = rows[rows[column].notna()]
        missing, groups = 1.0 - known.judged, cell[known.index]
        trait = known[column] - known[column].groupby(groups).transform("mean")
        share, size = (missing.groupby(groups).transform(how) for how in ("mean", "size"))
        balance = share * (1 - share) * size / (size - 1).clip(lower=1)
        if (variance := (balance * trait**2).sum()) < 1e-12:
            continue
        excess = (missing * trait).sum()
        if abs(excess) > max(CLEAR_Z * sqrt(variance), least_gap * balance.sum()):
            return f"the pairs without a label are {'higher' if excess > 0 else 'lower'} in {name}"
    return None
