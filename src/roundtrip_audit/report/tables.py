"""The results as flat tables, for CSV files and for the Python API."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from roundtrip_audit.readers import pairs as pair_files
from roundtrip_audit.readers.rows import plain_heading
from roundtrip_audit.readers.spreadsheet import write_csv
from roundtrip_audit.records import Json
from roundtrip_audit.stats.shapes import ConditionResult, Results
from roundtrip_audit.stats.table import cells_of, own_columns

PAIR_COLUMNS = [
    *("id", "condition", "original", "reconstruction", "exact", "label", "score", "reason"),
    *("cosine", "chrf", "tokens", "length", "key", "subcategory", "words", "language", "document"),
    "substituted",
]
# Under any of these, a user's column would be taken for ours, by a person or when it is read back.
RESERVED = {
    *PAIR_COLUMNS,
    *pair_files.PAIR_COLUMNS.optional,
    *pair_files.PAIR_COLUMNS.optional["strategy"],
}
SUMMARY = "pairs failed rate corrected reweighted exact mean_cosine entity_or_number".split()
NOT_FLAT = ("risk", "blend", "members", "among")


def pair_table(table: pd.DataFrame) -> pd.DataFrame:
    """Our columns, then the user's."""
    return table.reindex(columns=PAIR_COLUMNS).join(renamed(own_columns(table)))


def renamed(theirs: pd.DataFrame, reserved: Collection[str] = RESERVED) -> pd.DataFrame:
    """The user's columns. A heading of theirs that we use too gains `your_`."""
    shown = {}
    for heading, cells in theirs.items():
        name = heading
        while (
            plain_heading(name) in reserved or name in shown or (name != heading and name in theirs)
        ):
            name = f"your_{name}"
        shown[name] = cells
    return pd.DataFrame(shown, theirs.index)


def flat_tables(results: Results) -> dict[str, pd.DataFrame]:
    def rows(section: Callable[[ConditionResult], Any], *columns: str) -> pd.DataFrame:
        """One table of every condition's section. `columns` name its levels of keys, if any."""
        conditions = {name: section(result) for name, result in results["conditions"].items()}
        return _flat(_unnested(conditions, "condition", *columns))

    def corrected(result: ConditionResult) -> Json:
        return dict(result["corrected_findings"] or {})

    return {
        "rates": rows(lambda c: {key: dict(c)[key] for key in SUMMARY}),
        "by_length": rows(lambda c: c["by_length"], "length"),
        "by_column": rows(lambda c: c["by_column"], "column", "group"),
        "by_category": rows(lambda c: c["by_category"], "category"),
        "by_subcategory": rows(lambda c: c["by_subcategory"], "category", "subcategory"),
        "by_substituted": rows(lambda c: c["by_substituted"], "substituted"),
        "definitions": rows(lambda c: c["definitions"], "input", "definition"),
        **word_tables(results),
        "causes": rows(lambda c: c["causes"]["shares"], "pairs", "cause"),
        # convert_dtypes keeps ranks whole beside gaps.
        "partings": rows(lambda c: c["causes"]["fabrications"]).convert_dtypes(),
        "corrected_by_length": rows(lambda c: corrected(c).get("by_length"), "length"),
        "corrected_by_category": rows(lambda c: corrected(c).get("by_category"), "category"),
        "disputed": _flat(results["hand_labels"]["disputed"] + results["hand_labels"]["settled"]),
        "by_input_kind": rows(lambda c: c["input_kinds"], "kind"),
        "comparisons": _flat(results["comparisons"]),
        "cosine_bins": rows(lambda c: c["cosine_gate"]["bins"]),
        "cosine_thresholds": rows(lambda c: c["cosine_gate"]["thresholds"]),
        "scores": rows(lambda c: c["scores"], "score"),
        "recommended": rows(lambda c: c["recommended"], "track"),
        "predictions": _flat(results["predictions"]["rows"]),
    }


def word_tables(results: Results) -> dict[str, pd.DataFrame]:
    losses, substitutions = [], []
    for name, result in results["conditions"].items():
        if found := result["words"]:
            here, read = {"condition": name}, {"pairs_read": found["pairs"]}
            sample = read | {"sampled_from": found["sampled_from"]}
            for group, loss in found["groups"].items():
                losses.append({**here, "words": group, **loss, **sample})
            substitutions += [{**here, **each, **read} for each in found["substitutions"]]
    return {"words": _flat(losses), "substitutions": _flat(substitutions)}


def write_tables(
    results: Results, pairs: pd.DataFrame, folder: Path, keep: Collection[Path] = ()
) -> None:
    """Write each table that has rows as a CSV file, unless that file is one of `keep`."""
    kept = {path.resolve() for path in keep}
    pairs = pair_table(pairs).assign(words=pairs.words.map("; ".join))
    for name, table in (flat_tables(results) | {"pairs": pairs}).items():
        path = folder / f"{name}.csv"
        if not table.empty and path.resolve() not in kept:
            write_csv(path, list(table), cells_of(table))


def _unnested(section: Any, *columns: str) -> list[Json]:
    """The rows within nested dicts, each starting with its keys under these `columns`."""
    if not columns:
        rows = section if isinstance(section, list) else [section]
        return [{key: value for key, value in row.items() if key not in NOT_FLAT} for row in rows]
    parts = (section or {}).items()
    return [{columns[0]: key} | row for key, part in parts for row in _unnested(part, *columns[1:])]


def _flat(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    table = pd.json_normalize(list(rows), sep="_").dropna(axis="columns", how="all")
    return table.rename(columns=lambda name: name.removesuffix("_value"))
