"""Completeness, soundness and the explained information fraction, EIF."""

import numpy as np
import pandas as pd
from scipy.special import entr

from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import bootstrapped, resampled, share, undefined
from roundtrip_audit.stats.shapes import Estimate

NONE_RIGHT = "no item is right on the whole context"


def eif(completeness_error: float, soundness_error: float) -> float:
    if completeness_error >= 0.5:
        return 0.0
    error = completeness_error + soundness_error / (1 - completeness_error + soundness_error)
    return 0.0 if error >= 0.5 else float(1 - entr([error, 1 - error]).sum() / np.log(2))


def certificate(rows: pd.DataFrame, resamples: int, seed: int) -> Json:
    """A model's accuracy, completeness, soundness and EIF, from a row of outcomes for each item."""
    right, design = rows[rows.right_whole], Design(rows.assign(document=rows.context))
    errors = {
        "completeness_error": share(~right.right_merlin, design, NONE_RIGHT),
        "soundness_error": share(~right.abstains_morgana, design, NONE_RIGHT),
    }
    upper = (error["high"] or 0 for error in errors.values())
    return {
        "accuracy": share(rows.right_whole, design),
        "completeness": share(rows.right_merlin, design),
        "soundness": share(rows.abstains_morgana, design),
        "lenient_soundness": share(rows.abstains_morgana | rows.right_morgana, design),
        **errors,
        "eif": undefined(NONE_RIGHT) if right.empty else _eif_with_interval(right, resamples, seed),
        "eif_at_upper_errors": None if right.empty else eif(*upper),
    }


def _eif_with_interval(right: pd.DataFrame, resamples: int, seed: int) -> Estimate:
    tallies = pd.DataFrame({"c": ~right.right_merlin, "s": ~right.abstains_morgana, "items": 1})
    by_context = tallies.groupby(right.context).sum().to_numpy()
    draws = resampled(len(by_context), resamples, seed)
    totals = [by_context.sum(axis=0), *(drawn @ by_context for drawn in draws)]
    value, *replicates = (eif(c / items, s / items) for c, s, items in totals)
    return bootstrapped(value, replicates)
