"""Choosing tokens from logits. Off the CPU, a step's choices reach the host in one transfer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from roundtrip_audit.codecs.sonar.scoring import Rating
from roundtrip_audit.codecs.sonar.tokenizer import EOS, PAD

UNDERFLOW = -80.0  # below this, exp gives denormal numbers, which are slow and add nothing
FIRST = PAD + 1  # fairseq2 never emits padding


class Summary(NamedTuple):
    """What decoding needs of the model's distribution at one step, before any temperature."""

    best: int
    log_normaliser: float
    entropy: float
    logits: dict[int, float]  # of the best token, the end marker, and the others asked for
    further: list[int]
    rating: Rating | None  # of the token that was to be rated


def summarise(
    logits: Tensor, further: Tensor | None = None, rated: Sequence[int] = ()
) -> list[Summary]:
    """Summarises each row of (steps, vocabulary) `logits`, keeping those of `further` tokens.

    `rated` is empty, or has a token for each step.
    """
    # On a CPU, a few rows at a time stay in the cache through every pass.
    parts = logits.split(2 if logits.is_cpu else len(logits))
    best, normaliser, entropy = map(torch.cat, zip(*map(_reduce, parts), strict=True))
    tokens = torch.stack([best, torch.full_like(best, EOS)], dim=1)
    tokens = tokens if further is None else torch.cat([tokens, further], dim=1)
    places = _logits_and_ranks(logits, rated) if rated else logits.new_zeros(len(logits), 2)
    columns = normaliser[:, None], entropy[:, None], places, tokens, logits.gather(1, tokens)
    rows, found = torch.cat([part.float() for part in columns], 1).tolist(), []
    for step, (log_normaliser, spread, logit, rank, *rest) in enumerate(rows):
        named = list(map(int, rest[: tokens.shape[1]]))
        values = dict(zip(named, rest[len(named) :], strict=True))
        values |= {rated[step]: logit} if rated else {}
        rating = (logit - log_normaliser, int(rank)) if rated else None
        found.append(Summary(named[0], log_normaliser, spread, values, named[2:], rating))
    return found


def _logits_and_ranks(logits: Tensor, tokens: Sequence[int]) -> Tensor:
    own = logits.gather(1, torch.tensor(tokens).to(logits.device)[:, None]).float()
    if logits.is_cpu:  # NumPy counts many times quicker
        rows = zip(logits[:, FIRST:], own.numpy(), strict=True)
        above = torch.tensor([np.count_nonzero(row.float().numpy() > logit) for row, logit in rows])
    else:
        above = (logits[:, FIRST:] > own).sum(dim=1)
    return torch.cat([own, 1 + above[:, None].float()], dim=1)


def _reduce(logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows = logits.float()
    if rows.is_cpu:  # NumPy's argmax is several times quicker, given one contiguous row
        best = FIRST + torch.tensor([row.argmax() for row in rows[:, FIRST:].numpy()])
    else:
        best = FIRST + rows[:, FIRST:].argmax(1)
    top = torch.maximum(rows.gather(1, best[:, None]), rows[:, PAD, None])
    shifted = (rows - top).clamp_(min=UNDERFLOW)
    weights = shifted.exp()
    total = weights.sum(dim=1)
    spread = total.log() - weights.mul_(shifted).sum(dim=1) / total
    return best, top[:, 0] + total.log(), spread


def _tempered(logits: Tensor, temperature: float) -> Tensor:
    allowed = logits[..., FIRST:].float()
    shifted = allowed - allowed.amax(-1, keepdim=True)
    return shifted.div_(temperature).clamp_(min=UNDERFLOW).exp_()


def nuclei(logits: Tensor, top_p: float, temperature: float, uniforms: Sequence[float]) -> Tensor:
    """For each step, the token at that quantile of the nucleus: fairseq2's top-p, on the device."""
    weights, tokens = _tempered(logits, temperature).sort(dim=1, descending=True, stable=True)
    mass = weights.cumsum(dim=1)
    # A token is in the nucleus unless those before it already hold more than top_p.
    last = (mass[:, :-1] <= top_p * mass[:, -1:]).sum(dim=1, keepdim=True)
    # This copy must block, or MPS may read its source after it is freed (pytorch/pytorch#189690).
    quantiles = torch.tensor(uniforms).to(logits.device)[:, None]
    place = (mass <= quantiles * mass.gather(1, last)).sum(dim=1, keepdim=True)
    return FIRST + tokens.gather(1, torch.minimum(place, last))


def nucleus(logits: Tensor, top_p: float, temperature: float, uniform: float) -> int:
    """What `nuclei` gives for one step, without the whole sort, which is slow on a CPU."""
    weights = _tempered(logits, temperature)
    total, chances = weights.sum().item(), weights.numpy()
    # The tokens below this weight hold less than 1 - top_p between them, so none is in the nucleus.
    shortlist = np.flatnonzero(chances >= (1 - top_p) * total / len(chances))
    tokens = shortlist[np.argsort(-chances[shortlist], kind="stable")]
    mass = chances[tokens].cumsum(dtype=float)
    mass = mass[: int((mass <= top_p * total).sum()) + 1]
    return FIRST + int(tokens[int((mass[:-1] <= uniform * mass[-1]).sum())])
