"""Punctuation that a decoder wrote as its unknown token."""

import re

import pytest

from roundtrip_audit.text.unknown import with_punctuation_restored

TOKENS = pytest.mark.parametrize("token", ["<unk>", "<<unk>>", "[UNK]", " ⁇ "])


@TOKENS
@pytest.mark.parametrize(
    "original",
    [
        "“It isn’t mine,” said the girls’ aunt.",
        "The mill — long shut — sold for “£5”",
        "The score—3 goals—stood in the Lyon\u2013Turin tie.",
        "Er sagte „nein“ — und ging.",
        "他说“好”就走了",
    ],
)
def test_punctuation_comes_back(original, token):
    assert with_punctuation_restored(original, re.sub("[“”„’—\u2013]", token, original)) == original


@TOKENS
@pytest.mark.parametrize(
    ("original", "reconstruction"),
    [
        ("It was \u22124 outside.", "It was @4 outside."),
        ("It was \u20134 outside.", "It was @4 outside."),
        ("Wait 4\u20136 days.", "Wait 4@6 days."),
        ("Wait 4 \u2013 6 days.", "Wait 4 @ 6 days."),
        ("We met Zoë’s aunt.", "We met Zo@s aunt."),
        ("It is — perhaps true.", "It is @ true."),
        ("It rose 4‰ today.", "It rose 4@ today."),
        ("It is true.", "It is @ true."),
    ],
)
def test_anything_else_stays_unknown(original, reconstruction, token):
    reconstruction = reconstruction.replace("@", token)
    assert with_punctuation_restored(original, reconstruction) == reconstruction


def test_the_words_around_may_change():
    restored = with_punctuation_restored(
        "She termed it “a big win” at \u22122.", "She called it  ⁇ one large gain ⁇  at  ⁇ 2."
    )
    assert restored == "She called it “one large gain” at  ⁇ 2."
