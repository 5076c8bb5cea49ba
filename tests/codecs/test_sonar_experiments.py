"""Bare vectors, raw input and noise, on the small checkpoint."""

import re
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from roundtrip_audit.codecs.sonar.native import model
from roundtrip_audit.codecs.transforms import add_noise
from roundtrip_audit.codecs.vectors import measure_fits, vector_notices
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models import devices
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.vectors import read_vectors
from roundtrip_audit.stages import roundtrip
from support.project import Project
from support.small_sonar import pipelines, sentences


@pytest.fixture
def experiment(small_sonar, chat, tmp_path):
    def run(**settings):
        project = Project(
            tmp_path,
            sonar={"weights": str(small_sonar)},
            corpus={"sources": [str(small_sonar / "corpus.txt")], "bins": [[4, 20]], "per_bin": 40},
            decoding={"strategies": ["greedy"], "max_tokens": 30},
            judge=chat.settings(),
            second_judge=None,
            analysis={"resamples": 100},
        )
        project.configure(**settings)
        project.stages()
        return project, pd.DataFrame(project.read("pairs.json")["rows"])

    return run


def test_bare_vectors_are_decoded_and_not_their_texts(experiment, small_sonar, tmp_path):
    texts = sentences(8)
    encoder, decoder = pipelines(small_sonar)
    vectors = encoder.predict(texts[::-1], "eng_Latn")
    torch.save(vectors.clone(), tmp_path / "probe.pt")
    (tmp_path / "texts.txt").write_text("\n".join(texts) + "\n")
    project, pairs = experiment(vectors={"file": "probe.pt", "texts": "texts.txt"})
    assert list(pairs.original) == texts * 2
    assert list(pairs.condition) == ["greedy"] * 8 + ["greedy+true-vector"] * 8
    decoded = decoder.predict(vectors, "eng_Latn", beam_size=1, max_gen_len=(0, 31))
    assert list(pairs.reconstruction) == decoded + decoded[::-1]
    assert "decoded as given, from probe.pt" in project.report
    (notice,) = project.read("meta.json")["notices"]
    assert "don't match their texts' own" in notice


def test_normalised_vectors_are_reported_once(experiment, small_sonar, tmp_path, monkeypatch):
    monkeypatch.setattr(roundtrip, "CHUNK", 3)
    texts = sentences(6)
    vectors = pipelines(small_sonar)[0].predict(texts, "eng_Latn").numpy()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    for given, warnings in [(vectors, 0), (unit, 1)]:
        np.save("v.npy", given)
        project, _ = experiment(vectors={"file": "v.npy", "texts": "texts.txt"})
        assert len(project.read("meta.json")["notices"]) == warnings
        assert project.report.count("look normalised") == warnings
        assert np.load(project.out / "vectors.npy").tolist() == given.tolist()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ([[3, 4], [0, 5], [5, 0]], None),
        ([[3.02, 3.99], [0.02, 5], [5, 0]], None),
        ([[0.6, 0.8], [0, 1], [1, 0]], r"normalised: .* is 1, .* own is 5\."),
        ([[6, 8], [0, 10], [10, 0]], r"rescaled: .* is 10, .* own is 5\."),
        ([[3, 4], [5, 0], [0, 5]], r"2 of the 3 .* is 0\.00, and the first is row 2\."),
        ([[0, 9], [0, 9], [9, 0]], r"1 of the 3 .* is 0\.80, and the first is row 1\."),
    ],
)
def test_what_is_said_of_given_vectors(given, said):
    own = np.array([[3, 4], [0, 5], [5, 0]], np.float32)
    notices = vector_notices("v.npy", measure_fits(np.array(given, np.float32), own))
    assert [bool(re.search(said, notice)) for notice in notices] == ([True] if said else [])


@pytest.mark.figures
def test_noise_raises_the_rate(experiment):
    project, _ = experiment(transforms=[{"noise": 0.01}, {"noise": 5}])
    results = project.read("results.json")
    clean, little, much = (c["rate"]["value"] for c in results["conditions"].values())
    assert little == pytest.approx(clean, abs=0.06)
    assert much > clean + 0.3
    compared = [(row["first"], row["second"]) for row in results["comparisons"]]
    assert compared == [("greedy", "greedy+noise0.01"), ("greedy", "greedy+noise5")]
    assert (project.out / "figures/noise.svg").exists()


def test_noise_has_the_stated_length():
    vectors = np.array([[3, 4, 0], [0, 0, 0.2]], np.float32)
    moved = add_noise(vectors, ["a", "b"], 0.5, seed=1) - vectors
    np.testing.assert_allclose(np.linalg.norm(moved, axis=1), [2.5, 0.1], rtol=1e-5)


def test_raw_input_is_reported_apart(experiment, tmp_path):
    lines = [*sentences(5), "# Anna sold boats", "Boris found 3 maps in 北京.", "Anna " * 600]
    (tmp_path / "raw.txt").write_text("\n".join(lines))
    corpus = {"sources": ["raw.txt"], "filter": False, "bins": [[1, 20]], "per_bin": 7}
    project, pairs = experiment(corpus=corpus)
    kinds = project.read("results.json")["conditions"]["greedy"]["input_kinds"]
    assert (kinds["clean"]["total"], kinds["messy: markup"]["total"]) == (6, 1)
    assert kinds["intact after the tokenizer"]["total"] == 5
    unknown = pairs[pairs.original.str.contains("北京")].iloc[0]
    assert (unknown.unknown_tokens, unknown.reachable) == (1, "Boris found 3 maps in  ⁇ .")


def test_cut_inputs_and_outputs_are_marked(experiment, tmp_path):
    (tmp_path / "texts.txt").write_text("Anna " * 600 + "\n" + sentences(1)[0])
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(2, 128)))
    _, pairs = experiment(
        vectors={"file": "vectors.npy", "texts": "texts.txt"},
        corpus={"bins": [[1, 1]]},
        decoding={"max_tokens": 2},
    )
    assert list(pairs.input_cut) == [True, False] * 2
    assert list(pairs.output_cut) == [True] * 4
    assert list(pairs.output_tokens) == [2] * 4


def test_every_vector_format_gives_the_same_values(tmp_path):
    values = torch.tensor([[0.5, -2], [0.25, 1]])
    np.save("v.npy", values.numpy().astype(np.float16))
    torch.save({"embeddings": values[:, None].bfloat16()}, "v.pt")
    safetensors.torch.save_file({"x": values.double()}, "v.safetensors")
    np.savez("v.npz", vectors=values.numpy(), texts=["a", "b"])
    for name in ("v.npy", "v.npz", "v.pt", "v.safetensors"):
        assert read_vectors(tmp_path / name, 2, 2).tolist() == [[0.5, -2], [0.25, 1]]


ROWS = torch.tensor([[0.5, -2], [0.25, 1], [3, 4]])


@pytest.mark.parametrize(
    "content",
    [
        list(ROWS),
        ROWS.split(2),
        ROWS.tolist(),
        list(ROWS.numpy()),
        {"texts": ["a", "b", "c"], "embeddings": ROWS, "model": "sonar", "width": 2},
        {"ids": ROWS.long(), "mean": ROWS[0], "vectors": list(ROWS[:, None])},
    ],
)
def test_vectors_in_a_list_or_a_dict(tmp_path, content):
    torch.save(content, "v.pt")
    assert read_vectors(tmp_path / "v.pt", 3, 2).tolist() == [[0.5, -2], [0.25, 1], [3, 4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (torch.ones(2, 3), r"shape \(2, 3\).*need \(2, 2\)"),
        (torch.ones(2, 2, dtype=torch.int64), "int64"),
        (torch.tensor([[1, 1], [1, torch.nan]]), "row 2: holds NaN"),
        (torch.tensor([[0.0, 0], [1, 1]]), "row 1: is all zeros"),
        ({"a": torch.ones(2, 2), "b": torch.ones(2, 2), "c": 1}, "'a', 'b' could each be"),
        ({"a": torch.ones(2), "b": torch.ones(2)}, "no floating-point tensor.*found 'a', 'b'"),
        ([torch.ones(2), torch.ones(3)], "list of vectors of one width"),
        (np.array([{}, {}]), "more than tensors"),
        (pd.DataFrame, "more than tensors"),
    ],
)
def test_unusable_vectors_are_named(tmp_path, content, message):
    torch.save(content, "v.pt")
    with pytest.raises(AuditError, match=message):
        read_vectors(tmp_path / "v.pt", 2, 2)


def test_chunks_shards_and_engines_give_the_same_pairs(experiment, monkeypatch):
    decoding = {"strategies": ["greedy", "nucleus"], "temperature": 1.5}
    project, whole = experiment(decoding=decoding)
    vectors = np.load(project.out / "vectors.npy")
    shutil.rmtree(project.out / "kept/round-trips")
    monkeypatch.setattr(roundtrip, "CHUNK", 14)
    for shard in range(2):
        run_stage("roundtrip", load_config(overrides={"shards": 2}), shard=shard)
    kept = project.kept("round-trips")
    _, scattered = experiment(decoding=decoding)
    assert len(kept) == 3 and project.kept("round-trips") == kept
    pd.testing.assert_frame_equal(scattered, whole, atol=1e-4)
    np.testing.assert_allclose(np.load(project.out / "vectors.npy"), vectors, atol=1e-5)

    _, reference = experiment(decoding=decoding, sonar={"engine": "sonar-space"})
    columns = ["id", "reconstruction", "cosine", "output_tokens", "output_cut"]
    pd.testing.assert_frame_equal(reference[columns][:40], whole[columns][:40], atol=1e-4)
    assert "through the sonar-space engine" in project.report


@pytest.mark.full
@pytest.mark.parametrize(("free", "loads"), [(20e9, (1, 1)), (5e9, (4, 3))])
def test_chunks_load_each_model_once_if_both_fit(experiment, monkeypatch, free, loads):
    def counted(path):  # each model asks for its architecture once
        read[path.name] += 1
        return architecture_of(path)

    read, architecture_of = Counter(), model.architecture_of
    monkeypatch.setattr(roundtrip, "CHUNK", 14)
    project, _ = experiment(transforms=[{"noise": 1.0}])
    shutil.rmtree(project.out / "kept/round-trips")
    monkeypatch.setattr(model, "architecture_of", counted)
    monkeypatch.setattr(devices, "free_memory", lambda _: free)
    run_stage("roundtrip", load_config())
    assert (read["sonar_text_encoder.pt"], read["sonar_text_decoder.pt"]) == loads


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_the_report_says_what_a_lower_precision_changed(experiment, monkeypatch, precision):
    monkeypatch.setattr(roundtrip, "CHUNK", 20)
    project, exact = experiment()
    assert "differ from those in fp32" not in project.report
    project, pairs = experiment(sonar={"precision": precision})
    changed = (pairs.reconstruction != exact.reconstruction).sum()
    assert f"({changed} of 40) of a sample's greedy texts differ" in project.report[:600]
    assert (pairs.cosine != exact.cosine).any()


def test_int8_gives_way_to_fp32_where_it_cannot_run(experiment, caplog):
    project, _ = experiment(sonar={"precision": "int8", "engine": "sonar-space"})
    assert "so SONAR runs in fp32" in caplog.text
    assert "precision fp32" in project.report
