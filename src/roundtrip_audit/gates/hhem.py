"""Vectara's HHEM 2.1, loaded without the remote code that its repository asks to run.

That code wraps a T5 token classifier as `t5`, and reads the logits of the first token.
"""

import json
from collections.abc import Sequence

import torch
from safetensors.torch import load_file
from torch.nn.functional import pad
from transformers import AutoConfig, T5ForTokenClassification

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.windows import claim, windowed_gate
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.hub import model_file
from roundtrip_audit.models.loading import dtype_for, literal_tokenizer, pick_device, pretrained

FOUNDATION = "google/flan-t5-base"
PROMPT = "Determine if the hypothesis is true given the premise?\n\nPremise: {}\n\nHypothesis: {}"
HALLUCINATED = 0
# safetensors keeps one name of a tied weight.
EMBEDDINGS = ("transformer.shared.weight", "transformer.encoder.embed_tokens.weight")


def open_gate(name: str, config: Config, kind: str) -> Gate:
    hhem = config.detectors.hhem_model
    settings = json.loads(model_file(hhem, "config.json").read_text())
    foundation = settings.get("foundation", FOUNDATION)
    tokenizer = literal_tokenizer(foundation)
    architecture = pretrained(AutoConfig.from_pretrained, foundation)
    dtype = dtype_for(hhem, architecture, config.detectors.precision)
    model = T5ForTokenClassification(architecture)
    stored = load_file(model_file(hhem, "model.safetensors"))
    weights = {key.removeprefix("t5."): tensor for key, tensor in stored.items()}
    for key in weights.keys() & EMBEDDINGS:
        weights |= dict.fromkeys(EMBEDDINGS, weights[key])
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        raise AuditError(f"{hhem} does not have the architecture of HHEM 2.1") from None
    model.to(pick_device(config.device), dtype).eval()

    @torch.inference_mode()
    def chances(prompts: list[str]) -> list[float]:
        inputs = tokenizer(prompts, padding=True, return_tensors="pt").to(model.device)
        # HHEM's prompt starts with a real <pad>, which the model attends to.
        ids = pad(inputs.input_ids, (1, 0), value=tokenizer.pad_token_id)
        logits = model(ids, pad(inputs.attention_mask, (1, 0), value=1)).logits[:, 0].float()
        return logits.softmax(dim=1)[:, HALLUCINATED].tolist()

    def score(cases: Sequence[Case]) -> list[Score]:
        prompts = [PROMPT.format(case.source, claim(case)) for case in cases]
        return list(map(Score, in_batches(chances, prompts, 16, "HHEM")))

    return windowed_gate(hhem, tokenizer, score, [hhem])
