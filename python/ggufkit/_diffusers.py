"""diffusers' GGUF layers on ggufkit's kernels."""

from typing import Any

import torch
from diffusers.quantizers.gguf.utils import UNQUANTIZED_TYPES, GGUFLinear

from . import ops

# GGUFLinear.forward picks one of these. It cannot be replaced itself, since hooks for offloading keep it.
_THEIRS = {name: getattr(GGUFLinear, name) for name in ("forward_native", "forward_cuda")}


def _forward(self: Any, inputs: torch.Tensor) -> torch.Tensor:
    kind = getattr(self.weight, "quant_type", None)
    if kind is None or kind in UNQUANTIZED_TYPES or inputs.device.type not in ("cpu", "cuda"):
        return _THEIRS["forward_native"](self, inputs)
    dtype = self.compute_dtype or inputs.dtype
    bias = None if self.bias is None else self.bias.to(dtype)
    return ops.linear(inputs.to(dtype), self.weight.as_tensor().contiguous(), int(kind), bias)


def patch_diffusers(enable: bool = True) -> None:
    """Applies to every GGUF layer of diffusers in this process, whether or not it is loaded yet."""
    for name, theirs in _THEIRS.items():
        setattr(GGUFLinear, name, _forward if enable else theirs)
