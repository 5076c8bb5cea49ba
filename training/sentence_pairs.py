"""Cut round trips of paragraphs into pairs of sentences, and choose those worth labelling.

    python training/sentence_pairs.py ROUND_TRIPS LABELLED COUNT > unlabelled.jsonl

Groups that LABELLED holds are left out. A pair is the likelier to be chosen, the less sure its
label is from its words alone.
"""

import json
import sys
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
import sentencex
from sklearn.linear_model import LogisticRegression

from roundtrip_audit.judges.embedded.signals import word_signals
from roundtrip_audit.records import FAITHFUL, Texts
from roundtrip_audit.text.alignment import Alignment

LONGEST = 300  # characters
LIKENESS = 0.25  # under which two sentences are taken for a misalignment


def sentence_pairs(row):
    texts = row["original"], row["reconstruction"]
    old, new = ([s.strip() for s in sentencex.segment("en", text) if s.strip()] for text in texts)
    if len(old) == 1:
        yield Texts(*texts), "whole input"
    elif len(old) == len(new) and "\n" not in row["original"]:
        for pair in map(Texts, old, new):
            if SequenceMatcher(None, *(text.split() for text in pair)).ratio() > LIKENESS:
                yield pair, "sentence of a paragraph"


def signals(rows):
    return pd.DataFrame(map(word_signals, map(Alignment, rows.original, rows.reconstruction)))


def main(round_trips, labelled, count):
    known = pd.read_json(labelled, lines=True)
    rows = pd.DataFrame(
        {"id": pair.key, **pair._asdict(), "unit": unit, "group": row["group"]}
        for row in pd.read_json(round_trips, lines=True).to_dict("records")
        if row["group"] not in set(known.group)
        for pair, unit in sentence_pairs(row)
        if not pair.exact
        and len(pair.original) <= LONGEST
        and len(pair.reconstruction) < 2 * LONGEST
    ).drop_duplicates("original")
    rows = rows[~rows.original.isin(known.original)]
    known = known.dropna(subset="label")
    guess = LogisticRegression(max_iter=1000).fit(signals(known), known.label != FAITHFUL)
    chance = guess.predict_proba(signals(rows))[:, 1]
    weights = chance * (1 - chance)
    count = min(int(count), len(rows))
    chosen = np.random.default_rng(0).choice(len(rows), count, False, weights / weights.sum())
    print(f"{count} of {len(rows)} pairs", file=sys.stderr)
    for row in rows.iloc[chosen].to_dict("records"):
        print(json.dumps(row))


if __name__ == "__main__":
    main(*sys.argv[1:])
