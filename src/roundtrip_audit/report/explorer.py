"""What the explorer in report.html knows of each pair, and the facets that it can filter pairs by.

Each count in the report links to such a filter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from roundtrip_audit.readers.rows import plain_heading
from roundtrip_audit.readers.spreadsheet import FORMULA
from roundtrip_audit.records import CAUSE_FIELDS, ENTITY_OR_NUMBER, FABRICATIONS, FILE, Json
from roundtrip_audit.report.contents.gates import on_its_scale
from roundtrip_audit.report.contents.study import CAUSE_TITLES, LOSS_TITLES, Study
from roundtrip_audit.report.tables import RESERVED, their_columns
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.stats.table import cells_of
from roundtrip_audit.text.diff import INVISIBLE, word_diff

COLUMNS = [
    *"id sentence condition label subcategory reason words score cosine chrf tokens".split(),
    *CAUSE_FIELDS,
    "key",  # by which our reader knows an export, and takes off the apostrophes that guard it
]
LABEL_GROUPS = {"fabricated": FABRICATIONS, "entity or number": ENTITY_OR_NUMBER}
Values = tuple[str, ...]


class Facet(NamedTuple):
    name: str  # in an address
    title: str
    values: Sequence[Values]  # for each pair, all that it has
    common: bool = False


def gate_thresholds(results: Results) -> Json:
    """Marks that give the headline's cosine, and what each gate holds back in each condition."""
    thresholds: dict[str, dict[str, str]] = {}
    for condition, result in results["conditions"].items():
        for gate, found in result["scores"].items():
            if point := found["operating_point"]:
                shown = on_its_scale(gate, point["threshold"], "<", ">")
                thresholds.setdefault(gate, {})[condition] = shown
    edges = results["analysis"]["cosine_bins"]
    usual = edges[Study(results).usual_threshold] if edges else None
    return {"thresholds": thresholds, "usual_cosine": usual}


def explorer_data(table: pd.DataFrame, marks: Json) -> Json:
    stated = table[["language", "document"]].dropna(axis="columns", how="all").fillna("")
    own = stated.join(their_columns(table, {*RESERVED, *map(plain_heading, COLUMNS)}))
    columns = [name for name in COLUMNS if table[name].notna().any()]
    return {
        "columns": columns,
        "rows": cells_of(table[columns]),
        "own": [[name, cells.tolist()] for name, cells in own.items()],
        "thresholds": marks.get("thresholds", {}),
        "texts": [_texts(*pair) for pair in cells_of(table[["original", "reconstruction"]])],
        "facets": [_coded(facet) for facet in _facets(table, marks)],
        "notes": {row: marks["notes"][k] for row, k in enumerate(table.key) if k in marks["notes"]},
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
    lists: dict[Values, int] = {}
    codes = [lists.setdefault(values, len(lists)) for values in facet.values]
    named = {"name": facet.name, "title": facet.title, "common": facet.common}
    return named | {"lists": list(lists), "codes": codes}


def _facets(table: pd.DataFrame, marks: Json) -> list[Facet]:
    """The facets for which some pair has a value."""
    labels, keys = _or_none(table.label), table.key.tolist()
    size, gates = len(table), marks["gates"] | _usual_gate(table, marks.get("usual_cosine"))
    said = {name: list(map(rater.get, keys)) for name, rater in marks["raters"].items()}
    if FILE in marks["compared"]:  # which may label the same two texts differently
        said[FILE] = _or_none(table.given_label)
    missed = {
        name: {row for row in gate["scored"] if labels[row] in FABRICATIONS} - set(gate["held"])
        for name, gate in gates.items()
    }
    found = [
        Facet("label", "Label", [_with_outcome(label, "failed") for label in labels], True),
        Facet("condition", "Condition", _each(table.condition), True),
        Facet("exact", "Exact copy", _each(table.exact.map({True: "yes", False: "no"})), True),
        Facet("length", "Length", _each(table.length), True),
        *(
            Facet(f"by:{name}", name, _from_rows(rows, size), True)
            for name, rows in marks["by_column"].items()
        ),
        Facet("differs", "Outcome differs under", _differing(table), True),
        Facet("missed_by", "Missed by the gate", _from_rows(missed, size), True),
        Facet("disagree", "Disagrees with the judge", _disagreeing(labels, said), True),
        Facet("changed", "Label changed since last run", _changed(marks["changed"], size), True),
        Facet("split", "Two other raters disagree", _split(said, size)),
        Facet("ruling", "Ruling", _each(table.key.map(marks["rulings"]))),
        Facet("cause", "Cause", _each(table.cause)),
        Facet("subcategory", "Subcategory", _each(table.subcategory)),
        Facet("substituted", "Substituted", _from_rows(marks["substituted"], size)),
        Facet("lost", "Lost one of the", _from_rows(marks["words"]["lost"], size)),
        Facet("substitution", "Substitution", _from_rows(marks["words"]["substitution"], size)),
        Facet("input", "Kind of input", _from_rows(_inputs(table, marks), size)),
        Facet("failure", "Not labelled because", _each(table.reason.where(~table.judged))),
        Facet("held_by", "Held back by the gate", _from_rows(_part(gates, "held"), size)),
        Facet("scored_by", "Scored by the gate", _from_rows(_part(gates, "scored"), size)),
        Facet("compared", "In the agreement with", _from_rows(marks["compared"], size)),
        *(
            Facet(f"said:{name}", f"Label from {name}", list(map(_with_outcome, given)))
            for name, given in said.items()
        ),
    ]
    return [facet for facet in found if any(facet.values)]


def _usual_gate(table: pd.DataFrame, threshold: float | None) -> Json:
    """The rows that the headline's cosine gate scores, and those that it holds back."""
    if threshold is None:
        return {}
    cosines = table.cosine[table.judged].dropna()
    rows = {"scored": cosines.index, "held": cosines.index[cosines <= threshold]}
    return {f"cosine at {threshold:g}": rows}


@cache
def _with_outcome(label: str | None, if_none: str | None = None) -> Values:
    if label is None:
        return (if_none,) if if_none else ()
    return "judged", *(name for name, labels in LABEL_GROUPS.items() if label in labels), label


def _or_none(column: pd.Series) -> list[str | None]:
    return [value if isinstance(value, str) else None for value in column.tolist()]


def _each(column: pd.Series) -> list[Values]:
    return [() if value is None else (value,) for value in _or_none(column)]


def _part(gates: Json, key: str) -> dict[str, list[int]]:
    return {name: gate[key] for name, gate in gates.items()}


def _from_rows(rows: Mapping[str, Iterable[int]], size: int) -> list[Values]:
    values: list[Values] = [()] * size
    for value, numbers in rows.items():
        for row in numbers:
            values[row] += (value,)
    return values


def _inputs(table: pd.DataFrame, marks: Json) -> dict[str, Iterable[int]]:
    chosen = {title: table[loss].astype(float) > 0 for loss, title in LOSS_TITLES.items()}
    chosen["repeat"] = table.duplicated(["condition", "original"])
    return marks["input_kinds"] | {name: table.index[mask] for name, mask in chosen.items()}


def _changed(pairs: list[Json], size: int) -> list[Values]:
    found = {p["row"]: ["yes", f"{p['before']} to {p['after']}", p["outcome"]] for p in pairs}
    return [tuple(filter(None, found.get(row, ()))) for row in range(size)]


def _differing(table: pd.DataFrame) -> list[Values]:
    """The conditions under which the same sentence has the other outcome."""
    conditions: dict[tuple[str, bool], Values] = defaultdict(tuple)
    rows = cells_of(table[["sentence", "condition", "judged", "fabricated"]])
    for sentence, condition, judged, fabricated in rows:
        conditions[sentence, fabricated] += (condition,) * judged
    return [conditions[name, not flag] if judged else () for name, _, judged, flag in rows]


def _disagreeing(labels: list[str | None], said: Mapping[str, list[str | None]]) -> list[Values]:
    rows = {
        name: [row for row, label in enumerate(labels) if label and given[row] not in (None, label)]
        for name, given in said.items()
    }
    return [names and ("anyone", *names) for names in _from_rows(rows, len(labels))]


def _split(said: Mapping[str, list[str | None]], size: int) -> list[Values]:
    rows = {
        f"{one} and {two}": [
            row
            for row, both in enumerate(zip(said[one], said[two], strict=True))
            if None not in both and both[0] != both[1]
        ]
        for one, two in combinations(said, 2)
    }
    return _from_rows(rows, size)
