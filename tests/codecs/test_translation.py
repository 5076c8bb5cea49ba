"""A whole run through the translation codec, on small models and few sentences."""

import pytest
import torch
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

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
