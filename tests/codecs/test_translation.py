"""A whole run through the translation codec, on small models and few sentences."""

import pytest
import torch
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from roundtrip_audit.codecs import open_codec, open_tokenizer
from roundtrip_audit.codecs.encoder_decoder import load_model
from roundtrip_audit.codecs.translation import _prompted
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.models.loading import literal_tokenizer
from support.project import Project

MODEL, ENCODER = "google-t5/t5-small", "sentence-transformers/all-MiniLM-L6-v2"
BACK = "translate English to French: "  # t5-small can't return to English, so every pair changes


def there_and_back(model, tokenizer, text):
    """By Transformers alone: the text that comes back, and its tokens' mean log-probability."""
    logs = []
    for prompt in ("translate English to German: ", BACK):
        inputs = tokenizer(prompt + text, return_tensors="pt")
        output = model.generate(
            **inputs, max_new_tokens=40, output_scores=True, return_dict_in_generate=True
        )
        logs += model.compute_transition_scores(
            output.sequences, output.scores, normalize_logits=True
        )[0].tolist()
        text = tokenizer.decode(output.sequences[0], skip_special_tokens=True)
    return text, sum(logs) / len(logs)


def test_a_translation_study(tmp_path):
    (tmp_path / "small.yaml").write_text(
        f"""
        codec: translation
        corpus: {{bins: [[8, 12]], per_bin: 3}}
        decoding: {{max_tokens: 40}}
        translation: {{forward_model: {MODEL}, backward_model: {MODEL}, backward_prompt: "{BACK}"}}
        judge: {{model: cross-encoder/nli-MiniLM2-L6-H768}}
        second_judge: {{sample: 2}}
        """
    )
    project = Project(tmp_path)
    project.stages(files=[tmp_path / "small.yaml"])

    translator = AutoModelForSeq2SeqLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    tokenizer, encoder = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    rows = project.read("pairs.json")["rows"]
    assert [row["condition"] for row in rows] == ["greedy"] * 3 + ["nucleus"] * 3
    for row in rows[:3]:
        text, log_probability = there_and_back(*translator, row["original"])
        assert row["reconstruction"] == text
        texts = row["original"], row["reconstruction"]
        vectors = [encoder(**tokenizer(t, return_tensors="pt"))[0].mean(1) for t in texts]
        assert abs(torch.cosine_similarity(*vectors).item() - row["cosine"]) < 1e-5
        assert row["mean_log_probability"] == pytest.approx(log_probability, abs=1e-4)
    results = project.read("results.json")["conditions"]["greedy"]
    assert list(results["scores"]) == [
        "cosine",
        "logprob",
        "min-logprob",
        "entropy",
        "chrf",
        "length",
    ]
    assert [n for n, gate in results["scores"].items() if gate["shares_signal_with_judge"]] == [
        "chrf"
    ]
    assert f"round-trip translation with {MODEL} (not SONAR)" in project.report[:200]
    assert "its row shows model agreement" in project.report
    assert project.read("results.json")["second_judge"]["pairs"] == 2


def settings(codec="translation", **changes):
    models = {"forward_model": MODEL, "backward_model": MODEL, "encoder": ENCODER}
    return load_config(
        overrides={
            "codec": codec,
            "device": "cpu",
            "seq2seq": {"model": MODEL},
            "translation": models | changes,
            "decoding": {"strategies": ["greedy"], "max_tokens": 8},
        }
    )


@pytest.mark.parametrize("codec", ["translation", "seq2seq"])
def test_t5_reads_a_marker_in_a_text_as_text(codec):
    """T5 has no piece for "<", so that much is unknown, as it is in any other text."""
    found = open_tokenizer(settings(codec)).inspect(["Write </s> or <pad>.", "Write </b> or <i>."])
    assert [(each.reachable, each.unknown) for each in found] == [
        ("Write /s> or pad>.", 2),
        ("Write /b> or i>.", 2),
    ]


def test_the_translators_and_the_encoder_read_a_marker_as_text():
    codec = open_codec(settings())
    marked, spaced = codec.encode(["Write [SEP] here.", "Write [ sep ] here."])
    assert marked == pytest.approx(spaced, abs=1e-5)
    texts = ["Write </s> here.", "Write {/s> here."]  # T5 knows neither bracket
    marked, other = codec.decode(texts, codec.encode(texts))["greedy"]
    assert marked.log_probabilities == pytest.approx(other.log_probabilities, abs=1e-4)


@pytest.mark.parametrize("prompt", ["", "To German: ", "<extra_id_0> To German: ", "Say<pad>"])
@pytest.mark.parametrize("model", [MODEL, "facebook/bart-base"])
def test_a_marker_in_the_prompt_stays_one(model, prompt):
    texts = ["Hello there.", "A longer text than that one."]
    expected = AutoTokenizer.from_pretrained(model)([prompt + t for t in texts], padding=True)
    found = _prompted(literal_tokenizer(model), prompt, texts)
    assert found.input_ids.tolist() == expected.input_ids
    assert found.attention_mask.tolist() == expected.attention_mask


def test_a_second_system_gets_its_own_models(monkeypatch):
    monkeypatch.setattr("roundtrip_audit.models.devices.free_memory", lambda device: 1e12)
    with model_cache():
        for encoder, width in [(ENCODER, 384), ("cross-encoder/nli-MiniLM2-L6-H768", 768)]:
            assert open_codec(settings(encoder=encoder)).encode(["Hi."]).shape == (1, width)
        cpu, meta = torch.device("cpu"), torch.device("meta")
        translator = load_model(MODEL, cpu)
        assert load_model(MODEL, cpu) is translator
        assert load_model(MODEL, meta).device == meta

        translator.generation_config.no_repeat_ngram_size = 3  # as a model's own settings may say
        codec = open_codec(settings("seq2seq"))
        codec.decode(["Hi."], codec.encode(["Hi."]))
        assert translator.generation_config.no_repeat_ngram_size == 3
