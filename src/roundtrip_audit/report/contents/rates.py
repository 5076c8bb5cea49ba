"""The tables that break a rate down."""

from dataclasses import replace

from roundtrip_audit.analysis.definitions import FLAGGED, NOT_EXACT
from roundtrip_audit.records import CAUSES, CLOSE, CUT, ENTITY, FABRICATIONS
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import FABRICATED, JUDGED, Cell, Row, Rows, heading, rate, share
from roundtrip_audit.report.contents.view import (
    CAUSE_TITLES,
    FEWEST,
    FEWEST_OF_A_KIND,
    LOSS_TITLES,
    ReportView,
)
from roundtrip_audit.stats.shapes import ConditionResult, Estimate, Estimates, Significance

SIGNIFICANT = 0.05
MOST_VALUES = 12  # of a column in `by`


def comparisons(study: ReportView) -> Rows:
    every = study.results["comparisons"]
    if len(every) > len(study.conditions):  # every two of a file's many conditions
        every = [found for found in every if found["first"] == every[0]["first"]]
    for found in every:
        first, second, p = found["first"], found["second"], found["p_holm"]
        systems = study.conditions[first]["system"] != study.conditions[second]["system"]
        row = {"Compared": heading(second), "Baseline": heading(first)}
        for side, name, other, pairs in (
            ("the compared condition", second, first, found["only_second"]),
            ("the baseline", first, second, found["only_first"]),
        ):
            only = {"condition": name, **FABRICATED, "differs": other}
            row[f"Only under {side}"] = Cell(count=None if p is None else pairs, counted=only)
        if study.corrected or not systems:  # or else the headline has it
            row["Difference from the baseline"] = cells.points(found["difference"])
        if p is not None:
            verdict = _direction(found["difference"], p < SIGNIFICANT)
            mark = " \u2021" if found["exact_shares_differ"] and not study.given else ""
            row["Verdict"] = Cell(f"{verdict}, {cells.p_value(p)}{mark}")
        if study.corrected and (real := found["corrected"])["value"] is not None:
            row["Difference, corrected"] = Cell() if systems else cells.points(real)
            row["Verdict, corrected"] = Cell(_direction(real, real["differs"]))
        yield row


def _direction(difference: Estimate, shown: bool) -> str:
    return ("higher" if (difference["value"] or 0) > 0 else "lower") if shown else "can't tell"


def definitions(study: ReportView) -> Rows:
    split = any(len(result["definitions"]) > 1 for result in study.conditions.values())
    for name, result in study.conditions.items():
        for kind, found in result["definitions"].items():
            among = {} if kind == "all" else {"input": kind}
            row = {"Input": heading(kind) if split else Cell()}
            for what, part in found.items():
                if what == FLAGGED:
                    row[study.flagged_title] = rate(part, among | JUDGED, **FABRICATED)
                else:
                    which = {"exact": "no"} if what == NOT_EXACT else {"definition": what}
                    cell = rate(part, among, **which)
                    sampled = "sampled_from" in part  # and no filter finds the sample
                    row[what.capitalize()] = replace(cell, among=None) if sampled else cell
            yield study.under(name, row)


def kinds(study: ReportView, result: ConditionResult) -> Rows:
    def row(title: str, part: Estimate, **which: str) -> Row:
        return {"Kind": heading(title), f"Of the {study.flags}": rate(part, FABRICATED, **which)}

    for kind, part in _commonest_first(result["by_category"]):
        yield row(kind, part, label=kind)
        for sub, within in result["by_subcategory"][kind].items():
            yield row(f"{kind}, of which {sub}", within, label=kind, subcategory=sub)
        if kind == ENTITY:
            for what, within in result["by_substituted"].items():
                yield row(f"{kind}, of which {what}", within, substituted=what)


def corrected_kinds(study: ReportView, result: ConditionResult) -> Rows:
    if real := study.correction(result):
        for kind, part in _commonest_first(real["by_category"]):
            yield {"Kind": heading(kind), "Of the fabrications, corrected": share(part)}


def _commonest_first(shares: Estimates) -> list[tuple[str, Estimate]]:
    found = [(kind, part) for kind, part in shares.items() if part["value"]]
    return sorted(found, key=lambda entry: -(entry[1]["value"] or 0))


def causes(study: ReportView) -> Rows:
    explained = {n: found for n, c in study.conditions.items() if (found := c["causes"]["shares"])}
    met = {c for groups in explained.values() for c in CAUSES if groups["non-exact"][c]["count"]}
    shown = [cause for cause in CAUSES if cause in met or cause not in (CUT, CLOSE)]
    titles = {"non-exact": "all that are not exact", "fabricated": study.flagged}
    for name, groups in explained.items():
        for group in ("non-exact", "fabricated", *FABRICATIONS):
            among = {"exact": "no"} if group == "non-exact" else {"exact": "no", "label": group}
            if groups[group][CLOSE]["total"] >= (FEWEST if group in titles else FEWEST_OF_A_KIND):
                row = {CAUSE_TITLES[c]: rate(groups[group][c], among, cause=c) for c in shown}
                yield study.under(name, {"Pairs": heading(titles.get(group, group))} | row)


def by_column(study: ReportView, result: ConditionResult) -> Rows:
    for column, parts in result["by_column"].items():
        largest = sorted(parts, key=lambda value: -parts[value]["total"])[:MOST_VALUES]
        for value in (value for value in parts if value in largest):
            flagged = rate(parts[value], JUDGED | {f"by:{column}": value}, **FABRICATED)
            yield {"Column": heading(column), "Value": heading(value), study.flagged_title: flagged}


def length_cells(study: ReportView, result: ConditionResult, corrected: bool) -> Row:
    """A condition's rate in each length bin."""
    real = found["by_length"] if (found := study.correction(result)) else {}
    if corrected:
        return {f"{title}, corrected": share(real.get(n)) for n, title in study.lengths.items()}
    return {
        title: rate(result["by_length"].get(length), {"length": length} | JUDGED, **FABRICATED)
        for length, title in study.lengths.items()
    }


def lengths(study: ReportView, result: ConditionResult) -> Rows:
    if study.lengths and result["by_length"]:
        effect = result["length_effect"]
        yield length_cells(study, result, corrected=False) | {
            f"Flagged, for each 100 {study.unit}": cells.score(effect["per_100_tokens"], 3),
            "Trend": _tested(effect["trend"], effect["trend"].get("direction"), "not significant"),
            "A constant risk": _tested(effect["constant_risk"], "does not fit", "is not rejected"),
        }


def corrected_lengths(study: ReportView, result: ConditionResult) -> Rows:
    if study.lengths and (real := study.correction(result)):
        rise = "Rise from shortest to longest, corrected"
        row = length_cells(study, result, corrected=True)
        yield row | {rise: cells.points(real["longest_less_shortest"])}


def _tested(test: Significance, rejected: str | None, kept: str) -> Cell:
    if test["p"] is None:
        return Cell(missing=test["reason"])
    return Cell(f"{rejected if test['p'] < SIGNIFICANT else kept}, {cells.p_value(test['p'])}")


def closeness(study: ReportView, result: ConditionResult) -> Rows:
    chrf = result["mean_chrf"]
    yield {
        "Mean cosine": cells.fixed(result["mean_cosine"], 3),
        "Mean chrF": cells.fixed(chrf["all"], 1),
        f"chrF of the {study.flags}": cells.fixed(chrf["fabricated"], 1),
        "chrF of the others": cells.fixed(chrf["faithful"], 1),
        "chrF of the others, without copies": cells.fixed(chrf["faithful_non_exact"], 1),
    }


def inputs(study: ReportView, result: ConditionResult) -> Rows:
    pooled = result["reweighted"] if study.results["run"]["corpus"] else None
    row = {"Rate in the whole pool": share(pooled)}
    for kind, part in result["input_kinds"].items():
        if part["total"] and kind not in result["definitions"]:  # whose table has it
            row[f"Rate: {kind}"] = rate(part, {"input": kind} | JUDGED, **FABRICATED)
    for loss, part in (result["losses"] or {}).items():
        row[LOSS_TITLES[loss].capitalize()] = cells.count(part["count"], input=LOSS_TITLES[loss])
    yield row | {"Repeats of a sentence": cells.count(result["repeats"], input="repeat")}
