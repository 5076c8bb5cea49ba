"""A linear layer in floating point. Such products are most of the engine's time."""

import torch
import torch.nn.functional as F
from torch import Tensor

from roundtrip_audit.models.int8 import has_onednn

TYPICAL_ROWS = 128


class Linear:
    """A layer that on x86 CPUs is packed for oneDNN, whose kernels beat MKL's by up to 3 times."""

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
