"""Cut short passages out of long round trips, each around one substitution, for labelling.

    python training/substitutions.py ROUND_TRIPS LABELLED COUNT > unlabelled.jsonl

Most errors of a whole input are substitutions, and short passages are cheap to read. No
substitution is taken twice, and groups that LABELLED holds are left out.
"""

import json
import random
import sys
from pathlib import Path

from roundtrip_audit.text.alignment import Alignment

AROUND = 7  # words on each side, at most
LEAST_AROUND = 5  # words on both sides together
SHORT = 42  # words; an input of no more is labelled whole


def passages(row):
    """Yield each substitution of a word or two, with the unchanged words around it."""
    pair = Alignment(row["original"], row["reconstruction"])
    changed, places = set(pair.removed), {word: place for place, word in enumerate(pair.source)}
    for change in pair.changes:
        old, new = change.old, change.new
        if max(len(old), len(new)) > 2 or not ({*old} & {*pair.lost} and {*new} & {*pair.gained}):
            continue
        first, last = places[old[0]], places[old[-1]]
        start, end = (_reach(pair, changed, *way) for way in ((first, -1), (last, 1)))
        if first - start + end - last >= LEAST_AROUND:
            before = pair.original[pair.source[start].start : old[0].start]
            after = pair.original[old[-1].end : pair.source[end].end]
            was = pair.original[old[0].start : old[-1].end]
            now = pair.reconstruction[new[0].start : new[-1].end]
            yield (was.lower(), now.lower()), before + was + after, before + now + after


def _reach(pair, changed, place, step):
    """Walk from a word through unchanged ones, up to the end of its sentence."""
    for _ in range(AROUND):
        if not 0 <= place + step < len(pair.source) or pair.source[place + step] in changed:
            break
        left, right = sorted((place, place + step))
        if set(pair.original[pair.source[left].end : pair.source[right].start]) & set(".!?\n"):
            break
        place += step
    return place


def main(round_trips, labelled, count):
    rows, known = (
        [*map(json.loads, Path(f).read_text().splitlines())] for f in (round_trips, labelled)
    )
    groups = {row["group"] for row in known}
    found = {
        change: {"original": original, "reconstruction": rebuilt, "group": row["group"]}
        for row in rows
        if row["group"] not in groups and len(row["original"].split()) > SHORT
        for change, original, rebuilt in passages(row)
    }
    for row in random.Random(0).sample(list(found.values()), min(int(count), len(found))):
        print(json.dumps(row))


if __name__ == "__main__":
    main(*sys.argv[1:])
