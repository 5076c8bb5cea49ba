"""A linear layer in 8-bit arithmetic, for x86 CPUs.

Each row of an input is rounded on a scale of its own, and products of integers are exact. So rows
affect each other only through the choice of exact channels, which `of_each` makes for each input.
"""

import platform
from collections.abc import Iterable, Iterator
from math import gcd

import torch
from torch import Tensor, nn

IN_CACHE = 1 << 17  # values of a weight that are rounded at a time
ROTATED = 64  # channels that are mixed with each other
TINY = 1e-30  # so that a row of zeros has a scale
# Adding this to a float32 rounds it to an integer, which is left in the lowest byte.
WHOLE = 1.5 * 2**23


def has_onednn(device: torch.device) -> bool:
    x86 = platform.machine() in ("x86_64", "AMD64")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


class Rounded:
    """A (rows, channels) input quantised to 8 bits, but for its `exact_channels` largest ones."""

    def __init__(self, x: Tensor, exact_channels: int = 0, relu: bool = False) -> None:
        """With `relu`, all 256 levels go to the positive values, and `x` is overwritten."""
        self.zero, steps = (0, 255) if relu else (128, 127)
        sizes = x.relu_() if relu else x.abs()
        if exact_channels:
            self.channels = sizes.amax(0).topk(exact_channels).indices
            self.exact = x.index_select(1, self.channels)
            sizes.index_fill_(1, self.channels, 0)
        self.scales = sizes.amax(1, keepdim=True).clamp_(min=TINY).div_(steps)
        scaled = torch.div(x, self.scales, out=sizes)
        if exact_channels:
            scaled.index_fill_(1, self.channels, 0)
        self.levels = scaled.add_(WHOLE + self.zero).view(torch.int32).to(torch.uint8)


class Int8Linear:
    """A quantised nn.Linear, built from its weight and bias, with inputs and outputs in fp32.

    In some models a few channels dwarf the rest, and `exact_channels` keeps that many unrounded.
    With `portable`, weights take 7 bits on every CPU, so that all give the same results.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        exact_channels: int = 0,
        portable: bool = False,
        typical_rows: int = 128,
    ) -> None:
        # Without VNNI, two products are added in 16 bits, which 8-bit weights would overflow.
        steps = 127 if torch.cpu._is_vnni_supported() and not portable else 63
        weight, (outputs, inputs) = weight.detach(), weight.shape
        self.bias = None if bias is None else bias.detach().float()
        self.scales, self.zeros = torch.empty(outputs), torch.zeros(outputs, dtype=torch.long)
        self.exact_channels = exact_channels
        self.columns = torch.empty(inputs, outputs, dtype=torch.half) if exact_channels else None
        levels, block = torch.empty(weight.shape, dtype=torch.int8), max(IN_CACHE // inputs, 1)
        for rows in (slice(start, start + block) for start in range(0, outputs, block)):
            values = weight[rows].float()
            self.scales[rows] = values.abs().amax(1).clamp_(min=TINY) / steps
            levels[rows] = (values / self.scales[rows, None]).round_()
            if self.columns is not None:
                self.columns[:, rows] = weight[rows].T
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [typical_rows, inputs])

    def __call__(self, x: Tensor) -> Tensor:
        return self.of(Rounded(x, self.exact_channels))

    def after_relu(self, x: Tensor) -> Tensor:
        """The layer's output for relu(x). It overwrites `x`."""
        return self.of(Rounded(x, self.exact_channels, relu=True))

    def of(self, x: Rounded, out: Tensor | None = None) -> Tensor:
        """The layer's output for an input that is already quantised, as when layers share it."""
        return self._rescaled(self._product(x.levels, x.zero), x, out)

    def of_each(self, inputs: Iterable[Tensor]) -> Iterator[Tensor]:
        """Yield each input's output from one matrix product, lazily, to use the CPU's cache."""
        rounded = [Rounded(x, self.exact_channels) for x in inputs]
        products = self._product(torch.cat([x.levels for x in rounded]), rounded[0].zero)
        yield from map(self._rescaled, products.split([len(x.levels) for x in rounded]), rounded)

    def _product(self, levels: Tensor, zero: int) -> Tensor:
        weight, fp32 = (self.packed, self.scales, self.zeros, None), (1.0, 0, torch.float32)
        return torch.ops.onednn.qlinear_pointwise(levels, 1.0, zero, *weight, *fp32, "none", [], "")

    def _rescaled(self, product: Tensor, x: Rounded, out: Tensor | None = None) -> Tensor:
        out = product if out is None else out
        if self.bias is None:
            torch.mul(product, x.scales, out=out)
        else:
            torch.addcmul(self.bias, product, x.scales, out=out)
        if self.columns is not None:
            out.addmm_(x.exact, self.columns.index_select(0, x.channels).float())
        return out


class RotatedLinear(nn.Module):
    """An int8 nn.Linear for a model that is too large to keep its outlier channels unquantised.

    Inputs and weights are rotated by one Hadamard matrix, which leaves their product as it was and
    spreads a large channel over its neighbours, as in QuaRot (Ashkboos et al. 2024).
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.rotation = torch.ones(1, 1)
        while len(self.rotation) < gcd(layer.in_features, ROTATED):
            self.rotation = torch.kron(torch.tensor([[1, 1], [1, -1]]) / 2**0.5, self.rotation)
        self.product = Int8Linear(self._turned(layer.weight.detach().float()), layer.bias)

    def _turned(self, x: Tensor) -> Tensor:
        return (x.reshape(-1, len(self.rotation)) @ self.rotation).view(-1, x.size(-1))

    def forward(self, x: Tensor) -> Tensor:
        return self.product(self._turned(x)).view(*x.shape[:-1], -1)
