"""The output projection from states to logits, which holds a third of the decoder's weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from roundtrip_audit.codecs.sonar.native.layers import Linear, between_layers, lazy_zeros
from roundtrip_audit.models.int8 import Int8Linear, Rounded

CHUNK = 4_096  # tokens, so that a chunk's logits stay in the processor's cache
CHUNKS_A_READING = 32
RESCORED, BLOCK = 64, 64  # tokens


class Projection:
    def __init__(
        self, table: Callable[[], Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        """`table` maps the file afresh, so that it and the copy are never both in memory."""
        self.device, self.dtype, self.size = device, between_layers(dtype), len(table())
        self.chunk = CHUNK if device.type == "cpu" else self.size
        self._logits = torch.empty(0)
        step = CHUNKS_A_READING * self.chunk
        parts = (table()[start:][:step].split(self.chunk) for start in range(0, self.size, step))
        self.layers = [self._layer(rows) for part in parts for rows in part]

    def _layer(self, rows: Tensor) -> Linear | Int8Linear:
        return Linear(rows.to(self.device, self.dtype), None)

    def __call__(self, states: Tensor) -> Tensor:
        """The (tokens, vocabulary) logits, in a reused buffer that the next call overwrites."""
        if len(self.layers) == 1:
            return self.layers[0](states)
        logits, states = self._room(len(states), self.size), states.to(self.dtype)
        for part, layer in zip(logits.split(self.chunk, dim=1), self.layers, strict=True):
            part.copy_(layer(states))
        return logits

    def _room(self, rows: int, columns: int) -> Tensor:
        if rows > len(self._logits):
            self._logits = lazy_zeros((2 * rows, columns), self.dtype, self.device)
        return self._logits[:rows]


class ScreenedProjection(Projection):
    """An output projection for x86 CPUs, with all logits in int8 and the best few in fp32."""

    def __init__(self, table: Callable[[], Tensor], device: torch.device) -> None:
        super().__init__(table, device, torch.int8)
        self.table = table()  # stays mapped, so only the rows that are rescored are read

    def _layer(self, rows: Tensor) -> Int8Linear:
        return Int8Linear(rows, None)

    def __call__(self, states: Tensor) -> Tensor:
        padded, rounded = self._room(len(states), -(-self.size // BLOCK) * BLOCK), Rounded(states)
        logits = padded[:, : self.size]
        padded[:, self.size :] = -torch.inf
        for part, layer in zip(logits.split(self.chunk, dim=1), self.layers, strict=True):
            layer.of(rounded, out=part)  # type: ignore[union-attr]
        best = _best(padded.unflatten(1, (-1, BLOCK)), min(RESCORED, self.size))
        exact = [
            self.table.index_select(0, tokens).float() @ state
            for tokens, state in zip(best, states, strict=True)
        ]
        return logits.scatter_(1, best, torch.stack(exact))


def _best(blocks: Tensor, count: int) -> Tensor:
    """Each row's `count` best tokens. Searching only its best blocks is far quicker than `topk`."""
    chosen = blocks.amax(2).topk(min(count, blocks.shape[1])).indices  # (tokens, blocks)
    within = blocks[torch.arange(len(blocks))[:, None], chosen].flatten(1).topk(count).indices
    return chosen.gather(1, within // BLOCK) * BLOCK + within % BLOCK
