"""The history of an output folder's runs, and what the latest change to the judge did."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TypedDict

import pandas as pd

from roundtrip_audit.analysis.labelled import matched
from roundtrip_audit.analysis.people import People
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import FABRICATIONS, Json, digest
from roundtrip_audit.stats.design import Judged
from roundtrip_audit.stats.rates import fabrication_rate
from roundtrip_audit.stats.shapes import Estimate, Results
from roundtrip_audit.stats.table import records
from roundtrip_audit.store.artifacts import (
    append_to_ledger,
    read_artifact,
    read_kept_ledger,
    set_aside,
    write_artifact,
)

KIND = "history"
NO_LABEL = "no label"
RECORDED = ["condition", "id", "key", "label"]
SHOWN = ["row", "condition", "original", "reconstruction", "before", "after", "reason", "outcome"]

log = logging.getLogger(__name__)


class Changes(TypedDict):
    """How the verdicts differ from those of an earlier run, on the pairs that both have."""

    since: str  # when that run ended
    is_last_run: bool  # or else the runs since have changed no verdict and no part of the judge
    edits: list[tuple[str, str, str]]  # a part of the judge, before and after
    shared: int
    rates: dict[str, tuple[Estimate, Estimate]]  # by condition
    corrected: dict[str, tuple[Estimate, Estimate]]
    moves: list[tuple[str, str, int]]  # from a label, to a label, and how many pairs
    outcomes: dict[str, int] | None  # how many are mended and broken, going by hand labels
    pairs: list[Json]


def judge_parts(judge: Json, rubric: Rubric | None) -> dict[str, str]:
    """Each thing that can change a verdict, as a line of text under a name for people."""
    parts = {"judge": ", ".join(filter(None, [judge["backend"], judge["model"]]))}
    parts |= {f"setting {name}": str(value) for name, value in judge.get("settings", {}).items()}
    parts["rubric"] = f"version {judge.get('rubric_digest', '')[:8]}"
    if rubric:
        parts |= {"rubric, task": rubric.task, "rubric, priority": ", ".join(rubric.priority)}
        for label, category in rubric.categories.items():
            for name, meaning in {label: category, **category.subcategories}.items():
                examples = (
                    f"{each.original} => {each.reconstruction}" for each in meaning.examples
                )
                parts[f"rubric, {name}"] = meaning.definition
                parts[f"rubric, examples of {name}"] = " | ".join(examples)
    return parts


def record_run(
    layout: Layout, results: Results, table: pd.DataFrame, judge: Mapping[str, str]
) -> Changes | None:
    """Add the run to the history, unless it repeats the last, and say what has changed."""
    table = table.assign(label=table.label.fillna(NO_LABEL))
    labels = records(table, RECORDED)
    verdicts = digest(sorted((row["condition"], row["key"], row["label"]) for row in labels))
    runs = read_kept_ledger(layout.history, KIND)
    write_artifact(layout.past_verdicts(verdicts), "past-verdicts", labels)
    run: Json = {
        "codec": results["run"]["codec"]["summary"],
        "rates": {
            name: {"rate": result["rate"], "corrected": result["corrected"]}
            for name, result in results["conditions"].items()
        },
        "verdicts": verdicts,
        "judge": judge,
    }
    if not (repeats := bool(runs) and run.items() <= runs[-1].items()):
        ended = datetime.fromtimestamp(layout.results.stat().st_mtime, UTC)
        append_to_ledger(layout.history, KIND, time=ended.isoformat(timespec="seconds"), **run)
    others = [past for past in runs if (past["verdicts"], past["judge"]) != (verdicts, judge)]
    if not others or not layout.past_verdicts(others[-1]["verdicts"]).exists():
        return None
    return _changes(layout, table, others[-1], run, not repeats and others[-1] is runs[-1])


def _changes(
    layout: Layout, table: pd.DataFrame, past: Json, run: Json, is_last_run: bool
) -> Changes | None:
    path = layout.past_verdicts(past["verdicts"])
    try:
        earlier = pd.DataFrame(read_artifact(path, "past-verdicts")["rows"])
    except AuditError as error:
        log.warning("%s, so no changes are shown. It is now %s.", error, set_aside(path).name)
        return None
    same = ["key"] if earlier.condition.isna().all() else ["condition", "key"]  # in version 1
    # A file may hold a pair twice, and label it in two ways.
    before = matched(earlier, table, [[*same, "id"], [*same, "label"], same]).map(earlier.label)
    people = People(layout)
    rows = people.joined(table).assign(row=table.index, before=before, after=table.label)
    rows = rows[rows.before.notna()]
    then = rows.assign(judged=rows.before != NO_LABEL, fabricated=rows.before.isin(FABRICATIONS))
    checked = rows.judged & then.judged & ~rows.taught & rows.hand_truth.isin([0, 1])
    turned = checked & (then.fabricated != rows.fabricated)
    now_right = rows.fabricated == (rows.hand_truth == 1)
    rows["outcome"] = now_right.map({True: "mended", False: "broken"}).where(turned)
    moved, edits = rows[rows.before != rows.after], _edits(past["judge"], run["judge"])
    if rows.exact.all() or (moved.empty and not edits):
        return None
    outcomes = moved.drop_duplicates("key").outcome
    counted = {name: int((outcomes == name).sum()) for name in ("mended", "broken")}
    same_pairs = len(rows) == len(table) == len(earlier)
    rates, corrected = {}, {}
    for name, now in rows.groupby("condition", sort=False):
        rates[name] = fabrication_rate(Judged(then.loc[now.index])), fabrication_rate(Judged(now))
        if is_last_run and same_pairs and name in past["rates"]:
            both = past["rates"][name]["corrected"], run["rates"][name]["corrected"]
            if all(rate and rate["value"] is not None for rate in both):
                corrected[name] = both
    return {
        "since": past["time"],
        "is_last_run": is_last_run,
        "edits": edits,
        "shared": len(rows),
        "rates": rates,
        "corrected": corrected,
        "moves": [(*move, n) for move, n in moved.value_counts(["before", "after"]).items()],
        "outcomes": counted if people.votes else None,
        "pairs": records(moved, SHOWN),
    }


def _edits(before: Mapping[str, str], after: Mapping[str, str]) -> list[tuple[str, str, str]]:
    names = list({**before, **after})
    if "rubric, task" in before and "rubric, task" in after:
        names.remove("rubric")  # since its lines say more than its version
    else:
        names = [name for name in names if not name.startswith("rubric, ")]
    if before["judge"] != after["judge"]:  # which has other settings and files, as one expects
        names = [name for name in names if name.startswith(("judge", "rubric,"))]
    both = ((name, before.get(name, ""), after.get(name, "")) for name in names)
    return [(name, old, new) for name, old, new in both if old != new]
