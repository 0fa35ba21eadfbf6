"""Factories: constants, ranges and the identity."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Symbolic, known
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, OperationError, UnsupportedError
from tenon.core.promotion import Operand, kind_of, result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place, as_dtype, as_element, as_int, as_shape, placed
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import Fill, Iota
from tenon.prims.pointwise import cast


@operator(method=False)
def full(
    size: Sequence[int],
    fill_value: Operand,
    *,
    dtype: DType | None = None,
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor of `size` that holds `fill_value` throughout, by default in that value's dtype."""
    if not isinstance(size, tuple | list):
        raise ArgumentTypeError(f"size must be a tuple of ints, but got {type(size).__name__}")
    if dtype is None:
        is_tensor = isinstance(fill_value, Tensor)
        dtype = dtypes.default_of(result_type(fill_value)._kind) if is_tensor else result_type(fill_value)
    return _filled((size,), fill_value, as_dtype(dtype), device, requires_grad)


@operator(method=False)
def zeros(*size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False) -> Tensor:
    """Return a tensor of zeros."""
    return _filled(size, 0, as_dtype(dtype), device, requires_grad)


@operator(method=False)
def ones(*size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False) -> Tensor:
    """Return a tensor of ones."""
    return _filled(size, 1, as_dtype(dtype), device, requires_grad)


@operator(method=False)
def empty(*size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False) -> Tensor:
    """Return a tensor that is meant to be overwritten. It holds zeros, so that no program depends on stale memory."""
    return _filled(size, 0, as_dtype(dtype), device, requires_grad)


@operator(method=False, out=False)
def full_like(
    input: Tensor, fill_value: Operand, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `full` with the shape of `input`, and by default its dtype."""
    return _filled((input._spec.shape,), fill_value, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(method=False, out=False)
def zeros_like(
    input: Tensor, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `zeros` with the shape of `input`, and by default its dtype."""
    return _filled((input._spec.shape,), 0, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(method=False, out=False)
def ones_like(
    input: Tensor, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `ones` with the shape of `input`, and by default its dtype."""
    return _filled((input._spec.shape,), 1, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(method=False, out=False)
def empty_like(
    input: Tensor, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `empty` with the shape of `input`, and by default its dtype."""
    return _filled((input._spec.shape,), 0, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(function=False, out=False)
def new_full(
    input: Tensor,
    size: Sequence[int],
    fill_value: Operand,
    *,
    dtype: DType | None = None,
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `full(size, fill_value)`, by default in this tensor's dtype."""
    return full(size, fill_value, dtype=as_dtype(dtype, input.dtype), device=device, requires_grad=requires_grad)


@operator(function=False, out=False)
def new_zeros(
    input: Tensor, *size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `zeros(size)`, by default in this tensor's dtype."""
    return _filled(size, 0, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(function=False, out=False)
def new_ones(
    input: Tensor, *size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `ones(size)`, by default in this tensor's dtype."""
    return _filled(size, 1, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(function=False, out=False)
def new_empty(
    input: Tensor, *size: Any, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return `empty(size)`, by default in this tensor's dtype."""
    return _filled(size, 0, as_dtype(dtype, input.dtype), device, requires_grad)


@operator(method=False)
def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: DType | None = None,
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `start`, `start + step`, ... up to but not including `end`. A lone argument is `end`."""
    if end is None:
        start, end = 0, start
    start, end, step = _real(start, "start"), _real(end, "end"), _real(step, "step")
    is_whole = not any(isinstance(bound, float) for bound in (start, end, step))
    dtype = as_dtype(dtype, dtypes.int64 if is_whole else None)
    if dtype._kind in (Kind.BOOL, Kind.COMPLEX):
        raise UnsupportedError(f"not defined for {dtype}")
    if step == 0 or known((end - start) * step < 0) or not (is_whole or math.isfinite(end - start + step)):
        raise OperationError(f"steps of {step} do not lead from {start} to {end}")
    count = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    values = Iota(count)()
    if dtype._kind is Kind.INTEGER and not is_whole:
        start, step = int(start), int(step)
    elif not is_whole:
        values = cast(values, dtypes.float64)
    if step != 1:
        values = values * step
    if start != 0:
        values = values + start
    return placed(cast(values, dtype), device, requires_grad)


@operator(method=False)
def linspace(
    start: Operand,
    end: Operand,
    steps: int,
    *,
    dtype: DType | None = None,
    device: Place = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `steps` evenly spaced values, of which the first is `start` and the last `end`."""
    (steps,) = as_shape([as_int(steps, "steps")])
    is_complex = result_type(start, end).is_complex
    dtype = as_dtype(dtype, dtypes.default_of(Kind.COMPLEX if is_complex else Kind.FLOAT))
    if dtype._kind is Kind.BOOL or (is_complex and not dtype.is_complex):
        raise UnsupportedError(f"cannot give values from {start} to {end} in {dtype}")
    wide = dtypes.complex128 if is_complex else dtypes.float64
    first, last = (cast(as_element(bound, dtype).detach(), wide) for bound in (start, end))
    position, gaps = Iota(steps)(), 1 if steps == 1 else steps - 1
    gap = (last - first) / gaps
    # Count from the nearer end, so that both ends are exact.
    values = where(position * 2 < steps, first + gap * position, last - gap * (gaps - position))
    return placed(cast(values, dtype), device, requires_grad)


@operator(method=False)
def eye(
    n: int, m: int | None = None, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False
) -> Tensor:
    """Return a matrix of `n` rows and `m` (or `n`) columns, with ones on the diagonal and zeros elsewhere."""
    rows, columns = as_shape([n, n if m is None else m])
    return placed(cast(Iota(rows, 1)() == Iota(columns)(), as_dtype(dtype)), device, requires_grad)


def _filled(size: Sequence[Any], value: Operand, dtype: DType, device: Place, requires_grad: bool) -> Tensor:
    element = as_element(value.detach() if isinstance(value, Tensor) else value, dtype, "fill_value")
    return placed(Fill(as_shape(size))(element), device, requires_grad)


def _real(bound: Any, argument: str) -> Any:
    """Return a bound of a range as a plain number, since it decides the result's size."""
    if isinstance(bound, Tensor):
        bound = bound.item()
    if isinstance(bound, Symbolic):
        return bound
    kind = kind_of(bound)
    if kind is None or kind is Kind.COMPLEX:
        raise ArgumentTypeError(f"{argument} must be a real number, but got {type(bound).__name__}")
    return float(bound) if kind is Kind.FLOAT else int(bound)
