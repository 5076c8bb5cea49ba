"""The table of scaffoldings, from one row for each request and scaffolding.

A row has `request`, `source`, `scaffolding`, `judged`, `hit`, `fabricated`, `withheld`, `claims`,
`unsupported`, `tokens`, `calls` and `changed`. The first scaffolding is the bare one.
"""

import pandas as pd

from roundtrip_audit.records import Json
from roundtrip_audit.stats.intervals import bootstrapped, proportion, resampled, share
from roundtrip_audit.stats.paired import paired_difference
from roundtrip_audit.stats.shapes import Estimate


def compare_scaffoldings(table: pd.DataFrame, resamples: int, seed: int) -> dict[str, Json]:
    groups = {
        str(name): rows.set_index("request")
        for name, rows in table.groupby("scaffolding", sort=False)
    }
    bare = next(iter(groups.values()))
    return {
        name: _summary(rows, resamples, seed)
        | {"from_bare": None if rows is bare else _change(bare, rows)}
        for name, rows in groups.items()
    }


def claim_rate(rows: pd.DataFrame, resamples: int, seed: int) -> Estimate:
    """The share of claims unsupported. The interval resamples sources, whose claims go together."""
    made, wrong = rows.groupby("source")[["claims", "unsupported"]].sum().to_numpy().T
    plain = proportion(wrong.sum(), made.sum(), "no claims")
    if plain["count"] in (0, plain["total"]):  # no resample would differ
        return plain
    draws = resampled(len(made), resamples, seed)
    replicates = [drawn @ wrong / total for drawn in draws if (total := drawn @ made)]
    count, total = plain["count"], plain["total"]
    return bootstrapped(count / total, replicates, count=count, total=total)


def _summary(rows: pd.DataFrame, resamples: int, seed: int) -> Json:
    judged = rows[rows.judged]
    return {
        "failed": len(rows) - len(judged),
        "hit": share(judged.hit),
        "fabricated": share(judged.fabricated),
        "fabricated_of_returned": share(judged.fabricated[~judged.withheld], "all withheld"),
        "by_claim": claim_rate(judged, resamples, seed),
        "withheld": share(judged.withheld),
        "changed": share(judged.changed),
        "tokens": float(rows.tokens.mean()) if rows.tokens.notna().all() else None,
        "calls": float(rows.calls.mean()),
    }


def _change(bare: pd.DataFrame, rows: pd.DataFrame) -> Json:
    before, after = bare[bare.judged].align(rows[rows.judged], join="inner", axis="index")
    return {name: paired_difference(before[name], after[name]) for name in ("hit", "fabricated")}
