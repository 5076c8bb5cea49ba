"""Choosing a device and a precision, with PyTorch's account of the hardware patched."""

import contextlib
import json

import pytest
import torch

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates import open_gate
from roundtrip_audit.models import devices
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.models.tuning import lora
from roundtrip_audit.models.tuning.language_model import LanguageModel

T5 = "google/flan-t5-small"


@pytest.fixture
def mps(monkeypatch):
    """Announces MPS. The function that it returns says what a move to it does to a tensor."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    devices.place.cache_clear()
    yield lambda change: monkeypatch.setattr(torch.Tensor, "to", lambda x, device: change(x))
    devices.place.cache_clear()


def crash(tensor):
    raise RuntimeError("no kernel image\nand a long account")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (crash, "no kernel image"),
        (torch.zeros_like, "its arithmetic differs from the CPU's"),
        (lambda x: x * torch.nan, "its arithmetic differs from the CPU's"),
    ],
)
def test_auto_leaves_a_broken_device_and_says_so(mps, caplog, change, said):
    mps(change)
    note = f"the CPU is used, since mps failed a trial: {said}"
    assert pick_device("auto").type == "cpu"
    assert devices.place("auto").describe() == {"device": "cpu", "device_note": note}
    assert caplog.messages == [f"Device: {note}"]
    assert pick_device("mps").type == "mps"


def test_auto_keeps_a_device_that_only_rounds(mps):
    mps(lambda x: x.half().float())
    assert devices.place("auto").describe() == {"device": "mps"}


def test_t5_refuses_fp16(tmp_path):
    with pytest.raises(AuditError, match="flan-t5-small is a T5 model, which overflows in fp16"):
        LanguageModel(T5, "cpu", "fp16")
    (tmp_path / "config.json").write_text(json.dumps({"foundation": T5}))
    config = load_config(overrides={"detectors": {"hhem_model": ".", "precision": "fp16"}})
    with pytest.raises(AuditError, match="overflows in fp16"):
        open_gate("hhem", config, "round trips")


@pytest.mark.parametrize(
    ("major", "precision", "dtype"), [(7, "fp32", torch.float32), (8, "bf16", torch.bfloat16)]
)
def test_training_takes_bf16_only_where_the_card_has_it(monkeypatch, major, precision, dtype):
    card = type("Properties", (), {"major": major})  # a T4 is 7, and an A100 is 8
    for name, value in {
        "is_available": lambda: True,
        "device": contextlib.nullcontext,
        "current_device": lambda: 0,
        "get_device_properties": lambda device: card,
        "_check_bf16_tensor_supported": lambda device: True,  # every card can emulate it
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.setattr(lora, "pick_device", lambda setting: torch.device("cuda:0"))
    monkeypatch.setattr(lora, "find_spec", lambda name: True)
    monkeypatch.setattr(lora.BitsAndBytesConfig, "post_init", lambda self: None)
    monkeypatch.setattr(lora, "LanguageModel", lambda *named, **options: (named[2], options))
    taken, options = lora.load_for_training(T5, "cuda", four_bit=True)
    assert (taken, options["quantization_config"].bnb_4bit_compute_dtype) == (precision, dtype)
