"""The sample for hand labelling: stratified by the judge's label, and drawn once.

A stratum is a list of content keys in random order, fixed when those pairs are first seen. Its
sample is the start of that list. A later judge therefore changes nothing, a larger sample extends
the same lists, and pairs that are new to the run get strata of their own.
"""

from bisect import bisect
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

from roundtrip_audit.files.artifacts import append_to_ledger, read_kept_ledger
from roundtrip_audit.records import Json, digest

KIND = "sample-ledger"
MOST_SKIPPED = 0.15
FEWEST_FLAGGED = 14
CLASSES = {True: "flagged", False: "not flagged"}


@dataclass
class Sample:
    strata: dict[str, list[str]] = field(default_factory=dict)
    taken: dict[str, int] = field(default_factory=dict)

    def members(self) -> dict[str, tuple[str, float]]:
        """Give each sampled key its stratum and inclusion probability, in labelling order.

        The strata are mixed at random, so that position gives no label away. Each keeps its own
        order, so that stopping early still leaves a random sample.
        """
        turns = [(name, turn) for name, count in self.taken.items() for turn in range(count)]
        queues = {name: iter(keys) for name, keys in self.strata.items()}
        salt = [keys[0] for keys in self.strata.values()]
        return {
            next(queues[name]): (name, self.taken[name] / len(self.strata[name]))
            for name, _ in sorted(turns, key=lambda turn: digest(salt, turn))
        }


def labelled_in_order(rows: Sequence[Json], labelled: Container[str]) -> set[str]:
    """Find the labelled keys that form a random sample: each stratum's top, with few skips.

    Labels that someone chose to give overlap the sample too, but would bias the corrected rate.
    """
    usable: set[str] = set()
    for stratum in {row["stratum"] for row in rows}:
        found = []
        for seen, key in enumerate((row["key"] for row in rows if row["stratum"] == stratum), 1):
            if key in labelled:
                found.append(key)
                if len(found) >= seen * (1 - MOST_SKIPPED):
                    usable.update(found)
    scattered = len(usable) < sum(row["key"] in labelled for row in rows) / 2
    return set() if scattered else usable


def draw_sample(flagged: Mapping[str, bool], size: int, seed: int, ledger: Path) -> Sample:
    """Draw or extend the sample. `flagged` has the key of each distinct non-exact pair."""
    sample = Sample()
    draws = read_kept_ledger(ledger, KIND)
    for draw in draws:
        sample.strata |= draw["strata"]
        sample.taken |= draw["taken"]
    unseen = flagged.keys() - {key for keys in sample.strata.values() for key in keys}
    new = {}
    for flag, name in CLASSES.items():
        if keys := [key for key in unseen if flagged[key] == flag]:
            new[f"{name}, draw {len(draws) + 1}"] = sorted(keys, key=lambda k: digest(seed, k))
    sample.strata |= new
    taken = _allocate(sample, set(flagged), size)
    if taken != sample.taken:
        sample.taken = taken
        probability = {name: taken[name] / len(keys) for name, keys in sample.strata.items()}
        append_to_ledger(ledger, KIND, strata=new, taken=taken, inclusion_probability=probability)
    return sample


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
    is_flagged = {name: name.startswith(CLASSES[True]) for name in places}
    pairs = {flag: sum(len(places[n]) for n in places if is_flagged[n] == flag) for flag in CLASSES}
    least = max(FEWEST_FLAGGED, sum(have[name] for name in places if is_flagged[name]))
    quota = {True: flagged_quota(pairs[True], pairs[False], size, least)}
    quota[False] = min(pairs[False], size - quota[True])
    taken = dict(sample.taken)
    for name, ranks in places.items():
        wanted = ceil(quota[is_flagged[name]] * len(ranks) / pairs[is_flagged[name]])
        taken[name] = max(taken.get(name, 0), ranks[wanted - 1])
    return taken
