"""Each gate on a real small model, or a scripted server, held to an outside value."""

import json

import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_model
from transformers import AutoConfig, AutoTokenizer, T5ForTokenClassification, pipeline

from roundtrip_audit import AuditError, check, guard
from roundtrip_audit.models.windows import windows
from support.project import Project, check_study, write_jsonl
from support.servers import completion

NLI, T5 = "cross-encoder/nli-MiniLM2-L6-H768", "google/flan-t5-small"
SMALL = {"detectors": {"nli_model": NLI}, "device": "cpu"}
SOURCE = "Ada sold twelve maps in Oslo on Monday."
OUTPUTS = ["On Monday Ada sold 12 maps in Oslo.", "Ada sold no maps in Oslo.", "Ada sold maps."]
PAIRS = pd.DataFrame({"original": SOURCE, "reconstruction": OUTPUTS})
FILLER = "The weather stayed mild and the harbour was quiet for the rest of that week. " * 60


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(T5)


def test_the_nli_gates_are_the_models_probabilities():
    classify = pipeline("text-classification", NLI, top_k=None, device="cpu")

    def chance(label, premise, hypothesis):
        scores = classify({"text": premise, "text_pair": hypothesis})
        return next(row["score"] for row in scores if row["label"] == label)

    contradiction = [chance("contradiction", SOURCE, text) for text in OUTPUTS]
    weaker = [
        min(chance("entailment", SOURCE, t), chance("entailment", t, SOURCE)) for t in OUTPUTS
    ]
    assert check(PAIRS, "contradiction", **SMALL).score.tolist() == pytest.approx(
        contradiction, abs=1e-4
    )
    assert (1 - check(PAIRS, "entailment", **SMALL).score).tolist() == pytest.approx(
        weaker, abs=1e-4
    )


def test_a_long_pair_is_compared_part_by_part():
    source = " ".join(f"Ship number {n} left the harbour at dawn." for n in range(70))
    outputs = [
        source.replace("40 left the", "40 left from the"),
        source.replace("60 left", "60 never left"),
    ]
    checked = check(pd.DataFrame({"original": source, "reconstruction": outputs}), "similarity")
    assert (
        checked.reason[0] == "read in 4 windows" and 0 < checked.score[0] < checked.score[1] < 0.1
    )


def test_the_words_gate_names_the_change():
    checked = check(PAIRS, "words")
    assert checked.score[0] == 0 and checked.score[1] > 0.5
    assert "twelve → no" in checked.reason[1]


def test_the_words_gate_names_what_the_context_lacks():
    answers = ["in Oslo", "Oslo, on Monday, Ada", "No.", "She sold 12 maps in Lima"]
    rows = pd.DataFrame({"question": "Where?", "context": SOURCE, "answer": answers})
    checked = check(rows, "words")
    assert checked.score.tolist() == [0, 0.25, 0.25, 0.625]  # one new word of four
    assert checked.reason[3] == "not in the context: Lima"


@pytest.fixture(scope="module")
def hhem(tmp_path_factory):
    """A model with random weights in HHEM's file layout, and the settings that name it."""
    torch.manual_seed(0)
    wrapper = torch.nn.ModuleDict({"t5": T5ForTokenClassification(AutoConfig.from_pretrained(T5))})
    folder = tmp_path_factory.mktemp("hhem")
    save_model(wrapper.eval(), folder / "model.safetensors")
    remote = {"AutoConfig": "configuration_hhem_v2.HHEMv2Config"}
    (folder / "config.json").write_text(json.dumps({"foundation": T5, "auto_map": remote}))
    (folder / "configuration_hhem_v2.py").write_text("raise SystemExit('remote code ran')")
    return wrapper.t5, {"detectors": {"hhem_model": str(folder)}, "device": "cpu"}


HHEM_OPENING = "<pad> Determine if the hypothesis is true given the premise?\n\nPremise: "


def test_hhem_loads_from_its_own_file_layout(hhem, tokenizer):
    model, settings = hhem
    prompts = [f"{HHEM_OPENING}{SOURCE}\n\nHypothesis: {text}" for text in OUTPUTS]
    logits = [model(**tokenizer(text, return_tensors="pt")).logits[0, 0] for text in prompts]
    consistent = [row.softmax(0)[1].item() for row in logits]
    found = check(PAIRS, "hhem", **settings)
    assert (1 - found.score).tolist() == pytest.approx(consistent, abs=1e-4)


@pytest.mark.filterwarnings("ignore:.*special tokens")
def test_hhem_reads_a_marker_in_a_text_as_text(hhem, tokenizer):
    model, settings = hhem
    # T5 has no piece for "<", and reads the rest as it does in any other tag.
    spelt = {"</s>": ["/", "s", ">"], "<pad>": ["pad", ">"], "＜/s＞": ["/", "s", ">"]}
    start = tokenizer.tokenize(f"{HHEM_OPENING}{SOURCE}\n\nHypothesis: Ada")
    rows = [[*start, "▁", "<unk>", *pieces, "</s>"] for pieces in spelt.values()]
    ids = [torch.tensor([tokenizer.convert_tokens_to_ids(row)]) for row in rows]
    expected = [model(row).logits[0, 0].softmax(0)[0].item() for row in ids]
    pairs = pd.DataFrame({"original": SOURCE, "reconstruction": [f"Ada {tag}" for tag in spelt]})
    assert check(pairs, "hhem", **settings).score.tolist() == pytest.approx(expected, abs=1e-5)


def test_the_reader_reads_a_marker_in_a_text_as_text():
    row = {
        "question": "What is </s>?",
        "context": "Old prices go in <s>tags</s>.",
        "answer": "tags",
    }
    read = []

    def note(module, inputs):
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings > 50_000:
            read.extend(inputs[0][0].tolist())

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        check(pd.DataFrame([row]), "reader", device="cpu")
    # RoBERTa frames a pair as <s> A </s></s> B </s>, where <s> is 0 and </s> is 2.
    assert [token for token in read if token < 4] == [0, 2, 2, 2]


def test_reasoning_gates_keep_reasons_and_repeat_no_call(chat):
    def script(number, data):
        unsupported = " no " in data["output"] or (data["output"] == OUTPUTS[2] and number % 5 < 2)
        return completion({"reasoning": f"call {number}", "supported": not unsupported})

    chat.script = script
    llm = chat.settings(concurrency=1)
    for _ in range(2):
        voted = check(PAIRS, "cot-vote", llm=llm)
    assert voted.score.tolist() == [0, 1, 0.4]
    assert voted.reason[1].split("\n") == [f"unsupported: call {n}" for n in range(6, 11)]
    assert [request["temperature"] for request in chat.requests] == [0.7] * 15
    assert check(PAIRS[:2], "cot", judge=llm).score.tolist() == [0, 1]
    assert chat.requests[-1]["temperature"] == 0


def test_an_unusable_reply_is_no_score(chat):
    chat.script = lambda number, data: completion({"reasoning": "", "supported": "no"})
    checked = check(PAIRS[:1], "cot", llm=chat.settings(max_failed_share=1))
    assert checked.score.isna().all() and "schema" in checked.reason[0]


def test_consistency_counts_the_answers_that_disagree(chat):
    answers = ["Oslo", "Oslo", "It was not in Oslo but in Lima", "It was not in Oslo but in Lima"]
    chat.script = lambda number, data: completion({"answer": answers[number - 1], "confidence": 1})
    row = pd.DataFrame(
        [{"question": "Where did Ada sell maps?", "context": SOURCE, "answer": "Oslo"}]
    )
    settings = {"llm": chat.settings(), "grounding": {"answerer": "llm"}, **SMALL}
    assert check(row, "consistency", **settings).score[0] == 2 / 5


@given(
    st.lists(st.sampled_from(["a", "Zürich", "1,250", "漢字", "</s>", "\n"]), max_size=60),
    st.integers(2, 30),
)
def test_windows_lose_no_text(tokenizer, words, size):
    marked = [f"{word} w{number}" for number, word in enumerate(words)]
    text, covered = " ".join(marked), set()
    for window in windows(text, tokenizer, size):
        starts = [at for at in range(len(text) + 1) if text.startswith(window, at)]
        covered |= {at for start in starts for at in range(start, start + len(window))}
    assert covered == set(range(len(text)))


@pytest.mark.parametrize("context", [SOURCE, f"{FILLER}{SOURCE}"], ids=["short", "long"])
def test_the_guard_finds_support_anywhere_in_the_context(context):
    def guarded(answer):
        return guard("Where did Ada sell maps?", context, answer, fallback="?", gate="reader")

    assert [guarded(answer) for answer in ("Oslo", "Lima", "")] == ["Oslo", "?", "?"]


@pytest.mark.full
def test_check_reads_answers_and_says_when_the_verifier_is_untrained(tmp_path):
    text = f"Question;Context;Answer;ID\r\nWho sold maps?;{FILLER}{SOURCE};Ada;007\r\n"
    (tmp_path / "qa.csv").write_text(text, encoding="utf-16")
    run = Project(tmp_path, verifier={"base": T5}).command("check", "qa.csv", "--gate", "verifier")
    row = json.loads(run.stdout)
    assert (row["id"], row["reason"]) == ("007", "read in 3 windows") and 0 < row["score"] < 1
    assert f"the verifier is the untrained {T5}" in run.stderr


@pytest.mark.parametrize(
    ("row", "gate", "cause"),
    [
        ({"original": "a", "reconstruction": "b"}, "entailmnt", "did you mean 'entailment'"),
        ({"original": "a", "reconstruction": "b"}, "cot", "need an LLM"),
        ({"original": "a", "reconstruction": "b"}, "cosine", "needs a `cosine` column"),
        ({"original": "a", "reconstruction": "b"}, "reader", "can't score round trips"),
        ({"question": "a", "context": "b", "answer": "c"}, "chrf", "can't score answers"),
        ({"question": "a", "answer": "c"}, "length", "no column 'context'"),
        (
            {"question": "a", "context": "b", "answer": "c", "supported": "maybe"},
            "length",
            "line 1: supported",
        ),
    ],
)
def test_a_mistake_is_named(tmp_path, row, gate, cause):
    with pytest.raises(AuditError, match=cause):
        check(write_jsonl(tmp_path / "rows.jsonl", [row]), gate)


def test_an_impossible_gate_is_named_before_anything_runs():
    with pytest.raises(AuditError, match="needs one codec in place of `pairs`"):
        check_study(pairs=__file__, gates="consistency")


def test_adding_a_gate_reruns_nothing_else_and_the_blend_is_saved(tmp_path):
    rows = [
        {
            "original": f"Ada sold {n} maps in Oslo.",
            "reconstruction": f"Ada sold {n + 1} maps in Oslo."
            if n % 2
            else f"In Oslo Ada sold {n} maps.",
            "label": "number" if n % 2 else "faithful",
        }
        for n in range(2, 32)
    ]
    write_jsonl(tmp_path / "pairs.jsonl", rows)
    project = Project(
        tmp_path, pairs="pairs.jsonl", judge={"backend": "given"}, gates=["blend"], **SMALL
    )
    project.stages()
    blend = project.read("results.json")["conditions"]["all"]["scores"]["blend"]
    assert blend["members"] == ["chrf", "words", "similarity", "entailment"]
    assert blend["auroc"]["value"] == 1 and blend["cost"]["seconds"] > 0
    scores = check(pd.DataFrame(rows[:2]), "blend").score
    assert scores[0] < 0.5 < scores[1]
    project.configure(gates=["blend", "contradiction"])
    kept = project.kept("scores")
    project.stages("gate")
    assert kept.items() < project.kept("scores").items()
    assert len(project.kept("scores")) == len(kept) + 1
