"""How far each other rater agrees with the judge: a second model, the file's labels, and people."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from roundtrip_audit.analysis.corrected import forecast
from roundtrip_audit.analysis.disputes import disputes
from roundtrip_audit.analysis.people import SPLIT, People
from roundtrip_audit.records import FAITHFUL, FILE, SECOND_RATER, UNSURE, Json
from roundtrip_audit.stats.agreement import agreement
from roundtrip_audit.stats.correction import judge_accuracy
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.shapes import HandLabels, Rater


@dataclass(frozen=True)
class Raters:
    table: pd.DataFrame  # joined with people's labels
    resamples: int
    seed: int
    # Filled as raters are compared, for the explorer: each one's labels by content key, and the
    # rows that each agreement rests on.
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    compared: dict[str, list[int]] = field(default_factory=dict)

    def second_rater(self, stored: Json) -> Rater:
        """The agreement with a second model, whose labels file is `stored`."""
        said = {row["key"]: row["label"] for row in stored["rows"] if row["label"]}
        rows = self.table[self.table.judged].drop_duplicates("key", keep="last")
        rows, self.labels[SECOND_RATER] = rows[rows.key.isin(said)], said
        found = self._compare(SECOND_RATER, rows.label, rows.key.map(said))
        return found | {"judge": stored["judge"], "failed": len(stored["rows"]) - len(rows)}

    def file_labels(self) -> Rater | None:
        """The agreement on the non-exact pairs that came with a label."""
        rows = self.table[self.table.judged & ~self.table.exact & self.table.given_label.notna()]
        if (rows := rows.drop_duplicates(["key", "given_label"])).empty:
            return None
        truth = rows.given_label != FAITHFUL
        return self._compare(FILE, rows.label, rows.given_label) | {
            "precision": share(truth[rows.fabricated], "nothing is flagged"),
            "recall": share(rows.fabricated[truth], "the file labels none as fabricated"),
            "false_alarms": share(rows.fabricated[~truth], "the file labels none as faithful"),
        }

    def hand_labels(self, people: People) -> HandLabels:
        sampled = {row["key"] for row in people.sample["rows"]}
        distinct = self.table.drop_duplicates("key").set_index("key")
        judge = distinct.label.fillna(UNSURE).to_dict()  # so that a failure is no skipped pair
        each: list[Rater] = []
        for entry in people.hand["people"]:
            name, answers = entry["person"], people.answers[entry["person"]]
            self.labels[name] = {key: label for key, label in answers.items() if label != UNSURE}
            each.append(self._weighted(name, judge, answers, people) | entry)
            each[-1]["in_sample"] = len(sampled & self.labels[name].keys())
        disputed, settled = disputes(people, distinct)
        return {
            "sample": len(sampled),
            "labelled_in_sample": int(distinct.truth.count()),
            "unsure": int(distinct.unsure.sum()),
            "out_of_order": len((people.votes.keys() & sampled) - people.usable),
            "split": int((distinct.truth == SPLIT).sum()),
            "overruled": len(people.rulings),
            "disputed": disputed,
            "settled": settled,
            "people": each,
            "between_people": [
                self._weighted(f"{one} and {two}", people.answers[one], people.answers[two], people)
                | {"first": one, "second": two}
                for one, two in combinations(people.answers, 2)
            ],
            "accuracy": judge_accuracy(self.table, self.seed) if self.table.truth.count() else None,
            "forecast": forecast(self.table, self.seed),
        }

    def _weighted(
        self, name: str, first: Mapping[str, str], second: Mapping[str, str], people: People
    ) -> Rater:
        """Compare on the sample's random part if that reaches every stratum, or else on all."""
        shared = first.keys() & second.keys()
        weights = people.weights(shared) or dict.fromkeys(shared, 1.0)
        sure = [key for key in weights if UNSURE not in (first[key], second[key])]
        keys = self.table.key[self.table.key.isin(sure)].drop_duplicates()
        return self._compare(name, keys.map(first), keys.map(second), keys.map(weights))

    def _compare(
        self, name: str, first: pd.Series, second: pd.Series, weights: pd.Series | None = None
    ) -> Rater:
        self.compared[name] = first.index.tolist()
        return {**agreement(list(first), list(second), self.resamples, self.seed, weights)}
