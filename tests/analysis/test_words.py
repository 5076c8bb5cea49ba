"""What gets lost, word by word, on pairs whose losses are known."""

import json
import re

import pandas as pd
import pytest

from roundtrip_audit.analysis import lost_words as module
from roundtrip_audit.analysis.lost_words import WordAnalysis
from support import word_faults as planted
from support.word_faults import dropping, labelled

PAIRS = [
    ("We met Okonkwo in Paris.", "We met Okafor in Paris."),
    ("She did not buy 12 apples.", "She did buy 13 apples."),
    ("The gazebo is big.", "The gazebo is large."),
    ("The house is big.", "The house is large."),
    ("The water is cold.", "The water is cold."),
]
LABELS = ["entity-substitution", "negation", "faithful", "faithful", "faithful"]


def analysed(table, language="eng_Latn"):
    return WordAnalysis(table, language, seed=0)


def result(pairs, **columns):
    return analysed(labelled(pairs, **columns)).conditions["all"]


def counts(found, which="lost"):
    return {name: (g[which]["count"], g[which]["total"]) for name, g in found["groups"].items()}


def test_the_shares_are_those_counted_by_hand():
    found = result(PAIRS, label=LABELS)
    assert counts(found) == {
        "all words": (5, 13),
        "names": (1, 2),
        "numbers": (1, 1),
        "negations": (1, 1),
        "other words": (2, 9),
        "rare words": (1, 2),
        "common words": (2, 9),
        "rare names": (1, 1),
        "common names": (0, 1),
        "words 1-10": (5, 13),
        **dict.fromkeys(["words 11-25", "words 26-50", "words 51-75", "after word 75"], (0, 0)),
    }
    assert counts(found, "lost_in_flagged")["all words"] == (3, 7)
    assert [found["groups"]["all words"][key] for key in ("pairs", "flagged_pairs")] == [4, 2]
    assert found["groups"]["after word 75"]["lost"]["value"] is None
    assert found["substitutions"][0] == {"old": "big", "new": "large", "pairs": 2}
    assert (found["pattern"], found["sampled_from"]) == (None, None)


def test_conditions_are_kept_apart_and_marks_hold_their_rows():
    copies = [(original, original) for original, _ in PAIRS]
    found = analysed(labelled(copies + PAIRS, condition=["copy"] * 5 + ["lossy"] * 5))
    assert counts(found.conditions["copy"])["all words"] == (0, 13)
    assert counts(found.conditions["lossy"])["all words"] == (5, 13)
    assert found.marks["lost"]["all words"] == [5, 6, 7, 8]
    assert found.marks["lost"]["rare names"] == [5]
    assert found.marks["substitution"]["big → large"] == [7, 8]
    json.dumps([found.conditions, found.marks], allow_nan=False)


def test_only_distinct_changed_pairs_are_aligned(monkeypatch):
    aligned, real = [], module.Alignment
    monkeypatch.setattr(module, "Alignment", lambda *pair: aligned.append(pair) or real(*pair))
    analysed(labelled(PAIRS * 2, condition=[*"aaaaabbbbb"], label=LABELS * 2)).substituted()
    assert len(aligned) == 4


def test_a_pairs_language_comes_before_the_studys():
    pair = [("Tulimwona Juma mjini jana", "Tulimwona Ali mjini jana")]
    for table, language in (
        (labelled(pair, language="sw"), "eng_Latn"),
        (labelled(pair), "swh_Latn"),
    ):
        groups = analysed(table, language).conditions["all"]["groups"]
        assert groups["rare words"]["lost"]["reason"] == "no word frequencies for this language"
        assert groups["all words"]["lost"]["count"] == 1


def test_texts_without_a_word_of_substance_have_no_result():
    assert result([("It is.", "It was."), ("...", "")]) is None


def test_intervals_allow_for_documents():
    pairs = dropping(lambda *_: 0, 60)
    pairs = [(text, "" if row < 30 else text) for row, (text, _) in enumerate(pairs)]
    alone, grouped = result(pairs, document=None), result(pairs, document=sorted("abcdef" * 10))
    # Half of the 60 sentences, or of the 6 documents, are lost whole: 2 * 1.96 * sqrt(0.25 / n).
    for found, width in (alone, 0.25), (grouped, 0.8):
        lost = found["groups"]["all words"]["lost"]
        assert lost["high"] - lost["low"] == pytest.approx(width, rel=0.25)


def test_a_huge_study_reads_the_same_sample_under_each_condition(monkeypatch):
    monkeypatch.setattr(module, "MOST_PAIRS", 20)
    monkeypatch.setattr(module, "FEWEST_SENTENCES", 5)
    pairs = dropping(lambda *_: 1, 30) * 2
    found = analysed(labelled(pairs, condition=sorted("ab" * 30), sentence=[*range(30)] * 2))
    assert [(c["pairs"], c["sampled_from"]) for c in found.conditions.values()] == [(10, 30)] * 2
    rows = found.marks["lost"]["all words"]
    assert [row + 30 for row in rows[:10]] == rows[10:] != list(range(30, 40))


FAULTS = {
    "names": lambda word, *_: word in planted.RARE_NAMES + planted.COMMON_NAMES,
    "numbers": lambda word, *_: word.isdigit(),
    "negations": lambda word, *_: word in planted.NEGATIONS,
    "rare words": lambda word, *_: word in planted.RARE + planted.RARE_NAMES,
    "rare names": lambda word, *_: word in planted.RARE_NAMES,
    "words in the last quarter": lambda _, place, length: place > 0.75 * length,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named_among_random_losses(fault):
    pattern = result(dropping(lambda *word: 0.6 if FAULTS[fault](*word) else 0.05, 120))["pattern"]
    assert pattern["words"] == fault
    assert (
        pattern["ratio"]["low"] < 0.6 / 0.05 * 1.3 and pattern["ratio"]["high"] > 0.6 / 0.05 / 1.3
    )
    said = rf"{fault.capitalize()} are lost [\d.]+ times as often as \w+ \w+ in the same sentence\."
    assert re.fullmatch(said, pattern["sentence"])


def test_a_codec_that_replaces_capitalised_words_loses_names():
    texts = [text for text, _ in dropping(lambda *_: 0, 40)]
    found = result([(text, re.sub(r"[A-Z]\w+", "Smith", text)) for text in texts])
    names = sum(word[0].isupper() for text in texts for word in text.split()[1:])
    assert found["pattern"]["ratio"]["value"] is None
    assert found["pattern"]["sentence"] == (
        f"Names are lost in {names} of {names} cases, "
        "and other words in the same sentence never are."
    )


def test_a_codec_that_cuts_after_word_13_is_named_with_the_place():
    pattern = result(dropping(lambda _, place, __: place > 13, 40))["pattern"]
    assert (pattern["by"], pattern["words"]) == ("position", "words after word 13")


def test_a_loss_that_grows_with_length_is_not_called_positional():
    found = result(dropping(lambda _, __, length: (length / 36) ** 3, 300))
    early, late = (found["groups"][name]["lost"] for name in ("words 1-10", "words 26-50"))
    assert late["low"] > early["high"]
    assert found["pattern"] is None


def test_repeats_of_one_pair_make_no_pattern():
    assert result([PAIRS[0]] * 50)["pattern"] is None


def test_a_codec_that_drops_words_at_random_seldom_gets_a_pattern():
    studies = [result(dropping(lambda *_: 0.15, 30, seed)) for seed in range(20)]
    assert sum(study["pattern"] is not None for study in studies) < 2


@pytest.mark.parametrize(
    ("original", "reconstruction", "edits", "changed"),
    [
        ("We saw Paris by boat.", "We saw Rome by boat.", [], "a name"),
        ("We saw Paris by boat.", "We saw Paris by train.", None, "an ordinary word"),
        ("We saw Paris by boat.", "We saw Rome by train.", ["boat → train"], "an ordinary word"),
        ("We saw Paris by boat.", "We saw Rome by train.", ["Paris -> Rome"], "a name"),
        ("We saw Paris by boat.", "We saw Rome by boat.", ["a city changed"], "a name"),
        ("In Paris by boat.", "In Paris by bus.", ["Paris by boat → by bus"], "an ordinary word"),
        ("We met Frayne at a big inn.", "We met Frayn at a large inn.", [], "a name"),
        ("We met Roberts there.", "We met Robert there.", [], "a name"),
        ("In Jan we took a boat.", "In January we took a bus.", [], "an ordinary word"),
        ("We met Zoë by the boat.", "We met Zoe by the bus.", [], "an ordinary word"),
        ("London is far.", "Paris is far.", [], None),
        ("我们去了北京", "我们去了上海", [], None),
        ("We saw Paris.", "We saw Paris.", [], None),
    ],
)
def test_a_substitution_changed_a_name_or_an_ordinary_word(
    original, reconstruction, edits, changed
):
    pairs = [PAIRS[0], (original, reconstruction)]
    table = labelled(pairs, label=["dropped", "entity-substitution"], words=[[], edits])
    other, found = analysed(table).substituted()
    assert pd.isna(other)
    assert found == changed


def test_german_nouns_are_not_taken_for_names():
    pair = [("Wir sahen den Gartenpavillon.", "Wir sahen den Schuppen.")]
    found = analysed(labelled(pair, label="entity-substitution"), "deu_Latn")
    assert counts(found.conditions["all"])["names"] == (0, 0)
    assert found.substituted().isna().all()
