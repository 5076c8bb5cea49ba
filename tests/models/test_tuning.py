"""Local language models, LoRA training and the verifier's examples."""

import json
from collections import Counter

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from roundtrip_audit import check
from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.verifier import training
from roundtrip_audit.gates.verifier.examples import make_examples
from roundtrip_audit.gates.verifier.training import PRESETS, Recipe, train_verifier
from roundtrip_audit.models.tuning import lora
from roundtrip_audit.models.tuning.adapters import ADAPTER_FILES
from roundtrip_audit.models.tuning.language_model import LanguageModel, Prompt
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.records import LABELS
from support.project import write_jsonl

T5, CHAT = "google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["Name the capital of France.", "Say whether a lemon is sour, and nothing else at all."]


@pytest.fixture(scope="module", params=[T5, CHAT])
def model(request):
    return LanguageModel(request.param, "cpu")


@pytest.fixture(scope="module")
def sentences():
    return sorted(
        {s for p in list(paragraphs("factbook"))[:200] for s in split_sentences(p, "eng_Latn")}
    )


def test_likelihoods_are_the_models_own_loss(model):
    tokenizer, replies, expected = (
        AutoTokenizer.from_pretrained(model.name),
        ["Paris", "Yes it is"],
        [],
    )
    peer = (AutoModelForCausalLM if model.causal else AutoModelForSeq2SeqLM).from_pretrained(
        model.name, dtype=torch.float32
    )
    for text, reply in zip(TEXTS, replies, strict=True):
        labels = [*tokenizer(reply, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
        count = len(labels)
        if model.causal:
            ids = tokenizer.apply_chat_template(
                [{"role": "user", "content": text}], add_generation_prompt=True, return_dict=False
            )
            ids, labels = ids + labels, [-100] * len(ids) + labels
        else:
            ids = tokenizer(text).input_ids
        expected.append(
            -count * peer(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
        )
    found = model.log_likelihoods([Prompt((text,)) for text in TEXTS], replies).sum(dim=1)
    assert found.tolist() == pytest.approx(expected, abs=1e-3)


def test_a_hidden_unit_cannot_influence_the_output(model):
    def outputs(secret, hidden):
        prompt = Prompt(("Text:", f" The box is {secret}.", " What colour is the box?"), hidden)
        return model.log_likelihoods([prompt], ["red"]).tolist(), model.generate([prompt], 4)

    assert outputs("red", frozenset({1})) == outputs("blue", frozenset({1}))
    assert outputs("red", frozenset()) != outputs("blue", frozenset())


def test_a_marker_in_a_prompt_is_text(model):
    marker = model.tokenizer.eos_token
    plain, marked = (model._encode(Prompt((text,)))[0] for text in ("Say a.", f"Say {marker}."))
    assert marked.count(model.end) == plain.count(model.end) > 0


def test_the_examples_are_balanced_and_of_every_kind(sentences):
    examples = make_examples(sentences, 240, seed=0)
    labels = Counter(label for _, label in examples)
    assert labels["faithful"] == 120 and labels.total() == 240 and set(labels) == set(LABELS)
    assert not any(texts.exact for texts, _ in examples)
    assert examples == make_examples(sentences, 240, seed=0)


def test_the_verifier_sees_no_sentence_of_the_study(tmp_path, sentences, monkeypatch):
    studied = [
        {"original": text, "reconstruction": "x", "label": "garbled"} for text in sentences[::2]
    ]
    write_jsonl(tmp_path / "pairs.jsonl", studied)
    write_jsonl(tmp_path / "mine.jsonl", [studied[0], studied[0] | {"original": "Mine."}])
    (tmp_path / "corpus.txt").write_text("\n".join(sentences))
    verifier = {"examples": 60, "labelled": "mine.jsonl"}
    config = load_config(
        overrides={
            "pairs": "pairs.jsonl",
            "corpus": {"sources": "corpus.txt"},
            "verifier": verifier,
        }
    )
    seen = []

    def note(examples, config, kind, folder):
        seen.extend(examples)
        for name in ADAPTER_FILES:
            (folder / name).touch()

    monkeypatch.setattr(training, "train_verifier", note)
    run_stage("roundtrip", config)
    run_stage("verifier", config)
    assert len(seen) == 61 and seen[-1] == (Case("Mine.", "x"), False)
    assert not {case.source for case, _ in seen} & set(sentences[::2])


def cat_examples(count):
    """A rule that no base model knows: only the output with a cat is supported."""
    return [(Case(f"{n}", "cat" if n % 2 else "dog"), bool(n % 2)) for n in range(count)]


@pytest.mark.full
@pytest.mark.parametrize(("base", "count"), [(T5, 160), (CHAT, 64)])
def test_the_verifier_learns(tmp_path, monkeypatch, base, count):
    monkeypatch.setitem(PRESETS, "cpu", Recipe(2e-3, epochs=1, batch_size=2, max_tokens=512))
    settings = {"verifier": {"base": base}, "device": "cpu"}
    train_verifier(
        cat_examples(count), load_config(overrides=settings), ROUND_TRIPS, tmp_path / "out/verifier"
    )
    rows = pd.DataFrame({"original": "700", "reconstruction": ["cat", "dog"]})
    scores = check(rows, "verifier", device="cpu").score  # the adapter names its own base
    assert scores[0] < 0.5 < scores[1]
    assert json.loads((tmp_path / "out/verifier/adapter_config.json").read_text())["r"] == 16


@pytest.mark.full
def test_a_killed_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    config = load_config(overrides={"verifier": {"base": T5}, "device": "cpu"})
    monkeypatch.setattr(lora, "STEPS_BETWEEN_SAVES", 2)
    reply_loss, calls = lora.reply_loss, []

    def dying_once(*arguments, **options):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return reply_loss(*arguments, **options)

    readme = tmp_path / "whole/README.md"
    readme.parent.mkdir()
    readme.write_text("My notes.")
    train_verifier(cat_examples(32), config, ROUND_TRIPS, tmp_path / "whole")
    assert {file.name for file in readme.parent.iterdir()} == {*ADAPTER_FILES, readme.name}
    assert readme.read_text() == "My notes."
    monkeypatch.setattr(lora, "reply_loss", dying_once)
    with pytest.raises(KeyboardInterrupt):
        train_verifier(cat_examples(32), config, ROUND_TRIPS, tmp_path / "resumed")
    train_verifier(cat_examples(32), config, ROUND_TRIPS, tmp_path / "resumed")
    assert len(calls) == 6  # steps 1 to 4, and then 3 and 4 again
    whole, resumed = (
        load_file(tmp_path / name / "adapter_model.safetensors") for name in ("whole", "resumed")
    )
    torch.testing.assert_close(whole, resumed)
    assert not list((tmp_path / "out/kept").glob("*.pt"))
