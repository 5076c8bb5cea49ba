"""SONAR's encoder and decoder. Tokens are packed end to end, so no work goes on padding."""

from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.codecs.sonar.checkpoint import HEAD_WIDTH, architecture_of
from roundtrip_audit.codecs.sonar.native.layers import Block, Embedding, Linear, Weights

VOCABULARY_CHUNK = 32_768


class Encoder:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.shape = architecture_of(path)
        # A fresh mapping for each layer, so that the file and its packed copy aren't both resident.
        self.blocks = [
            Block(Weights(path, device, dtype), f"encoder.layers.{layer}")
            for layer in range(self.shape.layers)
        ]
        weights = Weights(path, device, dtype)
        self.embed = Embedding(weights["encoder_frontend.embed.weight"], device)
        self.norm = weights.norm("layer_norm")

    def __call__(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """(sentences, width). Quickest when sentences of one length are next to each other."""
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
            x = block.feed_forward(x + block.attention_output(torch.cat(attended)))
        parts = zip(self.norm(x).split(sizes), runs, strict=True)
        return torch.cat([part.view(*run, -1).mean(dim=1) for part, run in parts])


class Cache:
    """Keys, values and the sentence's vector for each row being decoded, in numbered slots."""

    def __init__(self, decoder: "Decoder", slots: int) -> None:
        self.decoder, self.slots = decoder, slots
        shape = decoder.shape
        self.sources = torch.zeros(shape.layers, slots, shape.width, device=decoder.device)
        self.layers = [self._blank(0, 0) for _ in range(shape.layers)]

    def reserve(self, rows: int, positions: int) -> None:
        """Resize in steps, keeping what lies within the new size."""
        _, old_rows, _, old_positions, _ = self.layers[0].shape
        if rows <= old_rows and positions <= old_positions:
            return
        rows, positions = min(-(-rows // 16) * 16, self.slots), -(-positions // 8) * 8
        kept = (
            slice(None),
            slice(min(rows, old_rows)),
            slice(None),
            slice(min(positions, old_positions)),
        )
        for layer, old in enumerate(self.layers):
            self.layers[layer] = self._blank(rows, positions)
            self.layers[layer][kept] = old[kept]

    def copy(self, sources: Sequence[int], targets: Sequence[int]) -> None:
        if targets:
            self.reserve(max(*targets, self.layers[0].shape[1] - 1) + 1, self.layers[0].shape[3])
            for tensor in (self.sources, *self.layers):
                tensor[:, targets] = tensor[:, sources]

    def _blank(self, rows: int, positions: int) -> Tensor:
        decoder = self.decoder
        shape = 2, rows, decoder.shape.heads, positions, HEAD_WIDTH
        return torch.zeros(shape, device=decoder.device, dtype=decoder.dtype)


class Decoder:
    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.shape, self.device, self.dtype = architecture_of(path), device, dtype
        self.blocks, self.cross = [], []
        for layer in range(self.shape.layers):
            weights, name = Weights(path, device, dtype), f"decoder.layers.{layer}"
            self.blocks.append(Block(weights, name))
            parts = (f"{name}.encoder_decoder_attn.{part}_proj" for part in ("v", "output"))
            self.cross.append([weights.linear(part) for part in parts])
        table = "decoder_frontend.embed.weight"  # the output projection is tied to it
        self.projections = [
            Linear(
                Weights(path, device, dtype)[table][start:][:VOCABULARY_CHUNK].to(device, dtype),
                None,
            )
            for start in range(0, self.shape.vocabulary, VOCABULARY_CHUNK)
        ]
        weights = Weights(path, device, dtype)
        self.embed, self.norm = (
            Embedding(weights[table], device),
            weights.norm("decoder.layer_norm"),
        )

    def condition(self, vectors: Tensor) -> Tensor:
        """(layers, rows, width). Attention over one vector has weight 1, so it is a constant."""
        vectors = vectors.to(self.device)
        return torch.stack([output(value(vectors)) for value, output in self.cross]).float()

    def __call__(
        self, cache: Cache, starts: Sequence[int], feeds: Sequence[Sequence[int]]
    ) -> Tensor:
        """Feed slot i the tokens feeds[i], from position starts[i]. Returns (tokens, width)."""
        rows, widest = len(feeds), max(map(len, feeds))
        slot = torch.tensor([row for row, feed in enumerate(feeds) for _ in feed])
        step = torch.cat([torch.arange(len(feed)) for feed in feeds])
        position = torch.tensor(starts)[slot] + step
        end = int(position.max()) + 1
        cache.reserve(rows, end)
        x = self.embed(torch.tensor(list(chain(*feeds))), position)
        reach = torch.tensor(starts)[:, None] + torch.arange(widest)  # (rows, widest)
        mask = (torch.arange(end) <= reach[:, None, :, None]).to(self.device)
        slot, step, position = (index.to(self.device) for index in (slot, step, position))
        queries = x.new_zeros(rows, self.shape.heads, widest, HEAD_WIDTH, dtype=self.dtype)
        for block, (keys, values), source in zip(
            self.blocks, cache.layers, cache.sources, strict=True
        ):
            q, k, v = block.qkv(block.attention_norm(x)).view(len(x), 3, -1, HEAD_WIDTH).unbind(1)
            queries[slot, :, step], keys[slot, :, position], values[slot, :, position] = q, k, v
            heads = F.scaled_dot_product_attention(
                queries, keys[:rows, :, :end], values[:rows, :, :end], mask
            )
            x = x + block.attention_output(heads[slot, :, step].flatten(1)) + source[slot]
            x = block.feed_forward(x)
        return self.norm(x)

    def logits(self, states: Tensor) -> Tensor:
        """(tokens, vocabulary), in fp32."""
        logits = states.new_empty(len(states), self.shape.vocabulary)
        for part, project in zip(
            logits.split(VOCABULARY_CHUNK, dim=1), self.projections, strict=True
        ):
            part.copy_(project(states))
        return logits
