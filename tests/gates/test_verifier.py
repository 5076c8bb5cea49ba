"""The verifier's target, and its adapter in other runs."""

import json
import shutil
from pathlib import Path

import pytest

from roundtrip_audit import AuditError, check
from roundtrip_audit.corpus.sources import paragraphs
from support.project import Project, write_jsonl

ROWS = [
    {
        "original": f"Ada sold {n} maps in Oslo.",
        "reconstruction": "The cat was never seen." if n % 2 else f"Ada sold {n} maps in Oslo!",
        "label": "garbled" if n % 2 else "faithful",
    }
    for n in range(24)
]


def test_a_trained_verifier_serves_another_run(tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", ROWS)
    Path("corpus.txt").write_text("\n".join(list(paragraphs("factbook"))[:60]))
    project = Project(
        tmp_path,
        pairs="pairs.jsonl",
        judge={"backend": "given"},
        corpus={"sources": "corpus.txt"},
        verifier={"base": "google/flan-t5-small", "examples": 16},
    )
    project.stages("roundtrip", "verifier")
    record = project.read("verifier/training.json")
    assert (record["examples"], record["supported"], len(record["losses"])) == (16, 8, 2)
    kept = project.kept("adapters")
    project.stages("verifier")
    assert project.kept("adapters") == kept

    shutil.move("out/verifier", "adapter")
    project.configure(
        gates=["verifier"], verifier={"adapter": "adapter"}, analysis={"miss_share": 0.4}
    )
    project.stages()
    assert not Path("out/verifier").exists()
    scored = project.read("gates/verifier.json")
    assert scored["identity"]["adapter"] == record["digest"]

    # Someone else has the recommendation, and keeps the adapter elsewhere.
    saved = project.read("recommended_source.json")
    saved["rows"][0]["gate"] = "verifier"
    Path("saved.json").write_text(json.dumps(saved))
    shutil.move("adapter", "theirs")
    checked = check("pairs.jsonl", "saved.json", verifier={"adapter": "theirs"})
    assert list(checked.score) == pytest.approx([row["score"] for row in scored["rows"]], abs=1e-5)

    Path("theirs/training.json").write_text(json.dumps(record | {"digest": "retrained"}))
    with pytest.raises(AuditError, match="threshold doesn't hold for this verifier gate"):
        check("pairs.jsonl", "saved.json", verifier={"adapter": "theirs"})
