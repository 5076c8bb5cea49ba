"""A run's pairs and labels, read as one table, and the pairs that two such tables share."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import pandas as pd
import regex

from roundtrip_audit.analysis.causes import with_revised_causes
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import FABRICATIONS, Json, digest
from roundtrip_audit.stats.table import with_length_bins
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.text.diff import UNSPACED

VERDICT = ["label", "subcategory", "score", "reason", "words"]
NUMERIC = ("cosine", "chrf", "tokens", "output_tokens", "unknown_tokens", "noise", "score")
WORD = regex.compile(rf"(?=[{UNSPACED}])\X\p{{P}}*|[^\s{UNSPACED}]+")


def read_labelled(layout: Layout, bins: Sequence[Sequence[int]]) -> tuple[pd.DataFrame, Json]:
    """A table with a row for each pair and its verdict, and the description of the judge.

    A pair's `extent` is its original's length: in tokens, or in words if no pair has a count.
    """
    pairs, labels = read_artifact(layout.pairs, "pairs"), read_artifact(layout.labels, "labels")
    if [row["key"] for row in pairs["rows"]] != [row["key"] for row in labels["rows"]]:
        raise AuditError("The labels are for other pairs than these; run the judge again")
    table = pd.DataFrame(pairs["rows"]).join(pd.DataFrame(labels["rows"], columns=VERDICT))
    table = table.astype(dict.fromkeys(NUMERIC, float) | {"parting_rank": "Int64"})
    extent = table.tokens if table.tokens.count() else table.original.map(_count_words)
    table = with_revised_causes(with_flags(table, labels["judge"])).assign(extent=extent)
    return with_length_bins(table, bins), labels["judge"]


def with_flags(table: pd.DataFrame, judge: Json) -> pd.DataFrame:
    """Add whether each pair is `judged`, is labelled as `fabricated`, and `taught` the judge."""
    judged, taught = table.label.notna(), table.key.isin(judge.get("taught_on", ()))
    return table.assign(judged=judged, fabricated=table.label.isin(FABRICATIONS), taught=taught)


def _count_words(text: str) -> int:
    return len(text.split() if text.isascii() and text.isprintable() else WORD.findall(text))


def read_finished(layout: Layout) -> tuple[pd.DataFrame, Any]:
    """The table of `read_labelled`, and the results that were computed from it."""
    results = read_artifact(layout.results, "results")
    table, judge = read_labelled(layout, results["run"]["length_bins"])
    if not are_current(results, layout, table, judge):
        raise AuditError(
            f"{layout.results} was computed from other pairs or labels than the folder now holds; "
            "run the study to its end"
        )
    return table, results


def labelled_digest(layout: Layout) -> str:
    """A digest of the pairs and the labels, without the carriage returns that git may add."""
    contents = (file.read_bytes().replace(b"\r", b"") for file in (layout.pairs, layout.labels))
    return digest([sha256(content).hexdigest() for content in contents])


def are_current(results: Json, layout: Layout, table: pd.DataFrame, judge: Json) -> bool:
    """Whether the results were computed from this folder's pairs and labels, as they are now."""
    if results["computed_from"]:
        return bool(results["computed_from"] == labelled_digest(layout))
    # An earlier release recorded no digest, so its judge and counts have to do.
    stored = {
        name: [c["pairs"], c["failed"], *(c["by_category"][f]["count"] for f in FABRICATIONS)]
        for name, c in results["conditions"].items()
    }
    counted = {
        name: [len(labels), labels.isna().sum(), *((labels == f).sum() for f in FABRICATIONS)]
        for name, labels in table.groupby("condition").label
    }
    return (results["judge"], stored) == (judge, counted)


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
