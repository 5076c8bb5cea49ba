"""The native engine, held to sonar-space on the small checkpoint."""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.codecs.sonar.native import engine as engine_module
from roundtrip_audit.codecs.sonar.native import model, vocabulary
from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.native.sampling import nuclei, nucleus
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import weight_paths
from roundtrip_audit.models.int8 import has_onednn
from support.small_sonar import pipelines, sentences

CPU = torch.device("cpu")
TEXTS = [*sentences(40, seed=5), "Anna met 北京.", "", "Oslo " * 25]


def engine(folder, dtype=torch.float32, **options):
    return NativeEngine(weight_paths(folder), CPU, dtype, **options)


def decode(native, texts, vectors, language="eng_Latn", **decoding):
    settings = load_config(overrides={"decoding": decoding}).decoding
    return native.decode(texts, vectors, language, settings.model_copy(update={"max_tokens": 20}))


def texts_of(outputs):
    return {name: [row.text for row in rows] for name, rows in outputs.items()}


@pytest.fixture(scope="module")
def vectors(small_sonar):
    return pipelines(small_sonar)[0].predict(TEXTS, "eng_Latn").numpy()


@pytest.mark.filterwarnings("ignore:.*truncated")
@pytest.mark.parametrize("language", ["eng_Latn", "zul_Latn"])
def test_vectors(small_sonar, language):
    texts = [*TEXTS, "Anna sold " * 400]
    expected = pipelines(small_sonar)[0].predict(texts, language)
    np.testing.assert_allclose(engine(small_sonar).encode(texts, language), expected, atol=2e-5)


@pytest.mark.parametrize("language", ["eng_Latn", "fra_Latn"])  # it loops in French, and is cut
@pytest.mark.parametrize(("strategy", "beam_size"), [("greedy", 1), ("beam", 5), ("beam", 2)])
def test_text(small_sonar, vectors, strategy, beam_size, language):
    expected = pipelines(small_sonar)[1].predict(
        torch.from_numpy(vectors), language, beam_size=beam_size, max_gen_len=(0, 21), batch_size=50
    )
    native = engine(small_sonar, batch_size=16)
    outputs = decode(native, TEXTS, vectors, language, strategies=[strategy], beam_size=beam_size)
    assert texts_of(outputs) == {strategy: expected}


def test_logits_log_probabilities_and_entropies(small_sonar, vectors):
    from fairseq2.nn import BatchLayout

    reference, native = pipelines(small_sonar)[1], engine(small_sonar)
    outputs = decode(native, TEXTS[:6], vectors[:6], strategies=["greedy", "beam"])
    for output, vector in zip(outputs["greedy"] + outputs["beam"], [*vectors[:6]] * 2, strict=True):
        tokens = reference.tokenizer.create_encoder(mode="target")(output.text)[None]
        source, inputs = torch.from_numpy(vector)[None, None], tokens[:, :-1]
        with torch.inference_mode():
            layouts = BatchLayout.of(source), BatchLayout.of(inputs)
            logits = reference.model.decoder(source, layouts[0], inputs, layouts[1])[0]
        expected = torch.distributions.Categorical(logits=logits[1:])
        np.testing.assert_allclose(
            output.log_probabilities, expected.log_prob(tokens[0, 2:]), atol=1e-4
        )
        np.testing.assert_allclose(output.entropies, expected.entropy(), atol=1e-4)
    decoder = native.load(model.Decoder, "decoder")
    states = decoder.read(source[0], inputs.tolist())
    np.testing.assert_allclose(decoder.logits(states), logits, atol=1e-4)


def test_no_shortcut_batch_or_order_changes_a_sample(small_sonar, vectors):
    hot = {"temperature": 1.5}
    plain = engine(small_sonar, batch_size=1, drafting=False, sharing=False)
    expected = texts_of(decode(plain, TEXTS, vectors, **hot))
    assert sum(a != b for a, b in zip(*expected.values(), strict=True)) > 10
    for size in (3, 100):
        outputs = decode(
            engine(small_sonar, batch_size=size), TEXTS[::-1], vectors[::-1].copy(), **hot
        )
        assert {name: texts[::-1] for name, texts in texts_of(outputs).items()} == expected
    assert texts_of(decode(plain, TEXTS, vectors, seed=1, **hot))["nucleus"] != expected["nucleus"]


def test_a_wrong_draft_leaves_no_trace(small_sonar, vectors):
    native = engine(small_sonar, batch_size=4)
    honest, misled = (
        decode(native, t, vectors, strategies=["greedy"]) for t in (TEXTS, TEXTS[::-1])
    )
    assert texts_of(misled) == texts_of(honest)


@given(st.integers(0, 1000), st.sampled_from([0.3, 0.9, 1]), st.sampled_from([0.3, 1, 4]))
def test_the_nucleus_distribution_is_exact(seed, top_p, temperature):
    logits = 2 * torch.randn(150, generator=torch.Generator().manual_seed(seed))
    chances = np.exp(logits.double().numpy() / temperature)
    chances[0] = 0  # padding
    chances /= chances.sum()
    chances[[chances[chances > own].sum() > top_p for own in chances]] = 0
    grid = (np.arange(200) + 0.5) / 200
    drawn = Counter(nucleus(logits, top_p, temperature, uniform) for uniform in grid)
    on_a_device = nuclei(logits.expand(200, -1), top_p, temperature, grid)
    # A device sums in fp32, which can move a quantile on the very edge of a token.
    assert (Counter(on_a_device.flatten().tolist()) - drawn).total() <= 1
    assert all(chances[token] > 0 for token in drawn)
    np.testing.assert_allclose(
        [drawn[t] / 200 for t in range(150)], chances / chances.sum(), atol=0.0051
    )


def to_legacy(tensors):
    names = {
        r"^(en|de)coder_frontend\.embed": "embed_tokens",
        r"^(en|de)coder\.": "",
        "encoder_decoder_attn": "encoder_attn",
        r"ffn\.inner_proj": "fc1",
        r"ffn\.output_proj": "fc2",
        "output_proj": "out_proj",
        "ffn_layer_norm": "final_layer_norm",
        "final_proj": "output_projection",
    }
    legacy = {}
    for key, tensor in tensors.items():
        for old, new in names.items():
            key = re.sub(old, new, key)
        legacy[key] = tensor
    legacy["embed_tokens.weight"][:4] = legacy["embed_tokens.weight"][[2, 0, 3, 1]]
    return {"state_dict": legacy}


def test_the_legacy_layout(small_sonar, vectors, tmp_path):
    folder = shutil.copytree(small_sonar, tmp_path / "legacy")
    for file in folder.glob("*.pt"):
        torch.save(to_legacy(torch.load(file)["model"]), file)
    np.testing.assert_allclose(engine(folder).encode(TEXTS, "eng_Latn"), vectors, atol=2e-5)
    reference = ReferenceEngine(weight_paths(folder), CPU, torch.float32, None)
    ours, theirs, before = (
        texts_of(decode(one, TEXTS, vectors, strategies=["greedy"]))
        for one in (engine(folder), reference, engine(small_sonar))
    )
    assert ours == theirs == before


def test_bf16_stays_close(small_sonar, vectors):
    native = engine(small_sonar, torch.bfloat16)
    np.testing.assert_allclose(native.encode(TEXTS, "eng_Latn"), vectors, atol=0.1)
    low, full = (
        texts_of(decode(e, TEXTS, vectors))["greedy"] for e in (native, engine(small_sonar))
    )
    assert sum(a == b for a, b in zip(low, full, strict=True)) > 0.85 * len(TEXTS)


on_x86 = pytest.mark.skipif(not has_onednn(CPU), reason="int8 needs an x86 CPU")


@on_x86
def test_int8_stays_close_in_any_batch(small_sonar, vectors):
    native, other = engine(small_sonar, torch.int8), engine(small_sonar, torch.int8, batch_size=3)
    own = native.encode(TEXTS, "eng_Latn")
    assert (np.linalg.norm(own - vectors, axis=1) < 0.03 * np.linalg.norm(vectors, axis=1)).all()
    low, full = (texts_of(decode(e, TEXTS, own)) for e in (native, engine(small_sonar)))
    assert sum(map(str.__eq__, low["greedy"], full["greedy"])) > 0.85 * len(TEXTS)
    assert texts_of(decode(other, TEXTS, own)) == low


@on_x86
def test_screening_the_vocabulary_keeps_sonar_spaces_text(small_sonar, vectors, monkeypatch):
    strategies = ["greedy"]
    whole = decode(engine(small_sonar), TEXTS, vectors, strategies=strategies)
    monkeypatch.setattr(engine_module, "WORTH_SCREENING", 0)
    for name, size in {"CHUNK": 48, "BLOCK": 16, "RESCORED": 12}.items():
        monkeypatch.setattr(vocabulary, name, size)
    screened = decode(engine(small_sonar), TEXTS, vectors, strategies=strategies)
    assert texts_of(screened) == texts_of(whole)
    ours, exact = (
        np.concatenate([r.log_probabilities for r in o["greedy"]]) for o in (screened, whole)
    )
    assert 0 < abs(ours - exact).max() < 2e-3


@on_x86
@pytest.mark.parametrize("strategies", [["greedy", "nucleus"], ["beam"]])
def test_fp32_samples_and_searches_as_without_screening(
    small_sonar, vectors, monkeypatch, strategies
):
    whole = decode(engine(small_sonar), TEXTS, vectors, strategies=strategies, temperature=1.5)
    monkeypatch.setattr(engine_module, "WORTH_SCREENING", 0)
    monkeypatch.setattr(vocabulary, "RESCORED", 2)
    ours = decode(engine(small_sonar), TEXTS, vectors, strategies=strategies, temperature=1.5)
    assert ours == whole


def test_running_out_of_memory_halves_the_batch(small_sonar, vectors, monkeypatch, caplog):
    expected = texts_of(decode(engine(small_sonar), TEXTS, vectors))
    allocate = model.lazy_zeros

    def small_memory(size, *arguments):
        if len(size) > 2 and size[1] > 40:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return allocate(size, *arguments)

    monkeypatch.setattr(model, "lazy_zeros", small_memory)
    assert texts_of(decode(engine(small_sonar, batch_size=32), TEXTS, vectors)) == expected
    assert "going on with a batch of 16" in caplog.text
