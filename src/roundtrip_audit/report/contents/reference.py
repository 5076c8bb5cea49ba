"""A SONAR study's headline figures beside those of the reference study, which it repeats."""

from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Table, fixed, heading, rate
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.intervals import proportion, wilson
from roundtrip_audit.stats.shapes import ConditionResult, Estimate

SENTENCES, PER_LENGTH, LENGTHS, COSINE = 1500, 500, ("8-15", "16-25", "26-40"), 0.95
# By strategy: the flagged pairs of each length, the share of exact copies, the flagged pairs that
# changed an entity or a number, and those with a cosine above COSINE.
REFERENCE = {"greedy": ((9, 14, 31), 0.573, 39, 35), "nucleus": ((11, 11, 39), 0.531, 46, 43)}
KAPPA, BRIER = 0.885, 0.179  # one model under two rubrics, and the mean of five predictions


def beside_reference(study: ReportView) -> Table:
    """Set our figures beside the reference study's, where SONAR decoded vectors as that did."""
    run, rows = study.results["run"], []
    for name, result in study.conditions.items():
        system = (run.get("systems") or {}).get(result["system"], run)
        untouched = not result["transform"] and not system.get("vectors")
        if system["codec"]["name"] == "sonar" and untouched and result["strategy"] in REFERENCE:
            for title, ours, theirs in _shares(study, result):
                if ours:
                    rows.append((heading(f"{title}, {name}"), rate(ours), rate(theirs)))
    if rows and (second := study.results["second_judge"]) and second["pairs"]:
        kappa = cells.score(second["binary"]["kappa"])
        rows.append((heading("Kappa against the second rater"), kappa, fixed(KAPPA, 3)))
    predictions = study.results["predictions"]
    same = [row["from_reference_study"] and row["brier"] is not None for row in predictions["rows"]]
    if rows and same == [True] * 5:
        brier = fixed(predictions["mean_brier"]["value"], 3)
        rows.append((heading("Brier score of its five predictions"), brier, fixed(BRIER, 3)))
    headings = "Figure", "This run", "The reference study"
    return Table("Beside the reference study", [dict(zip(headings, r, strict=True)) for r in rows])


def _shares(
    study: ReportView, result: ConditionResult
) -> list[tuple[str, Estimate | None, Estimate]]:
    """Each figure's title, its estimate in this run if there is one, and the reference study's."""
    by_length, exact, entity_or_number, missed = REFERENCE[result["strategy"]]
    flags = sum(by_length)
    gates = {gate["threshold"]: gate["missed"] for gate in result["cosine_gate"]["thresholds"]}
    return [
        (study.flagged_title, result["rate"], proportion(flags, SENTENCES)),
        *(
            (f"{length} tokens", result["by_length"].get(length), proportion(count, PER_LENGTH))
            for length, count in zip(LENGTHS, by_length, strict=True)
        ),
        ("Exact copies", result["exact"], wilson(exact, SENTENCES)),
        ("Entity or number", result["entity_or_number"], proportion(entity_or_number, flags)),
        (f"Missed by a cosine gate at {COSINE}", gates.get(COSINE), proportion(missed, flags)),
    ]
