"""The tables that break a rate down."""

from dataclasses import replace

from roundtrip_audit.analysis.definitions import FLAGGED, NOT_EXACT
from roundtrip_audit.records import CAUSES, CLOSE, CUT, ENTITY, FABRICATIONS
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Cell, Row, Rows, count, fixed, heading, rate, share
from roundtrip_audit.report.contents.study import (
    CAUSE_TITLES,
    FEWEST,
    FEWEST_OF_A_KIND,
    LOSS_TITLES,
    Study,
)
from roundtrip_audit.stats.shapes import Comparison, Estimate, Estimates, Significance

SIGNIFICANT = 0.05
MOST_VALUES = 12  # of a column in `by`


def comparisons(study: Study) -> Rows:
    found = study.results["comparisons"]
    if len(found) > len(study.conditions):  # every two of a file's many conditions
        found = [each for each in found if each["first"] == found[0]["first"]]
    return (_comparison(study, each) for each in found)


def _comparison(study: Study, found: Comparison) -> Row:
    first, second, p = found["first"], found["second"], found["p_holm"]
    systems = study.conditions[first]["system"] != study.conditions[second]["system"]
    row = {"Compared": heading(second), "Baseline": heading(first)}
    for side, name, other, pairs in (
        ("the compared condition", second, first, found["only_second"]),
        ("the baseline", first, second, found["only_first"]),
    ):
        only = {"condition": name, "label": "fabricated", "differs": other}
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
    return row


def _direction(difference: Estimate, shown: bool) -> str:
    return ("higher" if (difference["value"] or 0) > 0 else "lower") if shown else "can't tell"


def definitions(study: Study) -> Rows:
    split = any(len(result["definitions"]) > 1 for result in study.conditions.values())
    for name, result in study.conditions.items():
        for kind, found in result["definitions"].items():
            among = {"condition": name} | ({} if kind == "all" else {"input": kind})
            row = {"Condition": study.named(name), "Input": heading(kind) if split else Cell()}
            for what, part in found.items():
                if what == FLAGGED:
                    judged = among | {"label": "judged"}
                    row[study.flagged_title] = rate(part, judged, label="fabricated")
                else:
                    which = {"exact": "no"} if what == NOT_EXACT else {"definition": what}
                    cell = rate(part, among, **which)
                    sampled = "sampled_from" in part  # and no filter finds the sample
                    row[what.capitalize()] = replace(cell, among=None) if sampled else cell
            yield row


def kinds(study: Study) -> Rows:
    column = f"Of the {study.flags}"
    for name, result in study.with_enough.items():
        among = {"condition": name, "label": "fabricated"}
        for kind, part in _commonest_first(result["by_category"]):
            parts = {kind: rate(part, among, label=kind)}
            for sub, within in result["by_subcategory"][kind].items():
                parts[f"{kind}, of which {sub}"] = rate(within, among, label=kind, subcategory=sub)
            for what, within in result["by_substituted"].items() if kind == ENTITY else ():
                parts[f"{kind}, of which {what}"] = rate(within, among, substituted=what)
            for title, cell in parts.items():
                yield {"Condition": study.named(name), "Kind": heading(title), column: cell}


def corrected_kinds(study: Study) -> Rows:
    for name in filter(study.corrections.get, study.with_errors):
        for kind, part in _commonest_first(study.corrections[name]["by_category"]):
            row = {"Condition": study.named(name), "Kind": heading(kind)}
            yield row | {"Of the fabrications, corrected": share(part)}


def _commonest_first(shares: Estimates) -> list[tuple[str, Estimate]]:
    found = [(kind, part) for kind, part in shares.items() if part["value"]]
    return sorted(found, key=lambda entry: -(entry[1]["value"] or 0))


def causes(study: Study) -> Rows:
    explained = {n: found for n, c in study.conditions.items() if (found := c["causes"]["shares"])}
    met = {c for groups in explained.values() for c in CAUSES if groups["non-exact"][c]["count"]}
    shown = [cause for cause in CAUSES if cause in met or cause not in (CUT, CLOSE)]
    titles = {"non-exact": "all that are not exact", "fabricated": study.flagged}
    for name, groups in explained.items():
        for group in ("non-exact", "fabricated", *FABRICATIONS):
            among = {"condition": name, "exact": "no"}
            among |= {} if group == "non-exact" else {"label": group}
            fewest = FEWEST if group in titles else FEWEST_OF_A_KIND
            if (shares := groups[group])[CLOSE]["total"] >= fewest:
                row = {"Condition": study.named(name), "Pairs": heading(titles.get(group, group))}
                yield row | {CAUSE_TITLES[c]: rate(shares[c], among, cause=c) for c in shown}


def by_column(study: Study) -> Rows:
    for name, result in study.conditions.items():
        for column, parts in result["by_column"].items():
            row = {"Condition": study.named(name), "Column": heading(column)}
            largest = sorted(parts, key=lambda value: -parts[value]["total"])[:MOST_VALUES]
            for value in (value for value in parts if value in largest):
                among = {"condition": name, "label": "judged", f"by:{column}": value}
                flagged = rate(parts[value], among, label="fabricated")
                yield row | {"Value": heading(value), study.flagged_title: flagged}


def length_cells(study: Study, name: str, corrected: bool) -> Row:
    """A condition's rate in each length bin."""
    result, row = study.conditions[name], {}
    real = found["by_length"] if (found := result["corrected_findings"]) else {}
    for length, title in study.lengths.items():
        among = {"condition": name, "length": length, "label": "judged"}
        if corrected:
            row[f"{title}, corrected"] = share(real.get(length))
        else:
            part = result["by_length"].get(length)
            row[title] = rate(part, among, label="fabricated") if part else Cell()
    return row


def lengths(study: Study) -> Rows:
    for name, result in study.with_errors.items():
        if study.lengths and result["by_length"]:
            row = {"Condition": study.named(name)} | length_cells(study, name, False)
            effect = result["length_effect"]
            row[f"For each 100 {study.unit}"] = cells.score(effect["per_100_tokens"], 3)
            row["Trend"] = _tested(
                effect["trend"], effect["trend"].get("direction"), "not significant"
            )
            constant = _tested(effect["constant_risk"], "does not fit", "is not rejected")
            yield row | {"A constant risk": constant}


def corrected_lengths(study: Study) -> Rows:
    for name in study.with_errors:
        if study.lengths and (found := study.corrections.get(name)):
            row = {"Condition": study.named(name)} | length_cells(study, name, True)
            rise = cells.points(found["longest_less_shortest"])
            yield row | {"Rise from shortest to longest, corrected": rise}


def _tested(test: Significance, rejected: str | None, kept: str) -> Cell:
    if test["p"] is None:
        return Cell(missing=test["reason"])
    return Cell(f"{rejected if test['p'] < SIGNIFICANT else kept}, {cells.p_value(test['p'])}")


def closeness(study: Study) -> Rows:
    for name, result in study.conditions.items():
        chrf = result["mean_chrf"]
        yield {
            "Condition": study.named(name),
            "Mean cosine": fixed(result["mean_cosine"], 3),
            "Mean chrF": fixed(chrf["all"], 1),
            f"chrF of the {study.flags}": fixed(chrf["fabricated"], 1),
            "chrF of the others": fixed(chrf["faithful"], 1),
            "chrF of the others, without copies": fixed(chrf["faithful_non_exact"], 1),
        }


def inputs(study: Study) -> Rows:
    for name, result in study.conditions.items():
        row = {"Condition": study.named(name)}
        if study.results["run"]["corpus"]:
            row["Rate in the whole pool"] = share(result["reweighted"])
        for kind, part in result["input_kinds"].items():
            among = {"condition": name, "input": kind, "label": "judged"}
            if part["total"] and kind not in result["definitions"]:  # whose table has it
                row[f"Rate: {kind}"] = rate(part, among, label="fabricated")
        for loss, part in (result["losses"] or {}).items():
            title = LOSS_TITLES[loss]
            row[title.capitalize()] = count(part["count"], condition=name, input=title)
        row["Repeats of a sentence"] = count(result["repeats"], condition=name, input="repeat")
        yield row
