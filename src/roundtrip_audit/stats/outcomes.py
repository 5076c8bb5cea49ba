"""Comparing scaffoldings' outcomes, from a table with a row for each request and scaffolding.

A row has `request`, `source`, `document`, `scaffolding`, `judged`, `output`, `hit`, `fabricated`,
`withheld`, `claims`, `unsupported`, `tokens`, `calls` and `changed`. The first scaffolding is the
bare one.
"""

import numpy as np
import pandas as pd

from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import Design, Judged
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.paired import paired_design, paired_difference
from roundtrip_audit.stats.rates import rate
from roundtrip_audit.stats.shapes import Estimate


def compare_scaffoldings(table: pd.DataFrame) -> dict[str, Json]:
    # Like an exact copy, a withheld output needs no judge.
    table = table.assign(exact=table.judged & (table.withheld | (table.output == table.source)))
    groups = {
        str(name): rows.set_index("request")
        for name, rows in table.groupby("scaffolding", sort=False)
    }
    bare = next(iter(groups.values()))
    return {
        name: _summary(Judged(rows)) | {"from_bare": None if rows is bare else _change(bare, rows)}
        for name, rows in groups.items()
    }


def claim_rate(rows: pd.DataFrame) -> Estimate:
    """The share of claims that are unsupported, clustered by document or else by source."""
    each = rows.loc[rows.index.repeat(rows.claims)]
    wrong = each.groupby(level=0).cumcount().to_numpy() < each.unsupported.to_numpy()
    documents = np.where(each.document.notna(), each.document, each.source)
    return share(pd.Series(wrong), Design(pd.DataFrame({"document": documents})), "no claims")


def _summary(design: Judged) -> Json:
    rows = design.rows
    return {
        "failed": design.missing,
        "hit": rate(rows.hit, design),
        "fabricated": rate(rows.fabricated, design),
        "fabricated_of_returned": share(rows.fabricated[~rows.withheld], design, "all withheld"),
        "by_claim": claim_rate(design.labelled),
        "withheld": share(rows.withheld, design),
        "changed": share(rows.changed, design),
        "tokens": float(rows.tokens.mean()) if rows.tokens.notna().all() else None,
        "calls": float(rows.calls.mean()),
    }


def _change(bare: pd.DataFrame, rows: pd.DataFrame) -> Json:
    design = paired_design(bare, rows)
    return {
        name: paired_difference(bare[name], rows[name], design) for name in ("hit", "fabricated")
    }
