"""The gates' part of results.json: how each ranks one condition's pairs, and which to use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from roundtrip_audit.config.gates import BLENDS, SOURCE, TRACKS, entry_of
from roundtrip_audit.config.studies import AnalysisSettings
from roundtrip_audit.gates.scores import Scored, joined_features
from roundtrip_audit.records import Json
from roundtrip_audit.stats.blending import FOLDS, can_fit, cross_validated, fit_blend
from roundtrip_audit.stats.correction import sample_weights, unlabelled_stratum, unsure_share
from roundtrip_audit.stats.intervals import undefined
from roundtrip_audit.stats.ranking import ranking, summarise_gate
from roundtrip_audit.stats.recommendation import recommend
from roundtrip_audit.stats.shapes import GateResult, Ranking, Recommendation

BASELINE = "length"  # it says nothing of the output, so it is only compared
LEAST_SCORED = 0.9  # of the pairs, for a gate to enter a blend or be recommended
TOO_FEW = undefined(f"a blend needs {FOLDS} sentences of each kind")


@dataclass(frozen=True)
class GateComparison:
    gates: Mapping[str, Scored]
    judge: Json
    blended: bool
    settings: AnalysisSettings
    seed: int
    # Filled by `scores`: the rows that each gate scored, and held back at its operating point.
    rows: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    def scores(self, condition: pd.DataFrame) -> dict[str, GateResult]:
        """Rate each gate on the non-exact pairs, since copies flatter any score."""
        rows, entries = condition[condition.judged & ~condition.exact], {}
        for track in TRACKS:
            for name, gate in self.gates.items():
                if entry_of(name).track == track and gate.scores[condition.index].notna().any():
                    entries[name] = self._entry(name, condition, gate.scores, track, [name])
            members = self._usable(rows, track)
            if self.blended and len(members) > 1:
                entries[BLENDS[track]] = self._blend(condition, rows, track, members)
        return entries

    def recommendations(self, condition: pd.DataFrame) -> dict[str, Recommendation]:
        """A gate for each track, set on hand labels if every non-exact pair has one."""
        rows, found = condition[condition.judged], {}
        labels = "file" if self.judge["backend"] == "given" else "judge"
        if (known := condition.hand_truth[~condition.exact].notna()).all() and known.any():
            rows, labels = condition.assign(fabricated=condition.hand_truth > 0), "people"
        for track in TRACKS:
            usable = self._usable(rows[~rows.exact] if (~rows.exact).any() else rows, track)
            independent = [name for name in usable if not self._shares_signal([name])]
            names = usable if labels == "people" else independent
            scores = {name: self.gates[name].scores for name in names}
            features = joined_features(self.gates, names) if self.blended and names[1:] else None
            found[track] = recommend(
                rows, scores, features, track == SOURCE, self.settings, self.seed
            ) | {"labels": labels}
        return found

    def _blend(
        self, condition: pd.DataFrame, rows: pd.DataFrame, track: str, members: list[str]
    ) -> GateResult:
        features = joined_features(self.gates, members).loc[rows.index].dropna()
        complete = rows.loc[features.index]
        fits = can_fit(complete)
        scores = cross_validated(features, complete, self.seed) if fits else pd.Series(dtype=float)
        scores = scores.reindex(condition.index)
        entry = self._entry(BLENDS[track], condition, scores, track, members)
        if not fits:
            return entry | {"auroc": TOO_FEW, "average_precision": TOO_FEW, "unscored": 0}
        return entry | {"blend": fit_blend(features, complete.fabricated)}

    def _entry(
        self, name: str, condition: pd.DataFrame, scores: pd.Series, track: str, members: list[str]
    ) -> GateResult:
        rows = condition[condition.judged & ~condition.exact]
        summary = summarise_gate(rows, scores, self.settings.resamples, self.seed)
        if point := summary["operating_point"]:
            known, kept = scores[rows.index].dropna(), self.rows.setdefault(name, {})
            kept.setdefault("scored", []).extend(known.index.tolist())
            kept.setdefault("held", []).extend(known.index[known > point["threshold"]].tolist())
        cost: dict[str, float] = {}
        for member in members:
            for unit, amount in self.gates[member].cost.items():
                cost[unit] = cost.get(unit, 0) + (amount or 0)
        return {
            **summary,
            "track": track,
            "members": members,
            "shares_signal_with_judge": self._shares_signal(members),
            "cost": cost,
            "against_hand_labels": self._against_people(condition, scores),
        }

    def _against_people(self, condition: pd.DataFrame, scores: pd.Series) -> Ranking | None:
        """Rate a gate on hand labels, weighted back from a sample that favours flagged pairs."""
        rows = condition[~condition.exact]
        sampled = rows.truth.notna().any()
        truth = rows.truth if sampled else rows.hand_truth
        if truth.isna().all():
            return None
        usable = truth.isin([0, 1]) & scores[rows.index].notna()
        rows = rows.assign(truth=truth.where(usable))
        weights = sample_weights(rows) if sampled else None
        labelled = rows.assign(fabricated=truth == 1)[usable]
        suspicion = scores[labelled.index]
        unsure = 0 if weights is None else unsure_share(rows)
        figures = ranking(labelled, suspicion, self.settings.resamples, self.seed, weights, unsure)
        if sampled and (reason := unlabelled_stratum(rows)):
            figures |= {"auroc": undefined(reason), "average_precision": undefined(reason)}
        return figures | {"random_sample": bool(sampled)}

    def _usable(self, rows: pd.DataFrame, track: str) -> list[str]:
        return [
            name
            for name, gate in self.gates.items()
            if entry_of(name).track == track
            and name != BASELINE
            and gate.scores[rows.index].notna().mean() >= LEAST_SCORED
        ]

    def _shares_signal(self, names: Sequence[str]) -> bool:
        return any(set(self.gates[name].signals) & set(self.judge["signals"]) for name in names)
