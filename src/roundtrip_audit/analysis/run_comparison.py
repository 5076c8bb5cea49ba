"""Two runs side by side, paired by sentence, and whether the second is worse than is allowed."""

from collections.abc import Mapping
from itertools import product
from math import inf
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from scipy.special import stdtrit

from roundtrip_audit.analysis.labelled import are_current, matched, read_labelled, with_flags
from roundtrip_audit.analysis.people import People
from roundtrip_audit.checking.label_ledger import KIND, judge_event, older_than
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json
from roundtrip_audit.stats.agreement import Ratings, compare_kappas
from roundtrip_audit.stats.correction import HandSample, in_halves
from roundtrip_audit.stats.design import ALPHA, Design, Judged
from roundtrip_audit.stats.intervals import difference, excludes, spanning
from roundtrip_audit.stats.paired import paired_design, paired_difference
from roundtrip_audit.stats.rates import fabrication_rate
from roundtrip_audit.stats.shapes import Estimate
from roundtrip_audit.stats.table import records
from roundtrip_audit.store.artifacts import read_artifact, read_ledger

RESAMPLES, SEED = 2000, 0
SENTENCE = ["condition", "original"]
SAME_SENTENCE = [[*SENTENCE, "id"], [*SENTENCE, "key", "label"], [*SENTENCE, "key"], SENTENCE]


class Run(NamedTuple):
    pairs: pd.DataFrame  # with their labels
    judge: Json
    results: Json | None  # None if it stopped before the analysis
    folder: Path | None = None  # where its hand labels are

    def table(self) -> pd.DataFrame:
        """The pairs, in which `own` is this run's own name for the condition."""
        pairs = self.pairs.reset_index(drop=True)
        return with_flags(pairs, self.judge).assign(own=pairs.condition)

    def corrected_rate(self, condition: str) -> Estimate | None:
        found = self.results["conditions"].get(condition, {}) if self.results else {}
        rate: Estimate | None = found.get("corrected")
        return rate if rate and rate["value"] is not None else None


def compare_runs(before: Path | Run, after: Path | Run, allowed_rise: float | None = None) -> Json:
    """With `allowed_rise`, in percentage points, `check` says which conditions rose by more."""
    first, second = (_read(run) if isinstance(run, Path) else run for run in (before, after))
    one_folder = first.folder and second.folder and first.folder.samefile(second.folder)
    if one_folder and allowed_rise is not None:
        raise AuditError(f"Both runs are {first.folder}, so the check could never fail")
    old, new = first.table(), second.table()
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
        was, is_now = first.corrected_rate(one.own.iloc[0]), second.corrected_rate(two.own.iloc[0])
        same_sentences = all((run.condition == name).sum() == len(two) for run in (old, new))
        conditions[name] = {
            "before": fabrication_rate(Judged(one)),
            "after": fabrication_rate(Judged(two)),
            **paired_difference(one.fabricated, two.fabricated, paired_design(one, two)),
            **_extremes(one, two, dropped[dropped.condition == name]),
            "corrected": difference(was, is_now) if same_sentences and was and is_now else None,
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


def check_rise(conditions: Mapping[str, Json], same_judge: bool, allowed_rise: float) -> Json:
    """Test each condition's rise in the share flagged, and in the corrected rate if it has one.

    `allowed_rise`, and `at_least` in each rise that is `worse`, are in percentage points.
    """
    if not 0 <= allowed_rise < 100:
        raise AuditError(f"The allowed rise is {allowed_rise:g}; give points from 0 to under 100")
    tested = []
    for name, found in conditions.items():
        if not found["sentences"]:
            raise AuditError(f"No pair of {name} has a label in both runs, so it can't be checked")
        if not same_judge and not found["corrected"]:
            raise AuditError(
                "The runs differ in their judge, its settings or its rubric, so a change in the "
                "share flagged may be the judge's. Judge both alike, or label both samples by hand"
            )
        flagged = found["at_best" if found["difference"]["value"] is None else "difference"]
        rises = {"flagged": same_judge and flagged, "corrected": found["corrected"]}
        tested += [(name, rate, rise) for rate, rise in rises.items() if rise]
    worse = [
        {"condition": name, "rate": rate, "at_least": least}
        for name, rate, rise in tested
        if (least := _least(rise, len(tested))) > allowed_rise
    ]
    for name, found in conditions.items():
        if same_judge and not worse and _least(found["at_worst"], len(tested)) > allowed_rise:
            raise AuditError(
                f"In {name}, {found['unjudged']:,} pairs have no label in one of the runs, or are "
                "missing from the second. They could hide a larger rise than is allowed, so "
                "judge or label them and compare again"
            )
    return {"allowed_rise": allowed_rise, "tests": len(tested), "worse": worse}


def _least(rise: Json, tests: int) -> float:
    """A rise's lower limit in points, by Bonferroni's rule for so many tests."""
    joint, single = stdtrit(rise.get("freedom", inf), [ALPHA / 2 / tests, ALPHA / 2])
    return 100 * float(rise["value"] - joint / single * (rise["value"] - rise["low"]))


def _extremes(one: pd.DataFrame, two: pd.DataFrame, dropped: pd.DataFrame) -> Json:
    """The difference if the pairs without a label make it as small, or as large, as they can.

    Those that the second run has `dropped` have no label there either.
    """
    one = pd.concat([one, dropped], ignore_index=True)
    two = pd.concat([two, dropped.assign(judged=False, key=None)], ignore_index=True)
    unjudged = ~one.judged | ~two.judged
    cancels = unjudged & (one.key == two.key)  # the same output, whatever its label

    def extreme(worse: bool) -> Estimate:
        before = one.fabricated.where(one.judged, not worse)
        after = two.fabricated.where(two.judged, worse).mask(cancels, before)
        return paired_difference(before, after, Design(two))["difference"]

    return {"unjudged": int(unjudged.sum()), "at_best": extreme(False), "at_worst": extreme(True)}


def _read(folder: Path) -> Run:
    layout = Layout(folder)
    results = read_artifact(layout.results, "results") if layout.results.exists() else None
    table, judge = read_labelled(layout, results["run"]["length_bins"] if results else [])
    current = results and are_current(results, layout, table, judge)
    return Run(table, judge, results if current else None, folder)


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
    weights = None if (sample := HandSample(rows)).unfair else sample.imputed(0).weight
    older = _older_than_either([*map(Layout, runs)])
    newer = reached.key.map(people.newer_weights(people.votes, older)).dropna()
    found = _kappas(Design(reached, 1 if weights is None else weights))
    found |= {"random_sample": sampled and weights is not None, "newer": None}
    found["possibly_tuned"] = bool(reached.key[~reached.unsure].isin(older).any())
    if found["possibly_tuned"]:
        if reached.truth[newer.index].count():
            found["newer"] = _kappas(Design(reached.loc[newer.index], newer))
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
        given = halves.rows[["fabricated", "fabricated_after", "by_people"]].to_numpy(int).T
        return compare_kappas(Ratings(given, 2, halves, RESAMPLES, SEED))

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
