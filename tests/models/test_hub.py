"""A model's name always stands for the same weights."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from huggingface_hub.utils import are_progress_bars_disabled
from transformers.utils import logging

from roundtrip_audit import judge
from roundtrip_audit.config.judges import LOCAL_MODEL, MULTILINGUAL_MODEL
from roundtrip_audit.config.loading import SECOND_NLI_MODELS, load_config
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.embedded.blend import DEFAULT_MODELS
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.models import hub
from roundtrip_audit.models.loading import pretrained
from roundtrip_audit.store.hashing import PINS
from support.project import ROOT
from support.servers import serve

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
PAIRS = [("The mill opened in 1932.", "The mill opened in 1923.")]


def test_every_default_model_but_hhem_is_pinned():
    blocks = yaml.safe_load((ROOT / "config.yaml").read_text()).values()
    named = {
        value
        for block in blocks
        for key, value in (block.items() if isinstance(block, dict) else ())
        if value and key.endswith(("model", "encoder", "base"))
    }
    named |= {*DEFAULT_MODELS, *SECOND_NLI_MODELS, LOCAL_MODEL, MULTILINGUAL_MODEL}
    assert named - PINS.keys() == {"vectara/hallucination_evaluation_model"}


def test_the_hub_is_asked_for_the_pinned_or_the_named_commit(tmp_path):
    asked = []

    def reply(handler, _):
        if "/resolve/" not in handler.path:  # newer clients ask for more than files
            return 404, {}, b"{}"
        asked.append(handler.path)
        return 200, {"X-Repo-Commit": handler.path.split("/")[4], "ETag": "e"}, b"{}"

    code = (
        f"from roundtrip_audit.models.hub import revision as r; r('{SMALL}'); r('a/b@{'c' * 40}')"
    )
    with serve(reply) as url:
        environment = os.environ | {"HF_ENDPOINT": url, "HF_HUB_CACHE": str(tmp_path)}
        subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert {path.split("/")[4] for path in asked} == {PINS[SMALL], "c" * 40}


@pytest.mark.full
def test_a_cached_model_judges_with_no_network():
    hub.model_folder(SMALL)
    with serve(lambda *_: None) as closed:
        pass
    call = f"judge({PAIRS}, judge={{'model': '{SMALL}'}})"
    code = f"from roundtrip_audit import judge; print({call}.label[0])"
    environment = os.environ | {"HF_ENDPOINT": closed}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, timeout=120)
    assert printed == b"number\n"


def test_a_copy_of_a_model_is_the_same_judge(monkeypatch):
    def identity(model):
        settings = load_config(overrides={"judge": {"model": model}}).judge
        return open_judge(settings, load_rubric("v3"), "cpu").identity()

    monkeypatch.setattr(hub, "_COPIES", {})
    shutil.copytree(hub.model_folder(SMALL), "copy")
    expected = identity(SMALL), judge(PAIRS, judge={"model": SMALL}).score[0]
    assert identity(f"{SMALL}@{PINS[SMALL]}") == expected[0]
    assert (identity("copy"), judge(PAIRS, judge={"model": "copy"}).score[0]) == expected
    with Path("copy/model.safetensors").open("ab") as file:
        file.write(b" ")
    assert identity("copy") != expected[0]


@pytest.mark.parametrize("shown", [False, True])
def test_a_load_draws_no_bar_and_leaves_downloads_theirs(tmp_path, capsys, shown):
    def load(folder, dtype):
        return list(logging.tqdm(range(3), desc="Loading weights"))  # as Transformers 5 does

    (logging.enable_progress_bar if shown else logging.disable_progress_bar)()
    assert pretrained(load, str(tmp_path)) == [0, 1, 2]
    assert capsys.readouterr().err == ""
    assert logging.is_progress_bar_enabled() == shown != are_progress_bars_disabled()
