"""The results as flat tables, for CSV files and for the Python API."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from roundtrip_audit.files.spreadsheet import write_csv
from roundtrip_audit.records import Json

PAIR_COLUMNS = [
    *("id", "condition", "original", "reconstruction", "exact", "label", "score", "reason"),
    *("cosine", "chrf", "tokens", "length", "key", "subcategory"),
]
NOT_FLAT = ("risk", "blend", "members", "among")


def flat_tables(results: Json) -> dict[str, pd.DataFrame]:
    conditions = results["conditions"].items()
    causes = [(name, own["causes"]) for name, own in conditions if "causes" in own]

    def each(section: str, column: str) -> pd.DataFrame:
        return _flat(
            {"condition": name, column: key} | {k: v for k, v in entry.items() if k not in NOT_FLAT}
            for name, condition in conditions
            for key, entry in condition[section].items()
        )

    def cosine(section: str) -> pd.DataFrame:
        return _flat(
            {"condition": n, **row} for n, c in conditions for row in c["cosine_gate"][section]
        )

    def corrected(section: str, column: str) -> pd.DataFrame:
        checked = [
            (n, c["corrected_findings"]) for n, c in conditions if c.get("corrected_findings")
        ]
        return _flat(
            {"condition": n, column: key} | own
            for n, c in checked
            for key, own in c[section].items()
        )

    summary = ("pairs", "failed", "rate", "corrected", "reweighted", "exact", "mean_cosine")
    return {
        "rates": _flat({"condition": n, **{key: c[key] for key in summary}} for n, c in conditions),
        "by_length": each("by_length", "length"),
        "by_category": each("by_category", "category"),
        "by_subcategory": _flat(
            {"condition": name, "category": category, "subcategory": sub} | part
            for name, condition in conditions
            for category, own in condition.get("by_subcategory", {}).items()
            for sub, part in own.items()
        ),
        "causes": _flat(
            {"condition": name, "pairs": group, "cause": cause} | part
            for name, own in causes
            for group, shares in own["shares"].items()
            for cause, part in shares.items()
        ),
        "partings": _flat(
            {"condition": name} | row for name, own in causes for row in own["fabrications"]
        ).convert_dtypes(),  # ranks stay whole beside gaps
        "corrected_by_length": corrected("by_length", "length"),
        "corrected_by_category": corrected("by_category", "category"),
        "disputed": _flat(results["hand_labels"].get("disputed", ())),
        "by_input_kind": each("input_kinds", "kind"),
        "comparisons": _flat(results["comparisons"]),
        "cosine_bins": cosine("bins"),
        "cosine_thresholds": cosine("thresholds"),
        "scores": each("scores", "score"),
        "recommended": each("recommended", "track"),
        "predictions": _flat(results["predictions"]["rows"]),
    }


def write_tables(
    results: Json, pairs: pd.DataFrame, folder: Path, keep: Collection[Path] = ()
) -> None:
    """Write each table that has rows as a CSV file, unless that file is one of `keep`."""
    kept = {path.resolve() for path in keep}
    for name, table in (flat_tables(results) | {"pairs": pairs[PAIR_COLUMNS]}).items():
        path = folder / f"{name}.csv"
        if not table.empty and path.resolve() not in kept:
            cells = table.astype(object).where(table.notna(), None)
            write_csv(path, list(table), cells.itertuples(index=False))


def _flat(rows: Iterable[Json]) -> pd.DataFrame:
    table = pd.json_normalize(list(rows), sep="_").dropna(axis="columns", how="all")
    return table.rename(columns=lambda name: name.removesuffix("_value"))
