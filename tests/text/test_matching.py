"""Shared runs against difflib's, and what rests on them when a text loops."""

from difflib import SequenceMatcher

from hypothesis import given, settings
from hypothesis import strategies as st

from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.diff import word_diff
from roundtrip_audit.text.matching import differences, shared_runs

TEXTS = st.lists(st.sampled_from(["a", "b", "c", "abab", "aaaaa", "abcabc"]), max_size=25).map(
    "".join
)


@settings(max_examples=400)
@given(TEXTS, TEXTS)
def test_the_runs_are_difflibs(old, new):
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    assert shared_runs(old, new) == matcher.get_matching_blocks()[:-1]
    assert differences(old, new) == [
        (range(i1, i2), range(j1, j2))
        for tag, i1, i2, j1, j2 in matcher.get_opcodes()
        if tag != "equal"
    ]


def test_two_loops_differ_once_a_turn():
    original, reconstruction = "the red boat sank " * 1000, "the red ship sank " * 1000
    alignment = Alignment(original, reconstruction)
    assert alignment.edits(alignment.lost) == ["boat → ship"] * 1000
    changed = [part for part in word_diff(original, reconstruction) if part[0] != "same"]
    assert changed == [("removed", "boat"), ("added", "ship")] * 1000
