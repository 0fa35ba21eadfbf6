"""Factories: constants, ranges and the identity.

Each takes the `Placement` keywords: `device`, `requires_grad`, `layout` and `pin_memory`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Unpack

from tenon.algebra.varying import Varying
from tenon.core import dtypes
from tenon.core.detours import makers
from tenon.core.dims import Shape, Symbolic, known
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.promotion import Operand, kind_of, result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Placement, as_axes, as_dtype, as_element, as_int, as_shape, placed
from tenon.ops.layouts import MemoryFormat, laid_out, order_of, sparse_coo, sparse_csc, sparse_csr
from tenon.ops.registry import operator
from tenon.ops.writes import fill_
from tenon.prims.base import Order
from tenon.prims.creation import Iota
from tenon.prims.pointwise import Cast, cast
from tenon.prims.ranges import Between, Progression


@operator(method=False)
def full(
    size: Sequence[int], fill_value: Operand, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return a tensor of `size` that holds `fill_value` throughout, by default in that value's dtype."""
    if not isinstance(size, tuple | list):
        raise ArgumentTypeError(f"size must be a tuple of ints, but got {type(size).__name__}")
    if dtype is None:
        is_tensor = isinstance(fill_value, Tensor)
        dtype = dtypes.default_of(result_type(fill_value)._kind) if is_tensor else result_type(fill_value)
    return _filled(as_shape([size]), fill_value, as_dtype(dtype), placement)


@operator(method=False, out=False)
def scalar_tensor(s: Operand, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return a 0-dim tensor that holds `s`, by default in the default floating-point dtype."""
    return _filled((), s, as_dtype(dtype), placement)


@operator(method=False)
def zeros(
    *sizes: Any, size: Sequence[int] | None = None, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return a tensor of zeros."""
    return _filled(as_shape(sizes, size), 0, as_dtype(dtype), placement)


@operator(method=False)
def ones(
    *sizes: Any, size: Sequence[int] | None = None, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return a tensor of ones."""
    return _filled(as_shape(sizes, size), 1, as_dtype(dtype), placement)


@operator(method=False)
def empty(
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return a tensor that is meant to be overwritten. It holds zeros, so that no program depends on stale memory."""
    shape = as_shape(sizes, size)
    return _filled(shape, 0, as_dtype(dtype), placement, order_of(memory_format, shape))


@operator(method=False, out=False)
def empty_permuted(
    size: Sequence[int], physical_layout: Sequence[int], *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return `empty(size)` with its dimensions in memory in the order `physical_layout`, the slowest first."""
    shape = as_shape([size])
    order = as_axes(physical_layout, len(shape), "physical_layout")
    if len(order) != len(shape):
        raise ShapeError(f"physical_layout {order} must name each of the {len(shape)} dimensions once")
    return _filled(shape, 0, as_dtype(dtype), placement, order)


@operator(method=False, out=False)
def full_like(
    input: Tensor,
    fill_value: Operand,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `full` with the shape of `input`, and by default its dtype and memory order."""
    return _like(input, fill_value, dtype, memory_format, placement)


@operator(method=False, out=False)
def zeros_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `zeros` with the shape of `input`, and by default its dtype and memory order."""
    return _like(input, 0, dtype, memory_format, placement)


@operator(method=False, out=False)
def ones_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `ones` with the shape of `input`, and by default its dtype and memory order."""
    return _like(input, 1, dtype, memory_format, placement)


@operator(method=False, out=False)
def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `empty` with the shape of `input`, and by default its dtype and memory order."""
    return _like(input, 0, dtype, memory_format, placement)


@operator(method=False, out=False)
def fill(input: Tensor, value: Operand) -> Tensor:
    """Return what `fill_` would make of a copy of `input`. Unlike `full_like`, it keeps the history of both."""
    return fill_(Cast(input.dtype)(input), value)


@operator(function=False, out=False)
def new_full(
    input: Tensor,
    size: Sequence[int],
    fill_value: Operand,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `full(size, fill_value)`, by default in this tensor's dtype."""
    return full(size, fill_value, dtype=as_dtype(dtype, input.dtype), **placement)


@operator(function=False, out=False)
def new_zeros(
    input: Tensor,
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `zeros(size)`, by default in this tensor's dtype."""
    return _filled(as_shape(sizes, size), 0, as_dtype(dtype, input.dtype), placement)


@operator(function=False, out=False)
def new_ones(
    input: Tensor,
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `ones(size)`, by default in this tensor's dtype."""
    return _filled(as_shape(sizes, size), 1, as_dtype(dtype, input.dtype), placement)


@operator(function=False, out=False)
def new_empty(
    input: Tensor,
    *sizes: Any,
    size: Sequence[int] | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `empty(size)`, by default in this tensor's dtype."""
    return _filled(as_shape(sizes, size), 0, as_dtype(dtype, input.dtype), placement)


@operator(method=False)
def arange(
    start: Any = 0, end: Any = None, step: Any = 1, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return `start`, `start + step`, ... up to but not including `end`. A lone argument is `end`."""
    if end is None:
        start, end = 0, start
    start, end, step = _real(start, "start"), _real(end, "end"), _real(step, "step")
    is_whole = not any(isinstance(bound, float) for bound in (start, end, step))
    dtype = as_dtype(dtype, dtypes.int64 if is_whole else None)
    _check_steps(start, end, step, dtype)
    if dtype is dtypes.int64 and not is_whole:  # For this dtype alone, PyTorch truncates before it counts.
        start, end, step, is_whole = int(start), int(end), int(step), True
        if step == 0:
            raise ArgumentError("a step between -1 and 1 is 0 in tenon.int64")
    count = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    return placed(_progression(start, step, count, dtype, is_whole), **placement)


@operator(method=False, name="range")
def closed_range(
    start: Any, end: Any, step: Any = 1, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return `start`, `start + step`, ... up to and including `end`, by default as floats. Prefer `arange`."""
    start, end, step, dtype = _real(start, "start"), _real(end, "end"), _real(step, "step"), as_dtype(dtype)
    _check_steps(start, end, step, dtype)
    if dtype._kind is Kind.INTEGER:
        start, end, step = int(start), int(end), int(step)
        _check_steps(start, end, step, dtype)
    return placed(_progression(start, step, int((end - start) / step) + 1, dtype, is_whole=False), **placement)


@operator(method=False)
def linspace(
    start: Operand, end: Operand, steps: int, *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return `steps` evenly spaced values, of which the first is `start` and the last `end`."""
    return placed(_between(start, end, steps, dtype), **placement)


@operator(method=False)
def logspace(
    start: Operand,
    end: Operand,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `base` to the power of each of `linspace(start, end, steps)`."""
    return placed(_between(start, end, steps, dtype, base), **placement)


@operator(method=False)
def eye(n: int, m: int | None = None, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return a matrix of `n` rows and `m` (or `n`) columns, with ones on the diagonal and zeros elsewhere."""
    rows, columns = as_shape([n, n if m is None else m])
    return placed(cast(Iota(rows, 1)() == Iota(columns)(), as_dtype(dtype)), **placement)


def _real(bound: Any, argument: str) -> Any:
    """Return a bound of a range as a plain number, since it decides the result's size."""
    if isinstance(bound, Tensor):
        bound = bound.item()
    if isinstance(bound, Symbolic | Varying):
        return bound
    kind = kind_of(bound)
    if kind is None or kind is Kind.COMPLEX:
        raise ArgumentTypeError(f"{argument} must be a real number, but got {type(bound).__name__}")
    return float(bound) if kind is Kind.FLOAT else int(bound)


def _check_steps(start: Any, end: Any, step: Any, dtype: DType) -> None:
    if dtype._kind in (Kind.BOOL, Kind.COMPLEX):
        raise UnsupportedError(f"not defined for {dtype}")
    is_finite = all(math.isfinite(bound) for bound in (start, end, step) if isinstance(bound, float))
    if step == 0 or not is_finite or known((end - start) * step < 0):
        raise OperationError(f"steps of {step} do not lead from {start} to {end}")


def _progression(start: Any, step: Any, count: int, dtype: DType, is_whole: bool) -> Tensor:
    if start == 0 and step == 1 and dtype is dtypes.int64:
        return Iota(count)()
    if dtype._kind is Kind.INTEGER and not is_whole:
        start, step, is_whole = int(start), int(step), True
    wide = dtypes.int64 if is_whole else dtypes.float64
    return Progression(count, dtype)(cast(start, wide), cast(step, wide))


def _between(start: Operand, end: Operand, steps: int, dtype: DType | None, base: float | None = None) -> Tensor:
    (steps,) = as_shape([as_int(steps, "steps")])
    is_complex = result_type(start, end).is_complex
    dtype = as_dtype(dtype, dtypes.default_of(Kind.COMPLEX if is_complex else Kind.FLOAT))
    if dtype._kind is Kind.BOOL or (is_complex and not dtype.is_complex):
        raise UnsupportedError(f"cannot give values from {start} to {end} in {dtype}")
    wide = dtypes.complex128 if dtype.is_complex else dtypes.float64
    first, last = (cast(as_element(bound, dtype).detach(), wide) for bound in (start, end))
    gaps = cast(1 if steps == 1 else steps - 1, dtypes.int64)
    return Between(steps, dtype)(first, last, gaps, *([] if base is None else [cast(base, wide)]))


def _like(x: Tensor, value: Operand, dtype: DType | None, order: MemoryFormat | None, placement: Placement) -> Tensor:
    shape = x._spec.shape
    return _filled(shape, value, as_dtype(dtype, x.dtype), placement, order_of(order, shape, x))


def _filled(shape: Shape, value: Operand, dtype: DType, placement: Placement, order: Order = None) -> Tensor:
    if placement and placement.get("layout") in (sparse_coo, sparse_csr, sparse_csc):
        if isinstance(value, Tensor) or value != 0:
            raise UnsupportedError("a new sparse tensor can only hold zeros")
        return placed(makers["zeros"](shape, dtype, placement["layout"]), **placement | {"layout": None})
    element = as_element(value.detach() if isinstance(value, Tensor) else value, dtype, "fill_value")
    return placed(laid_out(element, shape, order), **placement)
