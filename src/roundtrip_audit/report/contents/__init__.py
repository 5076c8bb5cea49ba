"""What the report's tables hold. Every figure comes from results.json."""

from collections.abc import Callable, Iterable

from roundtrip_audit.report.cells import Rows, Table
from roundtrip_audit.report.contents import checking, gates, headline, rates, words
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.shapes import Results

# Each table's title, and the function that yields its rows.
TABLES: dict[str, tuple[str, Callable[[Study], Rows]]] = {
    "headline": ("Fabrications in each condition", headline.headline),
    "telling_examples": ("Examples", headline.telling_examples),
    "words": ("What gets lost", words.words),
    "substitutions": ("The commonest substitutions", words.substitutions),
    "definitions": ("What counts as a fabrication", rates.definitions),
    "by_column": ("The rate in each group", rates.by_column),
    "comparisons": ("Differences between conditions", rates.comparisons),
    "kinds": ("Kinds of fabrication", rates.kinds),
    "corrected_kinds": ("Kinds of fabrication, corrected", rates.corrected_kinds),
    "causes": ("Why each text was lost", rates.causes),
    "lengths": ("The rate by length", rates.lengths),
    "corrected_lengths": ("The corrected rate by length", rates.corrected_lengths),
    "closeness": ("How close the outputs are", rates.closeness),
    "inputs": ("Kinds of input", rates.inputs),
    "examples": ("More examples", headline.further_examples),
    "cosine_bins": ("The rate by cosine", gates.cosine_bins),
    "cosine_thresholds": ("The cosine gate", gates.cosine_thresholds),
    "gates": ("Gates compared", gates.gates),
    "caught_by_kind": ("What each gate catches of each kind", gates.caught_by_kind),
    "recommended": ("Recommended gates", gates.recommended),
    "failures": ("Pairs without a label", checking.failures),
    "agreement": ("Agreement with other raters", checking.agreement),
    "further_labels": ("What more labels would give", checking.further_labels),
    "forecast": ("The width that hand labels would give", checking.forecast),
    "disputed": ("Pairs to adjudicate", checking.disputed),
    "between_people": ("Agreement between people", checking.between_people),
    "predictions": ("Predictions", checking.predictions),
}


def report_tables(results: Results, names: Iterable[str] = TABLES) -> dict[str, Table]:
    """The tables by name. One that doesn't apply to this run is empty, and so false."""
    study = Study(results)
    return {name: Table(TABLES[name][0], list(TABLES[name][1](study))) for name in names}


def left_out(study: Study, tables: dict[str, Table]) -> list[str]:
    """What the report leaves out, with each reason given once for the same conditions."""
    omissions = [*study.omissions(), *(gap for t in tables.values() for gap in t.left_out())]
    conditions: dict[tuple[str, str], list[str]] = {}
    for what, reason, name in dict.fromkeys(omissions):
        conditions.setdefault((what[0].lower() + what[1:], reason), []).extend(filter(None, [name]))
    grouped: dict[str, list[str]] = {}
    for (what, reason), names in conditions.items():
        under = f" under {', '.join(names)}" if 0 < len(names) < len(study.conditions) else ""
        grouped.setdefault(f"{under} ({reason})", []).append(what)
    return [", ".join(parts) + ending for ending, parts in grouped.items()]
