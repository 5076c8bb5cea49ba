"""What people's labels say of each pair, and how far they agree with the judge and each other."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import combinations
from math import nan

import pandas as pd

from roundtrip_audit.checking.hand_labels import KEY_PREFIX
from roundtrip_audit.checking.sample import labelled_in_order
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.files.artifacts import read_artifact
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json
from roundtrip_audit.stats.agreement import agreement
from roundtrip_audit.stats.correction import judge_accuracy

UNSURE = "unsure"
SPLIT = 0.5  # of a fabrication, since leaving out the hard pairs would bias every rate


def judges_answers(table: pd.DataFrame) -> dict[str, str]:
    """By content key. A failure counts as unsure, so that it is no skipped pair."""
    return table.drop_duplicates("key").set_index("key").label.fillna(UNSURE).to_dict()


class People:
    def __init__(self, layout: Layout) -> None:
        self.sample = read_artifact(layout.calibration_keys, "calibration-keys")
        self.hand = hand = read_artifact(layout.calibration_hand, "calibration-hand")
        self.stratum = {key: name for name, own in self.sample["strata"].items() for key in own}
        self.answers: dict[str, dict[str, str]] = {  # by person, then by content key
            own["person"]: dict.fromkeys(own["unsure_keys"], UNSURE) for own in hand["people"]
        }
        for row in hand["rows"]:
            self.answers[row["person"]][row["key"]] = row["label"]
        self.votes: dict[str, dict[str, str]] = {}  # by content key, then by person
        for person, answers in self.answers.items():
            for key, label in answers.items():
                self.votes.setdefault(key, {})[person] = label
        self.rulings: dict[str, str] = hand["rulings"]
        self.usable = self._random_part(self.votes)

    def joined(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the columns of stats/correction.py, and each category's part of the truth.

        `hand_truth` is like `truth`, but has every hand label, whether in the sample or not.
        """
        decided = {key: self._decide(key) for key in self.votes.keys() | self.rulings.keys()}
        columns = ["hand_truth", *FABRICATIONS]
        found = pd.DataFrame.from_dict(decided, "index", float, columns)
        table = table.join(found.reindex(table.key).set_axis(table.index))
        table["stratum"] = table.key.map(self.stratum)
        table["truth"] = table.hand_truth.where(table.key.isin(self.usable))
        return table.assign(
            unsure=table.key.isin(self.usable) & table.truth.isna(),
            stratum_rate=table.groupby(["condition", "stratum"]).truth.transform("mean"),
        )

    def section(self, table: pd.DataFrame, resamples: int, seed: int) -> Json:
        """`table` has been through `joined`."""
        sampled = {row["key"] for row in self.sample["rows"]}
        distinct = table.drop_duplicates("key").set_index("key")
        judge = judges_answers(table)
        return {
            "sample": len(sampled),
            "labelled_in_sample": int(distinct.truth.count()),
            "unsure": int(distinct.unsure.sum()),
            "out_of_order": len((self.votes.keys() & sampled) - self.usable),
            "split": int((distinct.truth == SPLIT).sum()),
            "overruled": len(self.rulings),
            "disputed": [
                {**distinct.loc[key, ["original", "reconstruction"]], "label": ""}
                | {"votes": "; ".join(map(": ".join, votes.items())), "key": KEY_PREFIX + key}
                for key, votes in self.votes.items()
                if key not in self.rulings
                and (len(given := set(votes.values())) > 1 or UNSURE in given)
            ],
            "people": [
                {"unsure": 0}
                | {name: value for name, value in own.items() if name != "unsure_keys"}
                | {"in_sample": len(sampled & self.answers[own["person"]].keys())}
                | self.agreement(judge, self.answers[own["person"]], resamples, seed)
                for own in self.hand["people"]
            ],
            "between_people": [
                {"first": first, "second": second}
                | self.agreement(self.answers[first], self.answers[second], resamples, seed)
                for first, second in combinations(self.answers, 2)
            ],
            "accuracy": judge_accuracy(table, seed) if table.truth.count() else None,
        }

    def agreement(
        self, first: Mapping[str, str], second: Mapping[str, str], resamples: int, seed: int
    ) -> Json:
        """On their random part, weighted back to the run, if that reaches every stratum."""
        weights = self.compared(first, second)
        one, two = ([labels[key] for key in weights] for labels in (first, second))
        return agreement(one, two, resamples, seed, list(weights.values()))

    def compared(self, first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, float]:
        """The pairs that an agreement rests on, each with its weight."""
        shared = sorted(first.keys() & second.keys())
        weights = self.weights(shared) or dict.fromkeys(shared, 1.0)
        return {key: own for key, own in weights.items() if UNSURE not in (first[key], second[key])}

    def weights(self, labelled: Collection[str]) -> dict[str, float]:
        """How many distinct pairs each stands for. Empty if they are no random sample."""
        keys = sorted(self._random_part(labelled))
        sizes, taken = Counter(self.stratum.values()), Counter(self.stratum[key] for key in keys)
        if sizes.keys() - taken.keys():
            return {}
        return {key: sizes[self.stratum[key]] / taken[self.stratum[key]] for key in keys}

    def _random_part(self, labelled: Collection[str]) -> set[str]:
        """The top of the sample, and the whole of any stratum that is labelled throughout."""
        labelled = set(labelled)
        whole = (own for own in self.sample["strata"].values() if labelled.issuperset(own))
        return labelled_in_order(self.sample["rows"], labelled).union(*whole)

    def _decide(self, key: str) -> list[float]:
        """The truth, by a ruling or else by the majority, and then each category's part of it."""
        labels = [self.rulings[key]] if key in self.rulings else self.votes[key].values()
        votes = Counter(label for label in labels if label != UNSURE)
        if not votes:
            return [nan] * (1 + len(FABRICATIONS))
        against = votes.total() - votes[FAITHFUL]
        truth = SPLIT if against == votes[FAITHFUL] else float(against > votes[FAITHFUL])
        return [truth, *(truth * votes[name] / max(against, 1) for name in FABRICATIONS)]
