"""Gives a model's matrices their weights, once transformers has put the ids of their rows in place."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from . import ops
from ._folder import ROW_BITS, Source, Weights
from ._layers import Part, QuantizedEmbedding, QuantizedExperts, QuantizedLinear, QuantizedWeight, mixed_class
from ._library import TILED_IDS, Error
from ._reading import Reader

_ROW_MASK = (1 << ROW_BITS) - 1


def _layer_for(module: nn.Module, name: str) -> Any:
    """Others, such as routers, compute with their weights themselves."""
    if name == "weight" and type(module).forward in (nn.Linear.forward, Conv1D.forward):
        return QuantizedLinear
    if name == "weight" and isinstance(module, nn.Embedding):
        return QuantizedEmbedding
    if name in ("gate_up_proj", "up_proj", "down_proj") and hasattr(module, "_apply_gate"):
        return QuantizedExperts
    return None


def _is_in_order(order: Tensor) -> bool:
    return bool(torch.equal(order.flatten(), torch.arange(order.numel())))


def _unless_in_order(order: Tensor) -> Tensor | None:
    return None if _is_in_order(order) else order


def _shares(ids: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each source's number, which of the ids are its, and the rows that they name."""
    numbers = ids >> ROW_BITS
    first, last = map(int, numbers.aminmax())
    if first == last:
        yield first, torch.ones_like(ids, dtype=torch.bool), ids.flatten() & _ROW_MASK
        return
    for number in numbers.flatten().unique_consecutive().unique().tolist():
        own = numbers == number
        yield number, own, ids[own] & _ROW_MASK


def _gather(ids: Tensor, pieces: Iterator[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    """Each piece has a source's rows, and the rest of its share. What is in order already is not copied."""
    out = None
    for values, own, rows in pieces:
        if len(rows) == ids.numel() and _is_whole(values, rows):
            return values.view(*ids.shape, -1)
        out = values.new_empty(ids.numel(), values.shape[1]) if out is None else out
        places = own.flatten().nonzero()[:, 0].to(out.device)
        out.index_copy_(0, places, values if _is_whole(values, rows) else values[rows])
    assert out is not None
    return out.view(*ids.shape, -1)


def _is_whole(values: Tensor, rows: Tensor) -> bool:
    return len(values) == len(rows) and _is_in_order(rows)


def _suits_tiles(device: torch.device) -> bool:
    """They need tensor cores that take bfloat16."""
    return device.type == "cuda" and int(torch.cuda.get_device_capability(device)[0]) >= 8


class Filler:
    def __init__(self, weights: Weights, reader: Reader, tiles: bool | None) -> None:
        self._weights, self._reader, self._device = weights, reader, reader.device
        self._tiles = _suits_tiles(reader.device) if tiles is None else tiles

    def fill(
        self, places: list[tuple[nn.Module, str]], label: str, shape: torch.Size, dtype: torch.dtype
    ) -> None:
        """PLACES are those of one parameter, which has several if it is tied."""
        module, name = places[0]
        is_transposed = isinstance(module, Conv1D) or (
            len(shape) == 3 and getattr(module, "is_transposed", False)
        )
        *leading, cols = (*shape[:-2], shape[-1], shape[-2]) if is_transposed else shape
        ids = getattr(module, name).data
        sources = [self._weights.sources[number] for number, _, _ in _shares(ids.clamp(min=0))]
        if ids.numel() * cols != shape.numel() or ids.min() < 0 or any(len(s.steps) != cols for s in sources):
            raise Error(f"{label}: the file's rows do not make a matrix of the shape {list(shape)}")
        ids = ids.reshape(leading)

        layers = [_layer_for(*place) for place in places]
        if None in layers or not _can_stay(sources, QuantizedEmbedding in layers):
            values = self._decoded(ids, dtype)
            parameter = nn.Parameter((values.mT if is_transposed else values).contiguous().to(self._device))
            for module, name in places:
                setattr(module, name, parameter)
            return

        # Models ask a weight for its type and its device. Any use of its values fails, since it has none.
        stub = nn.Parameter(
            torch.empty(*shape[:-1], 0, dtype=dtype, device=self._device), requires_grad=False
        )
        quantized = self._quantized(ids, sources)
        for (module, name), layer in zip(places, layers, strict=True):
            setattr(module, name, stub)
            setattr(module, name + "_quantized", quantized)
            if layer and not isinstance(module, layer):
                module.__class__ = mixed_class(module.__class__, layer)

    def _decoded(self, ids: Tensor, dtype: torch.dtype) -> Tensor:
        def rows_of(number: int) -> Tensor:
            self._reader.drop(number)
            values, columns = self._weights.values(number, dtype), self._weights.sources[number].columns()
            return values if _is_in_order(columns) else values[:, columns.argsort()]

        return _gather(ids, ((rows_of(number), *rest) for number, *rest in _shares(ids)))

    def _quantized(self, ids: Tensor, sources: list[Source]) -> QuantizedWeight:
        all_sources = self._weights.sources
        first = ids[0] if ids.ndim > 1 else ids
        types = torch.zeros_like(first)
        for number, own, _ in _shares(first):
            types[own] = all_sources[number].tensor.type_id % TILED_IDS
        parts = [self._part(ids[..., types == kind], kind) for kind in types.unique().tolist()]
        rows, columns, factors = types.argsort(stable=True).argsort(), sources[0].columns(), None
        if any(source.factors for source in sources):
            factors = torch.ones(ids.shape, dtype=torch.float32)
            for number, own, source_rows in _shares(ids):
                if (found := all_sources[number].row_factors()) is not None:
                    factors[own] = found[source_rows]
        return QuantizedWeight(parts, _unless_in_order(columns), _unless_in_order(rows), factors)

    def _part(self, ids: Tensor, kind: int) -> Part:
        shares, sources = list(_shares(ids)), self._weights.sources
        first, _, rows = shares[0]
        tensor = sources[first].tensor
        if any(sources[number].tensor.type_id % TILED_IDS != kind for number, _, _ in shares):
            raise Error(f"tensor {tensor.name!r}: its experts do not all have their rows in the same types")
        if len(shares) == 1 and tensor.shape[:-1] == ids.shape and _is_in_order(rows):
            data, type_id = self._reader.take(first).view(*ids.shape, -1), tensor.type_id
        else:
            data, type_id = (
                _gather(ids, ((self._plain_rows(number), *rest) for number, *rest in shares)),
                kind,
            )
        return Part(*ops.repack(data, type_id, self._tiles))

    def _plain_rows(self, number: int) -> Tensor:
        type_id = self._weights.sources[number].tensor.type_id
        return ops.repack(self._reader.take(number), type_id, tiles=False)[0].flatten(0, 1)


def _can_stay(sources: list[Source], is_table: bool) -> bool:
    columns = sources[0].columns()
    if is_table and (len(sources) > 1 or sources[0].factors or not _is_in_order(columns)):
        return False
    return all(source.tensor.is_quantized and torch.equal(source.columns(), columns) for source in sources)
