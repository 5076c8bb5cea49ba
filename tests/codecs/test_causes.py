"""Why a text was lost: SONAR's scores against sonar-space's logits, and the rules on known odds."""

import json
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch

from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.codecs import open_codec
from roundtrip_audit.codecs.protocol import Decoded, TokenScore
from roundtrip_audit.codecs.round_trip import Trip, with_causes
from roundtrip_audit.codecs.transforms import add_noise
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import CAUSE_FIELDS, Texts
from support.project import Project
from support.small_sonar import pipelines, sentences

STAGES = "corpus roundtrip judge calibration hand_labels analysis report".split()
ENGINES = ["native", "sonar-space"]


def run(*stages):
    for stage in stages:
        run_stage(stage, load_config())


def rated(reference, text, vector):
    """By sonar-space alone: each token from the language tag on, its log-probability and rank."""
    from fairseq2.nn import BatchLayout

    tokens = reference.tokenizer.create_encoder(mode="target")(text)
    source, inputs = torch.as_tensor(vector)[None, None], tokens[None, :-1]
    with torch.inference_mode():
        layouts = BatchLayout.of(source), BatchLayout.of(inputs)
        logits = reference.model.decoder(source, layouts[0], inputs, layouts[1])[0]
    return [
        (token, row[token].item(), [t for t in row.argsort().tolist()[::-1] if t].index(token) + 1)
        for token, row in zip(tokens[1:].tolist(), logits.log_softmax(dim=1), strict=True)
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_scores_are_sonar_spaces(small_sonar, tmp_path, engine):
    Project(tmp_path, sonar={"weights": str(small_sonar), "engine": engine, "batch_size": 24})
    run("weights")
    encoder, reference = pipelines(small_sonar)
    texts = [*sentences(30, seed=3), "", "Oslo " * 25 + "Lima"]
    vectors = encoder.predict(texts[::-1], "eng_Latn").numpy()  # so that many ranks are above 1
    codec = open_codec(load_config())
    for text, vector, scores in zip(texts, vectors, codec.score(texts, vectors), strict=True):
        _, logs, ranks = zip(*rated(reference, text, vector), strict=True)
        np.testing.assert_allclose([own.log_probability for own in scores], logs, atol=1e-4)
        assert tuple(own.rank for own in scores) == ranks
        assert "".join(own.token for own in scores).strip() == text
    longest, too_long = codec.score([(9,) * 509, (9,) * 510], vectors[:2])
    assert (len(longest), too_long) == (511, [])


@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize("batch_size", [3, 64])
def test_scores_from_decoding_are_sonar_spaces(
    small_sonar, tmp_path, monkeypatch, batch_size, on_cpu
):
    ways = {"strategies": ["greedy", "nucleus", "beam"], "temperature": 1.5, "max_tokens": 20}
    sonar = {"weights": str(small_sonar), "engine": "native", "batch_size": batch_size}
    Project(tmp_path, sonar=sonar, decoding=ways, device="cpu")
    run("weights")
    encoder, reference = pipelines(small_sonar)
    texts = [*sentences(12, seed=3), "", "Oslo " * 19 + "Lima", "Oslo " * 25 + "Lima"]
    vectors = add_noise(encoder.predict(texts, "eng_Latn").numpy(), texts, 0.5, seed=1)
    expected = [rated(reference, *one) for one in zip(texts, vectors, strict=True)]
    codec = open_codec(load_config())
    plain = codec.decode(texts, vectors)
    if not on_cpu:
        monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    outputs, known = codec.decode_and_score(texts, vectors)
    for row, (text, steps) in enumerate(zip(texts, expected, strict=True)):
        assert ((text, row) in known) == (len(steps) - 2 <= 20)
        if scores := known.get((text, row)):
            _, logs, ranks = zip(*steps, strict=True)
            np.testing.assert_allclose([own.log_probability for own in scores], logs, atol=1e-4)
            assert tuple(own.rank for own in scores) == ranks
    for way, rows in outputs.items():
        assert [row.ids for row in rows] == [row.ids for row in plain[way]]
        again = codec.score([row.ids for row in rows[:12]], vectors[:12])
        for at, scores in enumerate(again):
            tokens, logs, _ = zip(*known[rows[at].ids, at], strict=True)
            assert tokens == tuple(own.token for own in scores)
            np.testing.assert_allclose(logs, [own.log_probability for own in scores], atol=1e-4)


@pytest.mark.parametrize("engine", ["native", pytest.param("sonar-space", marks=pytest.mark.full)])
def test_a_studys_causes_follow_from_sonar_spaces_logits(small_sonar, chat, tmp_path, engine):
    texts = [*sentences(40, seed=2), "Anna sold 北京."]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    project = Project(
        tmp_path,
        texts="texts.txt",
        sonar={"weights": str(small_sonar), "engine": engine},
        decoding={"strategies": ["greedy", "nucleus"], "max_tokens": 30},
        transforms=[{"noise": 0.6}],
        judge=chat.settings(),
        second_judge=None,
        analysis={"resamples": 100},
    )
    run("weights", *STAGES)
    encoder, reference = pipelines(small_sonar)
    clean = encoder.predict(texts, "eng_Latn").numpy()
    sent = {0: clean, 0.6: add_noise(clean, texts, 0.6, load_config().decoding.seed)}
    pairs = project.read("pairs.json")["rows"]
    for pair in pairs:
        if pair["exact"] or "北京" in pair["original"]:
            assert pair["cause"] == (None if pair["exact"] else "tokenizer")
            continue
        if pair["output_tokens"] == 30:
            assert (pair["cause"], pair["margin"]) == ("cut", None)
            continue
        vector = sent[pair["noise"]][texts.index(pair["original"])]
        old, new = (rated(reference, pair[key], vector) for key in ("original", "reconstruction"))
        if len(new) - 2 != pair["output_tokens"]:
            continue  # it was written in other tokens than the tokenizer's
        margin = sum(step[1] for step in old) - sum(step[1] for step in new)
        assert pair["margin"] == pytest.approx(margin, abs=2e-3)
        means = [np.mean([step[1] for step in steps]) for steps in (old, new)]
        assert pair["mean_margin"] == pytest.approx(means[0] - means[1], abs=2e-3)
        if abs(margin) > 0.02:
            assert pair["cause"] == ("search" if margin > 0 else "decoder")
        _, log, rank = next(a for a, b in zip(old, new, strict=False) if a[0] != b[0])
        assert pair["parting_probability"] == pytest.approx(math.exp(log), rel=2e-3)
        assert pair["parting_rank"] == rank
        assert rank > 1 or pair["strategy"] == "nucleus"
    assert {"tokenizer", "search", "decoder"} <= {pair["cause"] for pair in pairs}

    table = read_labelled(load_config().layout, [])[0].query("not exact")
    for name, condition in project.read("results.json")["conditions"].items():
        own = table[table.condition == name]
        groups = {"non-exact": own, "fabricated": own[own.label != "faithful"]}
        for group, rows in (groups | {"number": own[own.label == "number"]}).items():
            shares = condition["causes"]["shares"][group]
            assert Counter({key: part["count"] for key, part in shares.items()}) == Counter(
                rows.cause
            )
    partings = pd.read_csv(project.out / "tables/partings.csv")
    assert list(partings.id) == list(table[table.label != "faithful"].id)
    assert "| all that are not exact |" in project.report
    assert ": probability " in project.report
    assert '"parting_rank"' in (project.out / "report.html").read_text()

    content = project.read("pairs.json")
    for row in content["rows"]:
        for field in [*CAUSE_FIELDS, "predates_causes"]:
            del row[field]
    (project.out / "pairs.json").write_text(json.dumps(content | {"version": 1}))
    run("analysis", "report")
    assert "why it happened (the round trip was made by an earlier" in project.report


class Odds:
    """A decoder with the chances that it is given, for each word of a text and then its end."""

    def __init__(self, chances):
        self.chances = chances

    def score(self, texts, vectors):
        return [
            [
                TokenScore(token, math.log(chance), 1 + (chance < 0.5))
                for token, chance in zip([*text.split(), ""], self.chances[text], strict=True)
            ]
            for text in texts
        ]


def explain(original, output, strategy="greedy", decoded=(), **fields):
    texts = Texts(original[0], output[0])
    pair = make_pair(texts, id="1", sentence="1", condition="c", strategy=strategy, **fields)
    trip = Trip(pair, Decoded(output[0], None, None, decoded), 0)
    return with_causes(Odds(dict([original, output])), [trip], np.ones((1, 2)))[0]


def test_the_whole_text_decides_and_not_the_first_wrong_token():
    pair = explain(("a b c", [1, 0.4, 1, 1]), ("a x c", [1, 0.6, 0.5, 1]))
    assert (pair.cause, pair.margin) == ("search", round(math.log(0.4 / 0.3), 4))
    assert (pair.parting_word, pair.parting_probability, pair.parting_rank) == ("b", 0.4, 2)


def test_an_addition_parts_at_the_originals_end():
    pair = explain(("a", [1, 0.1]), ("a b", [1, 0.9, 1]))
    assert (pair.cause, pair.parting_word, pair.parting_token) == ("decoder", "", "")


@pytest.mark.parametrize(
    ("chance", "options", "cause"),
    [
        (0.301, {}, "close"),
        (0.31, {}, "decoder"),
        (0.29, {}, "search"),
        (0.01, {"output_cut": True}, "cut"),
        (0.01, {"input_cut": True}, "cut"),
        (0.01, {"reachable": "?"}, "tokenizer"),
        (0.01, {"decoded": [math.log(0.6), 0, 0]}, "decoder"),  # written in likelier tokens
    ],
)
def test_causes_at_the_edges(chance, options, cause):
    assert explain(("a", [0.3, 1]), ("x", [chance, 1]), **options).cause == cause


def test_a_beam_that_ranks_them_the_other_way_leaves_it_open():
    long, short = ("a b c", [0.3, 1, 1, 1]), ("x", [0.4, 1])  # 0.74 a token against 0.63
    assert [explain(long, short, way).cause for way in ("greedy", "beam")] == ["decoder", "close"]
    assert [explain(short, long, way).cause for way in ("greedy", "beam")] == ["search", "close"]


def test_a_pairs_file_has_no_causes(audit_rows):
    project = audit_rows(
        [{"original": "It is 2.", "reconstruction": "It is 3.", "label": "number"}]
    )
    assert "why it happened (the pairs came from a file" in project.report


def test_a_codec_without_score_has_no_causes(chat, tmp_path):
    (tmp_path / "texts.txt").write_text("Anna sold 2 boats.\nHugo lost 3 maps.")
    (tmp_path / "mute.py").write_text(
        "class Codec:\n"
        "    def encode(self, texts): return [[1, len(text)] for text in texts]\n"
        "    def decode(self, vectors): return ['Anna sold 4 boats.'] * len(vectors)\n"
    )
    settings = {"codec": "mute.py:Codec", "judge": chat.settings(), "second_judge": None}
    Project(tmp_path, texts="texts.txt", **settings)
    run(*STAGES[:-1])
    (condition,) = json.loads((tmp_path / "out/results.json").read_text())["conditions"].values()
    assert condition["causes"]["reason"] == "the codec has no `score` method"
