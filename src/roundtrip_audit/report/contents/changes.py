"""What has changed since the last run, for the report, changes.md and the terminal."""

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.records import UNNAMED_CONDITION
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Table, heading, rate


def changed_rates(changes: Changes) -> Table:
    rows = []
    flagged, corrected = changes["rates"], changes["corrected"]
    for title, show, rates in ("Flagged", rate, flagged), ("Corrected", cells.share, corrected):
        for name, (before, after) in rates.items():
            named = title if name == UNNAMED_CONDITION else f"{title}, {name}"
            rows.append({"Rate": heading(named), "Before": show(before), "After": show(after)})
    return Table("Rates before and after", rows)


def changed_labels(changes: Changes) -> str:
    """A sentence on how many pairs have another label, and one on what hand labels say of that."""
    moved, outcomes = len(changes["pairs"]), changes["outcomes"]
    text = f"The label changed on {moved:,} of the {changes['shared']:,} pairs that both runs have."
    if outcomes and moved:
        text += " By the hand labels, that mended {mended} and broke {broken}.".format(**outcomes)
    if not changes["edits"]:
        text += " The judge, its settings and its rubric are the same."
    return text
