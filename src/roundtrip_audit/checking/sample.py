"""The sample for hand labelling: stratified by the judge's label, and drawn once.

A stratum is a list of content keys in random order, fixed when those pairs are first seen. Its
sample is the start of that list. A later judge therefore changes nothing, a larger sample extends
the same lists, and pairs that are new to the run get strata of their own. So do the pairs of a
condition that has so few among the flagged, or among the others, that the sample would miss them.
"""

from bisect import bisect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from math import ceil
from pathlib import Path

from roundtrip_audit.records import FEWEST_LABELS, Json, digest
from roundtrip_audit.store.artifacts import append_to_ledger, read_kept_ledger

KIND = "sample-ledger"
MOST_SKIPPED = 1 / 3
MOST_SKIPPED_BY_OUTSIDERS = 0.15  # if most labels are outside the sample, its gaps may be no skips
RARE = 0.5  # of the mean number of pairs that a condition has in a class
FEWEST_FLAGGED = 14
CLASSES = {True: "flagged", False: "not flagged"}


@dataclass
class Sample:
    strata: dict[str, list[str]] = field(default_factory=dict)
    taken: dict[str, int] = field(default_factory=dict)
    judges: dict[str, Json | None] = field(default_factory=dict)  # by stratum, if it was recorded
    draws: int = 0

    def add(self, draw: Json) -> None:
        """Extend the sample by one draw from the sample ledger."""
        self.strata |= draw["strata"]
        self.taken |= draw["taken"]
        self.judges |= dict.fromkeys(draw["strata"], draw.get("judge"))
        self.draws += 1

    def members(self) -> dict[str, tuple[str, float]]:
        """Give each sampled key its stratum and inclusion probability, in labelling order.

        The strata are mixed at random, so that position gives no label away. Each keeps its own
        order, so that the top of the list is a random sample too.
        """
        turns = [(name, turn) for name, count in self.taken.items() for turn in range(count)]
        queues = {name: iter(keys) for name, keys in self.strata.items()}
        salt = [keys[0] for keys in self.strata.values()]
        return {
            next(queues[name]): (name, self.taken[name] / len(self.strata[name]))
            for name, _ in sorted(turns, key=lambda turn: digest(salt, turn))
        }


def random_part(sample: Json, labelled: Collection[str]) -> set[str]:
    """Find the keys that people reached in the sample's order, with those that they skipped.

    `sample` is the calibration artifact. Labels that someone chose to give overlap the sample too,
    but would bias the corrected rate, so they count only where they fill a whole stratum.
    """
    labelled = set(labelled)
    whole = {key for keys in sample["strata"].values() if labelled >= set(keys) for key in keys}
    seen = _reached(sample, labelled, whole)
    inside = len(labelled & {row["key"] for row in sample["rows"]} - whole)
    most = MOST_SKIPPED if 2 * inside >= len(labelled - whole) else MOST_SKIPPED_BY_OUTSIDERS
    counts = enumerate(accumulate(key in labelled for key in seen), 1)
    ends = [end for end, found in counts if seen[end - 1] in labelled and end - found <= end * most]
    top = set(seen[: max(ends, default=0)])
    return whole | top if 2 * len(top & labelled) >= inside else whole


def passed_over(sample: Json, labelled: Collection[str]) -> set[str]:
    """Find the unlabelled keys above the last label, unless most labels are outside the sample."""
    seen = set(_reached(sample, labelled))
    return seen.difference(labelled) if 2 * len(seen & {*labelled}) >= len(labelled) else set()


def _reached(sample: Json, labelled: Collection[str], left_out: Collection[str] = ()) -> list[str]:
    """The sample's keys, down to the last that has a label."""
    # An extension mixes its pairs in among the old, so only a stratum's order shows a skip.
    queues = {
        row["key"]: row["stratum"] if sample["extended"] else ""
        for row in sample["rows"]
        if row["key"] not in left_out
    }
    last = {queues[key]: place for place, key in enumerate(queues) if key in labelled}
    return [key for place, key in enumerate(queues) if place <= last.get(queues[key], -1)]


def judge_record(judge: Json) -> Json:
    """The part of a judge's description that the ledger keeps with a draw."""
    return {name: judge.get(name) for name in ("backend", "model", "rubric", "rubric_digest")}


def is_flagged(stratum: str) -> bool:
    return stratum.startswith(CLASSES[True])


def draw_sample(
    flagged: Mapping[str, bool],
    size: int,
    seed: int,
    ledger: Path,
    conditions: Mapping[str, set[str]] | None = None,
    judge: Json | None = None,
    taught: Collection[str] = (),
) -> Sample:
    """Draw or extend the sample. `flagged` and `conditions` hold the non-exact pairs' keys.

    The judge errs less on the pairs that `taught` it, so those stand for no others.
    """
    sample, conditions = Sample(), conditions or {}
    for draw in read_kept_ledger(ledger, KIND):
        sample.add(draw)
    unseen = flagged.keys() - {key for keys in sample.strata.values() for key in keys}
    new = {}
    for flag, name in CLASSES.items():
        alike = {key for key in unseen if flagged[key] == flag}
        parts = _split_off_rare(alike.difference(taught), conditions)
        parts |= {", taught": learnt} if (learnt := alike.intersection(taught)) else {}
        for part, keys in parts.items():
            new[f"{name}{part}, draw {sample.draws + 1}"] = sorted(
                keys, key=lambda key: digest(seed, key)
            )
    sample.strata |= new
    taken = _allocate(sample, set(flagged), size)
    least = _least_depths(sample, conditions.values())
    if len(conditions) > 1 and _size(sample, least, flagged) <= size:
        taken = {name: max(taken.get(name, 0), depth) for name, depth in least.items()}
        while _size(sample, taken, flagged) > size:
            taken[max(taken, key=lambda name: taken[name] - least[name])] -= 1
    if taken != sample.taken:
        probability = {name: taken[name] / len(keys) for name, keys in sample.strata.items()}
        draw = {"strata": new, "taken": taken, "inclusion_probability": probability, "judge": judge}
        append_to_ledger(ledger, KIND, **draw)
        sample.add(draw)
    return sample


def shortfall(sample: Sample, conditions: Mapping[str, set[str]]) -> list[str]:
    """A warning, if labelling the whole sample would leave a condition with no corrected rate."""
    short = [n for n, keys in conditions.items() if _least_depths(sample, [keys]) != sample.taken]
    if not short:
        return []
    enough = _size(
        sample, _least_depths(sample, conditions.values()), set().union(*conditions.values())
    )
    return [
        f"The sample for hand labels is too small to correct the rate of {', '.join(short)}. "
        f"Set hand_sample to {enough} or more before anyone labels."
    ]


def flagged_quota(flagged: int, others: int, size: int, least: int = FEWEST_FLAGGED) -> int:
    """Count the flagged pairs to draw: at twice the others' rate, up to half of the sample."""
    in_proportion = round(size * 2 * flagged / max(2 * flagged + others, 1))
    return min(flagged, max(min(size // 2, max(least, in_proportion)), size - others))


def _allocate(sample: Sample, present: set[str], size: int) -> dict[str, int]:
    """Decide how far down each stratum the sample reaches. No pair is ever taken back."""
    places = {
        name: ranks
        for name, keys in sample.strata.items()
        if (ranks := [place for place, key in enumerate(keys, 1) if key in present])
    }
    have = {name: bisect(ranks, sample.taken.get(name, 0)) for name, ranks in places.items()}
    if all(have.values()) and sum(have.values()) >= size:
        return sample.taken
    pairs = {flag: sum(len(places[n]) for n in places if is_flagged(n) == flag) for flag in CLASSES}
    least = max(FEWEST_FLAGGED, sum(have[name] for name in places if is_flagged(name)))
    quota = {True: flagged_quota(pairs[True], pairs[False], size, least)}
    quota[False] = min(pairs[False], size - quota[True])
    taken = dict(sample.taken)
    for name, ranks in places.items():
        wanted = ceil(quota[is_flagged(name)] * len(ranks) / pairs[is_flagged(name)])
        taken[name] = max(taken.get(name, 0), ranks[wanted - 1])
    return taken


def _split_off_rare(keys: set[str], conditions: Mapping[str, set[str]]) -> dict[str, set[str]]:
    """Divide a class of pairs into strata, each under what it adds to the class's name."""
    held = {name: keys & pairs for name, pairs in conditions.items()}
    total = sum(map(len, held.values()))
    parts: dict[str, set[str]] = {}
    for name in sorted(held, key=lambda name: len(held[name])):
        if len(held[name]) < RARE * total / len(held):
            parts[f", part {len(parts) + 1}"] = keys & held[name]
            keys = keys - held[name]
    return {name: part for name, part in (parts | {"": keys}).items() if part}


def _least_depths(sample: Sample, conditions: Iterable[set[str]]) -> dict[str, int]:
    """How far down each stratum the sample must reach to give each condition a corrected rate.

    That takes a pair from each of its strata, and FEWEST_LABELS in all. No label plays a part in
    this, so a condition's pairs in a stratum's top are still a random sample of them.
    """
    depths = dict(sample.taken)
    for pairs in conditions:
        firsts, others = [], []
        for name, keys in sample.strata.items():
            ranks = [(name, place) for place, key in enumerate(keys, 1) if key in pairs]
            firsts += ranks[:1]
            others += ranks[1:]
        others.sort(key=lambda at: (at[1] > sample.taken.get(at[0], 0), at[1]))
        for name, place in [*firsts, *others][: max(FEWEST_LABELS, len(firsts))]:
            depths[name] = max(depths.get(name, 0), place)
    return depths


def _size(sample: Sample, depths: Mapping[str, int], present: Collection[str]) -> int:
    return sum(key in present for name, end in depths.items() for key in sample.strata[name][:end])
