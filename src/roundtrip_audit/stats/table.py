"""The table that the statistics read: one row a pair, with its verdict."""

from collections.abc import Sequence

import pandas as pd

from roundtrip_audit.records import Condition, Json

OTHER_LENGTHS = "other"


def bin_name(low: int, high: int) -> str:
    return f"{low}-{high}"


def with_length_bins(table: pd.DataFrame, bins: Sequence[Sequence[int]]) -> pd.DataFrame:
    names = [bin_name(*edges) for edges in bins]
    length = pd.Series(OTHER_LENGTHS, table.index).where(table.tokens.notna())
    for name, (low, high) in zip(names, bins, strict=True):
        length[table.tokens.astype(float).between(low, high)] = name
    return table.assign(length=pd.Categorical(length, [*names, OTHER_LENGTHS]))


def records(rows: pd.DataFrame, columns: Sequence[str]) -> list[Json]:
    """These columns of each row as a dict, with None for a gap."""
    shown = rows[list(columns)].astype(object)
    return shown.where(shown.notna(), None).to_dict("records")


def conditions(table: pd.DataFrame) -> list[Condition]:
    rows = table.drop_duplicates("condition")
    return list(map(Condition.of, records(rows, list(rows))))
