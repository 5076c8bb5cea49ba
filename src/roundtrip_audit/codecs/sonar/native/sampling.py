"""Choosing a token from a row of logits."""

from dataclasses import dataclass

import torch
from torch import Tensor

from roundtrip_audit.codecs.sonar.tokenizer import PAD

SHORTLIST = 64
UNDERFLOW = -80.0  # below this, exp gives denormal numbers, which are slow and add nothing


@dataclass(frozen=True)
class Summary:
    """Of the model's own distribution at one step, before any temperature."""

    best: int
    best_log_probability: float
    log_normaliser: float
    entropy: float


def summarise(logits: Tensor) -> list[Summary]:
    """`logits` is (steps, vocabulary)."""
    columns = []
    # On a CPU, a few rows at a time stay in the cache through all five passes.
    for rows in logits.split(2 if logits.is_cpu else len(logits)):
        top = rows.amax(dim=1, keepdim=True)
        shifted = (rows - top).clamp_(min=UNDERFLOW)
        weights = shifted.exp()
        total = weights.sum(dim=1)
        entropy = total.log() - weights.mul_(shifted).sum(dim=1) / total
        columns.append(torch.stack([top[:, 0] + total.log(), entropy], dim=1))
    allowed = logits[:, PAD + 1 :]  # fairseq2 never emits padding
    best = torch.from_numpy(allowed.numpy().argmax(1)) if logits.is_cpu else allowed.argmax(1)
    peaks = allowed.gather(1, best[:, None])[:, 0]
    return [
        Summary(token + PAD + 1, peak - normaliser, normaliser, entropy)
        for token, peak, (normaliser, entropy) in zip(
            best.tolist(), peaks.tolist(), torch.cat(columns).tolist(), strict=True
        )
    ]


def nucleus(logits: Tensor, top_p: float, temperature: float, uniform: float) -> int:
    """The token at quantile `uniform` of the nucleus: fairseq2's top-p, without its sort."""
    allowed = logits[PAD + 1 :]
    weights = ((allowed - allowed.max()) / temperature).clamp_(min=UNDERFLOW).exp_()
    needed, size = top_p * weights.sum().item(), SHORTLIST
    while True:
        top, tokens = weights.topk(min(size, len(weights)))
        mass = top.cpu().double().cumsum(0)
        if mass[-1] > needed or size >= len(weights):
            break
        size *= 16
    # A token is in the nucleus unless those before it already hold more than top_p.
    mass = mass[: int((mass <= needed).sum()) + 1]
    return int(tokens[int((mass[:-1] <= uniform * mass[-1]).sum())]) + PAD + 1
