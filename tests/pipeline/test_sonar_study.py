"""The SONAR study's own DAG, on a small checkpoint, held to sonar-space's public pipelines."""

import os
import re
import shutil
import signal
import time

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import sentencepiece
import torch

from roundtrip_audit import audit
from support.project import ROOT, Project
from support.servers import ChatServer, serve, verdict_on
from support.small_sonar import pipelines, sentences

AFTER_JUDGE = {"calibration", "hand_labels", "analysis", "report"}


@pytest.fixture(scope="module")
def server():
    chat = ChatServer()
    with serve(chat) as chat.url:
        yield chat


def new_study(folder, weights, server):
    shutil.copy(ROOT / "workflow/rubrics/v1.yaml", folder / "rubric.yaml")
    shutil.copy(weights / "corpus.txt", folder)
    return Project(
        folder,
        sonar={"weights": str(weights)},
        corpus={"sources": ["corpus.txt"], "bins": [[4, 8], [9, 20]], "per_bin": 30},
        decoding={"strategies": ["greedy", "nucleus", "beam"], "max_tokens": 30},
        judge=server.settings(rubric="rubric.yaml"),
        second_judge={"sample": 12},
    )


@pytest.fixture(scope="module")
def study(small_sonar, server, tmp_path_factory):
    project = new_study(tmp_path_factory.mktemp("study"), small_sonar, server)
    project.snakemake("--cores", "8", "--snakefile", ROOT / "Snakefile")
    return project


@pytest.fixture
def moved(study, tmp_path):
    """The finished study in another folder, without Snakemake's own records."""
    shutil.copytree(study.folder, tmp_path / "moved", ignore=shutil.ignore_patterns(".snakemake"))
    return Project(tmp_path / "moved", **study.settings)


@pytest.mark.parametrize(("strategy", "beam_size"), [("greedy", 1), ("beam", 5)])
def test_pairs_are_what_sonar_space_gives(study, small_sonar, strategy, beam_size):
    pairs = pd.DataFrame(study.read("pairs.json")["rows"]).query("condition == @strategy")
    encoder, decoder = pipelines(small_sonar)
    vectors = encoder.predict(list(pairs.original), "eng_Latn")
    texts = decoder.predict(vectors, "eng_Latn", beam_size=beam_size, max_gen_len=(0, 31))
    cosines = torch.cosine_similarity(vectors, encoder.predict(texts, "eng_Latn"))

    assert list(pairs.reconstruction) == texts
    assert 0.2 < pairs.exact.mean() < 0.95
    np.testing.assert_allclose(pairs.cosine, cosines, atol=1e-5)
    np.testing.assert_allclose(np.load(study.out / "vectors.npy"), vectors, atol=1e-4)


def test_each_pair_is_measured(study, small_sonar):
    model = str(small_sonar / "sentencepiece.source.256000.model")
    pieces = sentencepiece.SentencePieceProcessor(model)
    rows = study.read("pairs.json")["rows"]
    assert len(rows) == 180
    for row in rows:
        assert row["tokens"] == len(pieces.encode(row["original"]))
        assert (
            row["chrf"] == sacrebleu.sentence_chrf(row["reconstruction"], [row["original"]]).score
        )
        assert (row["unknown_tokens"], row["input_cut"], row["output_cut"]) == (0, False, False)


def test_results_count_the_judges_labels(study):
    rows, results = study.read("pairs.json")["rows"], study.read("results.json")
    for name, condition in results["conditions"].items():
        labels = [verdict_on(row)["label"] for row in rows if row["condition"] == name]
        assert condition["rate"]["count"] == 60 - labels.count("faithful") > 0
        assert condition["by_category"]["number"]["count"] == labels.count("number")
        assert [rate["total"] for rate in condition["by_length"].values()] == [30, 30]
    assert results["second_judge"]["pairs"] == 12
    assert {row["standing"] for row in results["predictions"]["rows"]} == {
        "frozen before the labels"
    }
    assert "local weights that are not Meta's, through the native engine" in study.report[:300]
    assert "its row shows rubric agreement" in study.report
    assert "CC BY-NC" in (study.out / "logs/weights.log").read_text()


@pytest.mark.full
def test_one_seed_gives_one_result(study, small_sonar, server, tmp_path):
    again = new_study(tmp_path, small_sonar, server)
    audit()
    for name in ("pairs.json", "labels_v1.json", "labels_v2.json", "results.json", "report.html"):
        assert (again.out / name).read_bytes() == (study.out / name).read_bytes(), name


def stored(project):
    return {file.name: file.stat().st_mtime_ns for file in project.out.glob("kept/*/*.zip")}


def test_a_rubric_edit_is_snakemakes_reason_and_reverting_it_is_free(study, server):
    assert study.pending() == set()
    rubric = study.folder / "rubric.yaml"
    wording, before = rubric.read_text(), len(server.requests)
    rubric.write_text(wording.replace("Judge meaning alone", "Judge only the meaning"))
    plan = study.snakemake("-n", "--snakefile", ROOT / "Snakefile").stdout
    assert set(re.findall(r"(?m)^rule (\w+):", plan)) == {"judge", *AFTER_JUDGE, "all"}
    assert re.search(r"reason: (.*)", plan)[1] == "Updated input files: rubric.yaml"
    study.run("judge")
    distinct = {row["key"] for row in study.read("pairs.json")["rows"] if not row["exact"]}
    rubric.write_text(wording)
    study.run("judge")
    assert len(server.requests) - before == len(distinct)


@pytest.mark.full
def test_a_moved_study_decodes_nothing_and_asks_nothing(moved, small_sonar, server):
    entries, calls, pairs = stored(moved), len(server.requests), moved.read("pairs.json")
    shutil.copytree(small_sonar, moved.folder / "weights")
    moved.configure(sonar={"weights": "weights", "batch_size": 3}, shards=2)
    moved.run("judge")
    assert (stored(moved), len(server.requests), moved.read("pairs.json")) == (
        entries,
        calls,
        pairs,
    )


@pytest.mark.full
def test_a_kill_loses_only_the_chunk_in_flight(moved):
    (moved.folder / "corpus.txt").write_text("\n".join(sentences(420)))
    moved.configure(corpus={"bins": [[1, 25]], "per_bin": 420}, decoding={"strategies": ["beam"]})
    shutil.rmtree(chunks := moved.out / "kept/round-trips")
    process = moved.start("run", "roundtrip", "--cores", "1", start_new_session=True)
    while process.poll() is None and not any(chunks.glob("*.zip")):
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    saved = stored(moved)
    assert len(list(chunks.glob("*.zip"))) == 1
    moved.run("--unlock")
    moved.run("roundtrip")
    assert {row["original"] for row in moved.read("pairs.json")["rows"]} == set(sentences(420))
    assert stored(moved).items() > saved.items()


def test_a_decoder_with_4_kb_zeroed_is_refused(moved, small_sonar):
    shutil.copytree(small_sonar, weights := moved.folder / "weights")
    with (decoder := weights / "sonar_text_decoder.pt").open("r+b") as file:
        file.seek(decoder.stat().st_size // 2)
        file.write(bytes(4096))
    moved.configure(sonar={"weights": "weights"})
    message = moved.command("stage", "weights", succeeds=False).stderr
    assert "sonar_text_decoder.pt is damaged" in message
