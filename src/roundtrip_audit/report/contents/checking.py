"""The tables on how far to trust the labels, and on what was predicted."""

from roundtrip_audit.analysis.raters import newer_name
from roundtrip_audit.records import FILE, LABELS, SECOND_RATER
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Cell, Row, Rows, Table, count, fixed, heading, score, share
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.shapes import ConditionResult, Outcome, Rater

FEWEST_TO_CROSS = 40  # pairs, for a table of eight labels against eight


def failures(study: ReportView) -> Rows:
    for cause, pairs in study.results["totals"]["failure_causes"].items():
        yield {"Cause": heading(cause), "Pairs": count(pairs, failure=cause)}


def raters(study: ReportView) -> dict[str, Rater]:
    """Each other rater that shares some pairs with the judge, and how far they agree."""
    results = study.results
    found = {SECOND_RATER: results["second_judge"], FILE: results["file_labels"]}
    found |= {rater["person"]: rater for rater in results["hand_labels"]["people"]}
    return {name: rater for name, rater in found.items() if rater and rater["pairs"]}


def agreement(study: ReportView) -> Rows:
    for name, rater in raters(study).items():
        for who, found in (name, rater), (newer_name(name), rater.get("newer")):
            if found and found["pairs"]:
                tuned = ", possibly tuned" if found.get("possibly_tuned") else ""
                weighted = " (weighted back to the run)" if found["weighted"] else ""
                yield {"Rater": heading(who + tuned + weighted)} | _agreement(who, found)


def _agreement(name: str, found: Rater) -> Row:
    return {
        "Pairs": count(found["pairs"], compared=name),
        "Agree on faithful or not": share(found["binary"]["agreement"]),
        "Binary kappa": score(found["binary"]["kappa"]),
        "Agree on the label": share(found["eight_way"]["agreement"]),
        "Kappa of the labels": score(found["eight_way"]["kappa"]),
        "Same kind, when both flag": share(found["same_category"]),
    }


def confusion(rater: str, found: Rater) -> Table:
    """The judge's labels against a rater's. It is empty if they agree, or share few pairs."""
    counts = found["confusion"]
    differ = any(counts[one][two] for one in LABELS for two in LABELS if one != two)
    rows = []
    for label in LABELS:
        if differ and found["pairs"] >= FEWEST_TO_CROSS and any(counts[label].values()):
            row = {"The judge says": heading(label)}
            for other, pairs in counts[label].items():
                row[other] = count(pairs, compared=rater, label=label, **{f"said:{rater}": other})
            rows.append(row)
    return Table(f"The judge against {rater}", rows)


def further_labels(study: ReportView, result: ConditionResult) -> Rows:
    if (found := result["corrected"]) and found["value"] is not None:
        labelled, more = found["labelled"], found["labels_to_halve"]
        advice = f"about {more:,}" if more else "none would; it takes more sentences"
        yield {"Hand labels": Cell(f"{labelled:,}"), "More to halve the interval": Cell(advice)}


def forecast(study: ReportView) -> Rows:
    budgets = [] if study.corrected else study.results["hand_labels"]["forecast"]
    for name in study.conditions:
        widths = {f"{b['labels']} labels": fixed(100 * b["width"][name], 1) for b in budgets}
        yield study.under(name, widths)


def disputed(study: ReportView) -> Rows:
    for pair in study.results["hand_labels"]["disputed"]:
        votes, notes = Cell(pair["votes"]), Cell(pair["remarks"])
        yield {"What changed": Cell(pair=pair), "Labels": votes, "Notes": notes}


def between_people(study: ReportView) -> Rows:
    for found in study.results["hand_labels"]["between_people"]:
        if found["pairs"]:
            name = f"{found['first']} and {found['second']}"
            yield {"People": heading(name)} | _agreement(name, found)


def predictions(study: ReportView) -> Rows:
    for found in study.results["predictions"]["rows"]:
        row = {"Prediction": heading(f"{found['id']}. {found['statement']}")}
        row |= {"Probability": Cell(f"{found['probability']:g}")} | _outcome(found, "")
        if study.corrected and found["corrected"]:
            row |= _outcome(found["corrected"], ", corrected")
        then = "yes" if found["reference_outcome"] else "no"
        origin = f"; the reference study's, where it was {then}" * found["from_reference_study"]
        if found["outcome"] is not None:
            yield row | {"Standing": Cell(found["standing"] + origin)}


def _outcome(found: Outcome, suffix: str) -> Row:
    if found["outcome"] is None:
        return {f"Outcome{suffix}": Cell(missing=found["reason"])}
    outcome = Cell("yes" if found["outcome"] else "no")
    if isinstance(rates := found["observed"], list):
        outcome = Cell(f"{outcome.text} ({', '.join(f'{cells.percent(rate)}%' for rate in rates)})")
    return {f"Outcome{suffix}": outcome, f"Brier{suffix}": fixed(found["brier"], 4)}
