"""PyTorch operators on quantized matrices. ggufkit-python(7) describes them.

W holds bytes, with a row's along its last axis, and TYPE is its type id as a GGUF file has it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import _decoded, _queue
from ._library import TILED_IDS

__all__ = [
    "decode",
    "embedding",
    "encode",
    "experts",
    "ggml_dequantize",
    "ggml_moe_a8_vec",
    "ggml_mul_mat_a8",
    "ggml_mul_mat_vec",
    "ggml_mul_mat_vec_a8",
    "linear",
    "repack",
]

# The library takes such counts in 32 bits, and ctypes would cut off the rest.
_MOST_COUNT = 2**31 - 1


def _cols(W: Tensor, type: int, *ranks: int) -> int:
    """Checks the weights, and returns the length of their rows."""
    form = _queue.format_of(type)
    if W.dtype != torch.uint8:
        raise TypeError(f"the weights must be torch.uint8, not {W.dtype}")
    if W.ndim not in ranks:
        raise ValueError(f"the weights must have {' or '.join(map(str, ranks))} axes, not {W.ndim}")
    if not W.is_contiguous():
        raise ValueError(f"the weights must be contiguous, but their strides are {W.stride()}")
    cols = form.cols(W.shape[-1])
    if cols <= 0 or form.row_bytes(cols) != W.shape[-1]:
        raise ValueError(f"a row of {W.shape[-1]} bytes is not whole blocks of {form.name}")
    return cols


def _check_dtype(dtype: torch.dtype) -> None:
    if dtype not in _queue.TYPE_NAMES:
        raise TypeError(f"values must be float32, float16 or bfloat16, not {dtype}")


def _check_beside(W: Tensor, name: str, tensor: Tensor) -> None:
    if tensor.device != W.device:
        raise ValueError(f"the weights are on {W.device}, but the {name} on {tensor.device}")


def _check_product(X: Tensor, W: Tensor, type: int, bias: Tensor | None, rank: int) -> None:
    cols = _cols(W, type, rank)
    _check_dtype(X.dtype)
    _check_beside(W, "activations", X)
    if not X.ndim or X.shape[-1] != cols:
        raise ValueError(
            f"the weights have {cols} columns, but the activations have the shape {list(X.shape)}"
        )
    if bias is not None:
        _check_beside(W, "bias", bias)
        if bias.dtype != X.dtype:
            raise TypeError(f"the activations are {X.dtype}, but the bias is {bias.dtype}")
        if bias.shape != W.shape[:-1]:
            raise ValueError(f"the bias must have the shape {list(W.shape[:-1])}, not {list(bias.shape)}")


def _check_ids(W: Tensor, ids: Tensor) -> None:
    _check_beside(W, "ids", ids)
    if ids.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"ids must be int32 or int64, not {ids.dtype}")


def _check_count(count: int) -> None:
    if count > _MOST_COUNT:
        raise ValueError(f"{count} vectors or ids are too many for one call")


# Each operator has a function that checks its arguments and gives the shape and the type of its result,
# and one that computes a result that is not empty.
Result = tuple[tuple[int, ...], torch.dtype]


def _decode_result(W: Tensor, type: int, dtype: torch.dtype) -> Result:
    _check_dtype(dtype)
    return (*W.shape[:-1], _cols(W, type, 2, 3)), dtype


def _linear_result(
    X: Tensor, W: Tensor, type: int, bias: Tensor | None = None, exact: bool = False
) -> Result:
    _check_product(X, W, type, bias, 2)
    return (*X.shape[:-1], W.shape[0]), X.dtype


def _linear(X: Tensor, W: Tensor, type: int, bias: Tensor | None = None, exact: bool = False) -> Tensor:
    _check_count(X.numel() // X.shape[-1])
    if not exact and _decoded.is_faster(X, type):
        return _decoded.linear(X, W, type, bias)
    unrounded = _queue.KERNEL_TILE_FMA if type >= TILED_IDS else _queue.KERNEL_DMMV
    return _queue.linear(X, W, type, bias, unrounded if exact else _queue.KERNEL_AUTO)


def _experts_result(X: Tensor, W: Tensor, type: int, ids: Tensor, bias: Tensor | None = None) -> Result:
    _check_product(X, W, type, bias, 3)
    _check_ids(W, ids)
    if X.ndim != 2 or ids.ndim != 2 or ids.shape[0] != X.shape[0]:
        raise ValueError(
            f"activations {list(X.shape)} and ids {list(ids.shape)} must have a row for each token"
        )
    return (*ids.shape, W.shape[1]), X.dtype


def _experts(X: Tensor, W: Tensor, type: int, ids: Tensor, bias: Tensor | None = None) -> Tensor:
    _check_count(ids.numel())
    return _queue.experts(X, W, type, ids, bias)


def _embedding_result(ids: Tensor, W: Tensor, type: int, dtype: torch.dtype) -> Result:
    _check_ids(W, ids)
    _check_dtype(dtype)
    return (*ids.shape, _cols(W, type, 2)), dtype


def _embedding(ids: Tensor, W: Tensor, type: int, dtype: torch.dtype) -> Tensor:
    _check_count(ids.numel())
    return _queue.lookup(ids, W, type, dtype)


_LIBRARY = torch.library.Library("ggufkit", "DEF")


def _register(schema: str, result: Callable[..., Result], compute: Callable[..., Tensor]) -> None:
    def fake(*arguments: Any) -> Any:
        shape, dtype = result(*arguments)
        return arguments[0].new_empty(shape, dtype=dtype)

    def real(*arguments: Any) -> Any:
        return fake(*arguments) if 0 in result(*arguments)[0] else compute(*arguments)

    name = _LIBRARY.define(schema)
    for device in "CPU", "CUDA":
        _LIBRARY.impl(name, real, device)
    torch.library.register_fake(f"ggufkit::{name}", fake, lib=_LIBRARY)


_register("decode(Tensor W, int type, ScalarType dtype) -> Tensor", _decode_result, _queue.decode)
_register(
    "linear(Tensor X, Tensor W, int type, Tensor? bias=None, bool exact=False) -> Tensor",
    _linear_result,
    _linear,
)
_register(
    "experts(Tensor X, Tensor W, int type, Tensor ids, Tensor? bias=None) -> Tensor",
    _experts_result,
    _experts,
)
_register(
    "embedding(Tensor ids, Tensor W, int type, ScalarType dtype) -> Tensor", _embedding_result, _embedding
)


def _save_linear(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, W, ctx.type, bias, _ = inputs
    ctx.has_bias = bias is not None
    ctx.save_for_backward(W)


def _linear_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    of_bias = gradient.reshape(-1, gradient.shape[-1]).sum(0) if ctx.has_bias else None
    return gradient @ decode(ctx.saved_tensors[0], ctx.type, gradient.dtype), None, None, of_bias, None


def _save_experts(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, W, ctx.type, ids, bias = inputs
    ctx.has_bias = bias is not None
    ctx.save_for_backward(W, ids)


def _experts_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    W, ids = ctx.saved_tensors
    of_X, of_bias = 0, []
    for expert in range(W.shape[0]):
        own = (gradient * (ids == expert)[..., None]).sum(1)
        of_X = of_X + own @ decode(W[expert], ctx.type, gradient.dtype)
        of_bias.append(own.sum(0))
    return of_X, None, None, None, torch.stack(of_bias) if ctx.has_bias else None


torch.library.register_autograd(
    "ggufkit::linear", _linear_gradients, setup_context=_save_linear, lib=_LIBRARY
)
torch.library.register_autograd(
    "ggufkit::experts", _experts_gradients, setup_context=_save_experts, lib=_LIBRARY
)


def decode(W: Tensor, type: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """The weights of a matrix, or of a stack of them."""
    return torch.ops.ggufkit.decode.default(W, type, dtype)


def linear(X: Tensor, W: Tensor, type: int, bias: Tensor | None = None) -> Tensor:
    """As torch.nn.functional.linear."""
    return torch.ops.ggufkit.linear.default(X, W, type, bias)


def experts(X: Tensor, W: Tensor, type: int, ids: Tensor, bias: Tensor | None = None) -> Tensor:
    """[tokens, top_k, rows], from X [tokens, cols] and ids [tokens, top_k]. An unknown id gives zeros."""
    return torch.ops.ggufkit.experts.default(X, W, type, ids, bias)


def embedding(ids: Tensor, W: Tensor, type: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """As torch.nn.functional.embedding."""
    return torch.ops.ggufkit.embedding.default(ids, W, type, dtype)


def encode(values: Tensor, type: int) -> Tensor:
    """Quantizes a matrix, or a stack of them. It waits for the result."""
    form = _queue.format_of(type)
    _check_dtype(values.dtype)
    _check_device(values)
    if values.ndim not in (2, 3) or values.shape[-1] % form.block_weights:
        raise ValueError(
            f"{list(values.shape)} is not a matrix or a stack with rows of whole {form.name} blocks"
        )
    return _queue.encode(values, type)


def repack(W: Tensor, type: int, tiles: bool = True) -> tuple[Tensor, int]:
    """The same weights in tiles, or in the GGUF layout, and their new type id. W itself may be returned."""
    _cols(W, type, 2, 3)
    _check_device(W)
    wanted = type % TILED_IDS + tiles * TILED_IDS
    return W if wanted == type else _queue.repack(W, type, tiles), wanted


def _check_device(tensor: Tensor) -> None:
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"a tensor must be on the CPU or a CUDA device, not on {tensor.device}")


# vLLM's operators are compositions of those above.


def _check_rows(W: Tensor, row: int) -> None:
    if W.ndim < 2 or W.shape[-2] != row:
        raise ValueError(f"row is {row}, but the weights have the shape {list(W.shape)}")


def _ggml_dequantize(W: Tensor, type: int, m: int, n: int, dtype: torch.dtype | None = None) -> Tensor:
    """vLLM's embeddings give M and N the other way round, so only their product is checked."""
    values = decode(W.view(m, -1) if W.ndim == 1 else W, type, dtype or torch.float16)
    if m < 0 or values.numel() != m * n:
        raise ValueError(f"the weights have the shape {list(values.shape)}, which is not {m} by {n}")
    return values.view(m, n)


def _ggml_mul_mat_vec(W: Tensor, X: Tensor, type: int, row: int) -> Tensor:
    _check_rows(W, row)
    return torch.ops.ggufkit.linear.default(X, W, type, None, True)


def _ggml_mul_mat_a8(W: Tensor, X: Tensor, type: int, row: int) -> Tensor:
    _check_rows(W, row)
    return linear(X, W, type)


def _ggml_moe_a8_vec(
    X: Tensor, W: Tensor, topk_ids: Tensor, top_k: int, type: int, row: int, tokens: int
) -> Tensor:
    """For a second product vLLM passes the same ids with a TOP_K of 1, so only their number is checked."""
    _check_rows(W, row)
    if topk_ids.numel() != tokens * top_k:
        raise ValueError(f"there are {topk_ids.numel()} ids, and not {top_k} for each of {tokens} tokens")
    return experts(X, W, type, topk_ids.reshape(tokens, top_k)).view(tokens * top_k, row)


def _compose(schema: str, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    name = _LIBRARY.define(schema)
    _LIBRARY.impl(name, function, "CompositeImplicitAutograd")
    operator: Callable[..., Tensor] = getattr(torch.ops.ggufkit, name).default
    return operator


_PRODUCT = "(Tensor W, Tensor X, int type, SymInt row) -> Tensor"
ggml_mul_mat_vec = _compose("ggml_mul_mat_vec" + _PRODUCT, _ggml_mul_mat_vec)
ggml_mul_mat_vec_a8 = _compose("ggml_mul_mat_vec_a8" + _PRODUCT, _ggml_mul_mat_a8)
ggml_mul_mat_a8 = _compose("ggml_mul_mat_a8" + _PRODUCT, _ggml_mul_mat_a8)
ggml_dequantize = _compose(
    "ggml_dequantize(Tensor W, int type, SymInt m, SymInt n, ScalarType? dtype=None) -> Tensor",
    _ggml_dequantize,
)
ggml_moe_a8_vec = _compose(
    "ggml_moe_a8_vec(Tensor X, Tensor W, Tensor topk_ids, int top_k, int type, SymInt row, SymInt tokens)"
    " -> Tensor",
    _ggml_moe_a8_vec,
)
