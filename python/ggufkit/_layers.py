"""The layers of a loaded model. Each is mixed into the class that it takes over from."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import _queue, ops


class Part(nn.Module):  # type: ignore[misc, unused-ignore]
    """Those of a matrix's rows that have one type."""

    data: Tensor

    def __init__(self, data: Tensor, type_id: int) -> None:
        super().__init__()
        self.register_buffer("data", data)
        self.type_id = type_id

    def extra_repr(self) -> str:
        form = _queue.format_of(self.type_id)
        shape = [*self.data.shape[:-1], form.cols(self.data.shape[-1])]
        return f"{form.name}{' tiled' * form.is_tiled} {shape}"


class QuantizedWeight(nn.Module):  # type: ignore[misc, unused-ignore]
    """A matrix, or a stack of them.

    Its column c takes input COLUMNS[c], and its output r is row ROWS[r] of its parts. FACTORS multiply the
    outputs. Any of the three may be None.
    """

    columns: Tensor | None
    rows: Tensor | None
    factor_bits: Tensor | None

    def __init__(
        self, parts: list[Part], columns: Tensor | None, rows: Tensor | None, factors: Tensor | None
    ) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)
        self.register_buffer("columns", columns)
        self.register_buffer("rows", rows)
        # As integers, they are not rounded when the model is cast.
        self.register_buffer("factor_bits", None if factors is None else factors.view(torch.int32))
        self.is_plain = len(parts) == 1 and columns is None and rows is None and factors is None

    def forward(self, X: Tensor, bias: Tensor | None, ids: Tensor | None = None) -> Tensor:
        # Under autocast, the activations are not of the model's type.
        bias = bias if bias is None or bias.dtype == X.dtype else bias.to(X.dtype)
        if self.is_plain:
            return _multiply(X, next(iter(self.parts)), ids, bias)
        dtype = X.dtype

        # Until the factors are applied, a product may be too large for float16.
        X = X if self.factor_bits is None else X.float()
        X = X if self.columns is None else X[..., self.columns]
        out = torch.cat([_multiply(X, part, ids, None) for part in self.parts], -1)
        out = out if self.rows is None else out[..., self.rows]
        if self.factor_bits is not None:
            out = out * _of_experts(self.factor_bits.view(torch.float32), ids)
        return (out if bias is None else out + _of_experts(bias, ids)).to(dtype)


def _multiply(X: Tensor, part: Part, ids: Tensor | None, bias: Tensor | None) -> Tensor:
    if ids is None:
        return ops.linear(X, part.data, part.type_id, bias)
    return ops.experts(X, part.data, part.type_id, ids, bias)


def _of_experts(values: Tensor, ids: Tensor | None) -> Tensor:
    return values if ids is None else values[ids]


class QuantizedLinear(nn.Module):  # type: ignore[misc, unused-ignore]
    weight_quantized: QuantizedWeight
    bias: Tensor | None

    def forward(self, input: Tensor) -> Tensor:
        return self.weight_quantized.forward(input, self.bias)


class QuantizedEmbedding(nn.Embedding):  # type: ignore[misc, unused-ignore]
    weight_quantized: QuantizedWeight

    def forward(self, input: Tensor) -> Tensor:
        (part,) = self.weight_quantized.parts
        return ops.embedding(input, part.data, part.type_id, self.weight.dtype)


class QuantizedExperts(nn.Module):  # type: ignore[misc, unused-ignore]
    """For the modules that transformers marks with use_experts_implementation."""

    has_gate: bool
    is_transposed: bool
    act_fn: Callable[[Tensor], Tensor]
    _apply_gate: Callable[[Tensor], Tensor]

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        inner = self._project("gate_up_proj" if self.has_gate else "up_proj", hidden_states, top_k_index)
        inner = (self._apply_gate if self.has_gate else self.act_fn)(inner.flatten(0, 1))
        out = self._project("down_proj", inner, top_k_index.reshape(-1, 1)).view(*top_k_index.shape, -1)
        return (out * top_k_weights[..., None]).sum(1).to(hidden_states.dtype)

    def _project(self, name: str, X: Tensor, ids: Tensor) -> Tensor:
        bias, quantized = getattr(self, name + "_bias", None), getattr(self, name + "_quantized", None)
        if quantized is not None:
            return quantized.forward(X, bias, ids)

        # The file has this one in a float type, as when its rows are not whole blocks.
        weights = getattr(self, name) if self.is_transposed else getattr(self, name).mT
        out = X.new_zeros(*ids.shape, weights.shape[-1])
        for expert in ids.unique().tolist():
            tokens, places = torch.where(ids == expert)
            out[tokens, places] = X[tokens] @ weights[expert]
        return out if bias is None else out + bias[ids]


@functools.cache
def mixed_class(theirs: Any, ours: Any) -> Any:
    """An embedding's subclass may scale what it looks up, so its forward stays outermost."""
    if issubclass(ours, theirs):
        return ours
    bases = (theirs, ours) if ours is QuantizedEmbedding else (ours, theirs)
    return type("Quantized" + theirs.__name__, bases, {})
