"""multiply.py [LIBRARY]

Quantizes a PyTorch matrix to Q4_K tiles, and multiplies by it in a CUDA graph. Prints how far
the product is from PyTorch's own, by the same weights decoded and by the original ones.
"""

import ctypes
import sys
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p

import torch

LAYOUT_MMQ, EFFORT_DEFAULT, KERNEL_AUTO = 1, 1, 0


class Error(ctypes.Structure):
    _fields_ = [("status", c_int), ("message", c_char * 4096)]


class Matrix(ctypes.Structure):
    _fields_ = [
        ("type", c_void_p),
        ("layout", c_int),
        ("rows", c_uint64),
        ("cols", c_uint64),
        ("experts", c_uint64),
    ]


class Queue(ctypes.Structure):
    _fields_ = [("stream", c_void_p), ("scratch", c_void_p), ("scratch_bytes", c_size_t)]


gk = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libggufkit.so.0")
gk.gk_type_by_name.argtypes, gk.gk_type_by_name.restype = [c_char_p], c_void_p
gk.gk_multiply_scratch.argtypes = [POINTER(Matrix), c_uint32]
gk.gk_multiply_scratch.restype = c_size_t
for size_of in gk.gk_matrix_bytes, gk.gk_encode_scratch, gk.gk_decode_scratch:
    size_of.argtypes, size_of.restype = [POINTER(Matrix)], c_size_t


def device_bytes(count: int) -> torch.Tensor:
    return torch.empty(count, dtype=torch.uint8, device="cuda")


def queue(name: str, matrix: Matrix, scratch: torch.Tensor, *arguments: object) -> None:
    """Calls gk_queue_NAME on PyTorch's current stream."""
    place = Queue(torch.cuda.current_stream().cuda_stream, scratch.data_ptr(), scratch.numel())
    plain = [c_void_p(a.data_ptr()) if isinstance(a, torch.Tensor) else a for a in arguments]
    error = Error()
    if gk["gk_queue_" + name](ctypes.byref(place), ctypes.byref(matrix), *plain, ctypes.byref(error)):
        raise RuntimeError(error.message.decode())


def main() -> None:
    rows, cols, batch = 1024, 4096, 40
    bf16, f32 = (c_void_p(gk.gk_type_by_name(name)) for name in (b"BF16", b"F32"))
    matrix = Matrix(gk.gk_type_by_name(b"Q4_K"), LAYOUT_MMQ, rows, cols, 1)
    needs = gk.gk_encode_scratch(matrix), gk.gk_decode_scratch(matrix), gk.gk_multiply_scratch(matrix, batch)
    scratch, tiles = device_bytes(max(needs)), device_bytes(gk.gk_matrix_bytes(matrix))

    torch.manual_seed(0)
    weights = torch.randn(rows, cols, device="cuda")
    decoded = torch.empty_like(weights)
    refused = torch.zeros(1, dtype=torch.int32, device="cuda")
    queue("encode", matrix, scratch, tiles, f32, weights, None, EFFORT_DEFAULT, refused)
    queue("decode", matrix, scratch, tiles, f32, decoded, refused)
    if refused.item():
        raise ValueError("a weight is not finite, or too large for Q4_K")

    inputs = torch.empty(batch, cols, dtype=torch.bfloat16, device="cuda")
    outputs = torch.empty(batch, rows, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        queue("multiply", matrix, scratch, tiles, bf16, inputs, batch, KERNEL_AUTO, outputs)
    inputs.normal_()
    graph.replay()

    for name, by in ("decoded", decoded), ("original", weights):
        wanted = inputs.float() @ by.T
        print(f"{name} {(outputs - wanted).norm() / wanted.norm():.4f}")


if __name__ == "__main__":
    main()
