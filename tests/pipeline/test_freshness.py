"""After any edits, kills and ways of running, the results are those of a fresh run."""

import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from roundtrip_audit import AuditError, audit
from support.farms import ROWS
from support.project import BIN, ROOT, Project, write_jsonl
from support.servers import completion

SENTENCES = 210  # enough for two shards
ACCIDENT = """
import os, signal
from pathlib import Path

def meet(place):
    '''The test leaves a file for each call that is to pass, and then one for the fatal call.'''
    if waiting := sorted(Path().glob(f"{place}.*")):
        waiting[0].unlink()
        if len(waiting) == 1:
            os.killpg(0, signal.SIGKILL)
"""
# The codec spoils every nth sentence, and the judge overlooks those below a limit.
CODE = {
    "parts/__init__.py": "",
    "parts/accident.py": ACCIDENT,
    "parts/models/__init__.py": "",
    "parts/models/codec.py": """
from pathlib import Path
import numpy as np
from ..accident import meet
from ..offset import OFFSET

class Codec:
    def __init__(self):
        meet("codec")
        self.nth = int(Path("checkpoint.txt").read_text())

    def encode(self, texts):
        return np.array([[1.0, float(text.split()[1])] for text in texts])

    def decode(self, vectors):
        numbers = [int(vector[1]) for vector in vectors]
        return [f"Farm {n} has {5 + ((n + OFFSET) % self.nth == 0)}." for n in numbers]
""",
    **dict.fromkeys(
        ["v1/judge.py", "v2/judge.py"],
        ACCIDENT
        + """

def judge(originals, reconstructions):
    meet("judge")
    limit = int(Path(__file__).with_name("limit.txt").read_text())
    return ["number" if int(text.split()[1]) >= limit else "faithful" for text in originals]
""",
    ),
}
WAYS = {
    "snakemake": [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "1"],
    "run": [BIN / "roundtrip-audit", "run", "--cores", "1"],
    "audit": [sys.executable, "-c", "import roundtrip_audit; roundtrip_audit.audit()"],
}
CHOICES = {
    "nth": [2, 3, 5],
    "offset": [0, 1],
    "judge": ["v1", "v2"],
    "v1": [0, 50],
    "v2": [90, 150],
}


def lay_out(state):
    for name, text in CODE.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("texts.txt").write_text("".join(f"Farm {n} has 5.\n" for n in range(SENTENCES)))
    Path("checkpoint.txt").write_text(str(state["nth"]))
    Path("parts/offset.py").write_text(f"OFFSET = {state['offset']}\n")
    for judge in CHOICES["judge"]:
        Path(judge, "limit.txt").write_text(str(state[judge]))
    judge = {"backend": f"{state['judge']}/judge.py:judge"}
    settings = {"texts": "texts.txt", "codec": "parts.models.codec:Codec", "shards": 2}
    return Project(Path.cwd(), **settings, judge=judge, second_judge=None, predictions=None)


def flagged(state):
    numbers = range(state[state["judge"]], SENTENCES)
    return sum((n + state["offset"]) % state["nth"] == 0 for n in numbers)


def carry_out(way, *arguments):
    command = [*WAYS[way], *arguments]
    return subprocess.run(command, capture_output=True, text=True, start_new_session=True)


def count():
    (condition,) = json.loads(Path("out/results.json").read_text())["conditions"].values()
    return condition["rate"]["count"]


@pytest.fixture
def state():
    return {key: values[0] for key, values in CHOICES.items()}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_any_sequence_of_edits_and_kills_gives_a_fresh_runs_results(state, seed):
    chance = random.Random(seed)

    def edit(*keys):
        key = chance.choice(keys)
        state[key] = chance.choice([value for value in CHOICES[key] if value != state[key]])
        return lay_out(state)

    project = lay_out(state)
    for killed, way in zip(chance.sample(list(WAYS), 3), chance.sample(list(WAYS), 3), strict=True):
        edit("nth", "offset")
        for accident in chance.choice([["codec.1", "codec.2"], ["judge.1"]]):
            Path(accident).touch()
        ended = carry_out(killed)
        unmet = [*Path().glob("codec.?"), *Path().glob("judge.?")]  # as when verdicts are cached
        assert unmet or ended.returncode, ended.stderr
        for accident in unmet:
            accident.unlink()
        edit(*CHOICES)
        assert not (ended := carry_out(way)).returncode, ended.stderr
        assert count() == flagged(state), (killed, way, state)
        edit("judge", state["judge"])
        assert audit().rates.rate_count.item() == flagged(state), state
    assert project.pending() == set()
    fresh = audit(out="fresh").results
    assert fresh["conditions"] == project.read("results.json")["conditions"]
    assert sorted(os.listdir("out/tables")) == sorted(os.listdir("fresh/tables"))  # noqa: PTH208


def test_shards_of_two_checkpoints_are_never_joined(state):
    project = lay_out(state)
    project.command("stage", "corpus")
    project.command("stage", "roundtrip", "--shard", "0")
    lay_out(state := state | {"nth": 5})
    project.command("stage", "roundtrip", "--shard", "1")
    refusal = project.command("stage", "roundtrip", "--gather", succeeds=False).stderr
    assert "checkpoint.txt changed" in refusal
    assert audit().rates.rate_count.item() == flagged(state) == 42


def test_an_edit_during_a_job_is_not_stamped(chat):
    write_jsonl(Path("pairs.jsonl"), ROWS)
    rubric = Path("rubric.yaml")
    rubric.write_text(wording := (ROOT / "workflow/rubrics/v1.yaml").read_text())
    edited = wording.replace("Judge meaning alone", "Judge only the meaning")
    chat.script = lambda *_: rubric.write_text(edited) and None
    judge = chat.settings(rubric="rubric.yaml")
    project = Project(Path.cwd(), pairs="pairs.jsonl", judge=judge, second_judge=None)
    with pytest.raises(AuditError, match="changed while the judge job was under way"):
        audit()
    assert "judge" in project.pending()


def test_a_forced_judge_reaches_the_next_audit(chat):
    write_jsonl(Path("pairs.jsonl"), ROWS)
    judge = chat.settings(concurrency=1)
    project = Project(Path.cwd(), pairs="pairs.jsonl", judge=judge, second_judge=None)
    assert audit().rates.rate_count.item() == 2
    Path("out/kept/verdicts.sqlite").unlink()
    chat.script = lambda *_: completion({"reason": "scripted", "words": [], "label": "added"})
    project.run("judge", "--forcerun", "judge")
    assert audit().rates.rate_count.item() == 4


def test_a_watched_file_redoes_the_users_parts(state):
    project = lay_out(state)
    Path("model.safetensors").write_text("old")
    project.configure(watch=["model.safetensors"])
    audit()
    assert project.pending() == set()
    Path("model.safetensors").write_text("new")
    assert {"roundtrip", "judge"} <= project.pending()


def test_audit_keeps_other_runs_out(chat):
    write_jsonl(Path("pairs.jsonl"), ROWS)
    project = Project(Path.cwd(), pairs="pairs.jsonl", judge=chat.settings(), second_judge=None)
    refusals, once = [], threading.Lock()

    def run_beside_it(*_):
        if once.acquire(blocking=False):
            Path("other.yaml").write_text("seed: 1")
            for command in (["run"], ["stage", "judge"]):
                refusals.append(project.start(*command, "--configfile", "other.yaml").communicate())

    chat.script = run_beside_it
    assert audit().rates.rate_count.item() == 2
    assert ["is still working in out" in stderr for _, stderr in refusals] == [True, True]


def test_what_the_caller_passes_wins_or_is_refused(state):
    project = lay_out(state)
    project.configure(systems={"mine": {"codec": "parts.models.codec:Codec"}})
    sentences = ["Farm 1 has 5.", "Farm 2 has 5."]

    class Faultless:
        def encode(self, texts):
            return [[1.0, sentences.index(text)] for text in texts]

        def decode(self, vectors):
            return [sentences[int(vector[1])] for vector in vectors]

    assert audit(texts=sentences, codec=Faultless()).pairs.exact.all()
    with pytest.raises(AuditError, match="`codec` would not be used"):
        audit([("a", "b")], codec=Faultless())


@pytest.mark.parametrize(
    ("loading", "retrained"),
    [
        ('max(Path("saved").glob("*.txt"))', "saved/2.txt"),
        ('made_if_missing(Path("saved/new.txt"))', "saved/new.txt"),
    ],
)
def test_a_checkpoint_that_is_found_or_made_by_the_part_counts(state, loading, retrained):
    project = lay_out(state)
    project.configure(shards=1)
    codec = Path("parts/models/codec.py")
    code = codec.read_text().replace('Path("checkpoint.txt")', loading)
    making = (
        "def made_if_missing(file):\n    file.exists() or file.write_text('2')\n    return file"
    )
    codec.write_text(f"{code}\n{making}")
    Path("saved").mkdir()
    Path("saved/1.txt").write_text("2")
    assert audit().rates.rate_count.item() == 105
    Path(retrained).write_text("5")
    assert audit().rates.rate_count.item() == 42


def test_touching_a_job_does_not_forget_its_checkpoint(state):
    project = lay_out(state)
    audit()
    lay_out(state | {"nth": 3})
    project.run("--touch")
    assert project.pending() == set()
    lay_out(state | {"nth": 5})
    assert "roundtrip" in project.pending()


def test_a_parts_scratch_files_are_none_of_its_inputs(state):
    project = lay_out(state)
    codec = Path("parts/models/codec.py")
    scratch = """def decode(self, vectors):
        __import__("os").system(f"sleep 0.05; echo {vectors[0][1]} > scratch.txt")
        Path("scratch.txt").read_text()"""
    codec.write_text(codec.read_text().replace("def decode(self, vectors):", scratch))
    assert audit().rates.rate_count.item() == 105
    assert project.pending() == set()
