"""The tables that break a rate down."""

from roundtrip_audit.records import CAUSES, CLOSE, CUT, ENTITY, FABRICATIONS
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Cell, Row, Table, count, fixed, heading, rate, share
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


def comparisons(study: Study) -> Table:
    found = study.results["comparisons"]
    if len(found) > len(study.conditions):  # every two of a file's many conditions
        found = [each for each in found if each["first"] == found[0]["first"]]
    return Table("Differences between conditions", [_comparison(study, each) for each in found])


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


def kinds(study: Study) -> Table:
    rows = []
    for name, result in study.with_enough.items():
        among = {"condition": name, "label": "fabricated"}
        for kind, part in _commonest_first(result["by_category"]):
            parts = {kind: rate(part, among, label=kind)} | {
                f"{kind}, of which {sub}": rate(within, among, label=kind, subcategory=sub)
                for sub, within in result["by_subcategory"][kind].items()
            }
            for what, within in result["by_substituted"].items() if kind == ENTITY else ():
                parts[f"{kind}, of which {what}"] = rate(within, among, substituted=what)
            rows += [
                study.named(name) | {"Kind": heading(title), f"Of the {study.flags}": cell}
                for title, cell in parts.items()
            ]
    return Table("Kinds of fabrication", rows)


def corrected_kinds(study: Study) -> Table:
    rows = [
        study.named(name) | {"Kind": heading(kind), "Of the fabrications, corrected": share(part)}
        for name, result in study.with_errors.items()
        if study.corrected and (found := result["corrected_findings"])
        for kind, part in _commonest_first(found["by_category"])
    ]
    return Table("Kinds of fabrication, corrected", rows)


def _commonest_first(shares: Estimates) -> list[tuple[str, Estimate]]:
    found = [(kind, part) for kind, part in shares.items() if part["value"]]
    return sorted(found, key=lambda entry: -(entry[1]["value"] or 0))


def causes(study: Study) -> Table:
    explained = {name: c["causes"]["shares"] for name, c in study.conditions.items()}
    met = {cause for groups in explained.values() if groups for cause in _met(groups["non-exact"])}
    shown = [cause for cause in CAUSES if cause in met or cause not in (CUT, CLOSE)]
    titles = {"non-exact": "all that are not exact", "fabricated": study.flagged}
    rows = []
    for name, groups in explained.items():
        for group in ("non-exact", "fabricated", *FABRICATIONS):
            among = {"condition": name, "exact": "no"}
            among |= {} if group == "non-exact" else {"label": group}
            fewest = FEWEST if group in titles else FEWEST_OF_A_KIND
            if groups and (shares := groups[group])[CLOSE]["total"] >= fewest:
                parts = {CAUSE_TITLES[c]: rate(shares[c], among, cause=c) for c in shown}
                rows.append(
                    study.named(name) | {"Pairs": heading(titles.get(group, group))} | parts
                )
    return Table("Why each text was lost", rows)


def _met(shares: Estimates) -> list[str]:
    return [cause for cause, part in shares.items() if part["count"]]


def by_column(study: Study) -> Table:
    rows = [
        study.named(name)
        | {"Column": heading(column), "Value": heading(value)}
        | {study.flagged_title: rate(part, among | {f"by:{column}": value}, label="fabricated")}
        for name, result in study.conditions.items()
        for among in [{"condition": name, "label": "judged"}]
        for column, parts in result["by_column"].items()
        for value, part in sorted(parts.items(), key=lambda one: -one[1]["total"])[:MOST_VALUES]
    ]
    return Table("The rate in each group", rows)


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


def lengths(study: Study) -> Table:
    rows = []
    for name, result in study.with_errors.items():
        if not (study.lengths and result["by_length"]):
            continue
        row, effect = study.named(name) | length_cells(study, name, False), result["length_effect"]
        row[f"For each 100 {study.unit}"] = cells.score(effect["per_100_tokens"], 3)
        trend, constant = effect["trend"], effect["constant_risk"]
        row["Trend"] = _tested(trend, trend.get("direction"), "none shown")
        row["A constant risk"] = _tested(constant, "does not fit", "is not rejected")
        rows.append(row)
    return Table("The rate by length", rows)


def corrected_lengths(study: Study) -> Table:
    rows = [
        study.named(name)
        | length_cells(study, name, True)
        | {"Rise from shortest to longest, corrected": cells.points(found["longest_less_shortest"])}
        for name, result in study.with_errors.items()
        if study.corrected and study.lengths and (found := result["corrected_findings"])
    ]
    return Table("The corrected rate by length", rows)


def _tested(test: Significance, rejected: str | None, kept: str) -> Cell:
    if test["p"] is None:
        return Cell(missing=test["reason"])
    return Cell(f"{rejected if test['p'] < SIGNIFICANT else kept}, {cells.p_value(test['p'])}")


def closeness(study: Study) -> Table:
    rows = [
        study.named(name)
        | {
            "Mean cosine": fixed(result["mean_cosine"], 3),
            "Mean chrF": fixed(result["mean_chrf"]["all"], 1),
            f"chrF of the {study.flags}": fixed(result["mean_chrf"]["fabricated"], 1),
            "chrF of the others": fixed(result["mean_chrf"]["faithful"], 1),
            "chrF of the others, without copies": fixed(
                result["mean_chrf"]["faithful_non_exact"], 1
            ),
        }
        for name, result in study.conditions.items()
    ]
    return Table("How close the outputs are", rows)


def inputs(study: Study) -> Table:
    rows = []
    for name, result in study.conditions.items():
        row = study.named(name)
        if study.results["run"]["corpus"]:
            row["Rate in the whole pool"] = share(result["reweighted"])
        for kind, part in result["input_kinds"].items():
            among = {"condition": name, "input": kind, "label": "judged"}
            row[f"Rate: {kind}"] = rate(part, among, label="fabricated")
        for loss, part in (result["losses"] or {}).items():
            title = LOSS_TITLES[loss]
            row[title.capitalize()] = count(part["count"], condition=name, input=title)
        row["Repeats of a sentence"] = count(result["repeats"], condition=name, input="repeat")
        rows.append(row)
    return Table("Kinds of input", rows)
