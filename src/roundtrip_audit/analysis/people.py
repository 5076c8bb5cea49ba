"""What people's labels say of each pair, and how many pairs each labelled one stands for."""

from collections import Counter
from collections.abc import Collection
from math import nan

import pandas as pd

from roundtrip_audit.checking.answers import KEY_PREFIX
from roundtrip_audit.checking.hand_labels import ADJUDICATION
from roundtrip_audit.checking.sample import is_flagged, judge_record, passed_over, random_part
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, UNSURE, Json
from roundtrip_audit.store.artifacts import read_artifact

SPLIT = 0.5  # of a fabrication, since leaving out the hard pairs would bias every rate
Weights = dict[str, float]  # by content key


class People:
    def __init__(self, layout: Layout) -> None:
        self.sample = read_artifact(layout.calibration_keys, "calibration-keys")
        self.hand = hand = read_artifact(layout.calibration_hand, "calibration-hand")
        self.stratum = {key: name for name, keys in self.sample["strata"].items() for key in keys}
        self.answers: dict[str, dict[str, str]] = {  # by person, then by content key
            entry["person"]: dict.fromkeys(entry.pop("unsure_keys"), UNSURE)
            for entry in hand["people"]
        }
        for row in hand["rows"]:
            self.answers[row["person"]][row["key"]] = row["label"]
        self.votes: dict[str, dict[str, str]] = {}  # by content key, then by person
        for person, answers in self.answers.items():
            for key, label in answers.items():
                self.votes.setdefault(key, {})[person] = label
        self.rulings: dict[str, str] = hand["rulings"]
        skipped = passed_over(self.sample, self.votes)
        # This has the pairs that were skipped too, unless they are too many.
        self.usable = random_part(self.sample, self.votes.keys() | skipped & self.rulings.keys())
        unsure = {key for key, votes in self.votes.items() if {*votes.values()} == {UNSURE}}
        self.undecided = {*skipped, *unsure, *self.usable - self.votes.keys()} - {*self.rulings}

    def joined(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the columns of stats/correction.py, and each category's part of the truth.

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

    def weights(self, labelled: Collection[str]) -> Weights:
        """Each labelled or skipped pair's sampling weight, or {} if they are no random sample."""
        keys = sorted(random_part(self.sample, labelled))
        answered = {self.stratum[key] for key in keys if key in labelled}
        return self._within_strata(keys) if answered >= {*self.stratum.values()} else {}

    def newer_weights(self, labelled: Collection[str], older: set[str]) -> Weights:
        """How many pairs each labelled or skipped one stands for, once the `older` are taken out.

        A draw counts only if both its flagged pairs and its others have newer labels.
        """
        older = older | passed_over(self.sample, older)  # skipped pairs are no random ones
        keys = [key for key in self.weights({*labelled, *older}) if key not in older]
        answered = {self.stratum[key] for key in keys if key in labelled}
        # A small stratum that the older labels used up is left to the others of its group.
        group = {key: (is_flagged(name), _draw(name)) for key, name in self.stratum.items()}
        whole = Counter(group.values())
        reached = Counter(group[key] for key, name in self.stratum.items() if name in answered)
        lacking = {draw for _, draw in whole.keys() - reached.keys()}
        return {
            key: weight * whole[group[key]] / reached[group[key]]
            for key, weight in self._within_strata(keys).items()
            if self.stratum[key] in answered and _draw(self.stratum[key]) not in lacking
        }

    def _within_strata(self, keys: list[str]) -> Weights:
        """The weights that make these pairs stand for the whole of their strata."""
        sizes, taken = Counter(self.stratum.values()), Counter(self.stratum[key] for key in keys)
        return {key: sizes[self.stratum[key]] / taken[self.stratum[key]] for key in keys}

    def strata_judges(self, table: pd.DataFrame, judge: Json) -> list[Json]:
        """Say of each draw whether an earlier judge formed its strata, and which, if known."""
        rows = table.drop_duplicates("key", keep="last")  # a file may label a pair in two ways
        found, rows = [], rows[rows.judged & ~rows.exact]
        for _, drawn in rows.groupby(rows.stratum.map(_draw)):
            recorded = self.sample["judges"].get(drawn.stratum.iloc[0])
            changed = (drawn.fabricated != drawn.stratum.map(is_flagged)).any()
            earlier = bool(changed) or recorded not in (None, judge_record(judge))
            found.append({"judge": recorded if earlier else None, "earlier": earlier})
        return [each for place, each in enumerate(found) if each not in found[:place]]

    def disputes(self, distinct: pd.DataFrame) -> tuple[list[Json], list[Json]]:
        """List the pairs that await a ruling, and the settled ones, as rows of disputed.csv.

        `distinct` is the table of pairs, indexed by content key.
        """

        def row(key: str) -> Json:
            notes = dict(self.hand["notes"].get(key, {}))
            ruling_note = notes.pop(ADJUDICATION, "")
            return {
                **distinct.loc[key, ["original", "reconstruction"]],
                "label": self.rulings.get(key, ""),
                "votes": _by_person(self.votes.get(key, {})) or "skipped",
                "key": KEY_PREFIX + key,
                # Headed `notes`, it would be read back as the adjudicator's.
                "remarks": _by_person(notes),
                "note": ruling_note,
            }

        said = {key: {*votes.values()} for key, votes in self.votes.items()}
        disputed = [key for key, labels in said.items() if len(labels) > 1 or UNSURE in labels]
        disputed += sorted({*self.undecided, *self.hand["notes"]} - said.keys())
        return [row(key) for key in disputed if key not in self.rulings], [*map(row, self.rulings)]

    def _decide(self, key: str) -> list[float]:
        """Whether a pair is a fabrication, by ruling or majority, then each category's share."""
        labels = [self.rulings[key]] if key in self.rulings else self.votes[key].values()
        votes = Counter(label for label in labels if label != UNSURE)
        if not votes:
            return [nan] * (1 + len(FABRICATIONS))
        against = votes.total() - votes[FAITHFUL]
        truth = SPLIT if against == votes[FAITHFUL] else float(against > votes[FAITHFUL])
        return [truth, *(truth * votes[name] / max(against, 1) for name in FABRICATIONS)]


def _draw(stratum: str) -> str:
    """The number of the draw that formed a stratum, which ends its name."""
    return stratum.rpartition(" ")[2]


def _by_person(said: dict[str, str]) -> str:
    return "; ".join(map(": ".join, said.items()))
