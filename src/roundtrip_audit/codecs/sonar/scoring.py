"""The log-probability and rank of given tokens, from a decoder's logits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from roundtrip_audit.codecs.sonar.tokenizer import PAD

Rating = tuple[float, int]  # a log-probability and a rank


def rate_tokens(logits: Tensor, tokens: Sequence[int]) -> list[Rating]:
    """Each token's rating by its row of (tokens, vocabulary) `logits`. Padding takes no rank."""
    logits = logits.float()
    chosen = logits.gather(1, torch.tensor(tokens, device=logits.device)[:, None])
    ranks = 1 + (logits[:, PAD + 1 :] > chosen).sum(dim=1)
    both = torch.stack([chosen[:, 0] - logits.logsumexp(dim=1), ranks.float()], dim=1)
    return [(log_probability, int(rank)) for log_probability, rank in both.tolist()]
