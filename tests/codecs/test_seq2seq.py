"""The seq2seq codec on the real bart-base, against Transformers used one sentence at a time."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from roundtrip_audit.cli.doctor import examine
from roundtrip_audit.codecs import open_codec, open_tokenizer
from roundtrip_audit.codecs.seq2seq import Nucleus
from roundtrip_audit.codecs.transforms import add_noise
from roundtrip_audit.config.loading import load_config
from support.project import ROOT, Project

MODEL = "facebook/bart-base"
TEXTS = ["We will win, we will win, we will win.", "Zoë paid 40 € in 東京.", "It rained."]


def settings(model=MODEL, batch_size=20, **decoding):
    return load_config(
        overrides={
            "codec": "seq2seq",
            "device": "cpu",
            "seq2seq": {"model": model, "batch_size": batch_size},
            "decoding": {"strategies": ["greedy"], "max_tokens": 20, **decoding},
        }
    )


@pytest.fixture(scope="module")
def peer():
    return AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def vectors():
    return open_codec(settings()).encode(TEXTS)


@torch.inference_mode()
def logs_of(peer, vector, ids):
    """The distribution from which each of `ids` is chosen, after BART's `</s><s>`."""
    states = torch.tensor(vector[vector.any(axis=1)])[None]
    logits = peer[1](encoder_outputs=(states,), labels=torch.tensor([[0, *ids]])).logits
    return logits[0, 1:].log_softmax(dim=1)


@torch.inference_mode()
def test_vectors_are_the_encoders_states_and_then_zeros(peer, vectors):
    for text, vector in zip(TEXTS, vectors, strict=True):
        (states,) = peer[1].get_encoder()(**peer[0](text, return_tensors="pt"))[0]
        assert np.allclose(vector[: len(states)], states, atol=1e-4)
        assert not vector[len(states) :].any()


def test_noise_is_a_share_of_each_tokens_length_whatever_the_padding(vectors):
    noisy = add_noise(vectors, TEXTS, 0.8, seed=3)
    moved, lengths = (np.linalg.norm(each, axis=2) for each in (noisy - vectors, vectors))
    assert np.allclose(moved, 0.8 * lengths, rtol=1e-4, atol=0)
    assert np.array_equal(add_noise(vectors[2:, :5], TEXTS[2:], 0.8, seed=3), noisy[2:, :5])


def test_every_strategy_reads_only_the_vectors_and_may_repeat_itself(vectors):
    """bart-base's own settings ban a repeated trigram, which the first text has."""
    codec = open_codec(settings(strategies=["greedy", "nucleus", "beam"], beam_size=2))
    outputs = codec.decode(["Something else."] * 3, vectors)
    assert {way: [row.text for row in rows] for way, rows in outputs.items()} == dict.fromkeys(
        ["greedy", "nucleus", "beam"], TEXTS
    )


def test_greedy_takes_the_likeliest_token_and_reports_its_probability(peer, vectors):
    noisy = add_noise(vectors, TEXTS, 1.2, seed=3)
    outputs = open_codec(settings(max_tokens=8)).decode(TEXTS, noisy)["greedy"]
    assert not TEXTS[1].startswith(outputs[1].text)
    assert {row.cut for row in outputs} == {True, False}
    for vector, output in zip(noisy, outputs, strict=True):
        ids = []
        while len(ids) < 8 and 2 not in ids:
            logs = logs_of(peer, vector, [*ids, 2])
            ids.append(logs[-1].argmax().item())
        assert output.text == peer[0].decode(ids, True, clean_up_tokenization_spaces=False)
        assert (output.tokens, output.cut) == (sum(token > 2 for token in ids), 2 not in ids)
        assert output.log_probabilities == pytest.approx(logs.amax(dim=1).tolist(), abs=1e-3)
        entropies = torch.distributions.Categorical(logits=logs).entropy()
        assert output.entropies == pytest.approx(entropies.tolist(), abs=1e-3)


def test_outputs_depend_on_the_seed_and_not_on_the_batch(vectors):
    def decoded(rows, strategies=("nucleus", "beam"), **changes):
        config = settings(
            strategies=list(strategies), temperature=2, beam_size=2, max_tokens=6, **changes
        )
        texts = [TEXTS[at] for at in rows]
        outputs = open_codec(config).decode(texts, add_noise(vectors[rows], texts, 1.2, seed=3))
        return np.array([[row.text for row in outputs[way]] for way in strategies])

    together = decoded([0, 1, 2])
    assert decoded([2, 1], batch_size=1).tolist() == together[:, [2, 1]].tolist()
    assert decoded([0, 1, 2], ["nucleus"], seed=4)[0].tolist() != together[0].tolist()


def test_nucleus_draws_in_proportion_from_the_top_p():
    texts = list(map(str, range(4000)))
    logits = torch.tensor([0.15, 0.5, 0.05, 0.3]).log().expand(len(texts), 4) / 2
    drawn = Nucleus(settings(top_p=0.9, temperature=0.5).decoding, texts)(None, logits).argmax(1)
    shares = drawn.bincount(minlength=4) / len(texts)
    assert shares[2] == 0
    assert shares.tolist() == pytest.approx(np.array([0.15, 0.5, 0, 0.3]) / 0.95, abs=0.025)


def test_scores_are_the_decoders_own(peer, vectors):
    others = vectors[[0, 2, 1]]
    scored = open_codec(settings()).score(TEXTS, others)
    for text, vector, row in zip(TEXTS, others, scored, strict=True):
        ids = peer[0](text).input_ids[1:]
        logs = logs_of(peer, vector, ids)
        tokens, own, ranks = zip(*row, strict=True)
        assert ("".join(tokens), tokens[-1]) == (text, "")
        assert own == pytest.approx(logs[range(len(ids)), ids].tolist(), abs=1e-3)
        orders = logs.argsort(dim=1, descending=True).tolist()
        expected = [order.index(token) + 1 for order, token in zip(orders, ids, strict=True)]
        assert ranks == pytest.approx(expected, rel=0.01)  # far down, neighbours all but tie
    assert {score.rank for score in scored[0]} == {1}


def test_markers_in_a_text_stay_text_and_a_long_text_is_cut():
    texts = ["Write </s> or <mask>.", "a" + " a" * 1021, "a" + " a" * 1022]
    marked, fitting, long = open_tokenizer(settings()).inspect(texts)
    assert (marked.reachable, fitting.cut, long.cut) == (texts[0], False, True)


def test_a_model_without_a_start_marker():
    name, text = "google-t5/t5-small", "translate English to German: The house is small."
    codec = open_codec(settings(name))
    vectors = codec.encode([text, text * 2])
    assert codec.decode([text] * 2, vectors)["greedy"][0].text == "Das Haus ist klein."
    (scores,) = codec.score(["Das Haus ist klein."], vectors[:1])
    assert [score.token for score in scores] == ["Das", " Haus", " ist", " klein", ".", ""]
    assert {score.rank for score in scores} == {1}


OWN = """
class Codec:
    def encode(self, texts): return [[1.0, 2.0, 3.0]] * len(texts)
    def decode(self, vectors): return ["a"] * len(vectors)
class Short(Codec):
    def decode(self, vectors): return []
"""


@pytest.mark.parametrize(
    ("codec", "model", "state", "well"),
    [
        ("seq2seq", MODEL, f"{MODEL} at ", True),
        ("seq2seq", "sentence-transformers/all-MiniLM-L6-v2", "not an encoder-decoder", False),
        ("mine.py:Codec", MODEL, "mine.py:Codec takes a sentence to 3 numbers and back", True),
        ("mine.py:Short", MODEL, "Your codec mine.py:Short returned 0 rows", False),
    ],
)
def test_the_doctor_examines_the_codec_in_use(tmp_path, codec, model, state, well):
    (tmp_path / "mine.py").write_text(OWN)
    config = load_config(overrides={"codec": codec, "seq2seq": {"model": model}})
    found = next(finding for finding in examine(config) if finding.subject == "codec")
    assert state in found.state
    assert (found.mend is None) == well


def test_the_demo(tmp_path, chat, peer):
    small = {"corpus": {"bins": [[8, 12]], "per_bin": 4}, "second_judge": None}
    project = Project(tmp_path, out="out", judge=chat.settings(), **small)
    project.stages(files=[ROOT / "workflow/configs/demo.yaml", tmp_path / "config.yaml"])
    rows = project.read("pairs.json")["rows"]
    names = [name + noise for name in ("greedy", "nucleus") for noise in ("", "+noise0.75")]
    assert sorted(row["condition"] for row in rows) == sorted(names * 4)
    assert all(row["exact"] and row["cosine"] == 1 for row in rows if row["condition"] == "greedy")
    assert all(row["cosine"] < 0.99 for row in rows if row["noise"])
    assert "All were frozen before the labels." in project.report
    assert [row["tokens"] for row in rows] == [len(peer[0].tokenize(r["original"])) for r in rows]
    assert f"{MODEL}, with one vector a token (not SONAR)" in project.report[:200]
    assert "This is not SONAR." in project.report
    assert "known-answer" not in project.report
