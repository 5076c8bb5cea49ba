"""`sonar.decoder`: where the file comes from, what it reruns, and what the report calls it."""

import dataclasses
import hashlib
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch

from roundtrip_audit.cli.doctor import examine
from roundtrip_audit.codecs import open_codec
from roundtrip_audit.codecs.sonar import engines, weights
from roundtrip_audit.config import sonar_files
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import FILES
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.runner import run_stage
from support.project import Project
from support.servers import serve
from support.small_sonar import build_models, pipelines, sentences

BASIC = "sonar_text_decoder.pt"


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def opened(**sonar):
    decoding = {"strategies": ["greedy"], "max_tokens": 20}
    config = load_config(overrides={"sonar": sonar, "decoding": decoding})
    run_stage("weights", config)
    return open_codec(config)


@pytest.fixture
def tuned(small_sonar, tmp_path):
    """A copy of the small checkpoint with another decoder, which is also saved as tuned.pt."""
    folder = shutil.copytree(small_sonar, tmp_path / "tuned")
    content = torch.load(folder / BASIC)
    content["model"]["decoder.layers.0.encoder_decoder_attn.v_proj.weight"].neg_()
    torch.save(content, folder / BASIC)
    shutil.copy(folder / BASIC, "tuned.pt")
    return folder


@pytest.fixture
def mirror(small_sonar, tuned, monkeypatch):
    """Serves the small files as Meta's, with their own known answers. Yields what was asked for."""
    for role in ("tokenizer", "encoder"):
        file = FILES[role]
        own = dataclasses.replace(file, sha256=sha256(small_sonar / file.name))
        monkeypatch.setitem(FILES, role, own)
    encoder, decoder = pipelines(small_sonar)
    texts = sentences(2)
    first, second = encoder.predict(texts, "eng_Latn"), encoder.predict(texts, "fra_Latn")
    cosines = torch.cosine_similarity(first[:, None], second[None], dim=-1).tolist()
    translations = decoder.predict(first, "fra_Latn", max_gen_len=(0, 33))
    answers = engines.KnownAnswers(texts, texts, cosines, translations)
    monkeypatch.setattr(engines, "self_check", partial(engines.self_check, answers=answers))
    asked = []

    def reply(handler, _):
        asked.append(name := handler.path[1:])
        file = tuned / BASIC if name == "finetuned_decoder.pt" else small_sonar / name
        return 200, {}, file.read_bytes()

    with serve(reply) as url:
        yield url, asked


def test_a_named_file_decodes_and_the_basic_one_is_not_needed(small_sonar, tuned):
    texts = sentences(6)
    encoder, decoder = pipelines(tuned)
    vectors = encoder.predict(texts, "eng_Latn")
    expected = decoder.predict(vectors, "eng_Latn", beam_size=1, max_gen_len=(0, 21))
    shutil.copytree(small_sonar, "rest", ignore=shutil.ignore_patterns(BASIC))
    codec = opened(weights="rest", decoder="tuned.pt")
    assert [row.text for row in codec.decode(texts, vectors.numpy())["greedy"]] == expected
    assert not set(expected) & set(texts)
    assert f"tuned.pt (SHA-256 {sha256('tuned.pt')[:12]}, not shown" in codec.describe()["summary"]


def test_the_finetuned_decoder_is_that_of_the_asset_card(small_sonar):
    from fairseq2.assets import get_asset_store

    card = get_asset_store().retrieve_card("text_sonar_finetuned_decoder")
    path, url = weights.weight_paths(None, "finetuned")["decoder"], card.field("checkpoint").value
    assert f"{load_config().sonar.download_url}/{path.name}" == url
    assert card.field("model_arch").value == "basic"


def test_a_finetuned_decoder_without_metas_hash_is_not_taken_for_it(mirror, tuned):
    with pytest.raises(
        AuditError, match=r"finetuned_decoder\.pt arrived with .*, not 6e37dadb530f"
    ):
        opened(download_url=mirror[0], decoder="finetuned")
    shutil.copy("tuned.pt", tuned / "finetuned_decoder.pt")
    summary = opened(weights=tuned, decoder="finetuned").describe()["summary"]
    assert "Meta's encoder and the decoder" in summary and "not shown to be Meta's" in summary


def test_only_the_checked_downloads_are_called_metas(mirror, small_sonar, tuned, monkeypatch):
    url, asked = mirror
    finetuned = dataclasses.replace(sonar_files.FINETUNED_FILE, sha256=sha256("tuned.pt"))
    monkeypatch.setattr(sonar_files, "FINETUNED_FILE", finetuned)
    described = opened(download_url=url, decoder="finetuned").describe()
    assert asked[-1] == "finetuned_decoder.pt" and BASIC not in asked
    assert described["revisions"]["decoder"] == sha256("tuned.pt")
    assert "Meta's encoder and the decoder finetuned_decoder.pt" in described["summary"]
    assert "that of Meta's fine-tuned decoder" in described["summary"]
    assert described["self_check"]["status"].startswith("passed by the encoder")

    assert "with Meta's weights," in opened(download_url=url).describe()["summary"]
    assert "gives Meta's known answers" in opened(weights=small_sonar).describe()["summary"]
    with pytest.raises(AuditError, match="the translations are"):
        opened(weights=tuned)
    monkeypatch.setattr(sonar_files, "FINETUNED_FILE", dataclasses.replace(finetuned, sha256="0"))
    for codec in (opened(weights=tuned, ignore_failed_self_check=True), opened(decoder="tuned.pt")):
        assert "not shown to be Meta's" in codec.describe()["summary"]


def test_the_files_content_decides_a_rerun_and_not_its_name(small_sonar, tuned, tmp_path):
    Path("texts.txt").write_text("\n".join(sentences(3)))
    project = Project(tmp_path, texts="texts.txt", decoding={"strategies": ["greedy"]})

    def entries(name, folder):
        shutil.copy(folder / BASIC, name)
        project.configure(sonar={"weights": str(small_sonar), "engine": "native", "decoder": name})
        project.stages("weights", "corpus", "roundtrip")
        return [project.kept(kind) for kind in ("corpora", "weights", "round-trips")]

    first = entries("a.pt", small_sonar)
    assert entries("b.pt", small_sonar) == first
    changed = [old != new for old, new in zip(first, entries("a.pt", tuned), strict=True)]
    assert changed == [False, True, True]


def test_a_file_that_is_no_fitting_decoder_is_named(small_sonar):
    torch.save({"model": build_models(300, 64, 64, 1, 1)[1].state_dict()}, "narrow.pt")
    for decoder, message in [
        ("fine-tuned", "neither `finetuned` nor a file"),
        ("finetuned", r"lacks finetuned_decoder\.pt"),
        (str(small_sonar / "sonar_text_encoder.pt"), "holds an encoder"),
        ("narrow.pt", "has 64 dimensions"),
    ]:
        with pytest.raises(AuditError, match=message):
            opened(weights=small_sonar, decoder=decoder)


def test_doctor_looks_for_the_chosen_decoder(chat):
    for path in weights.weight_paths(None).values():
        path.parent.mkdir(parents=True)
        path.touch()

    def state(decoder):
        with serve(lambda *_: None) as url:
            sonar = {"decoder": decoder, "download_url": url}
            config = load_config(overrides={"sonar": sonar, "judge": chat.settings()})
            return next(found.state for found in examine(config) if found.subject == "weights")

    assert state(None) == "all three files are present"
    assert "finetuned_decoder.pt can't be reached" in state("finetuned")
    assert "sonar.decoder: lost.pt" in state("lost.pt")
    assert weights.gb_to_download(None, "finetuned") == pytest.approx(3.5)
