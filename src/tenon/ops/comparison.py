"""Comparisons, logic, bit operations, and choosing by a mask."""

from __future__ import annotations

import math
from typing import Any

from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element
from tenon.ops.arithmetic import as_tensors, combine
from tenon.ops.layouts import row_major
from tenon.ops.registry import attach, operator
from tenon.ops.unary import floating
from tenon.prims import arithmetic, bounds, pointwise
from tenon.prims.one_pass import in_one_pass
from tenon.prims.pointwise import cast


@operator(in_place=True)
def eq(input: Tensor, other: Operand) -> Tensor:
    """Return `input == other`, element by element."""
    return combine(pointwise.equal, input, other)


@operator(in_place=True, aliases=["not_equal"])
def ne(input: Tensor, other: Operand) -> Tensor:
    """Return `input != other`, element by element."""
    return combine(pointwise.not_equal, input, other)


@operator(in_place=True, aliases=["less"])
def lt(input: Tensor, other: Operand) -> Tensor:
    """Return `input < other`, element by element."""
    return combine(pointwise.less, input, other)


@operator(in_place=True, aliases=["less_equal"])
def le(input: Tensor, other: Operand) -> Tensor:
    """Return `input <= other`, element by element."""
    return combine(pointwise.less_equal, input, other)


@operator(in_place=True, aliases=["greater"])
def gt(input: Tensor, other: Operand) -> Tensor:
    """Return `input > other`, element by element."""
    return combine(pointwise.greater, input, other)


@operator(in_place=True, aliases=["greater_equal"])
def ge(input: Tensor, other: Operand) -> Tensor:
    """Return `input >= other`, element by element."""
    return combine(pointwise.greater_equal, input, other)


@operator(in_place=True)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Return where both elements are nonzero."""
    return _truth(input) & _truth(other)


@operator(in_place=True)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Return where either element is nonzero."""
    return _truth(input) | _truth(other)


@operator(in_place=True)
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Return where exactly one of the two elements is nonzero."""
    return _truth(input) ^ _truth(other)


@operator(in_place=True)
def logical_not(input: Tensor) -> Tensor:
    """Return where the element is zero."""
    return pointwise.bitwise_not(_truth(input))


@operator(in_place=True)
def bitwise_not(input: Tensor) -> Tensor:
    """Return `~input`, for integers and booleans."""
    return pointwise.bitwise_not(input)


@operator(in_place=True)
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """Return `input & other`, for integers and booleans."""
    return combine(pointwise.bitwise_and, input, other)


@operator(in_place=True)
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """Return `input | other`, for integers and booleans."""
    return combine(pointwise.bitwise_or, input, other)


@operator(in_place=True)
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """Return `input ^ other`, for integers and booleans."""
    return combine(pointwise.bitwise_xor, input, other)


@operator(in_place=True)
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """Return `input << other`. A shift by the whole width or more gives 0."""
    return combine(pointwise.shift_left, input, other)


@operator(in_place=True)
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """Return `input >> other`, which keeps the sign."""
    return combine(pointwise.shift_right, input, other)


@operator(out=False)
def isnan(input: Tensor) -> Tensor:
    """Return where the element is NaN."""
    return pointwise.not_equal(input, input)


@operator(out=False)
def isinf(input: Tensor) -> Tensor:
    """Return where the element, or either part of a complex one, is infinite."""
    if input.dtype.is_complex:
        return isinf(pointwise.real(input)) | isinf(pointwise.imag(input))
    return in_one_pass(_is_infinite, floating(input.detach()))


@operator(out=False)
def isfinite(input: Tensor) -> Tensor:
    """Return where the element is neither infinite nor NaN."""
    return in_one_pass(_is_finite, floating(input.detach()))


@operator(out=False)
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Return where `abs(input - other) <= atol + rtol * abs(other)`. An infinity is close only to itself."""
    if input.dtype is not other.dtype:
        raise DTypeError(f"input is {input.dtype} and other is {other.dtype}, but they must have one dtype")
    if rtol < 0 or atol < 0:
        raise OperationError(f"rtol and atol cannot be negative, but are {rtol} and {atol}")
    is_same = input == other
    if equal_nan:
        is_same = is_same | (isnan(input) & isnan(other))
    if rtol == 0 and atol == 0:
        return is_same
    x, y = floating(input.detach()), floating(other.detach())
    relative, absolute = cast(rtol, dtypes.widened(x.dtype)), cast(atol, dtypes.real_of(x.dtype))
    return is_same | in_one_pass(_is_near, x, y, relative, absolute)


@operator(out=False)
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Return whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan)._array("allclose()").all())


@operator(out=False)
def equal(input: Tensor, other: Tensor) -> bool:
    """Return whether the two tensors have the same shape and equal elements."""
    return input._spec.shape == other._spec.shape and bool((input == other)._array("equal()").all())


@operator(method=False, out="exact")
def where(condition: Tensor, input: Operand | None = None, other: Operand | None = None) -> Any:
    """Return `input` where `condition` holds and `other` elsewhere; with neither, `nonzero(as_tuple=True)`."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if input is None or other is None:
        raise ArgumentTypeError("input and other must be given together")
    return arithmetic.where(_truth(condition) if condition.dtype is dtypes.uint8 else condition, input, other)


def _where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """Return this tensor where `condition` holds, and `other` elsewhere."""
    return where(condition, input, other)


attach(_where_method, "where")


@operator(in_place=True, out=False)
def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """Return `input` with `value` wherever `mask` holds."""
    if mask.dtype._kind is not Kind.BOOL:
        raise DTypeError(f"mask must be tenon.bool, but is {mask.dtype}")
    return row_major(pointwise.select(mask, as_element(value, input._spec.dtype), input))


@operator()
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair, passing over a NaN. A tie gives the gradient to `input`."""
    return arithmetic.binary(bounds.larger_number, *as_tensors(input, other))


@operator()
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair, passing over a NaN. A tie gives the gradient to `input`."""
    return arithmetic.binary(bounds.smaller_number, *as_tensors(input, other))


@operator(in_place=True, out="exact")
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """Return 1 where `input` is positive, `values` where it is 0, and 0 elsewhere. It has no derivative."""
    return bounds.step(*as_tensors(input, values))


def _is_infinite(x: Tensor) -> Tensor:
    return pointwise.absolute(x) == math.inf


def _is_finite(x: Tensor) -> Tensor:
    return x - x == 0


def _is_near(x: Tensor, y: Tensor, rtol: Tensor, atol: Tensor) -> Tensor:
    error = pointwise.absolute(x - y)
    return (error < math.inf) & (error <= atol + pointwise.absolute(rtol * y))


def _truth(x: Tensor) -> Tensor:
    return x if x._spec.dtype is dtypes.bool_ else cast(x, dtypes.bool_)
