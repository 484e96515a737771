"""diffusers' GGUF layers on ggufkit's kernels."""

from typing import Any

import torch
from diffusers.quantizers.gguf.utils import UNQUANTIZED_TYPES, GGUFLinear

from . import ops

_their_forward = GGUFLinear.forward


def _forward(self: Any, inputs: torch.Tensor) -> torch.Tensor:
    kind = getattr(self.weight, "quant_type", None)
    if kind is None or kind in UNQUANTIZED_TYPES or inputs.device.type not in ("cpu", "cuda"):
        return _their_forward(self, inputs)
    dtype = self.compute_dtype or inputs.dtype
    bias = None if self.bias is None else self.bias.to(dtype)
    return ops.linear(inputs.to(dtype), self.weight.as_tensor().contiguous(), int(kind), bias)


def patch_diffusers(enable: bool = True) -> None:
    """Applies to every GGUF layer of diffusers in this process, whether or not it is loaded yet."""
    GGUFLinear.forward = _forward if enable else _their_forward
