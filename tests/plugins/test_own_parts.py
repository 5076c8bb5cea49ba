"""A user's part runs afresh every time, unless `watch` declares its files."""

import importlib
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from roundtrip_audit import AuditError, audit, check, guard, judge
from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.gates import open_gate
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.plugins.watch import watched_files
from roundtrip_audit.readers.pairs import read_unlabelled_pairs
from roundtrip_audit.store.artifacts import write_artifact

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
# safetensors opens its file in Rust, where Python can't see it.
TRAINED = """
from safetensors import safe_open
def weight():
    with open("asked", "a") as log:
        log.write("1 ")
    with safe_open("w.safetensors", "numpy") as weights:
        return int(weights.get_tensor("w")[0]) + {offset}
class Codec:
    def encode(self, texts): return [[1, len(text)] for text in texts]
    def decode(self, vectors): return [f"Ada sold {{weight()}} maps!"] * len(vectors)
def rate(a, b): return [["faithful", "number", "added", "dropped"][weight()]] * len(a)
def doubt(a, b): return [weight()] * len(a)
"""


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


def audited_weight(kind, watch):
    """Run a study with a part of this kind, and read from its results which weight it had."""
    settings = {"judge": {"backend": "given"}, "second_judge": None, "watch": watch}
    if kind == "codec":
        settings["judge"] = lambda a, b: ["number"] * len(a)
        pairs = audit(texts=["Ada sold maps."], codec="part.py:Codec", **settings).pairs
        return int(pairs.reconstruction[0].split()[2])
    if kind == "judge":
        label = audit(table(1), **settings | {"judge": "part.py:rate"}).pairs.label[0]
        return ["faithful", "number", "added", "dropped"].index(label)
    audit(table(1).assign(label="number"), gates=["part.py:doubt"], **settings)
    return json.loads(Path("out/gates/doubt.json").read_text())["rows"][0]["score"]


def train(weight, offset=0):
    save_file({"w": np.array([weight])}, "w.safetensors")
    os.utime("w.safetensors", (1e9, 1e9))
    write("part.py", TRAINED.format(offset=offset))


@pytest.mark.parametrize("kind", ["codec", "judge", "gate"])
def test_retrained_weights_give_the_new_result_without_watch(kind):
    train(1)
    assert audited_weight(kind, []) == 1
    train(2)
    with pytest.warns(UserWarning, match="list those files under `watch`"):
        assert audited_weight(kind, []) == 2


@pytest.mark.parametrize("kind", ["codec", "judge", "gate"])
def test_watch_keeps_work_until_a_watched_file_or_the_parts_own_changes(kind):
    for weight, offset, calls in [(1, 0, 1), (1, 0, 1), (2, 0, 2), (2, 1, 3), (1, 0, 3)]:
        train(weight, offset)
        assert audited_weight(kind, ["*.safetensors"]) == weight + offset
        assert len(asked()) == calls


@pytest.mark.parametrize("code", [EAGER, LAZY], ids=["eager", "lazy"])
@pytest.mark.parametrize(("watch", "calls"), [([], 4), (["v1/weights"], 2)])
def test_verdicts_follow_the_weights_there_and_back(code, watch, calls):
    write("v1/judge.py", code)
    for label in ("added", "added", "number", "added"):
        write("v1/weights", label)
        assert labels("v1/judge.py:rate", watch=watch) == [label]
    assert len(asked()) == calls
    for label in ("added", "number"):
        write("v1/weights", label)
        assert judge(PAIRS, judge="v1/judge.py:rate", watch=watch).label[0] == label


def test_an_identical_file_in_another_folder_is_another_judge():
    for folder, label in (("v1", "added"), ("v2", "number")):
        write(f"{folder}/judge.py", LAZY)
        write(f"{folder}/weights", label)
    found = [labels(f"{v}/judge.py:rate", watch=["*/weights"]) for v in ("v1", "v2", "v1")]
    assert (found, asked()) == ([["added"], ["number"], ["added"]], [1, 1])


def test_a_moved_project_keeps_its_verdicts(tmp_path, monkeypatch):
    write("here/judge.py", LAZY)
    write("here/weights", "added")
    monkeypatch.chdir("here")
    labels("judge.py:rate", watch=["weights"])
    monkeypatch.chdir(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert (labels("judge.py:rate", watch=["weights"]), asked()) == (["added"], [1])


def test_finished_batches_outlive_a_failure():
    write(
        "judge.py",
        JUDGE.format(top=READ, inside="assert len(originals) == 64 or Path('mended').exists()"),
    )
    write("weights", "added")
    with pytest.raises(AuditError, match="AssertionError"):
        labels("judge.py:rate", 70, ["weights"])
    write("mended", "")
    assert (labels("judge.py:rate", 70, ["weights"]), asked()) == (["added"] * 70, [64, 6, 6])


def test_verdicts_of_weights_replaced_midway_are_not_filed_under_the_old_ones():
    retrain = "\n    import os; os.system('printf number > weights')"
    write("judge.py", JUDGE.format(top="", inside=READ + retrain))
    write("weights", "added")
    with pytest.raises(AuditError, match="A watched file changed"):
        labels("judge.py:rate", 65, ["weights"])
    assert labels("judge.py:rate", 65, ["weights"]) == ["number"] * 65
    write("weights", "added")
    with pytest.raises(AuditError, match="A watched file changed"):
        labels("judge.py:rate", 65, ["weights"])


def test_watch_takes_files_folders_and_globs():
    for path in ("a[1].bin", "m/deep/b.bin", "m/__pycache__/c.pyc", "d.pt"):
        write(path, "")
    found = watched_files(["a[1].bin", "m", "*.pt"])
    assert list(map(str, found)) == ["a[1].bin", "d.pt", "m/deep/b.bin"]
    with pytest.raises(AuditError, match=r"`watch` names lost\.pt"):
        watched_files(["lost.pt"])


@pytest.mark.parametrize("watch", [[], ["weights"]])
def test_check_and_guard_load_a_retrained_gate_again(watch):
    own = {"gate": "gate.py:rate", "watch": watch}
    write("gate.py", JUDGE.format(top="LABEL = float(open('weights').read())", inside=""))
    for score, answer in ((0.1, "Ada"), (0.9, "no"), (0.2, "Ada")):
        write("weights", str(score))
        assert guard("Who?", "Ada did.", "Ada", fallback="no", **own) == answer
        assert list(check(table(1), **own).score) == [score]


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


def test_an_installed_part_is_run_as_it_now_is(monkeypatch, tmp_path):
    write("site-packages/its_library.py", "")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    try:
        for label in ("added", "number"):
            top = f"import its_library\nLABEL = '{label}'"
            write("site-packages/installed.py", JUDGE.format(top=top, inside=""))
            assert labels("installed:rate") == [label]
    finally:
        del sys.modules["its_library"]


def test_a_saved_threshold_holds_only_for_the_watched_weights_that_it_was_set_with():
    write("gate.py", JUDGE.format(top="LABEL = float(open('weights').read())", inside=""))
    write("weights", "0.9")
    own = {"gates": ["gate.py:rate"], "watch": ["weights"]}
    config = load_config(overrides=own)
    identity = open_gate("gate.py:rate", config, ROUND_TRIPS).identity
    row = {"condition": "all", "gate": "rate", "blend": None, "threshold": 0.5}
    row |= {"system": None, "labels": "judge"}
    about = {"identities": {"rate": identity}, "settings": config.model_dump(mode="json")}
    write_artifact(Path("saved.json"), "recommendation", [row], track="source", **about)
    assert list(check(table(1), "saved.json", **own).flagged) == [True]
    write("weights", "0.1")
    with pytest.raises(AuditError, match="threshold doesn't hold"):
        check(table(1), "saved.json", **own)
