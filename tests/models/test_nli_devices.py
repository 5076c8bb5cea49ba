"""The NLI model's trial of a device. `cpu:0` stands in for a GPU, as it is unequal to `cpu`."""

import pytest
import torch
from transformers import RobertaForSequenceClassification

from roundtrip_audit.models import nli

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
STAND_IN = torch.device("cpu:0")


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
    monkeypatch.setattr(nli, "pick_device", lambda setting: STAND_IN)
    model = nli.NliModel(SMALL, "int8", setting)
    assert (model.model.sent_to, model.precision) == (ends_on, "fp32")
    assert said in caplog.text if said else "Device" not in caplog.text


def test_the_cpu_needs_no_trial(monkeypatch):
    monkeypatch.delattr(nli.NliModel, "_trial")
    (reading,) = nli.NliModel(SMALL, "fp32", "cpu").read([("It is open.", "It is closed.")])
    assert reading.contradiction > 0
