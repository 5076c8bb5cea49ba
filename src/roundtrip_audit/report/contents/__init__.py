"""What the report's tables hold. Every figure comes from results.json."""

from roundtrip_audit.report.cells import Table
from roundtrip_audit.report.contents import checking, gates, headline, rates, words
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.shapes import Results

TABLES = {
    "headline": headline.headline,
    "telling_examples": headline.telling_examples,
    "words": words.words,
    "substitutions": words.substitutions,
    "by_column": rates.by_column,
    "comparisons": rates.comparisons,
    "kinds": rates.kinds,
    "corrected_kinds": rates.corrected_kinds,
    "causes": rates.causes,
    "lengths": rates.lengths,
    "corrected_lengths": rates.corrected_lengths,
    "closeness": rates.closeness,
    "inputs": rates.inputs,
    "examples": headline.further_examples,
    "cosine_bins": gates.cosine_bins,
    "cosine_thresholds": gates.cosine_thresholds,
    "gates": gates.gates,
    "caught_by_kind": gates.caught_by_kind,
    "recommended": gates.recommended,
    "failures": checking.failures,
    "agreement": checking.agreement,
    "further_labels": checking.further_labels,
    "forecast": checking.forecast,
    "disputed": checking.disputed,
    "between_people": checking.between_people,
    "predictions": checking.predictions,
}


def report_tables(results: Results) -> dict[str, Table]:
    """Every table by name. One that doesn't apply to this run is empty, and so false."""
    study = Study(results)
    return {name: build(study) for name, build in TABLES.items()}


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
