"""A user's own codec and transform, as a file and as a live object."""

import logging
import runpy
import shutil
import sys
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from roundtrip_audit import AuditError, audit
from roundtrip_audit.codecs.transforms import quantise
from support.project import ROOT, Project

Codec = runpy.run_path(ROOT / "examples/my_codec.py")["Codec"]
prune = runpy.run_path(ROOT / "examples/my_transform.py")["prune"]
JUDGING = {"judge": {"backend": f"{ROOT}/examples/my_judge.py:by_rules"}, "second_judge": None}
TEXTS = ["Ada sold 12 maps.", "Bo is here.", "It rained. " * 10 + "It is not over."]


def test_a_live_codec_is_audited_quietly_and_again_once_it_has_learnt(capfd, caplog):
    caplog.set_level(logging.INFO)
    codec = Codec()
    result = audit(texts=TEXTS, codec=codec, transforms=[prune], **JUDGING)
    assert list(result.pairs.condition) == ["Codec"] * 3 + ["Codec+prune"] * 3
    assert list(result.pairs.reconstruction[:3]) == [*TEXTS[:2], TEXTS[2][:100]]
    assert list(result.pairs.label[:3]) == ["faithful", "faithful", "negation"]
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.name.startswith("roundtrip_audit")]

    codec.decode = lambda vectors: ["Ada sold 12 maps."] * len(vectors)
    assert list(audit(texts=TEXTS, codec=codec, **JUDGING).pairs.exact) == [True, False, False]


def test_python_and_snakemake_share_finished_work(tmp_path):
    shutil.copy(ROOT / "examples/my_codec.py", tmp_path)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    own = {"codec": "my_codec.py:Codec", "watch": "my_codec.py"}
    project = Project(tmp_path, texts="texts.txt", **own, **JUDGING)
    audit()
    kept = project.kept("round-trips")
    (project.out / "pairs.json").unlink()
    project.run("roundtrip")
    assert len(project.read("pairs.json")["rows"]) == 3
    assert audit().rates.loc[0, "rate_count"] == 1
    assert project.kept("round-trips") == kept


def test_a_codec_of_tensors_is_given_tensors():
    class Tensors(Codec):
        def encode(self, texts):
            return torch.tensor(super().encode(texts), requires_grad=True)

        def decode(self, vectors):
            return super().decode(vectors.detach().numpy())

    assert audit(texts=TEXTS, codec=Tensors, **JUDGING).pairs.exact.sum() == 2


@pytest.mark.parametrize(
    ("method", "faulty", "message"),
    [
        ("encode", lambda texts: np.ones(len(texts)), r"shape \(3,\) where 3 vectors"),
        ("encode", lambda texts: np.ones((2, 4)), r"shape \(2, 4\) where 3 vectors"),
        ("encode", lambda texts: np.full((len(texts), 4), np.nan), "NaN"),
        ("encode", lambda texts: None, "nothing"),
        ("decode", lambda vectors: ["a"], "1 rows from `decode` for 3"),
        ("decode", lambda vectors: [None] * len(vectors), "not a text"),
        ("decode", lambda vectors: 1 / 0, "raised ZeroDivisionError"),
        ("decode", None, "no `decode` method"),
    ],
)
def test_a_fault_in_a_codec_is_reported_as_the_users(method, faulty, message):
    codec = Codec()
    setattr(codec, method, faulty)
    with pytest.raises(AuditError, match=f"Your codec Codec .*{message}"):
        audit(texts=TEXTS, codec=codec, **JUDGING)


def test_the_command_shows_the_users_traceback_alone(tmp_path):
    (tmp_path / "shrink.py").write_text("def shrink(vectors):\n    return vectors.shrunk\n")
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    codec = f"{ROOT}/examples/my_codec.py:Codec"
    project = Project(tmp_path, texts="texts.txt", codec=codec, transforms="shrink.py:shrink")
    project.command("stage", "corpus")
    said = project.start("stage", "roundtrip").communicate()[1]
    assert 'shrink.py", line 2, in shrink' in said
    assert "Error: Your transform shrink.py:shrink raised AttributeError" in said
    assert "roundtrip_audit" not in said


def test_quantising_by_hand():
    assert quantise(np.array([[0, 1, 3, 4.0]]), 1).tolist() == [[1, 1, 3, 3]]


@given(arrays(np.float32, (3, 20), elements=st.integers(-99, 99)), st.integers(1, 4))
def test_quantising_keeps_few_values_each_within_half_a_step(vectors, bits):
    for row, coarse in zip(vectors, quantise(vectors, bits), strict=True):
        assert len(set(coarse)) <= 2**bits
        assert abs(row - coarse).max() <= np.ptp(row) / 2 ** (bits + 1) + 1e-4


@pytest.mark.parametrize("name", ["ends:Codec", "ends.py:Codec"])
def test_an_edit_between_two_calls_is_run(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "path", list(sys.path))
    shutil.copy(ROOT / "examples/my_codec.py", tmp_path / "narrow.py")
    (tmp_path / "ends.py").write_text("from narrow import Codec\n")
    try:
        assert audit(texts=TEXTS, codec=name, **JUDGING).pairs.reconstruction[0] == TEXTS[0]
        source = (tmp_path / "narrow.py").read_text()
        (tmp_path / "narrow.py").write_text(source.replace("WIDTH = 100", "WIDTH = 3"))
        assert audit(texts=TEXTS, codec=name, **JUDGING).pairs.reconstruction[0] == "Ada"
    finally:
        for module in ("ends", "narrow"):
            sys.modules.pop(module, None)


def test_a_network_is_audited_without_dropout_and_goes_on_training():
    class Network(torch.nn.Module, Codec):
        def __init__(self):
            super().__init__()
            self.dropout, self.frozen = torch.nn.Dropout(0.9), torch.nn.Dropout().eval()

        def encode(self, texts):
            return self.dropout(torch.tensor(super().encode(texts)))

        def decode(self, vectors):
            return super().decode(vectors.numpy())

    network = Network()
    for codec in (network, lambda: network):
        assert audit(texts=TEXTS, codec=codec, **JUDGING).pairs.exact.sum() == 2
        assert [layer.training for layer in network.modules()] == [True, True, False]


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_codes_come_back_whole_and_a_blank_output_is_a_pair(array):
    class Codes:
        def __init__(self, words):
            self.words = words

        def encode(self, texts):
            return [array([self.words.index(text)]) for text in texts]

        def decode(self, vectors):
            assert type(vectors) is type(array([1]))
            return [self.words[code - 1] for (code,) in vectors]

    codec = partial(Codes, ["", "One.", "Two."])
    pairs = audit(texts=["One.", "Two."], codec=codec, **JUDGING).pairs
    assert list(pairs.reconstruction) == ["", "One."]
    assert list(pairs.cosine) == [0, 1]


def test_copies_of_a_codec_use_what_lies_in_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for run, letter, mark in (("a", "A", "!"), ("b", "B", "!"), ("c", "B", "?")):
        (folder := tmp_path / run).mkdir()
        (folder / "weights.txt").write_text(letter)
        (folder / "marks.py").write_text(f"MARK = {mark!r}")
        (folder / "codec.py").write_text(
            "from pathlib import Path\nfrom marks import MARK\n"
            "class Codec:\n"
            "    def encode(self, texts): return [[1]] * len(texts)\n"
            "    def decode(self, vectors):\n"
            "        return [Path(__file__).with_name('weights.txt').read_text() + MARK]\n"
        )
    try:
        runs = [audit(texts=["Hi."], codec=f"{run}/codec.py:Codec", **JUDGING) for run in "abc"]
    finally:
        sys.modules.pop("marks", None)
    assert [run.pairs.reconstruction[0] for run in runs] == ["A!", "B!", "B?"]


def test_given_texts_are_audited_whatever_the_folders_settings_name(tmp_path):
    Project(tmp_path, pairs="elsewhere.csv")
    result = audit(
        texts=iter(TEXTS), codec=Codec(), judge=JUDGING["judge"]["backend"], second_judge=None
    )
    assert list(result.pairs.original) == TEXTS


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"texts": []}, "`texts` is empty"),
        ({"texts": ["Hi.", ("Hi.", "Ho.")]}, "Item 2 of `texts`"),
        ({"texts": TEXTS, "pairs": [("Hi.", "Ho.")]}, "`texts` and `pairs`"),
        ({"texts": TEXTS, "vectors": {"file": "v.npy", "texts": "t.txt"}}, "`vectors.texts`"),
    ],
)
def test_texts_that_would_be_misread_are_refused(given, message):
    with pytest.raises(AuditError, match=message):
        audit(codec=Codec(), **given, **JUDGING)
