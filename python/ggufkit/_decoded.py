"""Products by PyTorch, of weights that the library decodes. Nothing here waits for a GPU."""

import torch

from . import _queue

BAND_ROWS = 16

_CPU: dict[str, object] = dict(getattr(torch.cpu, "get_capabilities", dict)())
_CPU_HAS_BF16 = bool(_CPU.get("avx512_bf16") or _CPU.get("amx_bf16"))


def is_faster(X: torch.Tensor, type_id: int) -> bool:
    """Many vectors repay decoding, where PyTorch has 16-bit arithmetic that the library's kernel lacks."""
    vectors = X.shape[:-1].numel()
    if X.is_cuda:
        return vectors >= 256 and X.dtype != torch.float32 and not _queue.format_of(type_id).is_tiled
    return vectors >= 64 and X.dtype == torch.bfloat16 and _CPU_HAS_BF16


def linear(X: torch.Tensor, W: torch.Tensor, type_id: int, bias: torch.Tensor | None) -> torch.Tensor:
    """Only a slab of whole bands is decoded at a time. A CPU's is small enough to stay in its cache."""
    rows = max((1 << 26 if X.is_cuda else 1 << 22) // X.shape[-1] // BAND_ROWS, 1) * BAND_ROWS
    vectors, out = X.reshape(-1, X.shape[-1]), X.new_empty(X.shape[:-1].numel(), len(W))
    for slab in (slice(first, first + rows) for first in range(0, len(W), rows)):
        weights = _queue.decode(W[slab], type_id, X.dtype)
        out[:, slab] = torch.nn.functional.linear(vectors, weights, None if bias is None else bias[slab])
    return out.view(*X.shape[:-1], -1)
