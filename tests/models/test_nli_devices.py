"""The embedded judge off the CPU. `cpu:0` stands in for a GPU, as it is unequal to `cpu`."""

import pytest
import torch
from transformers import RobertaForSequenceClassification

from roundtrip_audit.judges.embedded import reader
from roundtrip_audit.models import devices, nli
from roundtrip_audit.records import Texts

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
STAND_IN = torch.device("cpu:0")


@pytest.fixture(autouse=True)
def stand_in(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "user_cache", lambda: tmp_path)
    monkeypatch.setattr(nli, "pick_device", lambda name: nli.CPU if name == "cpu" else STAND_IN)


def crash(model):
    raise RuntimeError("no kernel image")


def damage(model):
    model.classifier.out_proj.weight.data.mul_(1.1)


@pytest.mark.parametrize(
    ("setting", "change", "ends_on", "said"),
    [
        ("auto", lambda model: None, STAND_IN, None),
        ("auto", crash, nli.CPU, "trial against the CPU: no kernel image"),
        ("auto", damage, nli.CPU, "the CPU is used, since"),
        ("mps", damage, STAND_IN, "it is used because `device` names it"),
    ],
)
def test_the_model_is_tried_on_its_device(monkeypatch, caplog, setting, change, ends_on, said):
    def to(model, device, dtype):
        if device == STAND_IN:
            change(model)
        model.sent_to = device
        return model

    monkeypatch.setattr(RobertaForSequenceClassification, "to", to)
    model = nli.NliModel(SMALL, "int8", setting)
    assert (model.model.sent_to, model.precision) == (ends_on, "fp32")
    assert said in caplog.text if said else "Device" not in caplog.text
    tried, trial = [], nli.NliModel._trial
    monkeypatch.setattr(nli.NliModel, "_trial", lambda *given: tried.append(1) or trial(*given))
    nli.NliModel(SMALL, "int8", setting)
    assert bool(tried) == bool(said)  # only a pass is remembered


def test_the_cpu_needs_no_trial(monkeypatch):
    monkeypatch.setattr(nli.NliModel, "_trial", crash)
    (reading,) = nli.NliModel(SMALL, "fp32", "cpu").read([("It is open.", "It is closed.")])
    assert reading.contradiction > 0


def test_a_gpu_finds_in_few_passes_and_in_tf32_what_the_cpu_finds(monkeypatch):
    monkeypatch.setattr(nli, "free_memory", lambda device: 10**9)
    pairs = [
        Texts(f"Ada sold {n} maps{' and pens' * (n % 4)}.", f"{name} sold {n + n % 2} maps.")
        for n, name in enumerate(["Ada", "Okonkwo", "Nobody"] * 7)
    ]
    (expected,) = reader.NliReader([SMALL], "fp32", "cpu").gather(pairs)
    on_gpu, matmul, passes = (
        reader.NliReader([SMALL], "fp32", "auto"),
        torch.backends.cuda.matmul,
        [],
    )
    on_gpu.first.model.register_forward_hook(lambda *_: passes.append(matmul.fp32_precision))
    on_gpu.head.register_forward_hook(lambda *_: passes.append("head"))
    (found,) = on_gpu.gather(pairs)
    assert passes == ["tf32", "head"] * 2
    assert matmul.fp32_precision != "tf32"
    for pair in pairs:
        for one, other in zip(found[pair], expected[pair], strict=True):
            assert one.words == other.words
            assert one.signals == pytest.approx(other.signals, abs=1e-3)
