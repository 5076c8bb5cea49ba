import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, check, guard
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.analysis.people import People
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import OwnCodeError
from roundtrip_audit.gates.scores import measured_gates, read_scored
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.stats.design import Design
from support.project import ROOT, Project, write_jsonl
from support.servers import completion

GATE, JUDGE = "examples/my_gate.py:new_words", "examples/my_judge.py:by_rules"
EXAMPLE = f"{ROOT}/{GATE}"
ROWS = pd.DataFrame(
    {"original": ["Ada sold 12 maps."] * 2, "reconstruction": ["Ada sold 21 maps.", "ada sold"]},
    index=["x", "y"],
)
LEAVES_A_TRACE = "open('imported', 'w').close()\n"


def saved_file(gate, identity, **settings):
    stored = load_config().model_dump(mode="json") | settings
    del stored["seq2seq"]  # as in the first release's files
    row = {"condition": "all", "gate": gate, "blend": None, "threshold": 0.2}
    about = {"track": "source", "identities": {gate: identity}, "settings": stored}
    saved = {"format": "recommendation", "version": 1, "rows": [row], **about}
    Path("saved.json").write_text(json.dumps(saved))
    return "saved.json"


def test_the_examples_run_and_their_gate_is_recommended(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    outputs = "{} MAPS, Ada sold.", "Ada sold {} maps."  # chrF prefers the one with a wrong number
    rows = [
        {"original": f"Ada sold {n} maps.", "reconstruction": outputs[n % 2].format(n + n % 2)}
        for n in range(240)
    ]
    write_jsonl(tmp_path / "pairs.jsonl", rows)
    settings = {"gates": [GATE], "judge": {"backend": JUDGE}, "second_judge": None}
    project = Project(tmp_path, pairs="pairs.jsonl", analysis={"resamples": 100}, **settings)
    project.stages()

    assert [row["score"] for row in project.read("gates/new_words.json")["rows"]] == [0, 0.25] * 120
    assert [row["label"] for row in project.read("labels_v1.json")["rows"][:2]] == [
        "faithful",
        "number",
    ]
    assert "| new_words | the source text | 1.00" in project.report
    assert "the user's own, my_judge.py:by_rules" in project.report.replace("\\", "")
    assert project.read("recommended_source.json")["rows"][0]["gate"] == "new_words"
    assert "seq2seq" in project.read("recommended_source.json")["settings"]
    assert list(check(ROWS, "out/recommended_source.json").flagged) == [True, False]
    printed = project.command("check", "pairs.jsonl", "--gate", GATE).stdout.splitlines()
    assert json.loads(printed[1]) == {"id": "2", "score": 0.25, "reason": ""}

    with (tmp_path / "examples/my_gate.py").open("a") as file:
        file.write("# edited\n")
    with pytest.raises(AuditError, match="threshold doesn't hold"):
        check(ROWS, "out/recommended_source.json")


def test_it_is_blended_and_marked_when_it_shares_a_signal(tmp_path):
    rows = [
        {"original": f"Ada sold {n} maps.", "reconstruction": f"Ada sold {n + n % 2} maps!"}
        for n in range(40)
    ]
    write_jsonl(tmp_path / "pairs.jsonl", rows)
    Path("mine.py").write_text(
        "class Judge:\n    signals = 'word overlap'\n"
        "    def __call__(self, a, b):\n"
        "        return ['faithful' if x[:-1] == y[:-1] else 'number' for x, y in zip(a, b)]\n"
    )
    settings = {"gates": [EXAMPLE], "judge": {"backend": "mine:Judge"}, "second_judge": None}
    project = Project(tmp_path, pairs="pairs.jsonl", analysis={"resamples": 100}, **settings)
    for stage in ("roundtrip", "judge", "gate", "calibration", "hand_labels"):
        run_stage(stage, load_config())

    config = load_config()
    table, judge = read_labelled(config.layout, config.corpus.bins)
    own = read_scored("new_words", project.out / "gates/new_words.json", table.index)
    gates = measured_gates(table) | {"new_words": own}
    comparison = GateComparison(gates, judge, True, config.analysis, 0)
    scores = comparison.scores(Design(People(config.layout).joined(table)))
    assert scores["blend"]["members"] == ["chrf", "new_words"]
    assert scores["new_words"]["shares_signal_with_judge"]


def test_it_chooses_among_a_codecs_candidates(tmp_path):
    Path("corpus.txt").write_text("".join(f"Then Ada sold {n} maps.\n\n" for n in range(10, 30)))
    Path("mine.py").write_text(
        "import re\n"
        "class Codec:\n"
        "    def encode(self, texts): return [[1, int(re.search(r'\\d+', t)[0])] for t in texts]\n"
        "    def decode(self, vectors, strategy):\n"
        "        slip = strategy == 'greedy'\n"
        "        return [f'Then Ada sold {v[1] + slip:.0f} maps.' for v in vectors]\n"
    )
    project = Project(
        tmp_path,
        codec="mine.py:Codec",
        corpus={"sources": ["corpus.txt"], "bins": [[4, 20]], "per_bin": 10, "filter": False},
        decoding={"strategies": ["greedy"]},
        judge={"backend": f"{ROOT}/{JUDGE}"},
        mitigations={"gate": EXAMPLE, "candidates": 2, "most_suspicion": 0.1},
        analysis={"resamples": 100},
    )
    for stage in ("corpus", "roundtrip", "judge", "mitigations"):
        run_stage(stage, load_config())
    table = project.read("mitigations.json")["scaffoldings"]
    assert [table[way]["hit"]["count"] for way in ("bare", "verification")] == [0, 10]
    assert "the my_gate.py:new_words gate" in (project.out / "mitigations.md").read_text()


def test_it_scores_and_verifies_answers(chat, tmp_path):
    chat.script = lambda number, data: completion({"answer": "Eve", "confidence": 1})
    rows = [
        {"question": "Who sold maps?", "context": f"Ada sold {n} maps.", "answer": "Ada Byron"}
        | {"reference": "Ada"}
        for n in range(20)
    ]
    write_jsonl(tmp_path / "questions.jsonl", rows)
    own = {"gate": EXAMPLE, "gates": [EXAMPLE], "answerer": "llm", "merlin_arthur": None}
    project = Project(tmp_path, llm=chat.settings(), grounding={"file": "questions.jsonl", **own})
    for stage in ("questions", "answers", "answer_gate", "grounding"):
        run_stage(stage, load_config())
    results = project.read("grounding/results.json")
    assert results["settings"]["gate"] == "my_gate.py:new_words"
    assert results["scaffoldings"]["verification"]["withheld"]["value"] == 1
    assert {row["score"] for row in project.read("grounding/gates/new_words.json")["rows"]} == {0.5}


def test_check_and_guard_take_the_function_itself():
    def length(originals, reconstructions):
        return np.array([len(text) for text in reconstructions]) / 10

    assert check(ROWS, gate=length).score.to_dict() == {"x": 1.7, "y": 0.8}
    assert guard("Who?", "Ada did.", "Ada", gate=length) == "Ada"
    assert guard("Who?", "Ada did.", "Charles", gate=length, fallback="no") == "no"
    assert guard("Who?", "Ada did.", "Charles", gate=EXAMPLE, fallback="no") == "no"


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([0.1], "returned 1 values for 2 pairs"),
        ([0.1, float("nan")], "returned nan for 'ada sold'"),
        ([0.1, None], "returned None for"),
        (["0.1", "0.2"], "must be a finite number"),
        (np.ones((2, 2)), r"returned \[1.0, 1.0\] for"),
        ({0: 1, 1: 1}, "not a list"),
        (None, "returned None, not a list"),
    ],
)
def test_a_wrong_answer_is_the_users_fault(returned, message):
    with pytest.raises(OwnCodeError, match=f"Your gate .*{message}"):
        check(ROWS, gate=lambda originals, reconstructions: returned)


def test_an_exception_comes_with_the_users_traceback():
    Path("mine.py").write_text("def broken(a, b):\n    yield 1 / 0\n")
    with pytest.raises(OwnCodeError, match=r"mine\.py:broken raised ZeroDivisionError") as caught:
        check(ROWS, gate="mine.py:broken")
    assert 'mine.py", line 2' in caught.value.their_traceback
    assert "own_function" not in caught.value.their_traceback


@pytest.mark.parametrize(
    "gates", [["a.py:f", "b.py:f"], ["a.py:f", "a.py:F"], ["a.py:chrf"], ["a.py:cot_vote"]]
)
def test_gates_may_not_share_a_name(gates):
    for settings in ({"gates": gates}, {"grounding": {"gates": gates}}):
        with pytest.raises(AuditError, match="share a name"):
            load_config(overrides=settings)


def test_a_misspelt_name_is_found_before_any_job():
    with pytest.raises(AuditError, match="has no `new_wordsz` to use as a gate"):
        audit(ROWS, judge=f"{ROOT}/{JUDGE}", second_judge=None, gates=[EXAMPLE + "z"])
    assert not Path("out/pairs.json").exists()


@pytest.mark.parametrize("gate", ["f", "theirs.py:f"])
def test_a_saved_file_runs_no_gate_that_the_user_has_not_named(gate):
    Path("theirs.py").write_text(LEAVES_A_TRACE + "def f(a, b): return [0] * len(a)\n")
    with pytest.raises(AuditError, match=r"own gate theirs\.py:f.*list it under `gates`"):
        check(ROWS, saved_file(gate, {"own": "theirs.py:f"}))
    assert not Path("imported").exists()


def test_a_saved_file_runs_no_codec_that_the_user_has_not_named():
    Path("theirs.py").write_text(
        LEAVES_A_TRACE + "class Codec:\n"
        "    def encode(self, texts): return [[1.0, ('12' in t) - ('21' in t)] for t in texts]\n"
        "    def decode(self, vectors): ...\n"
    )
    saved = saved_file("cosine", {}, codec="theirs.py:Codec")
    with pytest.raises(AuditError, match=r"own codec theirs\.py:Codec.*name it as `codec`"):
        check(ROWS, saved)
    assert list(check(ROWS.assign(cosine=[0.5, 0.9]), saved).flagged) == [True, False]
    assert not Path("imported").exists()
    scores = check(ROWS, saved, codec="theirs.py:Codec").score
    assert list(scores) == pytest.approx([1, 1 - 0.5**0.5])


def test_a_systems_threshold_is_applied_with_that_systems_codec(tmp_path):
    (tmp_path / "two.py").write_text(
        "class Flat:\n"
        "    def encode(self, texts): return [[1, 1]] * len(texts)\n"
        "    def decode(self, vectors): ...\n"
        "class Sharp(Flat):\n"
        "    def encode(self, texts): return [['12' in t, '12' not in t] for t in texts]\n"
    )
    systems = {"base": {}, "all": {"codec": "two.py:Sharp"}}
    saved = saved_file("cosine", {}, codec="two.py:Flat", systems=systems)
    with pytest.raises(AuditError, match=r"own codec two\.py:Sharp"):
        check(ROWS, saved, codec="two.py:Flat")
    assert list(check(ROWS, saved, codec="two.py:Sharp").score) == [1, 1]
