"""The layers and the weight loading that SONAR's encoder and decoder share."""

import math
import mmap
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.codecs.sonar.checkpoint import native_tensors
from roundtrip_audit.codecs.sonar.tokenizer import ENCODER_POSITIONS
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.int8 import Int8Linear, has_onednn

TYPICAL_ROWS = 128
LAYERS_A_READING = 8
FIRST_POSITION = 2  # fairseq counted positions from its padding index plus one

Array = np.ndarray[Any, Any]


def upload(device: torch.device, *indices: Array) -> tuple[Tensor, ...]:
    """Copy flat arrays of indices to the device in one transfer."""
    joined = torch.from_numpy(np.concatenate(indices, dtype=np.int64))
    return joined.to(device).split(list(map(len, indices)))


class Linear:
    """A linear layer, packed on x86 CPUs for oneDNN, whose kernels beat MKL's up to 3 times."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        self.bias, self.dtype = bias, weight.dtype
        self.packed = has_onednn(weight.device) and (
            self.dtype == torch.float32
            or (self.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
        )
        pack = torch.ops.mkldnn._reorder_linear_weight if self.packed else None
        self.weight = pack(weight, TYPICAL_ROWS) if pack else weight

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.dtype)
        if self.packed:
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return F.linear(x, self.weight, self.bias)

    def after_relu(self, x: Tensor) -> Tensor:
        return self(x.relu_())


def between_layers(dtype: torch.dtype) -> torch.dtype:
    """The dtype of the activations, given the dtype of the weights."""
    return torch.float32 if dtype == torch.int8 else dtype


def lazy_zeros(size: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A tensor of zeros. On a CPU, only the pages that are written to take memory."""
    if device.type != "cpu":
        return torch.zeros(size, dtype=dtype, device=device)
    pages = mmap.mmap(-1, math.prod(size) * dtype.itemsize, mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with suppress(OSError):  # a kernel without huge pages refuses the advice
            pages.madvise(mmap.MADV_NOHUGEPAGE)
    return torch.frombuffer(pages, dtype=dtype).view(size)


class Weights:
    """A memory-mapped checkpoint. Its pages are freed once it and its tensors are dropped."""

    def __init__(self, path: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.path, self.device, self.dtype = path, device, dtype
        self.tensors = native_tensors(path)

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise AuditError(f"{self.path} has no tensor {name}")
        return self.tensors[name]

    def linear(self, *names: str, dtype: torch.dtype | None = None) -> Linear | Int8Linear:
        """Load the named linear layer, or fuse several that share an input into a wider one."""
        dtype = dtype or self.dtype
        weights = [self[f"{name}.weight"] for name in names]
        weight = torch.cat(weights) if weights[1:] else weights[0]
        bias = torch.cat([self[f"{name}.bias"] for name in names])
        if dtype == torch.int8:
            return Int8Linear(weight, bias)
        return Linear(weight.to(self.device, dtype), bias.to(self.device, dtype))

    def norm(self, name: str) -> Callable[[Tensor], Tensor]:
        stored = self[f"{name}.weight"], self[f"{name}.bias"]
        weight, bias = (each.to(self.device, copy=True).float() for each in stored)
        return lambda x: F.layer_norm(x, weight.shape, weight, bias)


def by_layer(
    path: Path, device: torch.device, dtype: torch.dtype, layers: int
) -> Iterator[Weights]:
    """Yield the checkpoint for each layer, mapping the file afresh every few layers.

    With one mapping, the file and its packed copy would both be resident. With one a layer, parsing
    the file's index would take as long as the packing.
    """
    for layer in range(layers):
        if layer % LAYERS_A_READING == 0:
            weights = Weights(path, device, dtype)
        yield weights


class Block:
    """A pre-norm layer's self-attention and feed-forward weights. The residual stays in fp32."""

    def __init__(self, weights: Weights, name: str) -> None:
        self.attention_norm = weights.norm(f"{name}.self_attn_layer_norm")
        self.qkv = weights.linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self.attention_output = weights.linear(f"{name}.self_attn.output_proj")
        self.ffn_norm = weights.norm(f"{name}.ffn_layer_norm")
        self.inner = weights.linear(f"{name}.ffn.inner_proj")
        self.output = weights.linear(f"{name}.ffn.output_proj")

    def feed_forward(self, x: Tensor) -> Tensor:
        return x.add_(self.output.after_relu(self.inner(self.ffn_norm(x))))


class Embedding:
    def __init__(self, table: Tensor, device: torch.device) -> None:
        self.table, self.device = table, device  # of a mapped table, only the rows used are read
        half = table.shape[1] // 2
        frequencies = torch.exp(torch.arange(half) * -math.log(10_000) / (half - 1))
        angles = torch.outer(torch.arange(ENCODER_POSITIONS) + FIRST_POSITION, frequencies)
        self.positions = torch.cat([angles.sin(), angles.cos()], dim=1).to(device)

    def __call__(self, tokens: Tensor, positions: Tensor) -> Tensor:
        """Embed `tokens`, which are on the table's device, at `positions`, on the model's."""
        scaled = self.table[tokens].to(self.device, torch.float32) * math.sqrt(self.table.shape[1])
        return scaled.add_(self.positions[positions])
