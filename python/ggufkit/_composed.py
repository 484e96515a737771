"""What the library has no kernel for, made of decoding and F32 products. Nothing here waits for a GPU."""

import torch

from . import _queue

BAND_ROWS = 16

_CPU: dict[str, object] = dict(getattr(torch.cpu, "get_capabilities", dict)())
_CPU_HAS_BF16 = bool(_CPU.get("avx512_bf16") or _CPU.get("amx_bf16"))


def is_faster_decoded(X: torch.Tensor, type_id: int) -> bool:
    """Many vectors repay decoding, where PyTorch has 16-bit arithmetic that the library's kernel lacks."""
    vectors = X.shape[:-1].numel()
    if X.is_cuda:
        return vectors >= 256 and X.dtype != torch.float32 and not _queue.format_of(type_id).is_tiled
    return vectors >= 64 and X.dtype == torch.bfloat16 and _CPU_HAS_BF16


def decoded_linear(X: torch.Tensor, W: torch.Tensor, type_id: int, bias: torch.Tensor | None) -> torch.Tensor:
    """Only a slab of whole bands is decoded at a time. A CPU's is small enough to stay in its cache."""
    rows = max((1 << 26 if X.is_cuda else 1 << 22) // X.shape[-1] // BAND_ROWS, 1) * BAND_ROWS
    vectors, out = X.reshape(-1, X.shape[-1]), X.new_empty(X.shape[:-1].numel(), len(W))
    for slab in (slice(first, first + rows) for first in range(0, len(W), rows)):
        weights = _queue.decode(W[slab], type_id, X.dtype)
        out[:, slab] = torch.nn.functional.linear(vectors, weights, None if bias is None else bias[slab])
    return out.view(*X.shape[:-1], -1)


def linear(
    X: torch.Tensor, W: torch.Tensor, type_id: int, bias: torch.Tensor | None, dtype: torch.dtype, kernel: int
) -> torch.Tensor:
    out = _queue.linear(X, W, type_id, None, torch.float32, kernel)
    return (out if bias is None else out + bias).to(dtype)


def experts(
    X: torch.Tensor, W: torch.Tensor, type_id: int, ids: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    """A few choices get copies of their experts. Otherwise every expert takes every vector."""
    known = ids.clamp(0, len(W) - 1)
    if ids.numel() <= len(W):
        vectors = X.repeat_interleave(ids.shape[1], 0)[:, None]
        out = _queue.linear(vectors, W[known.flatten()], type_id, None, torch.float32).view(*ids.shape, -1)
    else:
        out = X.new_zeros((*ids.shape, W.shape[1]), dtype=torch.float32)
        for expert, matrix in enumerate(W):
            product = _queue.linear(X, matrix, type_id, None, torch.float32)
            out = torch.where((ids == expert)[..., None], product[:, None], out)
    if bias is not None:
        out += bias[known]
    return out.masked_fill_((ids != known)[..., None], 0).to(X.dtype)


def lookup(ids: torch.Tensor, W: torch.Tensor, type_id: int, dtype: torch.dtype) -> torch.Tensor:
    """Tiles are decoded a whole band at a time, and their last band may be shorter."""
    flat = ids.flatten().clamp(0, len(W) - 1)
    height = BAND_ROWS if _queue.format_of(type_id).is_tiled else 1
    whole = len(W) // height * height
    if whole:
        bands = W[:whole].view(-1, height, W.shape[1])[flat.clamp(max=whole - 1) // height]
        decoded = _queue.decode(bands.flatten(0, 1), type_id, dtype)
        out = decoded[torch.arange(len(flat), device=W.device) * height + flat % height]
    if whole < len(W):
        last = _queue.decode(W[whole:], type_id, dtype)[(flat - whole).clamp(min=0)]
        out = torch.where((flat < whole)[:, None], out, last) if whole else last
    return out.masked_fill_((ids.flatten() != flat)[:, None], 0).view(*ids.shape, -1)
