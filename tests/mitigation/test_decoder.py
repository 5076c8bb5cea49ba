"""The safe decoder, and gates on vectors that have no originals."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit import AuditError, Decoder, check
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.mitigation.safe import set_threshold
from roundtrip_audit.readers.vectors import VectorBatches
from support.project import Project
from support.small_sonar import sentences

# It writes a number one too high if it ends in 3, until it is aimed lower. One that ends in 7
# comes back as 0 wherever it is aimed, and the decoder takes no vector that is out of its range.
CODEC = """
import re

class Codec:
    def encode(self, texts):
        return [[1000, float(re.search(r"\\d+", text)[0])] for text in texts]

    def decode(self, vectors):
        assert vectors[:, 1].max() < 500
        return [f"Then Ada sold {written(float(n))} maps." for _, n in vectors]

def written(n):
    if n > 200 or n % 10 == 7:
        return 0
    return round(n + 1 if n % 10 == 3 else n + 0.01)

def judge(originals, reconstructions):
    return ["number"] * len(originals)
"""
TEXTS = [f"Then Ada sold {n} maps." for n in range(101, 201) if n % 10 != 7 or n > 150]
STAGES = "corpus", "roundtrip", "judge"


@pytest.fixture
def study(tmp_path):
    Path("mine.py").write_text(CODEC)
    Path("texts.txt").write_text("\n".join(TEXTS))
    settings = {"codec": "mine.py:Codec", "judge": {"backend": "mine.py:judge"}}
    project = Project(tmp_path, texts="texts.txt", analysis={"resamples": 100}, **settings)
    project.stages(*STAGES)
    return project


def test_it_accepts_repairs_and_withholds(study):
    decoder = Decoder("out")
    vectors = decoder.encode([f"Then Ada sold {n} maps." for n in (12, 13, 187)])
    found = decoder.decode(vectors)
    assert list(found.status) == ["accepted", "repaired", "withheld"]
    assert list(found.text) == ["Then Ada sold 12 maps.", "Then Ada sold 13 maps.", None]
    assert list(found.score) == pytest.approx([0, 0, 187 / np.hypot(1000, 187)])
    assert "at most 5% of" in decoder.promise and "stops 15 of the 15" in decoder.promise
    assert decoder.decode([]).shape == (0, 3)

    np.save("vectors.npy", vectors)
    ended = study.command("decode", "vectors.npy")
    rows = list(map(json.loads, ended.stdout.splitlines()))
    assert rows == found.assign(id=["1", "2", "3"]).to_dict("records")
    assert decoder.promise in ended.stderr


def test_the_target_measures_it_under_each_condition(study):
    study.configure(transforms=[{"noise": 0.0002}])
    Path("out/candidates").mkdir()
    Path("out/candidates/beam.json").write_text("from an earlier release")
    study.stages(*STAGES, "mitigations")
    tables = study.read("mitigations.json")["conditions"]
    assert list(tables) == ["Codec", "Codec+noise0.0002"]
    bare, safe = tables["Codec"]["bare"], tables["Codec"]["safe decoder"]
    assert [way["fabricated"]["count"] for way in (bare, safe)] == [15, 0]
    assert (safe["withheld"]["count"], safe["hit"]["count"]) == (5, 90)
    assert "| safe decoder |" in Path("out/mitigations.md").read_text()
    assert Path("out/candidates/beam.json").exists()
    assert "noise0.0002. With 90%" in Decoder("out", "Codec+noise0.0002").promise


def test_a_saved_study_names_no_code_and_a_changed_codec_is_refused(study):
    Path("config.yaml").unlink()
    with pytest.raises(AuditError, match="a saved file can't run code"):
        Decoder("out")
    with pytest.raises(AuditError, match="no condition 'beam', only Codec"):
        Decoder("out", "beam", codec="mine.py:Codec")
    exec(CODEC, same := {})
    exec(CODEC.replace("1000", "10"), other := {})
    assert Decoder("out", codec=same["Codec"]()).decode([1000, 13]).status[0] == "repaired"
    Path("mine.py").write_text(CODEC.replace("== 3", "== 4"))
    for codec in ("mine.py:Codec", other["Codec"]()):
        with pytest.raises(AuditError, match="The codec has changed since the study"):
            Decoder("out", codec=codec)


def test_a_saved_study_runs_no_transform_that_the_user_has_not_named(study):
    Path("same.py").write_text("def same(vectors):\n    return vectors\n")
    study.configure(transforms=["same.py:same"])
    study.stages(*STAGES)
    assert "condition Codec+same." in Decoder("out", "Codec+same").promise
    with pytest.raises(
        AuditError, match=r"own transform same\.py:same.*list it under `transforms`"
    ):
        Decoder("out", "Codec+same", transforms=[])


def test_each_system_has_its_own_codec_and_threshold(study):
    Path("other.py").write_text(CODEC.replace("1000", "10"))
    study.configure(systems={"Old one": {}, "new": {"codec": "other.py:Codec"}})
    study.stages("corpus", "system", "roundtrip", "judge")
    assert Decoder("out", "new").encode("12").tolist() == [[10, 12]]
    assert Decoder("out", "Old one").decode([[1000, 13]]).text[0] == "Then Ada sold 13 maps."


def test_with_no_study_it_promises_nothing_and_refuses_bad_vectors(caplog):
    Path("mine.py").write_text(CODEC)
    decoder = Decoder(codec="mine.py:Codec")
    assert "promises nothing" in decoder.promise
    for vectors, message in [
        (np.ones((4, 3)), r"shape \(4, 3\), and this codec takes \(rows, 2\)"),
        ([[1, 2], [1, np.nan]], "row 2: holds NaN"),
        (np.zeros((1, 2)), "row 1: is all zeros"),
        (["a text"], "one array or tensor of numbers"),
        ("missing.npy", "can't be read"),
    ]:
        with pytest.raises(AuditError, match=message):
            decoder.decode(vectors)
    assert set(decoder.decode(np.ones((10, 2))).status) == {"withheld"}
    assert "10 of 10 outputs were withheld" in caplog.text and "length is 1.41" in caplog.text


def test_the_threshold_keeps_its_promise():
    """With uniform distances, the share of new faithful outputs withheld is 1 - threshold."""
    rng, config = np.random.default_rng(0), load_config()
    rows = pd.DataFrame({"original": range(150), "judged": True, "fabricated": False})
    drawn = (rows.assign(distance=rng.random(150), document=None) for _ in range(150))
    withheld = np.array([1 - set_threshold(each, config).value for each in drawn])
    assert (withheld <= 0.05).mean() > 0.85 and withheld.mean() > 0.02
    assert not set_threshold(rows[:44].assign(distance=0.0, document=None), config).is_promised


def test_a_file_is_read_in_bounded_memory():
    np.save("large.npy", np.ones((100_000, 64), np.float16))
    tracemalloc.start()
    rows = sum(map(len, VectorBatches("large.npy")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 100_000 and peak < 2e6


def test_a_vector_gate_needs_no_original(study):
    np.save("vectors.npy", np.array([[1000.0, 12], [1000, 187]]))
    lost = 1 - 1000 / np.hypot(1000, 187)
    found = check("vectors.npy", "cosine")
    assert list(found.text) == ["Then Ada sold 12 maps.", "Then Ada sold 0 maps."]
    assert list(found.score) == pytest.approx([0, lost], abs=1e-6)
    outputs = pd.DataFrame({"output": found.text})
    assert list(check(outputs, "cosine", vectors="vectors.npy").score) == list(found.score)
    assert list(check(outputs.assign(cosine=[1, 0.5]), "cosine").score) == [0, 0.5]
    with pytest.raises(AuditError, match="give the cosine gate its `--vectors`"):
        check(outputs, "cosine")
    with pytest.raises(AuditError, match="The chrf gate needs originals"):
        check("vectors.npy", "chrf")


def test_a_saved_vector_gate_takes_vectors(study):
    Path("mine.py").write_text(CODEC.replace("n % 10 == 7", "n % 2"))
    study.configure(second_judge=None, predictions=None)
    study.stages(*STAGES, "calibration", "hand_labels", "analysis")
    np.save("vectors.npy", np.array([[1000.0, 12], [1000, 199]]))
    assert list(check("vectors.npy", "out/recommended_vector.json").flagged) == [False, True]


@pytest.mark.parametrize("engine", ["native", pytest.param("sonar-space", marks=pytest.mark.full)])
def test_sonar_repairs_unseen_sentences_whatever_their_batch(small_sonar, engine):
    settings = {"sonar": {"weights": str(small_sonar), "engine": engine}}
    decoding = {"strategies": ["nucleus"], "max_tokens": 20, "temperature": 1}
    decoder, texts = Decoder(decoding=decoding, **settings), sentences(324)[300:]
    found = decoder.decode(vectors := decoder.encode(texts))
    returned = found.status != "withheld"
    assert (found.text == texts)[returned].all() and (found.status == "repaired").sum() > 3
    some = decoder.decode(vectors[:9][::-1])[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(some, found[:9], atol=1e-4)

    np.save("vectors.npy", vectors)
    decoded = check("vectors.npy", "cosine", decoding=decoding, **settings)
    assert list(decoded.score < 1e-5) == list(found.status == "accepted")
    if engine == "native":
        own = check("vectors.npy", "logprob", decoding=decoding, **settings)
        given = check(pd.DataFrame({"output": own.text}), "logprob", vectors=vectors, **settings)
        assert np.median(abs(given.score - own.score)) < 1e-4


def test_no_threshold_lets_an_empty_output_stand_for_a_text():
    class Mute:
        def encode(self, texts):
            return [[10, len(text)] for text in texts]

        def decode(self, vectors):
            return [""] * len(vectors)

    decoder = Decoder(codec=Mute(), threshold=5)
    assert list(decoder.decode(decoder.encode(["Hi.", ""])).status) == ["withheld", "accepted"]
