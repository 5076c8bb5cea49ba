"""A logistic blend of gates. `features` has a column for each (gate, feature)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.shapes import Blend

FOLDS = 5
SHRINKAGE = 0.1  # scikit-learn's C, on standardised features; a study has few fabrications


def can_fit(design: Design) -> bool:
    groups, fabricated = design.groups(), design.rows.fabricated
    return all(groups[fabricated == side].nunique() >= FOLDS for side in (True, False))


def fit_logistic(
    features: pd.DataFrame, truth: ArrayLike, shrinkage: float, weights: ArrayLike | None = None
) -> tuple[pd.Series, float]:
    """The slopes and intercept, fitted on standardised features and given on their own scale."""
    from sklearn.linear_model import LogisticRegression

    centre, spread = features.mean(), features.std(ddof=0).where(lambda s: s > 1e-9, np.inf)
    model = LogisticRegression(C=shrinkage, max_iter=1000)
    model.fit(((features - centre) / spread).to_numpy(), truth, weights)
    slopes = model.coef_[0] / spread
    return slopes, float(model.intercept_[0] - slopes @ centre)


def fit_blend(features: pd.DataFrame, fabricated: pd.Series) -> Blend:
    slopes, intercept = fit_logistic(features, fabricated, SHRINKAGE)
    weights: dict[str, dict[str, float]] = {}
    for (gate, feature), slope in slopes.items():
        weights.setdefault(gate, {})[feature] = float(slope)
    return {"weights": weights, "intercept": intercept}


def apply_blend(blend: Blend, features: pd.DataFrame) -> pd.Series:
    """Each row's probability of fabrication, which is missing if one of its features is."""
    slopes = {(g, f): slope for g, gate in blend["weights"].items() for f, slope in gate.items()}
    used = features.reindex(columns=list(slopes)).to_numpy(float)
    return pd.Series(expit(used @ list(slopes.values()) + blend["intercept"]), features.index)


def cross_validated(features: pd.DataFrame, design: Design, seed: int) -> pd.Series:
    """Each row's score from a blend that saw no row of its sentence or its document."""
    rows, fold = design.rows, folds_of(design, FOLDS, seed)
    parts = [
        apply_blend(fit_blend(features[fold != k], rows.fabricated[fold != k]), features[fold == k])
        for k in range(FOLDS)
    ]
    return pd.concat(parts).loc[rows.index]


def folds_of(design: Design, folds: int, seed: int) -> pd.Series:
    """Assign rows to folds by document or sentence, spreading the fabricating ones evenly."""
    groups = design.groups()
    fabricating = design.rows.fabricated.groupby(groups).any()
    shuffled = fabricating.iloc[np.random.default_rng(seed).permutation(len(fabricating))]
    order = shuffled.sort_values(ascending=False, kind="stable").index
    return groups.map(pd.Series(np.arange(len(order)) % folds, order))
