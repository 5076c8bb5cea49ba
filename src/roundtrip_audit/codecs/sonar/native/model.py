"""SONAR's encoder and decoder. Tokens are packed end to end, so no work goes on padding."""

from collections.abc import Sequence
from itertools import chain, groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.codecs.sonar.checkpoint import HEAD_WIDTH, architecture_of
from roundtrip_audit.codecs.sonar.native.attention import FusedAttention, SparseAttention
from roundtrip_audit.codecs.sonar.native.layers import (
    Array,
    Block,
    Embedding,
    Weights,
    between_layers,
    by_layer,
    lazy_zeros,
    upload,
)
from roundtrip_audit.codecs.sonar.native.vocabulary import Projection, ScreenedProjection

LOGIT_COPIES = 5  # fp32 copies of the logits that `Summary` holds at its peak


def packed(sequences: Sequence[Sequence[int]]) -> tuple[Array, Array, Array]:
    """Pack sequences end to end, giving each token's sequence number, position and id."""
    rows = np.arange(len(sequences)).repeat(list(map(len, sequences)))
    return rows, np.arange(len(rows)) - np.searchsorted(rows, rows), np.array([*chain(*sequences)])


class Encoder:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.shape = architecture_of(path)
        self.blocks = [
            Block(weights, f"encoder.layers.{layer}")
            for layer, weights in enumerate(by_layer(path, device, dtype, self.shape.layers))
        ]
        weights = Weights(path, device, dtype)
        self.embed = Embedding(weights["encoder_frontend.embed.weight"], device)
        self.norm = weights.norm("layer_norm")

    def __call__(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """Encode token ids as (sentences, width) vectors, quickest if sorted by length."""
        _, positions, tokens = map(torch.from_numpy, packed(sentences))
        x = self.embed(tokens, positions.to(self.embed.device))  # (tokens, width)
        runs = [(len(list(run)), length) for length, run in groupby(map(len, sentences))]
        sizes = [count * length for count, length in runs]
        for block in self.blocks:
            attended = []
            for qkv, run in zip(block.qkv(block.attention_norm(x)).split(sizes), runs, strict=True):
                # Each of the three is (count, heads, length, head width).
                q, k, v = qkv.view(*run, 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
                heads = F.scaled_dot_product_attention(q, k, v)
                attended.append(heads.transpose(1, 2).reshape(-1, self.shape.width))
            x = block.feed_forward(x.add_(block.attention_output(torch.cat(attended))))
        parts = zip(self.norm(x).split(sizes), runs, strict=True)
        return torch.cat([part.view(*run, -1).mean(dim=1) for part, run in parts])


class Cache:
    """The KV cache: a slot for each row being decoded, with the row's cross-attention output."""

    def __init__(self, decoder: "Decoder", slots: int, positions: int) -> None:
        shape, self.lengths = decoder.shape, np.zeros(slots, int)
        self.sources = torch.zeros(shape.layers, slots, shape.width, device=decoder.device)
        size = 2, slots, positions, shape.heads, HEAD_WIDTH
        # The CPU's attention has no kernel in 16 bits.
        dtype = torch.float32 if self.sources.is_cpu else decoder.dtype
        self.layers = [lazy_zeros(size, dtype, decoder.device) for _ in decoder.blocks]

    def copy(self, sources: Array, targets: Array) -> None:
        if not len(targets):
            return
        self.lengths[targets] = lengths = self.lengths[sources]
        old, new = upload(self.sources.device, sources, targets)
        self.sources[:, new] = self.sources[:, old]
        moves: list[tuple[Any, Any, int]] = [(old, new, int(lengths.max()))]
        if self.sources.is_cpu and not np.isin(sources, targets).any():
            # One by one, so that no short row is copied as far as the longest.
            moves = list(zip(sources.tolist(), targets.tolist(), lengths.tolist(), strict=True))
        for layer, (source, target, length) in product(self.layers, moves):
            layer[:, target, :length] = layer[:, source, :length]


class Decoder:
    def __init__(
        self, path: Path, device: torch.device, dtype: torch.dtype, screened: bool = False
    ) -> None:
        self.shape, self.device, self.dtype = architecture_of(path), device, between_layers(dtype)
        self.blocks, self.cross = [], []
        for layer, weights in enumerate(by_layer(path, device, dtype, self.shape.layers)):
            name = f"decoder.layers.{layer}"
            self.blocks.append(Block(weights, name))
            parts = (f"{name}.encoder_decoder_attn.{part}_proj" for part in ("v", "output"))
            # Cross-attention runs only once a sentence, so int8 would gain nothing.
            self.cross.append([weights.linear(part, dtype=self.dtype) for part in parts])
        del weights  # or its pages would stay while the vocabulary is packed

        def table() -> Tensor:  # the output projection is tied to it
            return Weights(path, device, dtype)["decoder_frontend.embed.weight"]

        self.logits = (
            ScreenedProjection(table, device) if screened else Projection(table, device, dtype)
        )
        tied = table() if device.type == "cpu" else self.logits.layers[0].weight  # type: ignore[union-attr]
        self.embed = Embedding(tied, device)
        self.norm = Weights(path, device, dtype).norm("decoder.layer_norm")

    def bytes_a_row(self, positions: int) -> int:
        """The peak memory, in bytes, of one row of a decoding step, with its cache slot."""
        shape, layer = self.shape, 2 * positions * self.shape.width * self.dtype.itemsize
        # Moving a slot copies one layer of it.
        cache = layer + shape.layers * (layer + 3 * 4 * shape.width)
        return cache + LOGIT_COPIES * 4 * shape.vocabulary

    def condition(self, vectors: Tensor) -> Tensor:
        """Cross-attention's (layers, rows, width) output, which over one vector is a constant."""
        vectors = vectors.to(self.device)
        return torch.stack([output(value(vectors)) for value, output in self.cross]).float()

    def read(self, vectors: Tensor, feeds: Sequence[Sequence[int]]) -> Tensor:
        """Run whole sequences, each with its own vector, and give the (tokens, width) states."""
        cache = Cache(self, len(feeds), max(map(len, feeds)))
        cache.sources[:] = self.condition(vectors)
        return self(cache, *packed(feeds))

    def __call__(self, cache: Cache, slots: Array, positions: Array, tokens: Array) -> Tensor:
        """Feed each token to its slot, in the slots' order. Returns (tokens, width)."""
        cache.lengths[: slots[-1] + 1] = positions[np.bincount(slots).cumsum() - 1] + 1
        slot, position, token = upload(self.device, slots, positions, tokens)
        attention = SparseAttention if slot.is_cpu else FusedAttention
        attend, x = attention(cache.layers[0], slots, positions), self.embed(token, position)
        sources = cache.sources.index_select(1, slot)
        for block, layer, source in zip(self.blocks, cache.layers, sources, strict=True):
            qkv = block.qkv(block.attention_norm(x)).to(layer.dtype).view(len(x), 3, -1, HEAD_WIDTH)
            layer[:, slot, position] = qkv[:, 1:].transpose(0, 1)
            x.add_(block.attention_output(attend(qkv[:, 0], *layer))).add_(source)
            x = block.feed_forward(x)
        return self.norm(x)
