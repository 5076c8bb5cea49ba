import json
import logging
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, judge
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import OwnCodeError
from roundtrip_audit.judges.embedded.reader import NliReader
from support.project import ROOT, Project, check_study

EXAMPLE = f"{ROOT}/examples/my_judge.py:by_rules"
ORIGINAL = "Ada sold 12 maps."
PAIRS = [(ORIGINAL, text) for text in ("Ada sold 21 maps.", "Ada never sold 12 maps.", ORIGINAL)]
TABLE = pd.DataFrame(PAIRS, ["x", "y", "z"], ["original", "reconstruction"])
COUNTING = """
class Judge:
    def __init__(self):
        open("calls", "a").write("made ")
    def __call__(self, originals, reconstructions):
        open("calls", "a").write("asked ")
        return ["{}"] * len(originals)
"""


def printed(project, *arguments):
    TABLE.to_csv("pairs.csv", index=False)
    lines = project.command("judge", "pairs.csv", *arguments).stdout.splitlines()
    return list(map(json.loads, lines))


def test_the_example_runs_from_the_command_line(tmp_path):
    rows = printed(Project(tmp_path), "--backend", EXAMPLE)
    assert [row["label"] for row in rows] == ["number", "negation", "faithful"]


@pytest.mark.parametrize(
    ("watch", "calls"), [([], "made asked " * 3), (["mine.py"], "made asked asked made asked ")]
)
def test_python_keeps_a_watched_judge_loaded_until_its_file_changes(watch, calls):
    for label in ("added", "added", "dropped"):
        Path("mine.py").write_text(COUNTING.format(label))
        assert judge(PAIRS, judge="mine.py:Judge", watch=watch).label[0] == label
    assert Path("calls").read_text() == calls


def test_a_function_may_give_scores_reasons_and_failures():
    answers = [{"label": "Role swap", "score": 0.9, "reason": "who"}, None]
    for setting in (lambda a, b: answers, {"backend": lambda a, b: answers}):
        labels = judge(TABLE, judge=setting)
        assert list(labels.loc["x", ["label", "score", "reason"]]) == ["role-swap", 0.9, "who"]
        assert labels.label.isna().to_dict() == {"x": False, "y": True, "z": False}


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("fine", "returned 'fine' for 'Ada sold 21 maps.'; use None or one of faithful"),
        (False, "returned False"),
        (float("nan"), "returned nan"),
        ({"verdict": "added"}, "a dict has `label`"),
        ({"label": "added", "score": 7}, "from 0 to 1"),
    ],
)
def test_a_wrong_answer_is_the_users_fault(answer, message):
    with pytest.raises(OwnCodeError, match=f"Your judge .*{message}"):
        judge(PAIRS, judge=lambda originals, reconstructions: [answer] * 2)


def test_an_untrained_models_outputs_do_not_stop_a_training_loop():
    for outputs in ([""] * 30, ["the " * 400] * 30, ["None", "nan", "21", " "], [ORIGINAL] * 30):
        labels = judge([(ORIGINAL, text) for text in outputs], judge=EXAMPLE).label
        assert list(labels) == ["faithful" if text == ORIGINAL else "number" for text in outputs]


def test_its_second_rater_is_the_nli_judge():
    own = {"judge": {"backend": EXAMPLE}}
    assert load_config(overrides=own).second_judge.backend == "nli"
    assert load_config(overrides=own | {"language": "fra_Latn"}).second_judge.backend == "nli"
    with pytest.raises(AuditError, match="same rater"):
        check_study(**own, second_judge=own["judge"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lost.py:f", r"lost\.py does not exist"),
        (EXAMPLE + "z", "no `by_rulesz` to use as a judge"),
    ],
)
def test_a_missing_file_or_name_is_found_before_any_job(name, message):
    with pytest.raises(AuditError, match=message):
        audit(PAIRS, judge=EXAMPLE, second_judge=name)
    assert not Path("out/pairs.json").exists()


@pytest.mark.full
def test_judge_is_the_command_without_its_files_or_its_noise(tmp_path, monkeypatch, capfd, caplog):
    settings = {"model": "cross-encoder/nli-MiniLM2-L6-H768"}
    made, make = [], NliReader.__init__
    monkeypatch.setattr(NliReader, "__init__", lambda *own: made.append(make(*own)))
    (scratch := tmp_path / "scratch").mkdir()
    Path("config.yaml").write_text("database: {host: here}\nworkers: 2\njudge: strict\n")
    caplog.set_level(logging.INFO, "roundtrip_audit")

    first = judge(TABLE, judge=settings)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert list(judge(PAIRS, judge=settings).label) == list(first.label)

    assert len(made) == 1
    assert list(first.index) == ["x", "y", "z"]
    assert (capfd.readouterr(), caplog.text) == (("", ""), "")
    assert {path.name for path in tmp_path.rglob("*")} == {"config.yaml", "scratch"}
    assert first.to_dict("records") == printed(Project(tmp_path, judge=settings))
