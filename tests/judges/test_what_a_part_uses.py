"""A user's part is known by the files that it really used."""

import hashlib
import importlib
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, check, guard, judge
from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.gates import open_gate
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.plugins.parts import fingerprint
from roundtrip_audit.plugins.released_code import released_fingerprint
from roundtrip_audit.plugins.usage import changed, recording, watched
from roundtrip_audit.readers.pairs import read_unlabelled_pairs
from roundtrip_audit.store.artifacts import write_artifact
from support.project import Project

PAIRS = [("Ada sold 12 maps.", "Ada sold 21 maps.")]
JUDGE = """
from pathlib import Path
HERE = Path(__file__).parent
{top}
def rate(originals, reconstructions):
    with open("asked", "a") as log:
        log.write(f"{{len(originals)}} ")
    {inside}
    return [LABEL] * len(originals)
"""
READ = "LABEL = (HERE / 'weights').read_text()"
EAGER, LAZY = JUDGE.format(top=READ, inside=""), JUDGE.format(top="", inside=READ)
# SQLite opens its file in C, as safetensors does.
NATIVE = "import sqlite3\n(LABEL,) = sqlite3.connect('w.db').execute('SELECT * FROM w').fetchone()"


def write(path, text):
    """Keep the modification time, as a quick edit does."""
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def table(count):
    rows = [(f"Ada sold {n} maps.", "Ada sold maps.") for n in range(count)]
    return pd.DataFrame(rows, columns=["original", "reconstruction"])


def labels(name, count=1, watch=()):
    """Label as the `judge` command does, with the cache on disk."""
    table(count).to_csv("pairs.csv", index=False)
    config = load_config(overrides={"judge": {"backend": name}})
    pairs = read_unlabelled_pairs("pairs.csv", config.columns)
    verdicts, _ = label_pairs(pairs, config.judge, config.cache_path, "cpu", watch=watch)
    return [verdict.label for verdict in verdicts]


def asked():
    return list(map(int, Path("asked").read_text().split())) if Path("asked").exists() else []


@pytest.mark.parametrize(
    ("name", "file", "top", "inside"),
    [
        ("pkg.sub.mine:rate", "pkg/sub/mine.py", "from ..model import LABEL", ""),
        ("mine.py:rate", "mine.py", "from pkg.model import LABEL", ""),
        ("mine.py:rate", "mine.py", "", "from pkg.model import LABEL"),
        ("mine:rate", "mine.py", "from pkg import model", "LABEL = model.LABEL"),
        (
            "mine.py:rate",
            "mine.py",
            "from importlib import import_module as load",
            "LABEL = load('pkg.model').LABEL",
        ),
    ],
)
def test_a_quick_edit_of_a_helper_is_run(name, file, top, inside, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(tmp_path)
    write(file, JUDGE.format(top=top, inside=inside))
    write("pkg/model.py", "LABEL = 'added' ")
    notebooks = importlib.import_module("pkg.model")
    try:
        for label, source in (("added", "'added' "), ("number", "'number'"), ("added", "'added' ")):
            write("pkg/model.py", f"LABEL = {source}")
            assert [judge(PAIRS, judge=name).label[0]] == labels(name) == [label]
        assert sys.modules["pkg.model"] is notebooks
    finally:
        del sys.modules["pkg"], sys.modules["pkg.model"]


@pytest.mark.parametrize("code", [EAGER, LAZY], ids=["eager", "lazy"])
def test_verdicts_follow_the_weights_there_and_back(code):
    write("v1/judge.py", code)
    for label in ("added", "added", "number", "added"):
        write("v1/weights", label)
        with recording() as used:
            assert labels("v1/judge.py:rate") == [label]
        assert used.keys() == {"v1/judge.py", "v1/weights"}
        assert used["v1/weights"] == hashlib.sha256(label.encode()).hexdigest()
    assert asked() == [1, 1]


def test_an_identical_file_in_another_folder_is_another_judge(tmp_path):
    table(1).to_csv("pairs.csv", index=False)
    for folder, label in (("v1", "added"), ("v2", "number"), ("v1", "added")):
        write(f"{folder}/judge.py", LAZY)
        write(f"{folder}/weights", label)
        ran = Project(tmp_path).command(
            "judge", "pairs.csv", "--backend", f"{folder}/judge.py:rate"
        )
        assert json.loads(ran.stdout)["label"] == label
    assert asked() == [1, 1]


def test_a_moved_project_keeps_its_verdicts(tmp_path, monkeypatch):
    write("here/judge.py", LAZY)
    write("here/weights", "added")
    monkeypatch.chdir("here")
    labels("judge.py:rate")
    monkeypatch.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert (labels("judge.py:rate"), asked()) == (["added"], [1])


def test_finished_batches_outlive_a_failure():
    write(
        "judge.py",
        JUDGE.format(top=READ, inside="assert len(originals) == 64 or Path('mended').exists()"),
    )
    write("weights", "added")
    with pytest.raises(AuditError, match="AssertionError"):
        labels("judge.py:rate", 70)
    write("mended", "")
    assert (labels("judge.py:rate", 70), asked()) == (["added"] * 70, [64, 6, 6])


def test_verdicts_of_weights_replaced_midway_are_not_filed_under_the_old_ones():
    retrain = "\n    import os; os.system('printf number > weights')"
    write("judge.py", JUDGE.format(top="", inside=READ + retrain))
    write("weights", "added")
    assert labels("judge.py:rate", 65)[-2:] == ["added", "number"]
    write("weights", "added")
    assert labels("judge.py:rate", 65) == ["added"] * 65


def test_watch_covers_what_native_code_opens():
    write("judge.py", JUDGE.format(top=NATIVE, inside=""))
    for label in ("added", "number"):
        Path("w.db").unlink(missing_ok=True)
        with closing(sqlite3.connect("w.db")) as weights:
            weights.execute(f"CREATE TABLE w AS SELECT '{label}'")
        assert judge(PAIRS, judge="judge.py:rate", watch=["*.db"]).label[0] == label
        assert labels("judge.py:rate", watch=["w.db"]) == [label]


def test_watch_takes_files_folders_and_globs():
    for path in ("a[1].bin", "m/deep/b.bin", "m/__pycache__/c.pyc", "d.pt"):
        write(path, "")
    found = watched(["a[1].bin", "m", "*.pt"])
    assert found == dict.fromkeys(
        ["a[1].bin", "m/deep/b.bin", "d.pt"], hashlib.sha256().hexdigest()
    )
    write("d.pt", "new")
    Path("a[1].bin").unlink()
    assert changed(found) == ["a[1].bin", "d.pt"]
    with pytest.raises(AuditError, match=r"`watch` names lost\.pt"):
        watched(["lost.pt"])


def test_only_the_users_inputs_are_recorded():
    top = """
import os, tempfile, threading, traceback, colorsys, yaml
LABEL = "added"
for path in ("/etc/passwd", "/dev/null", yaml.__file__, "memo"):
    open(path).close()
Path("memo.new").write_text("more")
os.replace("memo.new", "memo")
with tempfile.TemporaryDirectory() as scratch:
    os.system(f"touch {scratch}/made")
    open(f"{scratch}/made").close()
traceback.format_stack()
(thread := threading.Thread(target=Path("weights").read_text)).start()
thread.join()
"""
    for path, text in (
        ("judge.py", JUDGE.format(top=top, inside="")),
        ("memo", ""),
        ("weights", ""),
    ):
        write(path, text)
    for _ in ("loaded", "reused"):
        with recording() as used:
            judge(PAIRS, judge="judge.py:rate")
        assert used.keys() == {"judge.py", "weights"}


def test_check_and_guard_load_a_retrained_gate_again():
    write("gate.py", JUDGE.format(top="LABEL = float(open('weights').read())", inside=""))
    for score, answer in ((0.1, "Ada"), (0.9, "no"), (0.2, "Ada")):
        write("weights", str(score))
        assert guard("Who?", "Ada did.", "Ada", gate="gate.py:rate", fallback="no") == answer
        assert list(check(table(1), gate="gate.py:rate").score) == [score]


@pytest.mark.parametrize(
    "spread",
    [
        "with mp.get_context('spawn').Pool(1) as pool: return pool.map_async(one, a).get(60)",
        "return joblib.Parallel(2, timeout=60)(map(joblib.delayed(one), a))",
    ],
    ids=["spawn", "joblib"],
)
def test_child_processes_run_the_right_code(spread):
    for folder, label in (("v1", "added"), ("v2", "number"), ("v2", "negation")):
        write(f"{folder}/model.py", f"LABEL = '{label}'")
        write(
            f"{folder}/judge.py",
            "import joblib, model, multiprocessing as mp\ndef one(text): return model.LABEL\n"
            f"def rate(a, b):\n    {spread}\n",
        )
        assert judge(PAIRS, judge=f"{folder}/judge.py:rate").label[0] == label


@pytest.mark.parametrize("file", ["json.py", "judge.v2.py", "my-judge.py"])
def test_a_file_may_have_any_name(file):
    write(file, JUDGE.format(top="import json\nLABEL = json.loads('\"added\"')", inside=""))
    assert judge(PAIRS, judge=f"{file}:rate").label[0] == "added"


def test_two_raters_each_have_their_own_model():
    for folder, label in (("v1", "added"), ("v2", "number")):
        write(
            f"{folder}/judge.py", JUDGE.format(top=f"# {folder}", inside="from model import LABEL")
        )
        write(f"{folder}/model.py", f"LABEL = '{label}'")
    audit(table(3), judge="v1/judge.py:rate", second_judge="v2/judge.py:rate")
    for file, label in (("labels_v1.json", "added"), ("labels_v2.json", "number")):
        assert {row["label"] for row in json.loads(Path("out", file).read_text())["rows"]} == {
            label
        }


def test_an_installed_part_counts_its_named_file_alone(monkeypatch, tmp_path):
    write("site-packages/its_library.py", "")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    try:
        for label in ("added", "number"):
            top = f"import its_library\nLABEL = '{label}'"
            write("site-packages/installed.py", JUDGE.format(top=top, inside=""))
            with recording() as used:
                assert labels("installed:rate") == [label]
            assert used.keys() == {"site-packages/installed.py"}
    finally:
        del sys.modules["installed"], sys.modules["its_library"]


def test_a_saved_threshold_holds_only_for_the_weights_that_it_was_set_with():
    top = "import helper\nLABEL = float(open('weights').read())"
    for path, text in (("gate.py", JUDGE.format(top=top, inside="")), ("helper.py", "")):
        write(path, text)
    write("weights", "0.9")

    def apply(code):
        row = {"condition": "all", "gate": "rate", "blend": None, "threshold": 0.5}
        about = {"track": "source", "identities": {"rate": {"own": "gate.py:rate", "code": code}}}
        settings = load_config().model_dump(mode="json")
        write_artifact(Path("saved.json"), "recommendation", [row], settings=settings, **about)
        return list(check(table(1), "saved.json", gates=["gate.py:rate"]).flagged)

    saved = open_gate("gate.py:rate", load_config(), ROUND_TRIPS).identity["code"]
    assert apply(saved) == apply(released_fingerprint("gate.py:rate")[0]) == [True]
    write("weights", "0.1")
    with pytest.raises(AuditError, match="threshold doesn't hold"):
        apply(saved)


def released_project():
    for folder, label in (("v1", "added"), ("v2", "number")):
        write(f"{folder}/judge.py", JUDGE.format(top="import helper", inside=READ))
        write(f"{folder}/helper.py", "")
        write(f"{folder}/weights", label)


def test_the_verdicts_of_release_c17fa28_go_to_one_judge():
    released_project()
    (cache := load_config().cache_path).parent.mkdir(parents=True)
    with closing(sqlite3.connect(cache)) as database:
        database.executescript(Path(__file__).with_name("own_judge_c17fa28.sql").read_text())
    assert (labels("v1/judge.py:rate"), asked()) == (["added"], [])
    assert (labels("v2/judge.py:rate"), asked()) == (["number"], [1])
    assert (labels("v1/judge.py:rate", 2), asked()) == (["added"] * 2, [1, 1])
    write("v1/weights", "negation")
    assert labels("v1/judge.py:rate", 2) == ["negation"] * 2


def test_fingerprints_keep_the_values_of_release_c17fa28():
    released_project()
    value, covered = released_fingerprint("v1/judge.py:rate")
    assert (value, covered.keys()) == ("9e8f554558ac4ca2", {"v1/judge.py", "v1/helper.py"})
    assert fingerprint("v1/helper.py:rate") == "e3461fbd57638420"
