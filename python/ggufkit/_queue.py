"""libggufkit-engine(3) on PyTorch's tensors, threads and streams. ggufkit.ops has checked the arguments."""

import ctypes
import functools
from typing import Any, NamedTuple

import torch

from . import _library
from ._library import call, gk

KERNEL_AUTO, KERNEL_DMMV, KERNEL_TILE_FMA = 0, 1, 8
EFFORT_DEFAULT = 1
GPU_ALIGNMENT = 16

TYPE_NAMES = {torch.float32: "F32", torch.float16: "F16", torch.bfloat16: "BF16"}
_TYPES = {
    dtype: gk.gk_type_by_name(name.encode())
    for dtype, name in (TYPE_NAMES | {torch.int32: "I32", torch.int64: "I64"}).items()
}

# PyTorch's threads keep spinning after its own work, so other threads would have to compete with them.
_TEAM = ctypes.cast(getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", 0), ctypes.c_void_p)


class Format(NamedTuple):
    """A quantized type in a layout."""

    type: Any
    is_tiled: bool
    name: str
    block_weights: int
    block_bytes: int
    header_bytes: int

    def cols(self, row_bytes: int) -> int:
        return (row_bytes - self.header_bytes) // self.block_bytes * self.block_weights

    def row_bytes(self, cols: int) -> int:
        return self.header_bytes + cols // self.block_weights * self.block_bytes


@functools.cache
def format_of(type_id: int) -> Format:
    is_tiled, plain_id = divmod(type_id, _library.TILED_IDS)
    pointer = gk.gk_type_by_id(plain_id) if is_tiled in (0, 1) else None
    if not pointer or pointer.contents.kind not in (_library.KIND_MAINLINE, _library.KIND_IK):
        raise ValueError(f"{type_id} is not the id of a quantized type")
    kind = pointer.contents
    return Format(
        pointer, bool(is_tiled), kind.name.decode(), kind.block_weights, kind.block_bytes, kind.header_bytes
    )


@functools.lru_cache(maxsize=1024)
def _matrix(type_id: int, shape: torch.Size) -> _library.Matrix:
    form = format_of(type_id)
    return _library.Matrix(form.type, form.is_tiled, shape[-2], form.cols(shape[-1]), shape[:-2].numel())


@functools.cache
def _host_queue(threads: int) -> tuple[_library.Queue, _library.Host]:
    host = _library.Host(ctypes.sizeof(_library.Host), threads, _TEAM)
    return _library.Queue(gk.gk_host_stream(host)), host


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    """As the kernels read it. The caller keeps the result until it has made its call."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % GPU_ALIGNMENT and tensor.is_cuda else tensor


def _submit(function: Any, scratch: Any, W: torch.Tensor, type_id: int, *arguments: object) -> None:
    """SCRATCH gives the bytes that a GPU needs for a matrix."""
    matrix = _matrix(type_id, W.shape)
    if not W.is_cuda:
        call(function, _host_queue(torch.get_num_threads())[0], matrix, W.data_ptr(), *arguments)
        return
    with torch.cuda.device(W.device):
        W, room = _dense(W), W.new_empty(scratch(matrix) if scratch else 0)
        queue = _library.Queue(torch.cuda.current_stream().cuda_stream, room.data_ptr(), room.numel())
        call(function, queue, matrix, W.data_ptr(), *arguments)


def _flag(like: torch.Tensor) -> torch.Tensor:
    return like.new_zeros(1, dtype=torch.int32)


def _check_flag(refused: torch.Tensor, dtype: object) -> None:
    """Reading it from a GPU would wait for the stream."""
    if not refused.is_cuda and refused.item():
        raise ValueError(f"a weight is not finite, or is too large for {dtype}")


def decode(W: torch.Tensor, type_id: int, dtype: torch.dtype) -> torch.Tensor:
    out, refused = W.new_empty(*W.shape[:-1], format_of(type_id).cols(W.shape[-1]), dtype=dtype), _flag(W)
    _submit(gk.gk_queue_decode, None, W, type_id, _TYPES[dtype], out.data_ptr(), refused.data_ptr())
    _check_flag(refused, dtype)
    return out


def encode(values: torch.Tensor, type_id: int) -> torch.Tensor:
    form, values, refused = format_of(type_id), _dense(values), _flag(values)
    W = values.new_empty(*values.shape[:-1], form.row_bytes(values.shape[-1]), dtype=torch.uint8)
    arguments = _TYPES[values.dtype], values.data_ptr(), None, EFFORT_DEFAULT, refused.data_ptr()
    _submit(gk.gk_queue_encode, gk.gk_encode_scratch, W, type_id, *arguments)
    _check_flag(refused.cpu(), form.name)
    return W


def repack(W: torch.Tensor, type_id: int, to_tiles: bool) -> torch.Tensor:
    out = W.new_empty(W.shape)
    _submit(gk.gk_queue_repack, None, W, type_id, to_tiles, out.data_ptr())
    return out


def _operands(
    X: torch.Tensor, bias: torch.Tensor | None, out: torch.Tensor, batch: int, kernel: int
) -> _library.Linear:
    addresses = X.data_ptr(), None if bias is None else bias.data_ptr(), out.data_ptr()
    return _library.Linear(
        ctypes.sizeof(_library.Linear), _TYPES[X.dtype], _TYPES[out.dtype], *addresses, batch, kernel
    )


def linear(
    X: torch.Tensor, W: torch.Tensor, type_id: int, bias: torch.Tensor | None, kernel: int
) -> torch.Tensor:
    X, bias = _dense(X), None if bias is None else _dense(bias)
    out = X.new_empty((*X.shape[:-1], W.shape[0]))
    batch = X.shape[:-1].numel()
    operands = _operands(X, bias, out, batch, kernel)
    _submit(gk.gk_queue_linear, lambda matrix: gk.gk_multiply_scratch(matrix, batch), W, type_id, operands)
    return out


def experts(
    X: torch.Tensor, W: torch.Tensor, type_id: int, ids: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    X, ids, bias = _dense(X), _dense(ids), None if bias is None else _dense(bias)
    batch, top_k = ids.shape
    out = X.new_empty((batch, top_k, W.shape[1]))
    arguments = _operands(X, bias, out, batch, KERNEL_AUTO), _TYPES[ids.dtype], ids.data_ptr(), top_k
    _submit(
        gk.gk_queue_experts,
        lambda matrix: gk.gk_experts_scratch(matrix, batch, top_k),
        W,
        type_id,
        *arguments,
    )
    return out


def lookup(ids: torch.Tensor, W: torch.Tensor, type_id: int, dtype: torch.dtype) -> torch.Tensor:
    ids, refused = _dense(ids), _flag(W)
    out = W.new_empty((*ids.shape, format_of(type_id).cols(W.shape[1])), dtype=dtype)
    arguments = (
        _TYPES[ids.dtype],
        ids.data_ptr(),
        ids.numel(),
        _TYPES[dtype],
        out.data_ptr(),
        refused.data_ptr(),
    )
    _submit(gk.gk_queue_lookup, None, W, type_id, *arguments)
    if not W.is_cuda and refused.item() and (ids.min() < 0 or ids.max() >= len(W)):
        raise IndexError(f"ids must be from 0 to {len(W) - 1}")
    _check_flag(refused, dtype)
    return out
