"""chrF, against sacreBLEU."""

import random

import pytest
from sacrebleu.metrics import CHRF

from roundtrip_audit.chrf import SIGNATURE, chrf_scores
from roundtrip_audit.records import Texts


def test_chrf_takes_the_original_as_reference():
    # "ab" against "abcd": precision 1, recalls 2/4 and 1/3, and beta 2.
    recall = (2 / 4 + 1 / 3) / 2
    scores = chrf_scores([Texts("abcd", "ab"), Texts("abcd", "")])
    assert scores == pytest.approx([100 * 5 * recall / (4 + recall), 0])


def test_every_score_is_sacrebleus_to_the_last_digit():
    rng, metric = random.Random(0), CHRF()

    def text(letters):
        return "".join(rng.choices(letters, k=rng.choice([0, 1, 2, 5, 6, 7, 40])))

    alphabets = ["a", "ab ", "aAb\t\n\u00a0\x00", "é猫\U0001f600\U0010ffff\ud800"]
    pairs = [Texts(text(letters), text(letters)) for letters in alphabets * 300]
    expected = [metric.sentence_score(output, [original]).score for original, output in pairs]
    assert chrf_scores(pairs) == expected
    assert [chrf_scores([pair])[0] for pair in pairs[:200]] == expected[:200]
    assert SIGNATURE.split("|version")[0] == str(metric.get_signature()).split("|version")[0]
