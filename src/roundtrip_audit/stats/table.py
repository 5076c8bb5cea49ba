"""The table that the statistics read: one row a pair, with its verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from roundtrip_audit.records import Condition, Json

OTHER_LENGTHS = "other"


def bin_name(low: int, high: int) -> str:
    return f"{low}-{high}"


def with_length_bins(table: pd.DataFrame, bins: Sequence[Sequence[int]]) -> pd.DataFrame:
    """Add `length`, the bin that holds each row's `extent`, which is in tokens or in words."""
    names = [bin_name(*edges) for edges in bins]
    length = pd.Series(OTHER_LENGTHS, table.index).where(table.extent.notna())
    for name, (low, high) in zip(names, bins, strict=True):
        length[table.extent.astype(float).between(low, high)] = name
    return table.assign(length=pd.Categorical(length, [*names, OTHER_LENGTHS]))


def own_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The pairs file's other columns, as text under their own headings."""
    return pd.DataFrame([cells or {} for cells in table.own_columns], table.index).fillna("")


def with_substituted(table: pd.DataFrame, rows: Mapping[str, Sequence[int]]) -> pd.DataFrame:
    """Add `substituted`, given the rows that changed a name and those that changed another word."""
    found = {row: what for what, numbers in rows.items() for row in numbers}
    return table.assign(substituted=pd.Series(found, dtype=object))


def cells_of(table: pd.DataFrame) -> list[list[Any]]:
    """The table's rows as lists, with None for a gap."""
    return np.where(table.isna(), np.array(None), table.to_numpy(object)).tolist()


def records(rows: pd.DataFrame, columns: Sequence[str]) -> list[Json]:
    return [dict(zip(columns, row, strict=True)) for row in cells_of(rows[list(columns)])]


def conditions(table: pd.DataFrame) -> list[Condition]:
    rows = table.drop_duplicates("condition")
    return list(map(Condition.of, records(rows, list(rows))))
