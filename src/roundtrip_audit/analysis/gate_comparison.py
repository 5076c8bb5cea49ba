"""The gates' part of results.json: how each ranks one condition's pairs, and which to use."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from roundtrip_audit.config.gates import BLENDS, SOURCE, TRACKS, entry_of
from roundtrip_audit.config.studies import AnalysisSettings
from roundtrip_audit.gates.scores import Scored, joined_features
from roundtrip_audit.records import Json
from roundtrip_audit.stats.blending import FOLDS, can_fit, cross_validated, fit_blend
from roundtrip_audit.stats.correction import HandSample, in_halves, unsure_share
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import undefined
from roundtrip_audit.stats.ranking import ranking, summarise_gate
from roundtrip_audit.stats.recommendation import recommend
from roundtrip_audit.stats.shapes import GateResult, Ranking, Recommendation

BASELINE = "length"  # it says nothing of the output, so it is only compared
LEAST_SCORED = 0.9  # of the pairs, for a gate to enter a blend or be recommended


@dataclass(frozen=True)
class GateComparison:
    gates: Mapping[str, Scored]
    judge: Json
    blended: bool
    settings: AnalysisSettings
    seed: int
    listed: Collection[str] = ()  # by the user; such a gate has an entry even if it scored nothing
    # Filled by `scores`: the rows that each gate scored, and held back at its operating point.
    rows: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    def scores(self, condition: Design) -> dict[str, GateResult]:
        """Rate each gate on the pairs that it has to tell apart."""
        entries = {}
        for track in TRACKS:
            design = condition.part(_in_question(condition.rows, track).index)
            for name, gate in self.gates.items():
                scored = gate.scores[condition.rows.index].notna().any()
                if entry_of(name).track == track and (scored or name in self.listed):
                    entries[name] = self._entry(name, design, gate.scores, track, [name])
            members = self._usable(design.labelled, track)
            if (self.blended and len(members) > 1) or BLENDS[track] in self.listed:
                entries[BLENDS[track]] = self._blend(design, track, members)
        return entries

    def recommendations(self, design: Design) -> dict[str, Recommendation]:
        """A gate for each track, set on hand labels if every non-exact pair has one."""
        rows, found = design.rows, {}
        labels = "file" if self.judge["backend"] == "given" else "judge"
        if (known := rows.hand_truth[~rows.exact].notna()).all() and known.any():
            design, labels = Design(rows.assign(fabricated=rows.hand_truth > 0)), "people"
        for track in TRACKS:
            asked = _in_question(design.labelled, track)
            usable = self._usable(design.labelled if asked.empty else asked, track)
            independent = [name for name in usable if not self._shares_signal([name])]
            names = usable if labels == "people" else independent
            scores = {name: self.gates[name].scores for name in names}
            features = joined_features(self.gates, names) if self.blended and names[1:] else None
            chosen = recommend(design, scores, features, track == SOURCE, self.settings, self.seed)
            found[track] = chosen | {"labels": labels}
        return found

    def _blend(self, design: Design, track: str, members: list[str]) -> GateResult:
        def unfitted(needs: str) -> GateResult:
            none, why = pd.Series(index=design.rows.index, dtype=float), f"a blend needs {needs}"
            entry = self._entry(BLENDS[track], design, none, track, members) | {"unscored": 0}
            return entry | {"auroc": undefined(why), "average_precision": undefined(why)}

        if len(members) < 2:
            return unfitted(f"two gates that each score {LEAST_SCORED:.0%} of the pairs")
        features = joined_features(self.gates, members).loc[design.labelled.index].dropna()
        complete = design.part(features.index)
        if not can_fit(complete):
            return unfitted(f"{FOLDS} sentences or documents of each kind")
        scores = cross_validated(features, complete, self.seed).reindex(design.rows.index)
        entry = self._entry(BLENDS[track], design, scores, track, members)
        return entry | {"blend": fit_blend(features, complete.rows.fabricated)}

    def _entry(
        self, name: str, design: Design, scores: pd.Series, track: str, members: list[str]
    ) -> GateResult:
        summary = summarise_gate(scores, design, self.settings.resamples, self.seed)
        if point := summary["operating_point"]:
            known, kept = scores[design.labelled.index].dropna(), self.rows.setdefault(name, {})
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
            "against_hand_labels": self._against_people(design.rows, scores),
        }

    def _against_people(self, rows: pd.DataFrame, scores: pd.Series) -> Ranking | None:
        """Rate a gate on hand labels, weighted back from a sample that favours flagged pairs."""
        sampled = bool(rows.truth.notna().any())
        truth = rows.truth if sampled else rows.hand_truth
        if truth.isna().all():
            return None
        # Copies can be weighed against labels only if those stand for all the other pairs.
        rows = rows.assign(truth=truth.mask(rows.exact & sampled, 0), suspicion=scores)
        rows = rows[rows.suspicion.notna()]
        sample = HandSample(rows)
        halves = in_halves(sample if sampled else Design(rows, rows.truth.notna()))
        design = Design(halves.rows.assign(fabricated=halves.rows.by_people), halves.weight)
        unsure = unsure_share(sample) if sampled and not sample.unfair else 0
        figures = ranking(design.rows.suspicion, design, self.settings.resamples, self.seed, unsure)
        if sampled and (reason := sample.unfair):
            figures |= {"auroc": undefined(reason), "average_precision": undefined(reason)}
        return figures | {"pairs": design.rows.row.nunique(), "random_sample": sampled}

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


def _in_question(rows: pd.DataFrame, track: str) -> pd.DataFrame:
    """The pairs that a gate must tell apart. One that has the source passes every exact copy."""
    return rows[~rows.exact] if track == SOURCE else rows
