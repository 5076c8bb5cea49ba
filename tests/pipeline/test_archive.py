"""The archive that out/README.md describes, far from the study that made it."""

import json
import re
import shutil
import subprocess

import pytest

from roundtrip_audit import AuditError
from roundtrip_audit.pipeline.archive import recompute
from support.project import ROOT, Project, write_jsonl
from support.servers import ChatServer, serve

PREDICTIONS = [
    {"id": name, "statement": "Some.", "probability": 0.6, "above": bound}
    | {"result": {"name": "rate", "condition": "Codec"}}
    for name, bound in [("z", 0.1), ("a", 0.9)]
]


pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Of a study with its own codec, gate, rubric and predictions, an LLM judge and hand labels."""
    folder = tmp_path_factory.mktemp("study")
    for name in ("examples/my_codec.py", "examples/my_gate.py", "workflow/rubrics/v1.yaml"):
        shutil.copy(ROOT / name, folder)
    # The codec keeps 100 bytes, so the long texts lose their ends.
    ends = ["", "and so on " * 10 + "to the end", "and so on " * 10 + "until 1999"]
    (folder / "texts.txt").write_text("".join(f"Day {n} came {ends[n % 3]}.\n" for n in range(24)))
    (folder / "mine.json").write_text(json.dumps({"predictions": PREDICTIONS}))
    with serve(ChatServer()) as url:
        project = Project(
            folder,
            out=str(folder / "out"),
            texts="texts.txt",
            codec="my_codec.py:Codec",
            gates=["my_gate.py:new_words"],
            judge={"backend": "openai", "base_url": url, "model": "mine", "rubric": "v1.yaml"},
            predictions="mine.json",
            shards=1,
            analysis={"resamples": 100},
        )
        project.run("calibration")
        sample = project.read("calibration_keys.json")["rows"]
        texts = [{key: row[key] for key in ("original", "reconstruction")} for row in sample]
        write_jsonl(folder / "ann.jsonl", [row | {"label": "dropped"} for row in texts])
        project.configure(hand_labels=["ann.jsonl"])
        project.run()
    (command,) = re.findall(r"(?m)^tar czf .*", (ROOT / "out/README.md").read_text())
    subprocess.run(command, shell=True, cwd=folder, check=True)
    kept = shutil.move(folder / "archive.tar.gz", tmp_path_factory.mktemp("archive"))
    shutil.rmtree(folder)
    return kept


@pytest.fixture
def unpacked(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path, filter="data")
    return (tmp_path / "out").rename(tmp_path / "supplement")


def test_the_archive_alone_gives_the_same_results(unpacked, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in unpacked.rglob("*") if path.is_file()}

    before, results = contents(), json.loads((unpacked / "results.json").read_text())
    assert results["conditions"]["Codec"]["corrected"]["value"] == pytest.approx(16 / 24)
    assert [row["outcome"] for row in results["predictions"]["rows"]] == [True, False]
    assert results["second_judge"] and "new_words" in results["gates"]
    reviewer = Project(tmp_path, seed=7)  # whose own settings play no part
    said = reviewer.command("recompute", "supplement").stdout
    assert said == "The files in supplement give its results.json.\n"
    assert contents() == before and not reviewer.out.exists()


def test_a_number_that_the_labels_do_not_give_is_named(unpacked, tmp_path):
    results = json.loads((unpacked / "results.json").read_text())
    results["conditions"]["Codec"]["rate"]["count"] = 3
    results["conditions"]["Codec"]["rate"]["value"] *= 1 + 1e-13
    (unpacked / "results.json").write_text(json.dumps(results))
    said = Project(tmp_path).command("recompute", unpacked, succeeds=False).stdout
    assert said == "/conditions/Codec/rate/count is stored as 3, and computed as 8\n"


def test_a_missing_file_is_named(unpacked):
    (unpacked / "gates/new_words.json").unlink()
    with pytest.raises(AuditError, match=r"lacks .*new_words\.json"):
        recompute(unpacked)
