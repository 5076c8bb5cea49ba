"""The shares of a condition's losses that are the tokenizer's, the search's and the decoder's."""

import pandas as pd

from roundtrip_audit.records import CAUSE_FIELDS, CAUSES, FABRICATIONS, TOKENIZER
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.shapes import Causes
from roundtrip_audit.stats.table import records

LISTED = ["id", "label", "original", "reconstruction", *CAUSE_FIELDS]


def causes(rows: pd.DataFrame) -> Causes:
    lost = rows[~rows.exact]
    if reason := _obstacle(rows, lost):
        return {"reason": reason, "shares": {}, "fabrications": []}
    fabricated = lost[lost.fabricated]
    groups = {"non-exact": lost, "fabricated": fabricated}
    groups |= {category: lost[lost.label == category] for category in FABRICATIONS}
    unwritable = lost[lost.cause == TOKENIZER]
    return {
        "reason": None,
        "shares": {
            name: {cause: share(group.cause == cause) for cause in CAUSES}
            for name, group in groups.items()
        },
        "changed_beyond_tokenizer": int((unwritable.reconstruction != unwritable.reachable).sum()),
        "fabrications": records(fabricated, LISTED),
    }


def _obstacle(rows: pd.DataFrame, lost: pd.DataFrame) -> str | None:
    if rows.noise.isna().all():  # every round trip of ours records it
        return "the pairs came from a file, with no decoder to ask"
    if lost.empty:
        return "every pair is exact"
    if lost.predates_causes.any():
        return "the round trip was made by an earlier version, which recorded none"
    return None if lost.cause.count() else "the codec has no `score` method"
