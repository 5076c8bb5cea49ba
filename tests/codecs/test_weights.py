import dataclasses
import hashlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from roundtrip_audit.codecs.sonar import engines, weights
from roundtrip_audit.codecs.sonar.native import layers
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine
from roundtrip_audit.codecs.sonar.weights import download
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import FILES
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.store.artifacts import read_artifact
from support.project import Project
from support.servers import serve
from support.small_sonar import pipelines, sentences

CONTENT = bytes(range(256)) * 2048
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def test_a_broken_download_resumes(tmp_path):
    ranges = []

    def flaky(handler, body):
        ranges.append(handler.headers["Range"])
        if len(ranges) == 1:
            return 200, {"Content-Length": len(CONTENT)}, CONTENT[:131072]
        return (500, {}, b"") if len(ranges) == 2 else (206, {}, CONTENT[131072:])

    target = tmp_path / "cache" / "file"
    with serve(flaky) as url:
        with pytest.raises(AuditError, match="500"):
            download(url, target, SHA256)
        assert not target.parent.exists()
        download(url, target, SHA256)
    assert ranges == [None, "bytes=131072-", "bytes=131072-"]
    assert target.read_bytes() == CONTENT


def test_a_server_without_ranges_starts_over(tmp_path):
    replies = iter([CONTENT[:131072], CONTENT])
    with serve(lambda *_: (200, {"Content-Length": len(CONTENT)}, next(replies))) as url:
        download(url, tmp_path / "cache" / "file", None)
    assert (tmp_path / "cache" / "file").read_bytes() == CONTENT


def test_a_wrong_hash_keeps_nothing(tmp_path):
    with (
        serve(lambda *_: (200, {}, b"a login page")) as url,
        pytest.raises(AuditError, match="SHA"),
    ):
        download(url, tmp_path / "cache" / "file", SHA256)
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size]


def test_unreachable_weights_name_the_ways_out(tmp_path):
    with serve(lambda *_: None) as url:
        stderr = Project(tmp_path, sonar={"download_url": url}).run(succeeds=False).stderr
    last = [line for line in stderr.splitlines() if line.startswith("Error: ")][-1]
    assert "sonar.weights" in last
    assert "make demo" in last


@pytest.mark.full
def test_the_cache_is_fairseq2s_own(small_sonar, tmp_path):
    ours = weights.weight_paths(None)["decoder"]
    ours.parent.mkdir(parents=True)
    ours.touch()
    ask_fairseq2 = """
import soundfile
from fairseq2.assets import get_asset_download_manager, get_asset_store
uri = get_asset_store().retrieve_card("text_sonar_basic_decoder").field("checkpoint").as_uri()
print(get_asset_download_manager().download_model(uri, local_only=True))
"""
    assert subprocess.check_output([sys.executable, "-c", ask_fairseq2], text=True).strip() == str(
        ours
    )


def test_the_languages_are_those_of_the_asset_card(small_sonar):
    from fairseq2.assets import get_asset_store

    from roundtrip_audit.config.languages import LANGUAGES

    card = get_asset_store().retrieve_card("text_sonar_basic_encoder")
    assert card.field("tokenizer_config").value["_set_"]["langs"] == LANGUAGES


def test_a_failed_self_check_stops_the_run_unless_overridden(small_sonar, tmp_path, monkeypatch):
    for role, file in FILES.items():  # pass the small files off as Meta's
        sha256 = hashlib.sha256((small_sonar / file.name).read_bytes()).hexdigest()
        monkeypatch.setitem(FILES, role, dataclasses.replace(file, sha256=sha256))
    with serve(lambda handler, _: (200, {}, (small_sonar / handler.path[1:]).read_bytes())) as url:
        project = Project(tmp_path, sonar={"download_url": url})
        with pytest.raises(AuditError, match=r"known-answer check: the cosines.*translations"):
            run_stage("weights", load_config())
    project.configure(sonar={"ignore_failed_self_check": True})
    run_stage("weights", load_config())  # the server is gone, so this is the cache
    assert (
        read_artifact(project.out / "weights.json", "weights")["self_check"]["status"] == "failed"
    )


def test_the_self_check_passes_on_right_answers_only(small_sonar):
    encoder, decoder = pipelines(small_sonar)
    english, french = sentences(2), sentences(2, seed=1)
    first, second = encoder.predict(english, "eng_Latn"), encoder.predict(french, "fra_Latn")
    cosines = torch.cosine_similarity(first[:, None], second[None], dim=-1)
    answers = engines.KnownAnswers(
        english, french, cosines.tolist(), decoder.predict(first, "fra_Latn", max_gen_len=(0, 33))
    )
    engine = ReferenceEngine(
        weights.weight_paths(small_sonar), torch.device("cpu"), torch.float32, 2
    )
    assert engines.self_check(engine, answers) == []
    nearly = dataclasses.replace(answers, cosines=(cosines + 0.002).tolist())
    assert len(engines.self_check(engine, nearly)) == 1


@pytest.mark.parametrize("name", ["native", "sonar-space"])
def test_the_self_check_holds_the_decoder_to_its_logits(small_sonar, name):
    encoder, decoder = pipelines(small_sonar)
    from fairseq2.nn import BatchLayout

    texts = sentences(1)
    vector, tokens = encoder.predict(texts, "eng_Latn")[None].clone(), torch.tensor([[3, 333]])
    with torch.no_grad():
        logits = decoder.model.decoder(
            vector, BatchLayout.of(vector), tokens, BatchLayout.of(tokens)
        )[0]
    engine = engines.open_engine(name, weights.weight_paths(small_sonar))

    def faults(ids):
        known = dict(zip(engines.OFFICIAL.logits, logits[:, ids].tolist(), strict=True))
        answers = engines.KnownAnswers(texts, texts, [[1]], texts, known)
        return [fault for fault in engines.self_check(engine, answers) if "logits" in fault]

    assert faults([0, 1, 2, 3]) == []
    assert len(faults([2, 0, 3, 1])) == 2  # fairseq's order of the special tokens


def test_a_damaged_checkpoint_is_named(small_sonar, tmp_path):
    folder = shutil.copytree(small_sonar, tmp_path / "weights")
    (folder / "sonar_text_encoder.pt").write_bytes(b"half a download")
    engine = ReferenceEngine(weights.weight_paths(folder), torch.device("cpu"), torch.float32, 2)
    with pytest.raises(AuditError, match=r"sonar_text_encoder\.pt is not a readable checkpoint"):
        engine.encode(["Anna"], "eng_Latn")


def test_auto_takes_the_native_engine_only_once_it_has_matched(small_sonar, monkeypatch):
    paths = weights.weight_paths(small_sonar)
    assert engines.choose_engine("auto", paths, False)[0] == "native"
    monkeypatch.setattr(layers, "FIRST_POSITION", 0)
    name, reason = engines.choose_engine("auto", paths, False)
    assert (name, reason) == (
        "sonar-space",
        "the native engine failed its trial: its vectors differ",
    )


def test_only_a_pass_is_remembered_and_only_while_nothing_changes(
    small_sonar, tmp_path, monkeypatch
):
    def engine_taken(**settings):
        config = load_config(overrides={"sonar": {"weights": str(folder)}, **settings})
        shutil.rmtree(config.out, ignore_errors=True)  # so that each is a new study
        run_stage("weights", config)
        return read_artifact(config.layout.weights, "weights")["engine"]["name"]

    folder = shutil.copytree(small_sonar, tmp_path / "weights")
    with monkeypatch.context() as fault:
        fault.setattr(layers, "FIRST_POSITION", 0)
        assert engine_taken() == "sonar-space"
    assert engine_taken() == "native"

    monkeypatch.setattr(layers, "FIRST_POSITION", 0)  # which only a new check can notice
    assert engine_taken(out="second") == "native"
    assert Path("second/weights.json").read_text() == Path("out/weights.json").read_text()
    assert engine_taken(device="cpu") == "sonar-space"
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(platform, "node", lambda: "another-node")
        assert engine_taken() == "sonar-space"
    with monkeypatch.context() as upgraded:
        (tmp_path / "torch-99.dist-info").mkdir()
        (tmp_path / "torch-99.dist-info/METADATA").write_text("Name: torch\nVersion: 99\n")
        upgraded.setattr(sys, "path", [*sys.path, str(tmp_path)])
        assert engine_taken() == "sonar-space"
    assert engine_taken() == "native"
    decoder = folder / "sonar_text_decoder.pt"
    torch.save(torch.load(decoder) | {"note": "retrained"}, decoder)
    assert engine_taken() == "sonar-space"


def test_auto_without_sonar_space_needs_known_answers(monkeypatch):
    monkeypatch.setitem(sys.modules, "sonar.inference_pipelines.text", None)
    assert engines.choose_engine("auto", {}, official=True)[0] == "native"
    with pytest.raises(AuditError, match="engine: native"):
        engines.choose_engine("auto", {}, official=False)
