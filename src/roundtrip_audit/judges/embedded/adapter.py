"""An adapter: a retrained copy of DeBERTa's last layer, which gives the log-odds of an error."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, einsum, nn

from roundtrip_audit.models.deberta import distance_rows
from roundtrip_audit.records import Reading

RANK = 16


class LowRank(nn.Module):
    """A frozen linear layer and a small correction to it, as in LoRA (Hu et al. 2021)."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, RANK, bias=False)
        self.up = nn.Parameter(torch.zeros(RANK, frozen.out_features))

    def forward(self, x: Tensor) -> Tensor:
        return self.frozen(x) + self.down(x) @ self.up


class Adapter(nn.Module):
    """A LoRA copy of the last layer, run on the [CLS] token alone. Made by training/heads.py."""

    distance_keys: Tensor
    from_distances: Tensor

    def __init__(self, model: Any) -> None:
        """Copy the last layer and the pooler of a classifier, which is left unchanged."""
        super().__init__()
        uncopied = {id(layer): nn.Identity() for layer in model.deberta.encoder.layer[:-1]}
        encoder, pooler = (
            deepcopy(part, uncopied).requires_grad_(False).eval().double()
            for part in (model.deberta.encoder, model.pooler)
        )
        self.layer, self.pooler = encoder.layer[-1], pooler
        attention = self.layer.attention.self
        self.by_head = attention.num_attention_heads, -1
        rows = distance_rows(encoder, model.config.max_position_embeddings)[0]
        distances = encoder.get_rel_embedding()[rows]  # (token, width), seen from the first token
        queries, keys = (
            way(distances).unflatten(1, self.by_head)
            for way in (attention.query_proj, attention.key_proj)
        )
        self.register_buffer("distance_keys", keys)
        self.register_buffer("from_distances", self._times_keys(queries))

        attention.query_proj = LowRank(attention.query_proj)
        for part in (self.layer.attention.output, self.layer.intermediate, self.layer.output):
            part.dense = LowRank(part.dense)
        self.doubt = nn.Linear(self.pooler.output_dim, 1)

    @classmethod
    def load(cls, model: Any, path: Path) -> Self:
        adapter = cls(model).double()  # so that the number of threads moves no score
        adapter.load_state_dict(adapter.state_dict() | load_file(path))
        return adapter

    @torch.inference_mode()
    def adapted(self, readings: list[Reading]) -> list[Reading]:
        doubts = zip(readings, self(readings).tolist(), strict=True)
        return [replace(reading, adapted_doubt=doubt) for reading, doubt in doubts]

    def forward(self, readings: list[Reading]) -> Tensor:
        """Give each reading's log-odds of an error."""
        attention = self.layer.attention.self
        inputs = [reading.states[:, -1] for reading in readings]
        states = nn.utils.rnn.pad_sequence(inputs, True).to(self.distance_keys)
        tokens, first = states.size(1), states[:, 0]
        # r: reading, t: token, h: head, d: a head's width, w: the model's width
        query = attention.query_proj(first).unflatten(1, self.by_head)
        scores = self._times_keys(query) @ states.mT
        scores = scores + einsum("rhd,thd->rht", query, self.distance_keys[:tokens])
        scores = scores + einsum("rtw,thw->rht", states, self.from_distances[:tokens])
        scores = scores.masked_fill(~states.any(2)[:, None], -torch.inf)
        mean = (scores / (3 * query.size(2)) ** 0.5).softmax(2) @ states
        values = attention.value_proj.weight.unflatten(0, self.by_head)
        attended = einsum("rhw,hdw->rhd", mean, values).flatten(1) + attention.value_proj.bias
        mixed = self.layer.attention.output(attended, first)
        last = self.layer.output(self.layer.intermediate(mixed), mixed)
        return self.doubt(self.pooler(last[:, None]))[:, 0]

    def _times_keys(self, queries: Tensor) -> Tensor:
        """Fold the key projection into the queries, so that no token's key has to be computed.

        The keys' bias is left out, in training too.
        """
        keys = self.layer.attention.self.key_proj.weight.unflatten(0, self.by_head)
        return einsum("rhd,hdw->rhw", queries, keys)
