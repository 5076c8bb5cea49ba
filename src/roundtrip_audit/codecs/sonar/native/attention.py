"""Causal self-attention over the KV cache: a token attends to its own slot, up to its position.

`slots` and `positions` have one entry a token, in the order of the slots. They are on the CPU,
where reading them waits for no device.
"""

import warnings

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.codecs.sonar.checkpoint import HEAD_WIDTH
from roundtrip_audit.codecs.sonar.native.layers import Array, upload

ALIGNMENT = 16  # CUDA's kernel copies a mask whose rows are not a multiple of this apart


class FusedAttention:
    """Attention on a GPU: one kernel over the first slots, with queries padded to one length."""

    def __init__(self, layer: Tensor, slots: Array, positions: Array) -> None:
        turns = np.arange(len(slots)) - np.searchsorted(slots, slots)  # within its slot
        tokens = np.zeros((slots[-1] + 1, turns.max() + 1), int)  # the first is also the padding
        tokens[slots, turns] = np.arange(len(slots))
        indices = tokens.ravel(), positions[tokens].ravel(), slots, turns
        padded, last, *self.places = upload(layer.device, *indices)
        self.padded, reach = padded.view(tokens.shape), int(positions.max()) + 1
        columns = torch.arange(reach + -reach % ALIGNMENT, device=layer.device)
        later = columns > last.view(len(tokens), 1, -1, 1)  # (slots, 1, turns, reach)
        self.mask = torch.where(later, -torch.inf, 0).to(layer.dtype)[..., :reach]

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        slots, _, _, reach = self.mask.shape
        q, k, v = (part[:slots].transpose(1, 2) for part in (queries[self.padded], keys, values))
        heads = F.scaled_dot_product_attention(q, k[:, :, :reach], v[:, :, :reach], self.mask)
        return heads.transpose(1, 2)[tuple(self.places)].flatten(1)


class SparseAttention:
    """Attention on a CPU: sparse products read the KV cache in place, up to each position."""

    def __init__(self, layer: Tensor, *places: Array) -> None:
        slots, positions = upload(layer.device, *places)
        _, count, capacity, heads, _ = layer.shape
        reaches = (positions + 1).repeat_interleave(heads)  # a query is one head of one token
        self.offsets = F.pad(reaches.cumsum(0), (1, 0))
        self.query = torch.repeat_interleave(reaches)
        earlier = torch.arange(len(self.query)) - self.offsets[self.query]
        self.cells = (slots[self.query // heads] * capacity + earlier) * heads + self.query % heads
        size = len(reaches), count * capacity * heads
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            self.pattern = torch.sparse_csr_tensor(
                self.offsets, self.cells, torch.zeros(len(self.cells)), size
            )

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        flat = queries.reshape(-1, HEAD_WIDTH), keys.flatten(0, 2).T
        scores = torch.sparse.sampled_addmm(self.pattern, *flat, alpha=HEAD_WIDTH**-0.5).values()
        weights = (scores - self._over_each_query(scores, "max")).exp_()
        weights /= self._over_each_query(weights, "sum")
        heads = F.embedding_bag(
            self.cells,
            values.flatten(0, 2),
            self.offsets[:-1],
            mode="sum",
            per_sample_weights=weights,
        )
        return heads.view(len(queries), -1)

    def _over_each_query(self, scores: Tensor, reduction: str) -> Tensor:
        reduced = torch.segment_reduce(scores, reduction, offsets=self.offsets, unsafe=True)
        return reduced.index_select(0, self.query)
