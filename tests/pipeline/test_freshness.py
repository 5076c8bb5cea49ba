"""After any edits, kills and ways of running, the results are those of a fresh run."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from roundtrip_audit import AuditError, audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from support.farms import ROWS
from support.project import BIN, ROOT, Project, write_jsonl

SENTENCES = 410  # enough for two chunks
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
        with open("loadings", "a") as file:
            file.write("x")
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
WATCH = ["checkpoint.txt", "parts/offset.py", "v?/limit.txt"]
CHOICES = {
    "nth": [2, 3, 5],
    "offset": [0, 1],
    "judge": ["v1", "v2"],
    "v1": [0, 50],
    "v2": [90, 150],
}


def lay_out(state, **more):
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
    return Project(Path.cwd(), **settings, judge=judge, second_judge=None, predictions=None, **more)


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


def loadings():
    return len(Path("loadings").read_text())


@pytest.mark.full
@pytest.mark.parametrize("watch", [[], WATCH], ids=["afresh", "watched"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_any_sequence_of_edits_and_kills_gives_a_fresh_runs_results(state, seed, watch):
    chance = random.Random(seed)

    def edit(*keys):
        key = chance.choice(keys)
        state[key] = chance.choice([value for value in CHOICES[key] if value != state[key]])
        return lay_out(state, watch=watch)

    project = lay_out(state, watch=watch)
    for killed, way in zip(chance.sample(list(WAYS), 3), chance.sample(list(WAYS), 3), strict=True):
        edit("nth", "offset")
        for accident in chance.choice([["codec.1"], ["judge.1"], ["judge.1", "judge.2"]]):
            Path(accident).touch()
        ended = carry_out(killed)
        unmet = [*Path().glob("codec.?"), *Path().glob("judge.?")]  # as when the work is stored
        assert unmet or ended.returncode, ended.stderr
        for accident in unmet:
            accident.unlink()
        project.run("--unlock")
        edit(*CHOICES)
        assert not (ended := carry_out(way)).returncode, ended.stderr
        assert count() == flagged(state), (killed, way, state)
        edit("judge", state["judge"])
        assert audit().rates.rate_count.item() == flagged(state), state
    fresh = audit(out="fresh").results
    assert fresh["conditions"] == project.read("results.json")["conditions"]
    assert sorted(os.listdir("out/tables")) == sorted(os.listdir("fresh/tables"))  # noqa: PTH208


def test_own_code_runs_afresh_and_a_repeat_says_once_how_to_keep_it(state):
    project = lay_out(state)
    assert "`watch`" not in project.run("roundtrip").stderr
    lay_out(state | {"nth": 5})
    assert project.run("roundtrip").stderr.count("`watch`") == 1
    assert sum(not row["exact"] for row in project.read("pairs.json")["rows"]) == SENTENCES // 5


def test_watched_work_outlives_a_revert_a_move_and_a_detour(state, monkeypatch):
    def rate(**settings):
        return audit(**settings).rates.rate_count.item()

    Path("first").mkdir()
    monkeypatch.chdir("first")
    lay_out(state, watch=WATCH)
    assert (rate(), loadings()) == (SENTENCES // 2, 1)
    lay_out(state | {"nth": 5}, watch=WATCH)
    assert (rate(), loadings()) == (SENTENCES // 5, 2)
    lay_out(state, watch=WATCH)
    assert rate(pairs=[("Farm 1 has 5.", "Farm 1 has 6.")]) == 1
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    assert (rate(), loadings()) == (SENTENCES // 2, 2)

    for entry in Path("out/kept/round-trips").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"has 6", b"has 5"))
    assert (rate(), loadings()) == (SENTENCES // 2, 3)
    assert len(list(Path("out/kept/round-trips").glob("*.damaged-1"))) == 1  # of even numbers


def test_shards_of_two_checkpoints_are_never_joined(state):
    lay_out(state, watch=WATCH)
    run_stage("corpus", load_config())
    run_stage("roundtrip", load_config(), shard=0)
    lay_out(state := state | {"nth": 5}, watch=WATCH)
    run_stage("roundtrip", load_config(), shard=1)
    assert audit().rates.rate_count.item() == flagged(state) == 82


@pytest.mark.full
def test_snakemake_sees_what_times_do_not_show(chat):
    def labels():
        project.run("judge")
        return [row["label"] for row in project.read("labels_v1.json")["rows"]]

    write_jsonl(Path("older.jsonl"), ROWS[:1])
    write_jsonl(Path("pairs.jsonl"), ROWS[1:2])
    project = Project(Path.cwd(), pairs="pairs.jsonl", judge=chat.settings(), second_judge=None)
    assert labels() == ["number"]
    Path("older.jsonl").replace("pairs.jsonl")
    assert labels() == ["faithful"]
    audit([("It is 5.", "It is 6.")])
    assert labels() == ["faithful"]
    shutil.rmtree(".snakemake")
    assert project.pending("judge") == {"roundtrip", "judge"}


@pytest.mark.full
def test_an_edit_during_a_job_stops_it(chat):
    write_jsonl(Path("pairs.jsonl"), ROWS)
    rubric = Path("rubric.yaml")
    rubric.write_text(wording := (ROOT / "workflow/rubrics/v1.yaml").read_text())
    edited = wording.replace("Judge meaning alone", "Judge only the meaning")
    chat.script = lambda *_: rubric.write_text(edited) and None
    judge = chat.settings(rubric="rubric.yaml")
    project = Project(Path.cwd(), pairs="pairs.jsonl", judge=judge, second_judge=None)
    assert "rubric.yaml changed while the judge job" in project.run("judge", succeeds=False).stderr
    assert "judge" in project.pending()


def inexact(out="out"):
    for stage in ("corpus", "system" if load_config().systems else "roundtrip"):
        run_stage(stage, load_config(overrides={"out": out}))
    file = next(Path(out).glob("**/pairs.json"))
    return sum(not row["exact"] for row in json.loads(file.read_text())["rows"])


def test_a_copy_without_the_hidden_files_is_no_earlier_releases_folder(state):
    lay_out(state, watch=WATCH)
    assert inexact() == SENTENCES // 2
    lay_out(state | {"nth": 5}, watch=WATCH)
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*"), copy_function=shutil.copy)
    assert inexact("copy") == SENTENCES // 5


def test_a_systems_watch_adds_to_the_studys_and_follows_links(state):
    Path("linked").mkdir()
    Path("real").mkdir()
    Path("linked/latest").symlink_to("../real")
    Path("real/loop").symlink_to("../linked")
    Path("checkpoint.txt").symlink_to("real/checkpoint.txt")
    settings = {"watch": ["linked"], "systems": {"mine": {"watch": "parts/offset.py"}}}
    for nth in (2, 5):
        lay_out(state | {"nth": nth}, **settings)
        assert inexact() == SENTENCES // nth


@pytest.mark.full
def test_shards_leave_a_run_up_to_date_and_a_touch_hides_no_setting(state):
    project = lay_out(state, watch=WATCH)
    project.run("roundtrip")
    assert project.pending("roundtrip") == set()
    project.configure(transforms=[{"noise": 0.5}])
    project.run("roundtrip", "--touch")
    assert "roundtrip" in project.pending("roundtrip")
