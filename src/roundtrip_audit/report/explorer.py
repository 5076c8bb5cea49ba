"""What the explorer in report.html knows of each pair, and the facets that it can filter pairs by.

Each count in the report links to such a filter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import combinations

import pandas as pd

from roundtrip_audit.analysis.definitions import CONTENT, FACT
from roundtrip_audit.readers.rows import plain_heading
from roundtrip_audit.readers.spreadsheet import FORMULA
from roundtrip_audit.records import CAUSE_FIELDS, ENTITY_OR_NUMBER, FABRICATIONS, FILE, Json
from roundtrip_audit.report.contents.gates import on_its_scale
from roundtrip_audit.report.contents.view import CAUSE_TITLES, LOSS_TITLES, ReportView
from roundtrip_audit.report.tables import RESERVED, renamed
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.stats.table import cells_of, own_columns
from roundtrip_audit.text.diff import INVISIBLE, page_diff, right_to_left

COLUMNS = [
    *"id sentence condition label subcategory reason words score cosine chrf tokens".split(),
    *CAUSE_FIELDS,
    "key",  # by which our reader knows an export, and takes off the apostrophes that guard it
]
LABEL_GROUPS = {"fabricated": FABRICATIONS, "entity or number": ENTITY_OR_NUMBER}
Values = tuple[str, ...]
Labels = list[str | None]  # a rater's, one for each row
UNREAD = "not read"  # in the facets that go by words, for a pair outside their sample
SIDES = ["original", "reconstruction"]


def explorer_data(results: Results, table: pd.DataFrame, marks: Json) -> Json:
    stated = table[["language", "document"]].dropna(axis="columns", how="all").fillna("")
    own = stated.join(renamed(own_columns(table), {*RESERVED, *map(plain_heading, COLUMNS)}))
    columns = [name for name in COLUMNS if table[name].notna().any()]
    return {
        "columns": columns,
        "rows": cells_of(table[columns]),
        "own": [[name, cells.tolist()] for name, cells in own.items()],
        "thresholds": _thresholds(results),
        "texts": [_texts(*pair) for pair in cells_of(table[SIDES])],
        "rtl": {side: table.index[table[side].map(right_to_left)].tolist() for side in SIDES},
        "unread": len(marks["words"]["unread"]),
        "sampled": {
            "lost": list(marks["words"]["lost"]),
            "substitution": list(marks["words"]["substitution"]),
            "definition": [CONTENT, FACT],
        },
        "facets": _facets(table, marks, marks["gates"] | _usual_gate(results, table)),
        "notes": {row: marks["notes"][k] for row, k in enumerate(table.key) if k in marks["notes"]},
        "causes": CAUSE_TITLES,
        "formula": FORMULA.pattern,
    }


def _texts(original: str, reconstruction: str) -> list[object]:
    """The diff, and then the texts themselves if it spells out any of their characters."""
    diff = [change[0] + words for change, words in page_diff(original, reconstruction)]
    altered = INVISIBLE.search(original + reconstruction)
    return [diff, original, reconstruction] if altered else [diff]


def _facet(name: str, title: str, values: Sequence[Values], common: bool = False) -> Json:
    """A facet for the page: its few distinct lists of values, and each pair's list by number.

    `name` stands for it in an address, and `values` has, for each pair, all that the pair has.
    """
    lists: dict[Values, int] = {}
    codes = [lists.setdefault(each, len(lists)) for each in values]
    return {"name": name, "title": title, "common": common, "lists": list(lists), "codes": codes}


def _facets(table: pd.DataFrame, marks: Json, gates: Json) -> list[Json]:
    """The facets for which some pair has a value."""
    labels, keys, size = _or_none(table.label), table.key.tolist(), len(table)
    said = {name: list(map(rater.get, keys)) for name, rater in marks["raters"].items()}
    if FILE in marks["compared"]:  # which may label the same two texts differently
        said[FILE] = _or_none(table.given_label)
    held, scored = ({name: gates[name][part] for name in gates} for part in ("held", "scored"))
    flagged = set(table.index[table.fabricated])
    missed = {name: flagged.intersection(scored[name]).difference(held[name]) for name in gates}
    split = {f"{a} and {b}": _disagreements(said[a], said[b]) for a, b in combinations(said, 2)}
    words, unread = marks["words"], {UNREAD: marks["words"]["unread"]}
    found = [
        _facet("label", "Label", [_with_outcome(label, "failed") for label in labels], True),
        _facet("condition", "Condition", _each(table.condition), True),
        _facet("exact", "Exact copy", _each(table.exact.map({True: "yes", False: "no"})), True),
        _facet("length", "Length", _each(table.length), True),
        *(
            _facet(f"by:{name}", name, _from_rows(rows, size), True)
            for name, rows in marks["by_column"].items()
        ),
        _facet("differs", "Outcome differs under", _differing(table), True),
        _facet("missed_by", "Missed by the gate", _from_rows(missed, size), True),
        _facet("disagree", "Disagrees with the judge", _disagreeing(labels, said), True),
        _facet("changed", "Label changed since last run", _changed(marks["changed"], size), True),
        _facet("split", "Two other raters disagree", _from_rows(split, size)),
        _facet("ruling", "Ruling", _each(table.key.map(marks["rulings"]))),
        _facet("cause", "Cause", _each(table.cause)),
        _facet("subcategory", "Subcategory", _each(table.subcategory)),
        _facet("substituted", "Substituted", _from_rows(marks["substituted"], size)),
        _facet("lost", "Lost one of the", _from_rows(words["lost"] | unread, size)),
        _facet("substitution", "Substitution", _from_rows(words["substitution"] | unread, size)),
        _facet("definition", "Difference", _from_rows(marks["definitions"] | unread, size)),
        _facet("input", "Kind of input", _from_rows(_inputs(table, marks), size)),
        _facet("failure", "Not labelled because", _each(table.reason.where(~table.judged))),
        _facet("held_by", "Held back by the gate", _from_rows(held, size)),
        _facet("scored_by", "Scored by the gate", _from_rows(scored, size)),
        _facet("compared", "In the agreement with", _from_rows(marks["compared"], size)),
        *(
            _facet(f"said:{name}", f"Label from {name}", list(map(_with_outcome, given)))
            for name, given in said.items()
        ),
    ]
    return [facet for facet in found if any(facet["lists"])]


def _thresholds(results: Results) -> dict[str, dict[str, str]]:
    """What each gate holds back, in each condition."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for condition, result in results["conditions"].items():
        for gate, scores in result["scores"].items():
            if point := scores["operating_point"]:
                found[gate][condition] = on_its_scale(gate, point["threshold"], "<", ">")
    return found


def _usual_gate(results: Results, table: pd.DataFrame) -> Json:
    """The rows that the headline's cosine gate scores, and those that it holds back."""
    if not (edges := results["analysis"]["cosine_bins"]):
        return {}
    threshold = edges[ReportView(results).usual_threshold]
    cosines = table.cosine[table.judged].dropna()
    rows = {"scored": cosines.index, "held": cosines.index[cosines <= threshold]}
    return {f"cosine at {threshold:g}": rows}


@cache
def _with_outcome(label: str | None, if_none: str | None = None) -> Values:
    if label is None:
        return (if_none,) if if_none else ()
    return "judged", *(name for name, labels in LABEL_GROUPS.items() if label in labels), label


def _or_none(column: pd.Series) -> Labels:
    return [value if isinstance(value, str) else None for value in column.tolist()]


def _each(column: pd.Series) -> list[Values]:
    return [() if value is None else (value,) for value in _or_none(column)]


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


def _disagreeing(labels: Labels, said: Mapping[str, Labels]) -> list[Values]:
    rows = {name: _disagreements(labels, given) for name, given in said.items()}
    return [names and ("anyone", *names) for names in _from_rows(rows, len(labels))]


def _disagreements(first: Labels, second: Labels) -> list[int]:
    """The rows that both raters labelled, and differently."""
    both = enumerate(zip(first, second, strict=True))
    return [row for row, (one, other) in both if one and other and one != other]
