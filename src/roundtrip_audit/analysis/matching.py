"""Finding the same pair in two runs, wherever it stands in their files."""

from collections.abc import Sequence

import pandas as pd


def matched(old: pd.DataFrame, new: pd.DataFrame, ways: Sequence[list[str]]) -> pd.Series:
    """For each row of `new` that has a counterpart, in their order, that row's index in `old`.

    Each of `ways` lists the columns that must be equal, and is tried on the rows that are left.
    """
    old, new = map(_without_row_numbers, (old, new))
    found = pd.Series(dtype=int)
    for columns in ways:
        sides = (rows[columns].dropna() for rows in (old.drop(found), new.drop(found.index)))
        one, two = (
            rows.assign(repeat=rows.groupby(columns).cumcount(), row=rows.index) for rows in sides
        )
        both = one.merge(two, on=[*columns, "repeat"])
        found = pd.concat([found, both.row_x.set_axis(both.row_y)])
    return found.sort_index().astype(int)


def _without_row_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """The pairs of a file without an `id` column are numbered, which says nothing of a pair."""
    numbered = rows.id.tolist() == list(map(str, range(1, len(rows) + 1)))
    return rows.assign(id=rows.id.astype(object).mask(pd.Series(numbered, rows.index)))
