"""Which tables the report has, and what it leaves out. Every figure comes from results.json."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from roundtrip_audit.report.cells import Omission, Rows, Table
from roundtrip_audit.report.contents import checking, gates, headline, rates, words
from roundtrip_audit.report.contents.view import FEWEST, NEEDS, ReportView
from roundtrip_audit.stats.shapes import ConditionResult


def _each(
    which: Literal["conditions", "with_errors", "with_enough"],
    rows: Callable[[ReportView, ConditionResult], Rows],
) -> Callable[[ReportView], Rows]:
    """A table of the `rows` of each of these conditions of a study."""

    def table(study: ReportView) -> Rows:
        for name, result in getattr(study, which).items():
            yield from (study.under(name, row) for row in rows(study, result))

    return table


# Each table's title, and the function that yields its rows.
TABLES: dict[str, tuple[str, Callable[[ReportView], Rows]]] = {
    "headline": ("Fabrications in each condition", headline.headline),
    "telling_examples": ("Examples", headline.telling_examples),
    "words": ("What gets lost", words.words),
    "substitutions": ("The commonest substitutions", words.substitutions),
    "definitions": ("What counts as a fabrication", rates.definitions),
    "by_column": ("The rate in each group", _each("conditions", rates.by_column)),
    "comparisons": ("Differences between conditions", rates.comparisons),
    "kinds": ("Kinds of fabrication", _each("with_enough", rates.kinds)),
    "corrected_kinds": (
        "Kinds of fabrication, corrected",
        _each("with_errors", rates.corrected_kinds),
    ),
    "causes": ("Why each text was lost", rates.causes),
    "lengths": ("The rate by length", _each("with_errors", rates.lengths)),
    "corrected_lengths": (
        "The corrected rate by length",
        _each("with_errors", rates.corrected_lengths),
    ),
    "closeness": ("How close the outputs are", _each("conditions", rates.closeness)),
    "inputs": ("Kinds of input", _each("conditions", rates.inputs)),
    "examples": ("More examples", headline.further_examples),
    "cosine_bins": ("The rate by cosine", _each("with_enough", gates.cosine_bins)),
    "cosine_thresholds": ("The cosine gate", _each("with_enough", gates.cosine_thresholds)),
    "gates": ("Gates compared", _each("with_enough", gates.gates)),
    "caught_by_kind": (
        "What each gate catches of each kind",
        _each("with_enough", gates.caught_by_kind),
    ),
    "recommended": ("Recommended gates", _each("with_errors", gates.recommended)),
    "failures": ("Pairs without a label", checking.failures),
    "agreement": ("Agreement with other raters", checking.agreement),
    "further_labels": ("What more labels would give", _each("conditions", checking.further_labels)),
    "forecast": ("The width that hand labels would give", checking.forecast),
    "disputed": ("Pairs to adjudicate", checking.disputed),
    "between_people": ("Agreement between people", checking.between_people),
    "predictions": ("Predictions", checking.predictions),
}


def report_tables(study: ReportView, names: Iterable[str] = TABLES) -> dict[str, Table]:
    """The tables by name. One that doesn't apply to this run is empty, and so false."""
    return {name: Table(TABLES[name][0], TABLES[name][1](study)) for name in names}


def left_out(study: ReportView, tables: dict[str, Table]) -> list[str]:
    """What the report leaves out, with each reason given once for the same conditions."""
    omissions = [*_omissions(study), *(gap for t in tables.values() for gap in t.left_out())]
    conditions: dict[tuple[str, str], list[str]] = {}
    for what, reason, name in dict.fromkeys(omissions):
        conditions.setdefault((what[0].lower() + what[1:], reason), []).extend(filter(None, [name]))
    grouped: dict[str, list[str]] = {}
    for (what, reason), names in conditions.items():
        under = f" under {', '.join(names)}" if 0 < len(names) < len(study.conditions) else ""
        grouped.setdefault(f"{under} ({reason})", []).append(what)
    return [", ".join(parts) + ending for ending, parts in grouped.items()]


def _omissions(study: ReportView) -> Iterator[Omission]:
    any_causes = any(result["causes"]["shares"] for result in study.with_errors.values())
    for name, result in study.conditions.items():
        if name not in study.with_errors:
            yield "the breakdowns and gates", f"no pair is {study.flagged}", name
            continue
        if name not in study.with_enough:
            yield "the tables of kinds and gates", f"under {FEWEST} {study.flags}", name
        if reason := result["cosine_gate"].get("reason"):
            yield "the cosine gate", reason, name
        if reason := result["causes"]["reason"]:
            yield "why it happened", reason, name if any_causes else ""
        reasons = {t: way["reason"] for t, way in result["recommended"].items() if not way["gate"]}
        alike = len(reasons) == len(NEEDS) and len({*reasons.values()}) == 1
        for track, reason in reasons.items():
            what = "a recommended gate" + ("" if alike else f" with {NEEDS[track]}")
            yield what, reason.replace("`", ""), name
    if not study.results["second_judge"]:
        reason = "the labels are the file's own" if study.given else "it is turned off"
        yield "a second rater", reason, ""
    rows = study.results["predictions"]["rows"]
    if unresolved := [row["id"] for row in rows if row["outcome"] is None]:
        whose = "the reference study's " if all(row["from_reference_study"] for row in rows) else ""
        yield f"{whose}predictions {', '.join(unresolved)}", "this run can't resolve them", ""
