"""What the explorer in report.html knows of each pair."""

from collections.abc import Sequence

import pandas as pd

from roundtrip_audit.files.spreadsheet import FORMULA
from roundtrip_audit.records import CAUSE_FIELDS, Json
from roundtrip_audit.report.facets import CAUSE_TITLES, Facet
from roundtrip_audit.stats.table import records
from roundtrip_audit.text.diff import INVISIBLE, word_diff

COLUMNS = [
    *"id sentence condition label subcategory reason words score cosine chrf tokens".split(),
    *CAUSE_FIELDS,
]


def explorer_data(table: pd.DataFrame, facets: Sequence[Facet]) -> Json:
    columns = [name for name in COLUMNS if table[name].notna().any()]
    texts = zip(table.original, table.reconstruction, strict=True)
    return {
        "columns": columns,
        "rows": [list(row.values()) for row in records(table, columns)],
        "texts": [_texts(*pair) for pair in texts],
        "facets": [_coded(facet) for facet in facets],
        "causes": CAUSE_TITLES,
        "formula": FORMULA.pattern,
    }


def _texts(original: str, reconstruction: str) -> list[object]:
    """The diff, and then the texts themselves if it spells out any of their characters."""
    diff = [change[0] + words for change, words in word_diff(original, reconstruction)]
    altered = INVISIBLE.search(original + reconstruction)
    return [diff, original, reconstruction] if altered else [diff]


def _coded(facet: Facet) -> Json:
    """A facet for the page: its few distinct lists of values, and each pair's list by number."""
    lists: dict[tuple[str, ...], int] = {}
    codes = [lists.setdefault(tuple(values), len(lists)) for values in facet.values]
    named = {"name": facet.name, "title": facet.title, "common": facet.common}
    return named | {"lists": list(lists), "codes": codes}
