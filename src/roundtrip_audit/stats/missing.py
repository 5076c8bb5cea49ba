"""Missing labels: weighting the pairs that the judge labelled to stand for the others."""

from math import sqrt

import pandas as pd

from roundtrip_audit.stats.design import Design

# Covariates known for every pair, each with its name and the least difference that matters.
TRAITS = {"chrf": ("chrF", 3), "cosine": ("cosine", 0.005), "extent": ("length", 3)}
CLEAR_P, CLEAR_Z = 0.001, 3.3  # the evidence needed to say that labels aren't missing at random
NEGLIGIBLE = 0.01  # of the pairs; so few only widen a rate's interval, whatever they are like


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
