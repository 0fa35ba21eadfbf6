"""Sums, norms and softmax over the stored entries."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.dtypes import DType
from tenon.core.errors import DTypeError, UnsupportedError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor, from_array
from tenon.ops import reduction
from tenon.ops.arguments import Axes, as_axes, as_dtype
from tenon.ops.registry import operator
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy, full
from tenon.prims.pointwise import cast
from tenon.prims.views import expand, reshape
from tenon.sparse.conversion import converted, in_layout
from tenon.sparse.entries import any_entries, assemble, coalesced, entries, is_open, linked, sample, taken
from tenon.sparse.pattern import Pattern
from tenon.sparse.stored import accepting, rule, stored

accepting("sparse.sum", "sparse.softmax", "sparse.log_softmax")


@operator(name="sparse.sum", out=False)
def sum(input: Tensor, dim: Axes = None, dtype: DType | None = None) -> Tensor:
    """Return the sum of a sparse tensor along `dim`: dense if no sparse dimension is left, and otherwise COO.

    The gradient is sparse, at the input's entries.
    """
    return _summed(input, _axes(input, dim), False, dtype)


@rule("sum")
def _sum(input: Tensor, dim: Axes = None, keepdim: bool = False, *, dtype: DType | None = None) -> Tensor:
    if dim is None and not keepdim and is_open(input):  # PyTorch gives this one a dense gradient.
        shape, own = input._spec
        total = _summed(input.detach(), _axes(input, None), False, dtype)
        return linked(total, "Sum", [input], lambda grad, _: [expand(cast(grad, own), shape)])
    result = _summed(input, _axes(input, dim), keepdim, dtype)
    return in_layout(result, input.layout) if keepdim else result


def _summed(x: Tensor, axes: Sequence[int], keepdim: bool, dtype: DType | None) -> Tensor:
    pattern, values = any_entries(x) if x.dtype.is_floating_point and dtype is None else entries(x)
    values, rank = reduction.accumulating(values, dtype), len(pattern.sizes)
    dtype, dense_axes = values.dtype, [axis - rank + 1 for axis in axes if axis >= rank]
    if not keepdim and all(axis in axes for axis in range(rank)):
        return reduction.sum(values, [0, *dense_axes], dtype=dtype)
    values = reduction.sum(values, dense_axes, keepdim, dtype=dtype) if dense_axes else copy(values)
    return coalesced(assemble(projected(pattern, axes, keepdim), values))


def projected(pattern: Pattern, axes: Sequence[int], keepdim: bool = False) -> Pattern:
    """Return where the entries fall once `axes` are summed over."""
    kept = [axis for axis in range(len(pattern.sizes)) if keepdim or axis not in axes]
    indices = pattern.indices[kept]
    indices[[position for position, axis in enumerate(kept) if axis in axes]] = 0
    return Pattern([1 if axis in axes else pattern.sizes[axis] for axis in kept], indices)


def sum_gradient(grad: Tensor, input: Tensor, dim: Axes) -> Tensor:
    """Return the gradient that `sum` gives `input`."""
    axes, (pattern, values) = _axes(input, dim), entries(input)
    dense_shape = [1 if axis in axes else input.size(axis) for axis in range(len(pattern.sizes), input.ndim)]
    part = reshape(sample(grad, projected(pattern, axes)), (pattern.count, *dense_shape))
    return assemble(pattern, copy(expand(part, values._spec.shape)))


@rule("norm")
def norm(input: Tensor, p: Any = "fro", dim: Axes = None, keepdim: bool = False, dtype: DType | None = None) -> Tensor:
    """Return the norm of all the elements as one vector."""
    if keepdim or len(_axes(input, dim)) != input.ndim:
        raise UnsupportedError("a sparse tensor has only the norm of all its elements, without keepdim")
    values = entries(input)[1]
    return reduction.norm(values if values.numel() else full((1,), 0, values.dtype), p, dtype=dtype)


@rule("any")
def _any(input: Tensor) -> Tensor:
    return reduction.any(entries(input)[1])


@operator(name="sparse.softmax", out=False)
def softmax(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Return the softmax of the stored entries along `dim`. An absent one counts as minus infinity, not zero."""
    return _normalized(input, dim, dtype, is_logarithm=False)


@operator(name="sparse.log_softmax", out=False)
def log_softmax(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """Return the logarithm of `sparse.softmax`, at the stored entries."""
    return _normalized(input, dim, dtype, is_logarithm=True)


def softmax_gradient(grad: Tensor, output: Tensor, dim: int, is_logarithm: bool) -> Tensor:
    """Return the gradient of the input of `softmax` or `log_softmax`."""
    pattern, y = entries(output)
    lines, flow = _Lines(pattern, resolve_axis(dim, output.ndim)), sample(grad, pattern)
    return assemble(pattern, flow - y.exp() * lines.sums(flow) if is_logarithm else y * (flow - lines.sums(flow * y)))


def _normalized(x: Tensor, dim: int, dtype: DType | None, is_logarithm: bool) -> Tensor:
    stored(x)
    x = converted(x, as_dtype(dtype, x.dtype))
    if not x.dtype.is_floating_point:
        raise DTypeError(f"input must be floating-point, but is {x.dtype}")
    pattern, values = entries(x)
    lines, values = _Lines(pattern, resolve_axis(dim, x.ndim)), widen(values)
    shifted = values - lines.maxima(values.detach()) if values.numel() else values
    powers = shifted.exp()
    result = shifted - lines.sums(powers).log() if is_logarithm else powers / lines.sums(powers)
    return assemble(pattern, cast(result, x.dtype))


class _Lines:
    """Reduces the values of each line along an axis, and gives each of them its line's result."""

    def __init__(self, pattern: Pattern, axis: int) -> None:
        self._dense_axis = max(axis - len(pattern.sizes) + 1, 0)
        self._lines = projected(pattern, [axis])

    def sums(self, values: Tensor) -> Tensor:
        if self._dense_axis:
            return values.sum(self._dense_axis, keepdim=True)
        slots = self._lines.slots
        return taken(self._filled(values, 0).index_add(0, from_array(slots), values), slots)

    def maxima(self, values: Tensor) -> Tensor:
        if self._dense_axis:
            return values.amax(self._dense_axis, keepdim=True)
        slots = self._lines.slots
        return taken(self._filled(values, -math.inf).index_reduce(0, from_array(slots), values, "amax"), slots)

    def _filled(self, values: Tensor, value: float) -> Tensor:
        return full((self._lines.merging.pattern.count, *values._spec.shape[1:]), value, values.dtype)


def _axes(x: Tensor, dim: Axes) -> tuple[int, ...]:
    return as_axes(dim, x.ndim) or tuple(range(x.ndim))
