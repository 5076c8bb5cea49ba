"""SONAR's encoder and decoder. Tokens are packed end to end, so no work goes on padding."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.codecs.sonar.checkpoint import HEAD_WIDTH, architecture_of
from roundtrip_audit.codecs.sonar.native.attention import FusedAttention, SparseAttention
from roundtrip_audit.codecs.sonar.native.layers import (
    Block,
    Embedding,
    Weights,
    between_layers,
    by_layer,
    lazy_zeros,
)
from roundtrip_audit.codecs.sonar.native.vocabulary import Projection, ScreenedProjection

LOGIT_COPIES = 10  # in fp32, at the peak of sorting them for the nucleus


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
        """The (sentences, width) vectors. It is quickest with sentences sorted by length."""
        positions = torch.cat([torch.arange(len(ids)) for ids in sentences])
        x = self.embed(torch.tensor(list(chain(*sentences))), positions)  # (tokens, width)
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
    """Keys, values and the sentence's vector for each row being decoded, in numbered slots."""

    def __init__(self, decoder: "Decoder", slots: int, positions: int) -> None:
        shape, self.lengths = decoder.shape, [0] * slots
        self.sources = torch.zeros(shape.layers, slots, shape.width, device=decoder.device)
        size = 2, slots, positions, shape.heads, HEAD_WIDTH
        # The CPU's attention has no kernel in 16 bits.
        dtype = torch.float32 if self.sources.is_cpu else decoder.dtype
        self.layers = [lazy_zeros(size, dtype, decoder.device) for _ in decoder.blocks]

    def copy(self, sources: Sequence[int], targets: Sequence[int]) -> None:
        if targets:
            self.sources[:, targets] = self.sources[:, sources]
            lengths = [self.lengths[slot] for slot in sources]
            one_by_one = self.sources.is_cpu and set(sources).isdisjoint(targets)
            for layer in self.layers:
                if one_by_one:  # so that no short row is copied as far as the longest
                    for source, target, length in zip(sources, targets, lengths, strict=True):
                        layer[:, target, :length] = layer[:, source, :length]
                else:
                    layer[:, targets, : max(lengths)] = layer[:, sources, : max(lengths)]
            for slot, length in zip(targets, lengths, strict=True):
                self.lengths[slot] = length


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
            # These carry the vector, and run once a sentence, so 8 bits would gain nothing.
            self.cross.append([weights.linear(part, dtype=self.dtype) for part in parts])
        del weights  # or its pages would stay while the vocabulary is packed

        def table() -> Tensor:  # the output projection is tied to it
            return Weights(path, device, dtype)["decoder_frontend.embed.weight"]

        self.logits = (
            ScreenedProjection(table, device) if screened else Projection(table, device, dtype)
        )
        self.embed = Embedding(table(), device)
        self.norm = Weights(path, device, dtype).norm("decoder.layer_norm")

    def bytes_a_row(self, slots: int, positions: int) -> int:
        """The most that each token of a step takes, when it may fork into `slots` slots."""
        shape, layer = self.shape, 2 * positions * self.shape.width * self.dtype.itemsize
        cache = slots * shape.layers * (layer + 4 * shape.width)
        # Moving a slot copies one layer of it.
        return cache + layer + LOGIT_COPIES * 4 * shape.vocabulary

    def condition(self, vectors: Tensor) -> Tensor:
        """Cross-attention's (layers, rows, width) output, which over one vector is a constant."""
        vectors = vectors.to(self.device)
        return torch.stack([output(value(vectors)) for value, output in self.cross]).float()

    def __call__(
        self, cache: Cache, starts: Sequence[int], feeds: Sequence[Sequence[int]]
    ) -> Tensor:
        """Feed slot i the tokens feeds[i], from position starts[i]. Returns (tokens, width)."""
        ends = [start + len(feed) for start, feed in zip(starts, feeds, strict=True)]
        cache.lengths[: len(feeds)] = ends
        slot = torch.tensor([row for row, feed in enumerate(feeds) for _ in feed])
        position = torch.cat(list(map(torch.arange, starts, ends)))
        x = self.embed(torch.tensor(list(chain(*feeds))), position)
        attention = SparseAttention if x.is_cpu else FusedAttention
        attend = attention(cache.layers[0], slot, position)
        slot, position = slot.to(self.device), position.to(self.device)
        for block, (keys, values), source in zip(
            self.blocks, cache.layers, cache.sources, strict=True
        ):
            qkv = block.qkv(block.attention_norm(x)).to(keys.dtype)
            q, k, v = qkv.view(len(x), 3, -1, HEAD_WIDTH).unbind(1)
            keys[slot, position], values[slot, position] = k, v
            x.add_(block.attention_output(attend(q, keys, values))).add_(source[slot])
            x = block.feed_forward(x)
        return self.norm(x)
