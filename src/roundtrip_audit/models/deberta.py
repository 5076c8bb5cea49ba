"""A DeBERTa-v3 classifier in 8-bit arithmetic, for x86 CPUs.

Texts share only the products of integers, which are exact. All else is done for each text alone,
so that no result depends on what else was in a batch.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from transformers.models.deberta_v2.modeling_deberta_v2 import build_relative_position

from roundtrip_audit.models.devices import in_threads
from roundtrip_audit.models.int8 import Int8Linear, has_onednn

# DeBERTa's activations have a few outlier channels, and quantising those with the rest wrecks it.
EXACT_CHANNELS = 16
PACK_TOKENS = 512  # with fewer, a matrix product is limited by memory bandwidth


def supports(config: Any, device: torch.device) -> bool:
    return (
        has_onednn(device)
        and config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and not getattr(config, "conv_kernel_size", 0)
    )


def distance_rows(encoder: Any, tokens: int) -> Tensor:
    """For each two tokens, their row in the encoder's relative position embeddings."""
    text, rows = torch.empty(tokens, 1), encoder.rel_embeddings.num_embeddings
    buckets = build_relative_position(
        text, text, encoder.position_buckets, encoder.max_relative_positions
    )
    return (buckets[0] + rows // 2).clamp(0, rows - 1)


def _side_by_side(*layers: nn.Linear) -> Callable[[Iterable[Tensor]], Iterable[Tensor]]:
    """Fuse linear layers that share an input into one int8 function of each text's states."""
    weight = torch.cat([layer.weight for layer in layers]) if layers[1:] else layers[0].weight
    bias = torch.cat([layer.bias for layer in layers])
    return Int8Linear(weight, bias, EXACT_CHANNELS, portable=True, typical_rows=PACK_TOKENS).of_each


class Distances(NamedTuple):
    used: slice  # the rows of the model's table of distances that a text needs
    between: Tensor  # (token, token), counted from the first of those rows


class Layer:
    @torch.no_grad()
    def __init__(self, layer: Any, distances: Tensor) -> None:
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.project = _side_by_side(attention.query_proj, attention.key_proj, attention.value_proj)
        self.mix = _side_by_side(layer.attention.output.dense)
        self.widen = _side_by_side(layer.intermediate.dense)
        self.narrow = _side_by_side(layer.output.dense)
        self.activation = layer.intermediate.intermediate_act_fn
        self.norms = layer.attention.output.LayerNorm.float(), layer.output.LayerNorm.float()
        self.distance_queries, self.distance_keys = (
            self._by_head(linear(distances, way.weight.float(), way.bias.float())).contiguous().mT
            for way in (attention.query_proj, attention.key_proj)
        )

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(1, (self.heads, -1)).transpose(0, 1)

    def _attend(self, projected: Tensor, distances: Distances) -> Tensor:
        query, key, value = map(self._by_head, projected.chunk(3, 1))
        used, between = distances.used, distances.between.expand(self.heads, -1, -1)
        scores = (query @ self.distance_keys[..., used]).gather(2, between)
        scores += (key @ self.distance_queries[..., used]).gather(2, between.mT).mT
        scale = (3 * query.size(2)) ** -0.5
        attended = scores.baddbmm_(query, key.mT, beta=scale, alpha=scale).softmax(2) @ value
        return attended.transpose(0, 1).flatten(1)

    def __call__(
        self, texts: list[Tensor], distances: list[Distances], kept: int | None
    ) -> list[Tensor]:
        attended = map(self._attend, self.project(texts), distances)
        mixed = self.mix(states[:kept] for states in attended)
        texts = [self.norms[0](new.add_(old[:kept])) for old, new in zip(texts, mixed, strict=True)]
        fed = self.narrow(map(self.activation, self.widen(texts)))
        return [self.norms[1](new.add_(old)) for old, new in zip(texts, fed, strict=True)]


class Int8Deberta:
    @torch.no_grad()
    def __init__(self, model: Any, depths: Sequence[int]) -> None:
        self.depths = depths
        encoder = model.deberta.encoder
        layers, encoder.layer = encoder.layer, nn.ModuleList()
        # The vocabulary stays as it was stored, so only the rows that are used are ever read.
        embeddings = model.deberta.embeddings
        self.vocabulary, embeddings.word_embeddings = embeddings.word_embeddings, None
        self.model = model.float().eval()
        distances = encoder.get_rel_embedding()
        self.layers = in_threads(partial(Layer, distances=distances), layers)
        self.distance = distance_rows(encoder, model.config.max_position_embeddings)

    def run(self, texts: Sequence[list[int]]) -> list[tuple[Tensor, Tensor]]:
        """Give each text's logits, and its states at `depths` as (token, depth, width)."""
        threads = torch.get_num_threads()
        count = min(threads * ceil(sum(map(len, texts)) / threads / PACK_TOKENS), len(texts))
        packs = in_threads(self._run, [texts[first::count] for first in range(count)])
        return [packs[index % count][index // count] for index in range(len(texts))]

    @torch.inference_mode()
    def _run(self, pack: Sequence[list[int]]) -> list[tuple[Tensor, Tensor]]:
        texts = list(map(self._embed, pack))
        distances = [self._distances(len(tokens)) for tokens in pack]
        inputs = []
        for layer in self.layers:
            inputs.append(texts)
            kept = 1 if layer is self.layers[-1] else None  # the classifier reads the first token
            texts = layer(texts, distances, kept)
        logits = [self.model.classifier(self.model.pooler(states[None]))[0] for states in texts]
        wanted = zip(*(inputs[depth] for depth in self.depths), strict=True)
        return list(zip(logits, (torch.stack(states, 1) for states in wanted), strict=True))

    def _embed(self, tokens: list[int]) -> Tensor:
        words = self.vocabulary(torch.tensor([tokens])).float()
        return self.model.deberta.embeddings(inputs_embeds=words)[0]

    def _distances(self, length: int) -> Distances:
        between = self.distance[:length, :length]
        used = slice(int(between.min()), int(between.max()) + 1)
        return Distances(used, between - used.start)
