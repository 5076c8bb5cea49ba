"""What jobs don't import."""

from contextlib import closing
from pathlib import Path

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Texts, Verdict
from roundtrip_audit.store.verdicts import VerdictCache
from support.project import Project, write_jsonl

ROWS = [
    {"original": f"Farm {n} has 5.", "reconstruction": f"Farm {n} had {5 + n % 2}."}
    | {"label": ["faithful", "number"][n % 2], "cosine": 1 - n / 50}
    for n in range(8)
]
SLOW = {"torch", "transformers", "sklearn", "statsmodels", "scipy.stats", "openai"}
MODELS = {"torch", "transformers"}


@pytest.fixture
def project(tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    project = Project(tmp_path, pairs="pairs.jsonl", judge={"backend": "given"})
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    return project


def imports(log):
    found = {line.rpartition("|")[2].strip() for line in log.splitlines() if "import time" in line}
    return found | {name.partition(".")[0] for name in found}


def stage_imports(project, *words):
    found = imports(project.command("stage", *words).stderr)
    assert "roundtrip_audit.stages" in found
    return found


def test_light_jobs_import_little(project):
    assert not stage_imports(project, "roundtrip") & SLOW
    for stage in ("judge", "subsample", "calibration", "hand_labels"):
        assert not stage_imports(project, stage) & (SLOW | {"pandas"}), stage
    assert not stage_imports(project, "analysis") & (SLOW | {"matplotlib"})
    assert not stage_imports(project, "report") & SLOW


def test_a_light_jobs_failure_reaches_the_screen(project):
    project.environment.clear()
    write_jsonl(project.folder / "pairs.jsonl", [{"original": "It is 5.", "reconstruction": "No."}])
    shown = project.run(succeeds=False).stderr
    assert "the pairs have no labels" in shown


def test_the_embedded_judge_loads_no_model_for_an_empty_shard_or_a_full_cache(project):
    project.configure(judge={"backend": "nli"}, shards=4, gates=["words"])
    config = load_config()
    judge = open_judge(config.judge, load_rubric("v3"), "cpu")
    with closing(VerdictCache(config.cache_path, judge.identity())) as cache:
        cache.save({Texts(r["original"], r["reconstruction"]): Verdict(r["label"]) for r in ROWS})
    project.command("stage", "roundtrip")
    for words in (["judge", "--shard", "3"], ["judge", "--shard", "0"], ["judge"]):
        assert not stage_imports(project, *words) & MODELS, words
    labels = [row["label"] for row in project.read("labels_v1.json")["rows"]]
    assert labels == [row["label"] for row in ROWS]
    assert not stage_imports(project, "gate", "words") & MODELS


@pytest.mark.full
def test_a_rater_keeps_out_what_transformers_would_drag_in(project):
    project.configure(judge={"backend": "nli", "model": "cross-encoder/nli-MiniLM2-L6-H768"})
    project.command("stage", "roundtrip")
    assert stage_imports(project, "judge") & {"transformers", "sklearn.base"} == {"transformers"}


def test_stored_round_trips_load_no_model(project):
    Path("texts.txt").write_text("The mill is old.\nThe farm is new.\n")
    codec = Path(__file__).parents[1] / "support/mill_codec.py"
    project.configure(pairs=None, texts="texts.txt", codec=f"{codec}:Codec", watch=[str(codec)])
    project.configure(decoding={"strategies": ["greedy"]})
    project.command("stage", "corpus")
    project.command("stage", "roundtrip", "--shard", "0")
    assert not stage_imports(project, "roundtrip") & MODELS
