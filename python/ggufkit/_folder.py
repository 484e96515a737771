"""A model as its Hugging Face folder would have it.

The library knows the families, and says where each weight goes: see libggufkit-export(3).
"""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch

from . import _library, _queue, ops
from ._file import File, Handle, StrPath, Tensor, encode_path
from ._library import call, gk, listed

# A row's id has the number of its source above this many bits, and its own number in them.
ROW_BITS = 32

# Weights that are placed one by one take 8 bytes each for their places.
_PLACED_AT_ONCE = 1 << 22


@dataclass
class Source:
    """One of the file's tensors. Its weight (r, c) is number starts[r] + steps[c] of targets[r]."""

    tensor: Tensor
    factors: Tensor | None
    is_changed: bool
    targets: torch.Tensor
    starts: torch.Tensor
    steps: torch.Tensor

    def row_factors(self) -> torch.Tensor | None:
        if self.factors is None:
            return None
        factors = self.factors.torch().flatten()
        if not factors.isfinite().all():
            raise ValueError(f"tensor {self.factors.name!r}: a scale is not finite; the model is damaged")
        return factors.repeat_interleave(len(self.targets) // len(factors))

    def columns(self) -> torch.Tensor:
        """The place of each column along the axis that its rows lie on."""
        return self.steps // self.stride()

    def stride(self) -> int:
        """How far apart a row's weights lie, if they fill an axis in some order. Otherwise it is 0."""
        ordered = self.steps.sort().values
        stride = int(ordered[1]) if len(ordered) > 1 else 0
        return stride if torch.equal(ordered, torch.arange(len(ordered)) * stride) else 0


class Folder:
    def __init__(self, path: StrPath, dtype: torch.dtype, base: StrPath | None) -> None:
        if dtype not in _queue.TYPE_NAMES:
            raise TypeError(f"dtype must be float32, float16 or bfloat16, not {dtype}")
        model, pointer = File(path)._model, ctypes.c_void_p()
        options = _library.ExportOptions(
            ctypes.sizeof(_library.ExportOptions), _queue.TYPE_NAMES[dtype].encode()
        )
        options.base = None if base is None else encode_path(base)
        call(gk.gk_export_create, model, None, options, pointer)
        self._export = Handle(pointer, gk.gk_export_free, model)
        self.class_name: str = gk.gk_export_class(self._export).decode()
        self.warnings: list[str] = [line.decode() for line in listed(gk.gk_export_warning, self._export)]
        self.tensors = [
            Tensor(self._export, info.contents) for info in listed(gk.gk_export_tensor, self._export)
        ]

    @contextmanager
    def small_files(self) -> Iterator[Path]:
        """All but the weights, in a temporary folder."""
        with tempfile.TemporaryDirectory(prefix="ggufkit-") as folder:
            for file in (pointer.contents for pointer in listed(gk.gk_export_file, self._export)):
                if file.contents:
                    path = Path(folder, os.fsdecode(file.name))
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(ctypes.string_at(file.contents, file.bytes))
            yield Path(folder)

    def trace(self) -> list[Source]:
        sources = []
        for index, source in enumerate(item.contents for item in listed(gk.gk_export_source, self._export)):
            info = source.tensor.contents
            model = Handle(ctypes.c_void_p(source.model), lambda _: None, self._export)
            places = [torch.empty(size, dtype=torch.int64) for size in (info.rows, info.rows, info.shape[0])]
            gk.gk_export_trace(self._export, index, *(array.data_ptr() for array in places))
            factors = Tensor(model, source.factors.contents) if source.factors else None
            sources.append(Source(Tensor(model, info), factors, source.is_changed, *places))
        return sources

    def restore(self, index: int, values: torch.Tensor) -> None:
        gk.gk_export_restore(self._export, index, values.data_ptr(), values.numel())


class Weights:
    """The folder's tensors. A matrix made of whole rows of the file's is given as the ids of those rows."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.sources = folder.trace()
        self.ids: dict[str, torch.Tensor] = {}
        self.dense: dict[str, torch.Tensor] = {}
        self.quantized: set[int] = set()  # the numbers of such sources that have ids

        shares = [list(_runs(source.targets)) for source in self.sources]
        axes: dict[int, set[int | None]] = {}
        for source, own in zip(self.sources, shares, strict=True):
            stride = 0 if source.is_changed else source.stride()
            for target, rows in own:
                axis = _axis_of(folder.tensors[target].shape, len(source.steps), stride, source.starts[rows])
                axes.setdefault(target, set()).add(axis)
        for index, own in enumerate(shares):
            values = None
            for target, rows in own:
                axis = next(iter(axes[target])) if len(axes[target]) == 1 else None
                if axis is not None:
                    self._add_ids(folder.tensors[target], axis, index, rows)
                    continue
                values = self.values(index, _dtype_of(folder.tensors[target])) if values is None else values
                self._add_values(folder.tensors[target], self.sources[index], rows, values)

    def values(self, index: int, dtype: torch.dtype) -> torch.Tensor:
        """The rows of a source, as the folder has them."""
        source = self.sources[index]
        tensor, factors = source.tensor, source.row_factors()
        first_type = torch.float32 if source.is_changed or factors is not None else dtype
        if tensor.is_quantized:
            values = ops.decode(stack_of(tensor), tensor.type_id, first_type)
        else:
            values = tensor.torch(first_type)
        values = values.reshape(len(source.targets), len(source.steps))
        if factors is not None:
            values *= factors[:, None]
        if source.is_changed:
            self._folder.restore(index, values)
        values = values.to(dtype)
        if (
            values.is_floating_point()
            and values.numel()
            and not torch.stack(values.aminmax()).isfinite().all()
        ):
            raise ValueError(f"tensor {tensor.name!r}: a weight is not finite, or is too large for {dtype}")
        return values

    def _add_ids(self, target: Tensor, axis: int, index: int, rows: slice) -> None:
        if self.sources[index].tensor.is_quantized:
            self.quantized.add(index)
        shape = list(target.shape)
        length, shape[axis] = shape[axis], 1
        starts, after = self.sources[index].starts[rows], shape[-1]
        if target.name not in self.ids:
            self.ids[target.name] = torch.full(shape, -1)
        places = starts // (length * after) * after + starts % after
        self.ids[target.name].view(-1)[places] = torch.arange(rows.start, rows.stop) + (index << ROW_BITS)

    def _add_values(self, target: Tensor, source: Source, rows: slice, values: torch.Tensor) -> None:
        if target.name not in self.dense:
            self.dense[target.name] = torch.empty(target.shape, dtype=values.dtype)
        at_once = max(_PLACED_AT_ONCE // max(len(source.steps), 1), 1)
        for starts, some in zip(source.starts[rows].split(at_once), values[rows].split(at_once), strict=True):
            self.dense[target.name].view(-1)[starts[:, None] + source.steps] = some


def stack_of(tensor: Tensor) -> torch.Tensor:
    """A quantized tensor's bytes, as [matrices, rows, bytes]."""
    data = torch.from_numpy(tensor.raw())
    return data.view(-1, *(1, *data.shape)[-2:])


def _dtype_of(tensor: Tensor) -> torch.dtype:
    """What a base folder adds may be of any type."""
    return {name: dtype for dtype, name in _queue.TYPE_NAMES.items()}.get(tensor.type or "", torch.float64)


def _runs(targets: torch.Tensor) -> Iterator[tuple[int, slice]]:
    numbers, counts = targets.unique_consecutive(return_counts=True)
    ends = counts.cumsum(0).tolist()
    return zip(numbers.tolist(), map(slice, [0, *ends], ends), strict=False)


def _axis_of(shape: tuple[int, ...], cols: int, stride: int, starts: torch.Tensor) -> int | None:
    """The one of the last two axes that such rows fill, if any."""
    if len(shape) > 1:
        for axis, after in (-1, 1), (-2, shape[-1]):
            if shape[axis] == cols and stride == after and not (starts // after % cols).any():
                return axis
    return None
