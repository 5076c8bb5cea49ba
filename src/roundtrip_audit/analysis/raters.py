"""How far each other rater agrees with the judge: a second model, the file's labels, and people."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from math import nan

import pandas as pd

from roundtrip_audit.analysis.corrected import forecast
from roundtrip_audit.analysis.people import SPLIT, People
from roundtrip_audit.checking.sample import is_flagged, passed_over
from roundtrip_audit.records import FAITHFUL, FILE, SECOND_RATER, UNSURE, Json
from roundtrip_audit.stats.agreement import agreement_with_gaps
from roundtrip_audit.stats.correction import HandSample, corrected_rate, judge_accuracy
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share, undefined
from roundtrip_audit.stats.shapes import Estimate, Estimates, HandLabels, Rater

Weights = dict[str, float]  # by content key


def newer_name(person: str) -> str:
    return f"{person}, on the newer labels alone"


def newer_weights(people: People, labelled: Collection[str], older: set[str]) -> Weights:
    """How many pairs each labelled or skipped one stands for, once the `older` are taken out.

    A draw counts only if both its flagged pairs and its others have newer labels.
    """
    older = older | passed_over(people.sample, older)  # pairs that were skipped are no random ones
    keys = [key for key in people.weights({*labelled, *older}) if key not in older]
    answered = {people.stratum[key] for key in keys if key in labelled}
    keys = [key for key in keys if people.stratum[key] in answered]
    sizes = Counter(people.stratum.values())
    taken = Counter(people.stratum[key] for key in keys)
    group = {name: (is_flagged(name), name.rpartition(" ")[2]) for name in sizes}
    whole, reached = Counter[tuple[bool, str]](), Counter[tuple[bool, str]]()
    for name, size in sizes.items():
        whole[group[name]] += size
        reached[group[name]] += size * (name in taken)
    lacking = {draw for (_, draw), size in reached.items() if not size}
    # A small stratum that the older labels used up is left to the others of its group.
    weight = {
        name: sizes[name] / taken[name] * whole[group[name]] / reached[group[name]]
        for name in taken
        if group[name][1] not in lacking
    }
    return {key: weight[people.stratum[key]] for key in keys if people.stratum[key] in weight}


def _clean_figure_needs(people: People, sampled: set[str], older: set[str]) -> str:
    """The least that would give newer labels on both flagged pairs and others."""
    pools = {"labels": sampled, "a larger sample": set(people.stratum)}
    enough = (need for need, pool in pools.items() if newer_weights(people, pool, older))
    return next(enough, "sentences")


@dataclass(frozen=True)
class Raters:
    table: pd.DataFrame  # joined with people's labels
    resamples: int
    seed: int
    # Filled as raters are compared, for the explorer: each one's labels by content key, and the
    # rows that each agreement rests on.
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    compared: dict[str, list[int]] = field(default_factory=dict)

    @property
    def untaught(self) -> pd.DataFrame:
        """The pairs on which the judge may be scored, since it was not refitted on them."""
        return self.table[~self.table.taught]

    def second_rater(self, stored: Json) -> Rater:
        """The agreement with a second model, whose labels file is `stored`."""
        said = {row["key"]: row["label"] for row in stored["rows"] if row["label"]}
        rows = self.untaught[self.untaught.judged].drop_duplicates("key", keep="last")
        rows, self.labels[SECOND_RATER] = rows[rows.key.isin(said)], said
        found = self._compare(SECOND_RATER, rows.label, rows.key.map(said))
        asked = self.untaught.key[self.untaught.key.isin(row["key"] for row in stored["rows"])]
        return found | {"judge": stored["judge"], "failed": asked.nunique() - len(rows)}

    def file_labels(self, people: People) -> Rater | None:
        """The agreement on the non-exact pairs that came with a label."""
        rows = self.untaught
        rows = rows[rows.judged & ~rows.exact & rows.given_label.notna()]
        if (rows := rows.drop_duplicates(["key", "given_label"])).empty:
            return None
        truth, design = rows.given_label != FAITHFUL, Design(rows)
        return self._compare(FILE, rows.label, rows.given_label) | {
            "possibly_tuned": not people.hand["is_first_judge"],
            "precision": share(truth[rows.fabricated], design, "nothing is flagged"),
            "recall": share(rows.fabricated[truth], design, "the file labels none as fabricated"),
            "false_alarms": share(
                rows.fabricated[~truth], design, "the file labels none as faithful"
            ),
        }

    def hand_labels(self, people: People) -> HandLabels:
        sampled = {row["key"] for row in people.sample["rows"]}
        distinct = self.table.drop_duplicates("key").set_index("key")
        judge = distinct.label.mask(distinct.taught).to_dict()
        older = set(people.hand["older_than_judge"])
        each: list[Rater] = []
        for entry in people.hand["people"]:
            name, answers = entry["person"], people.answers[entry["person"]]
            self.labels[name] = {key: label for key, label in answers.items() if label != UNSURE}
            each.append(self._weighted(name, judge, answers, people) | entry)
            each[-1]["in_sample"] = len(sampled & self.labels[name].keys())
            each[-1] |= {"possibly_tuned": not older.isdisjoint(self.labels[name]), "newer": None}
            if each[-1]["possibly_tuned"] and (weights := newer_weights(people, answers, older)):
                each[-1]["newer"] = self._on(newer_name(name), judge, answers, weights)
        disputed, settled = people.disputes(distinct)
        return {
            "sample": len(sampled),
            "labelled_in_sample": int(distinct.truth.count()),
            "unsure": int(distinct.unsure.sum()),
            "undecided": len(people.undecided & sampled),
            "unreached": len(sampled - people.undecided - {*people.votes, *people.rulings}),
            "out_of_order": len((people.votes.keys() & sampled) - people.usable),
            "split": int((distinct.truth == SPLIT).sum()),
            "overruled": len(people.rulings),
            "older_than_judge": len(older & people.votes.keys()),
            "before_first_judge": people.hand["before_first_judge"],
            "clean_figure_needs": _clean_figure_needs(people, sampled, older) if older else None,
            "newer_misses": self._newer_misses(people, older) if older else None,
            "disputed": disputed,
            "settled": settled,
            "people": each,
            "between_people": [
                self._weighted(f"{one} and {two}", people.answers[one], people.answers[two], people)
                | {"first": one, "second": two}
                for one, two in combinations(people.answers, 2)
            ],
            "accuracy": self._accuracy(),
            "forecast": forecast(self.table, self.seed),
        }

    def _accuracy(self) -> Estimates | None:
        if self.untaught.truth.count():
            return judge_accuracy(HandSample(self.untaught), self.seed)
        taught = undefined("the judge was refitted on all the labelled pairs")
        return {"precision": taught, "recall": taught} if self.table.truth.count() else None

    def _newer_misses(self, people: People, older: set[str]) -> Estimate:
        """The share of the unflagged non-exact pairs that are fabrications, by the newer labels."""
        rows = self.untaught
        rows = rows[rows.judged & ~rows.exact & ~rows.fabricated].drop_duplicates("key")
        newer = ~rows.key.isin(older | passed_over(people.sample, older))
        rows = rows.assign(truth=rows.truth.where(newer), unsure=rows.unsure & newer)
        return corrected_rate(HandSample(rows.assign(stratum_rate=nan)), self.seed)

    def _weighted(
        self, name: str, first: Mapping[str, str], second: Mapping[str, str], people: People
    ) -> Rater:
        """Compare on the sample's random part if that reaches every stratum, or else on all."""
        shared = first.keys() & second.keys()
        reached = shared | passed_over(people.sample, shared) - people.votes.keys()
        weights = people.weights(shared) or people.weights(reached) or dict.fromkeys(reached, 1.0)
        return self._on(name, first, second, weights)

    def _on(
        self, name: str, first: Mapping[str, str], second: Mapping[str, str], weights: Weights
    ) -> Rater:
        """Compare on the pairs that have a weight, less those that failed or taught the judge."""
        keys = self.table.key[self.table.key.isin(weights)].drop_duplicates()
        keys = keys[keys.map(first).notna() | ~keys.isin(first)]
        one, two = (keys.map(side).fillna(UNSURE) for side in (first, second))
        return self._compare(name, one, two, keys.map(weights))

    def _compare(
        self, name: str, first: pd.Series, second: pd.Series, weights: pd.Series | float = 1.0
    ) -> Rater:
        self.compared[name] = first.index[(first != UNSURE) & (second != UNSURE)].tolist()
        design = Design(self.table.loc[first.index], weights)
        return {**agreement_with_gaps(first, second, design, self.resamples, self.seed)}
