"""Causes as the report gives them, from a decoder whose chances are known."""

import math

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit.analysis.causes import with_revised_causes
from roundtrip_audit.codecs.protocol import Decoded, TokenScore
from roundtrip_audit.codecs.round_trip import Trip, with_causes
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import Texts

ORIGINAL = "a b c"
CHANCES = {  # of each word and then the end; the original has 0.3 in all, and 0.74 a token
    ORIGINAL: [0.3, 1, 1, 1],
    "short": [0.4, 1],  # likelier, but 0.63 a token
    "sure": [0.9, 1],  # likelier by both scores
    "a b x": [0.6, 1, 1, 1],  # likewise
    "a b c d e f g": [0.2, *[1] * 7],  # less likely, but 0.82 a token
    "a b y": [0.1, 1, 1, 1],
    "a b z": [0.3, 1, 1, 1],
    "a b C": [0.7, 1, 1, 1],
}
FAITHFUL = {ORIGINAL, "a b C"}


class Decoder:
    def score(self, texts, vectors):
        return [[TokenScore("", math.log(chance), 1) for chance in CHANCES[t]] for t in texts]


def table(old=False, **outputs):
    """One vector's pairs. An `old` round trip recorded no mean."""
    trips = []
    for way, text in outputs.items():
        fields = {"condition": way, "strategy": way, "output_tokens": len(text.split())}
        pair = make_pair(Texts(ORIGINAL, text), id=way, sentence="1", tokens=3, **fields)
        trips.append(Trip(pair, Decoded(text, None, None), 0))
    rows = pd.DataFrame(map(vars, with_causes(Decoder(), trips, np.ones((1, 2)))))
    rows["fabricated"] = ~rows.reconstruction.isin(FAITHFUL)
    rows["label"] = rows.fabricated.map({True: "dropped", False: "faithful"})
    return rows.assign(mean_margin=None) if old else rows


def causes(rows):
    return with_revised_causes(rows).cause.fillna("").tolist()


@pytest.mark.parametrize(
    ("way", "output", "new", "old"),
    [
        ("beam", "short", "search", "search"),
        ("beam", "a b c d e f g", "decoder", "decoder"),
        ("beam", "sure", "decoder", "decoder"),
        ("beam", "a b z", "close", "close"),
        ("greedy", "short", "search", "close"),
        ("greedy", "sure", "decoder", "close"),
        ("greedy", "a b x", "decoder", "decoder"),
        ("nucleus", "a b y", "search", "search"),
    ],
)
def test_the_decoder_is_blamed_only_if_the_output_has_the_better_mean(way, output, new, old):
    assert [causes(table(is_old, **{way: output})) for is_old in (False, True)] == [[new], [old]]


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ({"greedy": "short", "nucleus": "sure", "beam": ORIGINAL}, ["search", "search", ""]),
        ({"greedy": "a b C", "nucleus": "a b x"}, ["decoder", "search"]),  # an unlucky draw
        ({"greedy": "a b C", "beam": "a b C"}, ["decoder", "decoder"]),
        ({"greedy": "sure", "beam": "sure"}, ["decoder", "decoder"]),
    ],
)
def test_other_strategies_are_evidence(outputs, expected, old):
    assert causes(table(old, **outputs)) == expected


@pytest.mark.parametrize("column", ["sentence", "system", "transform"])
def test_another_vector_is_no_evidence(column):
    rows = table(greedy="a b x", beam=ORIGINAL)
    assert causes(rows.assign(**{column: ["other", None]})) == ["decoder", ""]


def test_the_tokenizer_keeps_its_losses_and_an_unscored_pair_gets_no_cause():
    rows = table(greedy="a b x", nucleus="a b y", beam="a b C").assign(mean_margin=None)
    assert causes(rows.assign(cause=["tokenizer", "cut", None])) == ["tokenizer", "search", ""]
