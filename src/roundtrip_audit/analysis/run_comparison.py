"""Two runs side by side, paired by sentence."""

from itertools import product
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from roundtrip_audit.analysis.labelled import are_current, read_labelled
from roundtrip_audit.analysis.matching import matched
from roundtrip_audit.analysis.people import People
from roundtrip_audit.analysis.raters import newer_weights
from roundtrip_audit.analysis.regression import check_rise
from roundtrip_audit.checking.label_ledger import KIND, judge_event, older_than
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json
from roundtrip_audit.stats.agreement import agreement, kappa_gain
from roundtrip_audit.stats.correction import HandSample, in_halves
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import difference, excludes, spanning
from roundtrip_audit.stats.missing import Judged
from roundtrip_audit.stats.paired import paired_design, paired_difference
from roundtrip_audit.stats.rates import fabrication_rate
from roundtrip_audit.stats.shapes import Estimate
from roundtrip_audit.stats.table import records
from roundtrip_audit.store.artifacts import read_artifact, read_ledger

RESAMPLES, SEED = 2000, 0
SAME_SENTENCE = [
    ["condition", "original", *more] for more in (["id"], ["key", "label"], ["key"], [])
]


class Run(NamedTuple):
    pairs: pd.DataFrame  # with their labels
    judge: Json
    results: Json | None  # None if it stopped before the analysis
    folder: Path | None = None  # where its hand labels are


def compare_runs(before: Path | Run, after: Path | Run, allowed_rise: float | None = None) -> Json:
    """With `allowed_rise`, in percentage points, `check` says which conditions rose by more."""
    first, second = (_read(run) if isinstance(run, Path) else run for run in (before, after))
    one_folder = first.folder and second.folder and first.folder.samefile(second.folder)
    if one_folder and allowed_rise is not None:
        raise AuditError(f"Both runs are {first.folder}, so the check could never fail")
    old, new = _table(first), _table(second)
    corrected = _corrected_rates(first), _corrected_rates(second)
    if len({*old.condition}) == len({*new.condition}) == 1 and {*old.condition} != {*new.condition}:
        old["condition"] = new["condition"] = f"{old.own[0]}, then {new.own[0]}"
    places = matched(old, new, SAME_SENTENCE)
    if places.empty:
        names = first.folder or "The first run", second.folder or "the second run"
        raise AuditError("{} and {} have no sentence under the same condition".format(*names))
    then, now = old.loc[places].set_axis(places.index), new.loc[places.index]
    documents = now.document.where(now.document.notna(), then.document)
    then, now = then.assign(document=documents), now.assign(document=documents)
    dropped = old.drop(places)
    conditions = {}
    for name, two in now.groupby("condition", sort=False):
        one = then.loc[two.index]
        rates = corrected[0].get(one.own.iloc[0]), corrected[1].get(two.own.iloc[0])
        same_sentences = all((run.condition == name).sum() == len(two) for run in (old, new))
        conditions[name] = {
            "before": fabrication_rate(Judged(one)),
            "after": fabrication_rate(Judged(two)),
            **paired_difference(one.fabricated, two.fabricated, paired_design(one, two)),
            **_extremes(one, two, dropped[dropped.condition == name]),
            "corrected": difference(rates[0], rates[1])
            if same_sentences and rates[0] and rates[1]
            else None,
        }
    shared = then.add_suffix("_before").join(now.add_suffix("_after"))
    shared = shared.assign(condition=now.condition, original=now.original)
    labels = ["label_before", "label_after"]
    shared[labels] = shared[labels].fillna("no label")
    texts = ["original", "reconstruction_before", "reconstruction_after", "reason_after"]
    changed = shared[shared.label_before != shared.label_after]
    same_judge = _identity(first.judge) == _identity(second.judge)
    if second.judge["backend"] == "own":  # we can't see its weights, but we can see its verdicts
        again = then.judged & now.judged & (then.key == now.key)
        same_judge &= bool((then.label == now.label)[again].all())
    return {
        "format": "comparison",
        "version": 1,
        "judges": {"before": first.judge, "after": second.judge},
        "same_judge": same_judge,
        "shared": len(shared),
        "other_outputs": int((shared.key_before != shared.key_after).sum()),
        "unmatched": [len(old) - len(shared), len(new) - len(shared)],
        "unmatched_conditions": sorted({*old.condition, *new.condition} - {*conditions}),
        "conditions": conditions,
        "check": None if allowed_rise is None else check_rise(conditions, same_judge, allowed_rise),
        "changed": records(changed, ["condition", *texts, *labels]),
        "against_people": _against_people({first.folder: old, second.folder: new})
        if first.folder and second.folder and not one_folder
        else None,
    }


def _extremes(one: pd.DataFrame, two: pd.DataFrame, dropped: pd.DataFrame) -> Json:
    """The difference if the pairs without a label make it as small, or as large, as they can.

    Those that the second run has `dropped` have no label there either.
    """
    one = pd.concat([one, dropped], ignore_index=True)
    two = pd.concat([two, dropped.assign(judged=False, key=None)], ignore_index=True)
    unjudged = ~one.judged | ~two.judged
    cancels = unjudged & (one.key == two.key)  # the same output, whatever its label

    def supposing(worse: bool) -> Estimate:
        before, after = (
            one.fabricated.where(one.judged, not worse),
            two.fabricated.where(two.judged, worse),
        )
        return paired_difference(before, after.mask(cancels, before), Design(two))["difference"]

    return {
        "unjudged": int(unjudged.sum()),
        "at_best": supposing(False),
        "at_worst": supposing(True),
    }


def _read(folder: Path) -> Run:
    layout = Layout(folder)
    results = read_artifact(layout.results, "results") if layout.results.exists() else None
    table, judge = read_labelled(layout, results["run"]["length_bins"] if results else [])
    current = results and are_current(results, layout, table, judge)
    return Run(table, judge, results if current else None, folder)


def _table(run: Run) -> pd.DataFrame:
    """A run's pairs, in which `own` is the run's own name for the condition."""
    pairs = run.pairs.reset_index(drop=True)
    return pairs.assign(
        own=pairs.condition,
        taught=pairs.key.isin(run.judge.get("taught_on", ())),
        judged=pairs.label.notna(),
        fabricated=pairs.label.isin(FABRICATIONS),
    )


def _corrected_rates(run: Run) -> dict[str, Estimate]:
    return {
        name: found["corrected"]
        for name, found in (run.results["conditions"] if run.results else {}).items()
        if found["corrected"] and found["corrected"]["value"] is not None
    }


def _identity(judge: Json) -> object:
    """What two runs must share for their flags to be comparable. A server may move."""
    if judge["backend"] == "given":
        return None
    settings = judge.get("settings", {})
    return judge_event({"judge": judge, "rows": []})["judge"], settings | {"base_url": None}


def _against_people(runs: dict[Path, pd.DataFrame]) -> Json | None:
    """Rate both judges on the hand-labelled pairs of the run that has more of them."""
    old, new = (
        run[run.judged & ~run.exact & ~run.taught].drop_duplicates("key") for run in runs.values()
    )
    both = old.merge(new[["key", "fabricated"]], on="key", suffixes=("", "_after"))
    checked = [People(Layout(out)) for out in runs if Layout(out).calibration_hand.exists()]
    if not any(each.votes for each in checked):
        return None
    people = max(
        checked,
        key=lambda each: (both.key.isin(each.usable).sum(), both.key.isin(each.votes).sum()),
    )
    rows = people.joined(both)
    if not (sampled := bool(rows.truth.notna().any())):
        rows = rows.assign(truth=rows.hand_truth, unsure=rows.key.isin(people.undecided))
        rows["stratum"] = "all"
    if not rows.truth.count():
        return {"pairs": 0}
    reached = rows[rows.truth.notna() | rows.unsure]
    weights = None if (sample := HandSample(rows)).unfair else sample.supposing(0).weight
    older = _older_than_either([*map(Layout, runs)])
    newer = reached.key.map(newer_weights(people, people.votes, older)).dropna()
    found = _kappas(Design(reached, 1 if weights is None else weights))
    found |= {"random_sample": sampled and weights is not None, "newer": None}
    found["possibly_tuned"] = bool(reached.key[~reached.unsure].isin(older).any())
    if found["possibly_tuned"]:
        found["newer"] = (
            _kappas(Design(reached.loc[newer.index], newer))
            if reached.truth[newer.index].count()
            else None
        )
        found["better"] = found["newer"] and found["newer"]["better"]
    return found


def _older_than_either(folders: list[Layout]) -> set[str]:
    """The pairs that were labelled, in either folder, before one of the two judges came."""
    judges = [judge_event(read_artifact(folder.labels, "labels")) for folder in folders]
    events = []
    for folder in folders:
        events += read_ledger(folder.label_ledger, KIND)
        if not folder.label_ledger.exists() and folder.calibration_hand.exists():
            rows = read_artifact(folder.calibration_hand, "calibration-hand")["rows"]
            events.append({"event": "labels", "rows": rows, "time": ""})
    events = [*sorted(events, key=itemgetter("time")), *judges]  # a ledger may lack its judge
    return older_than(judges[0], events) | older_than(judges[1], events)


def _kappas(design: Design) -> Json:
    """Each judge's kappa, and the gain. The intervals allow for any truth where it is missing."""
    rows = design.rows

    def measure(truth: pd.Series) -> list[Estimate]:
        halves = in_halves(Design(rows.assign(truth=truth), design.weight * truth.notna()))
        before, after, real = (
            halves.rows[c] for c in ("fabricated", "fabricated_after", "by_people")
        )
        *judges, people = (
            side.map({True: FABRICATIONS[0], False: FAITHFUL}) for side in (before, after, real)
        )
        kappas = (agreement(each, people, halves, RESAMPLES, SEED) for each in judges)
        gain = kappa_gain(before, after, real, halves, RESAMPLES, SEED)
        return [*(each["binary"]["kappa"] for each in kappas), gain]

    # At an extreme, the pairs that have the same two verdicts have the same truth.
    verdicts = 2 * rows.fabricated + rows.fabricated_after
    gaps = verdicts[rows.truth.isna()].unique()
    fills = (dict(zip(gaps, each, strict=True)) for each in product((0, 1), repeat=len(gaps)))
    completed = [measure(rows.truth.fillna(verdicts.map(fill))) for fill in fills if fill]
    before, after, gain = map(spanning, measure(rows.truth), *completed)
    leader = "after" if (gain["value"] or 0) > 0 else "before"
    return {
        "pairs": int(rows.truth.count()),
        "undecided": int(rows.truth.isna().sum()),
        "kappa": {"before": before, "after": after},
        "gain": gain,
        "better": leader if excludes(gain, 0) else None,
    }
