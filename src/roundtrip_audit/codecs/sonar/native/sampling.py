"""Choosing and rating tokens. Off the CPU, a step's choices reach the host in one transfer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from roundtrip_audit.codecs.sonar.native.layers import Array
from roundtrip_audit.codecs.sonar.tokenizer import EOS, PAD, Rating
from roundtrip_audit.config.codecs import DecodingSettings

UNDERFLOW = -80.0  # below this, exp gives denormal numbers, which are slow and add nothing
FIRST = PAD + 1  # fairseq2 never emits padding
SHORTLIST = 64  # tokens
SORTED_AT_ONCE = 8  # one in so many of a step's places, since a sort takes many copies of them


class Summary:
    """The statistics that decoding needs from (places, vocabulary) logits, one entry a place.

    They are the best token and its logit, `top`; the end marker's logit; the logit and rank of a
    `rated` token; the `listed` best tokens; and the `total` weight of all at a `temperature`.
    """

    def __init__(
        self,
        logits: Tensor,
        rated: Tensor | None = None,
        listed: int = 0,
        temperature: float | None = None,
    ) -> None:
        # On a CPU, a few rows at a time stay in the cache through every pass.
        parts = logits.split(2 if logits.is_cpu else len(logits))
        best, normaliser, entropy = map(torch.cat, zip(*map(_reduce, parts), strict=True))
        unasked, top = torch.zeros_like(entropy), logits.gather(1, best[:, None])[:, 0]
        rating = (unasked, unasked) if rated is None else _logits_and_ranks(logits, rated)
        total = _tempered(logits, temperature).sum(dim=1) if temperature else unasked
        columns = normaliser, entropy, top, logits[:, EOS], total, *rating, best
        lists = logits[:, FIRST:].topk(min(listed, logits.shape[1] - FIRST)) if listed else ()
        table = torch.column_stack([part.float() for part in (*columns, *lists)]).cpu().numpy()
        figures, self.logits = table[:, : len(columns)].T.astype(float), logits
        self.log_normaliser, self.entropy, self.top, self.end, self.total, self.rated = figures[:6]
        self.rank, self.best = figures[6:].astype(int)
        self.listed_logits, tokens = np.hsplit(table[:, len(columns) :], 2)
        self.listed = FIRST + tokens.astype(int)

    def sure(self, uniforms: Array, settings: DecodingSettings) -> Array:
        """Mark the places whose sample is sure to be the best token, so that no sort is needed."""
        # A temperature up to 1 only sharpens, so the best token's share of the nucleus is at least
        # its chance, and is all of it above top_p.
        chance = np.exp(self.top - self.log_normaliser)
        return (chance > np.minimum(settings.top_p, uniforms)) & (settings.temperature <= 1)

    def draw(self, places: Array, uniforms: Array, settings: DecodingSettings) -> Array:
        """Sample a token at each of these places. Returns a row of tokens and a row of logits."""
        options, uniforms = (settings.top_p, settings.temperature), uniforms[places]
        if self.logits.is_cpu:
            draws = zip(places, uniforms, strict=True)
            tokens = [nucleus(self.logits[at], *options, uniform) for at, uniform in draws]
            return np.stack([tokens, self.logits[places, tokens].float().numpy()])
        drawn, exact = self._draw_listed(places, uniforms, *options)
        left, size = np.flatnonzero(~exact), max(len(self.logits) // SORTED_AT_ONCE, 1)
        for part in (left[start : start + size] for start in range(0, len(left), size)):
            logits = self.logits[places[part]]
            found = nuclei(logits, *options, uniforms[part])
            both = torch.cat([found.float(), logits.gather(1, found).float()], dim=1)
            drawn[:, part] = both.cpu().numpy().T
        return drawn

    def _draw_listed(
        self, places: Array, uniforms: Array, top_p: float, temperature: float
    ) -> tuple[Array, Array]:
        """Sample from the listed best tokens alone, and mark the samples that are exact even so."""
        logits, tokens, rows = self.listed_logits[places], self.listed[places], range(len(places))
        weights = np.exp(((logits - logits[:, :1]) / temperature).clip(UNDERFLOW))
        order = np.lexsort((tokens, -weights))
        weights = np.take_along_axis(weights, order, 1)
        mass, limit = weights.cumsum(1, dtype=float), top_p * self.total[places]
        held, whole = mass[:, -1] > limit, mass[rows, (mass > limit[:, None]).argmax(1)]
        # A nucleus that outruns the list passes top_p by no more than the list's least weight.
        bounds = np.where(held, whole, [limit, limit + weights[:, -1]])
        low, high = (mass[:, :-1] <= (uniforms * bounds)[..., None]).sum(2)
        exact = (low == high) & (weights[rows, low] > weights[:, -1])
        return np.stack([tokens[rows, order[rows, low]], logits[rows, order[rows, low]]]), exact


def rate_tokens(logits: Tensor, tokens: Sequence[int]) -> list[Rating]:
    """Each token's log-probability and rank, by its row of (tokens, vocabulary) `logits`."""
    logits = logits.float()
    own, ranks = _logits_and_ranks(logits, torch.tensor(tokens, device=logits.device))
    both = torch.stack([own - logits.logsumexp(dim=1), ranks.float()], dim=1)
    return [(log_probability, int(rank)) for log_probability, rank in both.tolist()]


def _logits_and_ranks(logits: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
    own = logits.gather(1, tokens[:, None])
    if logits.is_cpu:  # NumPy counts many times quicker
        rows = zip(logits[:, FIRST:], own.float().numpy(), strict=True)
        above = torch.tensor([np.count_nonzero(row.float().numpy() > logit) for row, logit in rows])
    else:
        above = (logits[:, FIRST:] > own).sum(dim=1, dtype=torch.int32)
    return own[:, 0], 1 + above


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


def nuclei(logits: Tensor, top_p: float, temperature: float, uniforms: Array) -> Tensor:
    """Top-p sampling as in fairseq2, on the device: each row's token at its uniform quantile."""
    weights, tokens = _tempered(logits, temperature).sort(dim=1, descending=True, stable=True)
    mass = weights.cumsum(dim=1)
    # A token is in the nucleus unless those before it already hold more than top_p.
    last = (mass[:, :-1] <= top_p * mass[:, -1:]).sum(dim=1, keepdim=True)
    # This copy must block, or MPS may read its source after it is freed (pytorch/pytorch#189690).
    quantiles = torch.tensor(uniforms, dtype=torch.float32).to(logits.device)[:, None]
    place = (mass <= quantiles * mass.gather(1, last)).sum(dim=1, keepdim=True)
    return FIRST + tokens.gather(1, torch.minimum(place, last))


def nucleus(logits: Tensor, top_p: float, temperature: float, uniform: float) -> int:
    """Top-p sampling for one row, like `nuclei` but without the full sort that slows a CPU."""
    weights = _tempered(logits, temperature)
    total, chances = weights.sum().item(), weights.numpy()
    # The tokens below this weight hold less than 1 - top_p between them, so none is in the nucleus.
    shortlist = np.flatnonzero(chances >= (1 - top_p) * total / len(chances))
    tokens = shortlist[np.argsort(-chances[shortlist], kind="stable")]
    mass = chances[tokens].cumsum(dtype=float)
    mass = mass[: int((mass <= top_p * total).sum()) + 1]
    return FIRST + int(tokens[int((mass[:-1] <= uniform * mass[-1]).sum())])
