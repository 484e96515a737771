"""Finds libggufkit, and declares the part of ggufkit.h that the package uses."""

import ctypes
import os
import sys
from ctypes import POINTER, Structure, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

SONAME = "libggufkit.so.0"
UNSUPPORTED = 7
KIND_FLOAT, KIND_INTEGER, KIND_MAINLINE, KIND_IK = range(4)

# A tiled tensor's type id is this plus its type's: see gguf-tile(5).
TILED_IDS = 1_000_000


class Error(RuntimeError):
    """A failure in libggufkit. Its status is an enum gk_status."""

    def __init__(self, message: str, status: int = UNSUPPORTED) -> None:
        super().__init__(message)
        self.status = status


def _fields(**fields: Any) -> list[tuple[str, Any]]:
    return list(fields.items())


class Failure(Structure):
    _fields_ = _fields(status=c_int, message=c_char * 4096)


class Text(Structure):
    _fields_ = _fields(bytes=c_void_p, size=c_size_t)

    def __str__(self) -> str:
        return ctypes.string_at(self.bytes, self.size).decode(errors="surrogateescape")


class Type(Structure):
    _fields_ = _fields(
        name=c_char_p,
        kind=c_int,
        id=c_uint32,
        block_weights=c_uint32,
        block_bytes=c_uint32,
        header_bytes=c_uint32,
    )


class Value(Structure):
    _fields_ = _fields(type=c_int, bytes=c_void_p, size=c_size_t)


class Array(Structure):
    _fields_ = _fields(type=c_int, count=c_uint64, next=c_void_p)


class Key(Structure):
    _fields_ = _fields(name=Text, value=Value)


class TensorInfo(Structure):
    """The start of a gk_tensor."""

    _fields_ = _fields(
        name=Text,
        type=POINTER(Type),
        type_id=c_uint32,
        rank=c_uint32,
        shape=c_uint64 * 8,
        rows=c_uint64,
        weights=c_uint64,
        bytes=c_uint64,
        offset=c_uint64,
        file=c_size_t,
        layout=c_int,
    )


class Matrix(Structure):
    _fields_ = _fields(type=POINTER(Type), layout=c_int, rows=c_uint64, cols=c_uint64, experts=c_uint64)


class Queue(Structure):
    _fields_ = _fields(stream=c_void_p, scratch=c_void_p, scratch_bytes=c_size_t)


class Host(Structure):
    _fields_ = _fields(size=c_size_t, threads=c_uint32, team=c_void_p, instruction_set=c_char_p)


class Linear(Structure):
    _fields_ = _fields(
        size=c_size_t,
        activation_type=POINTER(Type),
        out_type=POINTER(Type),
        activations=c_void_p,
        bias=c_void_p,
        out=c_void_p,
        batch=c_uint32,
        kernel=c_int,
    )


class ExportOptions(Structure):
    _fields_ = _fields(size=c_size_t, type=c_char_p, base=c_char_p, shard_size=c_char_p)


class ExportedFile(Structure):
    _fields_ = _fields(name=c_char_p, bytes=c_uint64, tensor_count=c_size_t, contents=c_void_p)


class ExportSource(Structure):
    _fields_ = _fields(
        model=c_void_p, tensor=POINTER(TensorInfo), factors=POINTER(TensorInfo), is_changed=c_bool
    )


_ERR, _TYPE, _MATRIX = POINTER(Failure), POINTER(Type), POINTER(Matrix)
_QUEUED = POINTER(Queue), _MATRIX, c_void_p

# The result, and then the arguments.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "gk_type_by_id": (_TYPE, c_uint32),
    "gk_type_by_name": (_TYPE, c_char_p),
    "gk_value_type_name": (c_char_p, c_int),
    "gk_value_unsigned": (c_bool, Value, POINTER(c_uint64)),
    "gk_value_signed": (c_bool, Value, POINTER(ctypes.c_int64)),
    "gk_value_real": (c_bool, Value, POINTER(ctypes.c_double)),
    "gk_value_text": (c_bool, Value, POINTER(Text)),
    "gk_value_array": (c_bool, Value, POINTER(Array)),
    "gk_array_next": (c_bool, POINTER(Array), POINTER(Value)),
    "gk_model_open": (c_int, POINTER(c_char_p), c_size_t, POINTER(c_void_p), _ERR),
    "gk_model_close": (None, c_void_p),
    "gk_model_key": (POINTER(Key), c_void_p, c_size_t),
    "gk_model_tensor": (POINTER(TensorInfo), c_void_p, c_size_t),
    "gk_model_read": (c_int, c_void_p, POINTER(TensorInfo), c_void_p, _ERR),
    "gk_export_create": (c_int, c_void_p, c_char_p, POINTER(ExportOptions), POINTER(c_void_p), _ERR),
    "gk_export_free": (None, c_void_p),
    "gk_export_class": (c_char_p, c_void_p),
    "gk_export_file": (POINTER(ExportedFile), c_void_p, c_size_t),
    "gk_export_warning": (c_char_p, c_void_p, c_size_t),
    "gk_export_tensor": (POINTER(TensorInfo), c_void_p, c_size_t),
    "gk_export_source": (POINTER(ExportSource), c_void_p, c_size_t),
    "gk_export_trace": (None, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p),
    "gk_export_restore": (None, c_void_p, c_size_t, c_void_p, c_size_t),
    "gk_host_stream": (c_void_p, POINTER(Host)),
    "gk_encode_scratch": (c_size_t, _MATRIX),
    "gk_multiply_scratch": (c_size_t, _MATRIX, c_uint32),
    "gk_experts_scratch": (c_size_t, _MATRIX, c_uint32, c_uint32),
    "gk_queue_decode": (c_int, *_QUEUED, _TYPE, c_void_p, c_void_p, _ERR),
    "gk_queue_encode": (c_int, *_QUEUED, _TYPE, c_void_p, c_void_p, c_int, c_void_p, _ERR),
    "gk_queue_repack": (c_int, *_QUEUED, c_int, c_void_p, _ERR),
    "gk_queue_linear": (c_int, *_QUEUED, POINTER(Linear), _ERR),
    "gk_queue_experts": (c_int, *_QUEUED, POINTER(Linear), _TYPE, c_void_p, c_uint32, _ERR),
    "gk_queue_lookup": (c_int, *_QUEUED, _TYPE, c_void_p, c_uint32, _TYPE, c_void_p, c_void_p, _ERR),
}


def _load() -> ctypes.CDLL:
    named = os.environ.get("GGUFKIT_LIBRARY")
    places = [named] if named else [f"{sys.prefix}/lib/{SONAME}", SONAME, f"/usr/local/lib/{SONAME}"]
    reasons = []
    for place in places:
        try:
            library = ctypes.CDLL(place)
            for name, (result, *arguments) in _FUNCTIONS.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
            return library
        except (OSError, AttributeError) as reason:
            reasons.append(f"\n  {reason}")
    raise ImportError(
        "ggufkit needs the C library libggufkit, version 0.2 or newer. Build and install it as its README "
        f"says, or set GGUFKIT_LIBRARY to the path of {SONAME}." + "".join(reasons)
    )


gk = _load()


def call(function: Any, *arguments: object) -> None:
    """For a function whose last argument is a gk_error."""
    failure = Failure()
    if function(*arguments, failure):
        raise Error(failure.message.decode(errors="replace"), failure.status)


def listed(function: Any, handle: object) -> list[Any]:
    """For a function that takes an index, and gives NULL past the last."""
    items: list[Any] = []
    while item := function(handle, len(items)):
        items.append(item)
    return items
