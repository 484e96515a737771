"""A model's keys and tensors."""

import ctypes
import math
import os
import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy
from numpy.typing import DTypeLike, NDArray

from . import _library
from ._library import Error, call, gk, listed

if TYPE_CHECKING:
    import torch

StrPath = str | os.PathLike[str]

_PLAIN_TYPES = dict(F16="f2", F32="f4", F64="f8", I8="i1", I16="i2", I32="i4", I64="i8")


class Handle:
    """An object of the library. It is freed with the last thing that uses it, so no pointer dangles."""

    def __init__(self, pointer: ctypes.c_void_p, free: Any, parent: object = None) -> None:
        self._as_parameter_ = pointer
        self._parent = parent
        weakref.finalize(self, free, pointer).atexit = False

    def __reduce__(self) -> str:
        raise TypeError("an open model cannot be copied or pickled; open its file again")


def _value(value: _library.Value) -> Any:
    text, array, element = _library.Text(), _library.Array(), _library.Value()
    if gk.gk_value_text(value, text):
        return str(text)
    if gk.gk_value_array(value, array):
        return [_value(element) for _ in range(array.count) if gk.gk_array_next(array, element)]
    signed, unsigned, real = ctypes.c_int64(), ctypes.c_uint64(), ctypes.c_double()
    if gk.gk_value_unsigned(value, unsigned):
        return bool(unsigned.value) if gk.gk_value_type_name(value.type) == b"bool" else unsigned.value
    if gk.gk_value_signed(value, signed):
        return signed.value
    gk.gk_value_real(value, real)
    return real.value


class Keys(Mapping[str, Any]):
    """A value is converted when it is asked for, since a vocabulary is long."""

    def __init__(self, model: Handle) -> None:
        self._model = model
        self._values = {str(key.contents.name): key.contents.value for key in listed(gk.gk_model_key, model)}

    def __getitem__(self, name: str) -> Any:
        return _value(self._values[name])

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Tensor:
    """A tensor of an open file. Its shape has the length of a row last, as in NumPy."""

    def __init__(self, model: Handle, info: _library.TensorInfo) -> None:
        self._model, self._info = model, info
        self.name = str(info.name)
        self.shape: tuple[int, ...] = tuple(reversed(info.shape[: info.rank]))
        self.nbytes: int = info.bytes
        self.is_tiled = bool(info.layout)
        kind = info.type.contents if info.type else None
        self.type: str | None = kind.name.decode() if kind else None
        self.type_id: int = kind.id + self.is_tiled * _library.TILED_IDS if kind else info.type_id
        self.is_quantized = kind is not None and kind.kind in (_library.KIND_MAINLINE, _library.KIND_IK)

    def __repr__(self) -> str:
        return f"<ggufkit.Tensor {self.name!r} {self.type}{' tiled' * self.is_tiled} {self.shape}>"

    def raw(self) -> NDArray[numpy.uint8]:
        """Its bytes, with those of a row along the last axis. ggufkit.ops takes them with its type_id."""
        data = numpy.empty(self.nbytes, numpy.uint8)
        call(gk.gk_model_read, self._model, self._info, data.ctypes.data)
        return data.reshape(*self.shape[:-1], self.nbytes // max(math.prod(self.shape[:-1]), 1))

    def numpy(self, dtype: DTypeLike = None) -> NDArray[Any]:
        """Its weights. Quantized ones and BF16 become float32, unless a type is given."""
        data, values = self.raw(), None
        if self.type in _PLAIN_TYPES:
            values = data.reshape(-1).view(_PLAIN_TYPES[self.type])
        elif self.type == "BF16":
            values = (data.reshape(-1).view(numpy.uint16).astype(numpy.uint32) << 16).view(numpy.float32)
        else:
            values = self._decode(data)
        return values.reshape(self.shape).astype(values.dtype if dtype is None else dtype, copy=False)

    def torch(
        self, dtype: "torch.dtype | None" = None, device: "torch.device | str | None" = None
    ) -> "torch.Tensor":
        """Likewise in PyTorch, where BF16 stays as it is."""
        import torch

        if self.type == "BF16":
            values = torch.from_numpy(self.raw().reshape(-1).view(numpy.int16)).view(torch.bfloat16)
        else:
            values = torch.from_numpy(self.numpy())
        return values.reshape(self.shape).to(device, dtype)

    def _decode(self, data: NDArray[Any]) -> NDArray[Any]:
        if not self.is_quantized:
            raise Error(f"tensor {self.name!r}: {self.type} cannot be decoded")
        info, refused = self._info, ctypes.c_uint32()
        values = numpy.empty(info.weights, numpy.float32)
        if info.weights:
            rows, host = info.shape[1], _library.Host(ctypes.sizeof(_library.Host))
            matrix = _library.Matrix(info.type, info.layout, rows, info.shape[0], info.rows // rows)
            queue, f32 = _library.Queue(gk.gk_host_stream(host)), gk.gk_type_by_name(b"F32")
            call(
                gk.gk_queue_decode,
                queue,
                matrix,
                data.ctypes.data,
                f32,
                values.ctypes.data,
                ctypes.byref(refused),
            )
        if refused.value:
            raise ValueError(f"tensor {self.name!r}: a weight is not finite; the model is damaged")
        return values


class File:
    """An open model. Its files must stay as they are while it or its tensors are in use."""

    def __init__(self, path: StrPath) -> None:
        name, pointer = encode_path(path), ctypes.c_void_p()

        # The library opens the files again for each read, which may come after a chdir.
        name = name if name == b"-" or os.path.isabs(name) else os.path.join(os.getcwdb(), name)
        call(gk.gk_model_open, ctypes.c_char_p(name), 1, pointer)
        self._model = Handle(pointer, gk.gk_model_close)
        self.keys: Mapping[str, Any] = Keys(self._model)
        tensors = [Tensor(self._model, info.contents) for info in listed(gk.gk_model_tensor, self._model)]
        self.tensors: Mapping[str, Tensor] = {tensor.name: tensor for tensor in tensors}


def encode_path(path: StrPath) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise ValueError(f"{path!r}: a path cannot hold a null byte")
    return name


def open(path: StrPath) -> File:
    """Reads the headers of anything that gguf-info takes. For a split model, name any shard."""
    return File(path)
