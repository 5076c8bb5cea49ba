"""Two runs side by side, paired by sentence."""

from itertools import product
from operator import itemgetter
from pathlib import Path

import pandas as pd

from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.analysis.people import People
from roundtrip_audit.analysis.raters import newer_weights
from roundtrip_audit.checking.label_ledger import KIND, judge_event, older_than
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact, read_ledger
from roundtrip_audit.records import LABELS, Json
from roundtrip_audit.stats.agreement import agreement, kappa_gain
from roundtrip_audit.stats.correction import sample_weights, supposing
from roundtrip_audit.stats.intervals import excludes, share, spanning
from roundtrip_audit.stats.paired import paired_difference
from roundtrip_audit.stats.shapes import Estimate

RESAMPLES, SEED = 2000, 0


def compare_runs(before: Path, after: Path) -> Json:
    (old, old_judge), (new, new_judge) = (read_labelled(Layout(f), []) for f in (before, after))
    if len({*old.condition}) == len({*new.condition}) == 1 and old.condition[0] != new.condition[0]:
        old["condition"] = new["condition"] = f"{old.condition[0]}, then {new.condition[0]}"
    shared = old.merge(
        new, on=["condition", "sentence", "original"], suffixes=("_before", "_after")
    )
    if shared.empty:
        raise AuditError(f"{before} and {after} have no sentence under the same condition")
    conditions = {}
    for name, rows in shared.groupby("condition", sort=False):
        judged = rows[rows.judged_before & rows.judged_after]
        conditions[name] = {
            "before": share(judged.fabricated_before),
            "after": share(judged.fabricated_after),
            **paired_difference(judged.fabricated_before, judged.fabricated_after),
        }
    labels = shared[["label_before", "label_after"]].fillna("no label")
    texts = ["original", "reconstruction_before", "reconstruction_after", "reason_after"]
    changed = shared[["condition", *texts]].join(labels)
    return {
        "judges": {"Before": old_judge, "After": new_judge},
        "shared": len(shared),
        "other_outputs": int((shared.key_before != shared.key_after).sum()),
        "unmatched": [len(old) - len(shared), len(new) - len(shared)],
        "conditions": conditions,
        "changed": changed[changed.label_before != changed.label_after].to_dict("records"),
        "against_people": _against_people({before: old, after: new}) if before != after else None,
    }


def _against_people(runs: dict[Path, pd.DataFrame]) -> Json | None:
    """Rate both judges on the hand-labelled pairs of the run that has more of them."""
    old, new = (run[run.judged & ~run.exact].drop_duplicates("key") for run in runs.values())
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
    rows["truth"] = rows.truth.where(rows.truth.isin([0, 1]))
    if not rows.truth.count():
        return {"pairs": 0}
    reached = rows[rows.truth.notna() | rows.unsure]
    weights = None if sample_weights(rows) is None else sample_weights(supposing(rows, 0))
    older = _older_than_either([*map(Layout, runs)])
    newer = reached.key.map(newer_weights(people, people.votes, older)).dropna()
    found = _kappas(reached, pd.Series(1, reached.index) if weights is None else weights)
    found |= {"random_sample": sampled and weights is not None, "newer": None}
    found["possibly_tuned"] = bool(reached.key[~reached.unsure].isin(older).any())
    if found["possibly_tuned"]:
        found["newer"] = (
            _kappas(reached.loc[newer.index], newer) if reached.truth[newer.index].count() else None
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


def _kappas(rows: pd.DataFrame, weights: pd.Series) -> Json:
    """Each judge's kappa, and the gain. The intervals allow for any truth where it is missing."""
    flags = rows[["fabricated", "fabricated_after"]].astype(int)

    def measure(truth: pd.Series) -> list[Estimate]:
        truth = truth.dropna()
        sides, weight = flags.loc[truth.index].T.to_numpy(), weights[truth.index]
        *judges, people = ([LABELS[int(flag)] for flag in side] for side in (*sides, truth))
        kappas = (agreement(each, people, RESAMPLES, SEED, weight) for each in judges)
        gain = kappa_gain(sides[0], sides[1], truth, weight, RESAMPLES, SEED)
        return [*(each["binary"]["kappa"] for each in kappas), gain]

    # At an extreme, the pairs that have the same two verdicts have the same truth.
    verdicts = 2 * flags.fabricated + flags.fabricated_after
    gaps = verdicts[rows.truth.isna()].unique()
    fills = (dict(zip(gaps, each, strict=True)) for each in product((0, 1), repeat=len(gaps)))
    completed = [measure(rows.truth.fillna(verdicts.map(fill))) for fill in fills if fill]
    before, after, gain = map(spanning, measure(rows.truth), *completed)
    return {
        "pairs": int(rows.truth.count()),
        "undecided": int(rows.truth.isna().sum()),
        "kappa": {"Before": before, "After": after},
        "gain": gain,
        "better": excludes(gain, 0) and ("After" if (gain["value"] or 0) > 0 else "Before"),
    }
