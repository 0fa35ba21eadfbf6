"""Elementwise arithmetic on two or three operands, which broadcast and promote."""

from __future__ import annotations

from collections.abc import Callable

from tenon.core import dtypes
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, UnsupportedError
from tenon.core.promotion import LateFloat, Number, Operand, kind_of, result_type
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element
from tenon.ops.registry import operator
from tenon.prims import blends, pointwise, transcendental
from tenon.prims.arithmetic import binary, inexact, promote
from tenon.prims.bounds import at_least, at_most, between
from tenon.prims.creation import copy
from tenon.prims.one_pass import in_one_pass
from tenon.prims.pointwise import Pointwise, cast

_SMALL_POWERS = {
    1: copy,
    2: pointwise.square,
    3: transcendental.cube,
    0.5: pointwise.sqrt,
    -0.5: transcendental.rsqrt,
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / pointwise.square(x),
}


@operator(in_place=True)
def add(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Return `input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return combine(pointwise.add, input, other)
    return _scaled(pointwise.add, input, other, alpha)


@operator(in_place=True, aliases=["subtract"])
def sub(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    """Return `input - alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return combine(pointwise.sub, input, other)
    return _scaled(pointwise.sub, input, other, alpha)


@operator(method=False, out=False)
def rsub(input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
    """Return `other - alpha * input`."""
    return sub(other, input, alpha=alpha)


@operator(in_place=True, aliases=["multiply"])
def mul(input: Operand, other: Operand) -> Tensor:
    """Return `input * other`."""
    return combine(pointwise.mul, input, other)


@operator(in_place=True, aliases=["divide", "true_divide"])
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """Return `input / other`, in floating point unless `rounding_mode` is "floor" or "trunc"."""
    if rounding_mode is None:
        return combine(pointwise.div, input, other)
    if rounding_mode == "floor":
        return binary(pointwise.floor_divide, input, other)
    if rounding_mode != "trunc":
        raise OperationError(f"rounding_mode must be None, 'floor' or 'trunc', but is {rounding_mode!r}")
    x, y = promote(input, other)
    if x.dtype.is_floating_point:
        return pointwise.trunc(x / y)
    excess = pointwise.fmod(x, y)
    return pointwise.floor_divide(x - excess, y)


@operator(in_place=True)
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """Return `input // other`, rounded down."""
    return binary(pointwise.floor_divide, input, other)


@operator(in_place=True)
def remainder(input: Operand, other: Operand) -> Tensor:
    """Return `input % other`, which has the sign of `other`."""
    return binary(pointwise.remainder, input, other)


@operator(in_place=True)
def fmod(input: Tensor, other: Operand) -> Tensor:
    """Return what is left of `input` after dividing by `other`, with the sign of `input`."""
    return binary(pointwise.fmod, input, other)


@operator(in_place=True)
def pow(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent`. Small constant exponents become products and square roots."""
    dtype = result_type(input, exponent)
    if not isinstance(exponent, Tensor | LateFloat):
        if dtype._kind < Kind.FLOAT and exponent.real < 0:
            raise OperationError(f"integers cannot be raised to the negative power {exponent}")
        if exponent in _SMALL_POWERS:
            return cast(_SMALL_POWERS[exponent](_wide(input, dtype)), dtype)  # type: ignore[index, operator]
    return cast(pointwise.power(_wide(input, dtype), _wide(exponent, dtype)), dtype)


@operator(out="exact")
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """Return `input ** exponent` in double precision, whatever the dtypes of the two."""
    dtype = _double(input, exponent)
    return pow(cast(input, dtype), cast(exponent, dtype) if isinstance(exponent, Tensor) else exponent)


@operator(function=False, out=False)
def float_power_(input: Tensor, exponent: Operand) -> Tensor:
    """Apply `float_power` in place, to a tensor that already has the result's dtype."""
    dtype = _double(input, exponent)
    if dtype is not input.dtype:
        raise DTypeError(f"the result is {dtype}, so input must be too, but is {input.dtype}")
    return input.pow_(cast(exponent, input.dtype) if isinstance(exponent, Tensor) else exponent)


@operator(in_place=True)
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """Return the greatest common divisor of each pair of integers, which is never negative."""
    return binary(pointwise.gcd, *as_tensors(input, other))


@operator(in_place=True)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """Return the least common multiple of each pair of integers, which is never negative."""
    return binary(pointwise.lcm, *as_tensors(input, other))


@operator()
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """Return `log(exp(input) + exp(other))`, without overflow."""
    return binary(transcendental.logaddexp, *as_tensors(input, other))


@operator()
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """Return `log2(2 ** input + 2 ** other)`, without overflow."""
    return binary(transcendental.logaddexp2, *as_tensors(input, other))


@operator(in_place=True)
def xlogy(input: Operand, other: Operand) -> Tensor:
    """Return `input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    return transcendental.xlogy(*floating_pair(input, other))


@operator(in_place=True)
def square(input: Tensor) -> Tensor:
    """Return `input * input`."""
    return pow(input, 2)


@operator()
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """Return the larger of each pair, or NaN if either is. A tie shares the gradient evenly."""
    return combine(pointwise.maximum, *as_tensors(input, other))


@operator()
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """Return the smaller of each pair, or NaN if either is. A tie shares the gradient evenly."""
    return combine(pointwise.minimum, *as_tensors(input, other))


@operator(in_place=True, aliases=["clip"])
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Return `minimum(maximum(input, min), max)`. An element that lies on a bound keeps its whole gradient."""
    bounds = [bound for bound in (min, max) if bound is not None]
    if not bounds:
        raise OperationError("at least one of min and max must be given")
    dtype = result_type(*as_tensors(input), *bounds)
    limits = (
        cast(each, dtype) if isinstance(each, Tensor) else as_element(each, dtype, "the bound") for each in bounds
    )
    return (at_least if max is None else at_most if min is None else between)(cast(input, dtype), *limits)


@operator(in_place=True)
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Return `clamp(input, min=min)`."""
    return clamp(input, min)


@operator(in_place=True)
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Return `clamp(input, max=max)`."""
    return clamp(input, None, max)


@operator(in_place=True)
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """Return `input + weight * (end - input)`, measured from the nearer end so that weights 0 and 1 are exact."""
    dtype = input.dtype
    if end.dtype is not dtype or (isinstance(weight, Tensor) and weight.ndim and weight.dtype is not dtype):
        raise DTypeError(f"end and weight must have the dtype of input, which is {dtype}")
    if isinstance(weight, Tensor) and weight.dtype is not dtype:
        dtype = result_type(input, weight)
    if dtype._kind < Kind.FLOAT:
        raise UnsupportedError(f"not defined for {dtype}")
    if isinstance(weight, Tensor | LateFloat):
        return _evaluated(blends.from_nearer, dtype, input, end, weight)
    return _evaluated(blends.from_start if abs(weight) < 0.5 else blends.from_end, dtype, input, end, weight)


@operator(in_place=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Return `input + value * tensor1 * tensor2`."""
    dtype = result_type(*as_tensors(input, tensor1, tensor2))
    if dtype is dtypes.bool_:
        raise UnsupportedError(f"not defined for {dtype}")
    scale = as_element(value, dtypes.widened(dtype))
    return _evaluated(blends.plus_product, dtype, input, tensor1, tensor2, scale)


@operator(in_place=True)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """Return `input + value * tensor1 / tensor2`."""
    if max(tensor1.dtype._kind, tensor2.dtype._kind) < Kind.FLOAT:
        raise DTypeError(f"cannot divide {tensor1.dtype} by {tensor2.dtype}; convert one of them to floating point")
    dtype = result_type(*as_tensors(input, tensor1, tensor2))
    scale = as_element(value, dtypes.widened(dtype))
    return _evaluated(blends.plus_quotient, dtype, input, tensor1, tensor2, scale)


def combine(primitive: Pointwise, x: Operand, y: Operand) -> Tensor:
    """Apply `primitive` in the operands' common dtype, by a short cut when that is plainly float32."""
    if isinstance(x, Tensor) and x._spec.dtype is dtypes.float32:
        if type(y) is float or type(y) is int:
            return primitive(x, cast(y, dtypes.float32))
        if isinstance(y, Tensor) and y._spec.dtype is dtypes.float32:
            return primitive(x, y)
    return binary(primitive, x, y)


def floating_pair(x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """Return two operands in their common dtype, or in the default float if that would hold integers."""
    dtype = inexact(result_type(x, y))
    return cast(x, dtype), cast(y, dtype)


def _scaled(primitive: Pointwise, x: Operand, y: Operand, alpha: Number) -> Tensor:
    dtype = result_type(x, y)
    kind = alpha.dtype._kind if isinstance(alpha, Tensor) else kind_of(alpha)
    if kind is None:
        raise ArgumentTypeError(f"alpha must be a number, but got {type(alpha).__name__}")
    if kind > max(dtype._kind, Kind.INTEGER) or (kind is Kind.BOOL and dtype is not dtypes.bool_):
        raise DTypeError(f"alpha is a {kind.name.lower()}, which cannot scale {dtype}")
    if primitive is pointwise.sub and dtypes.bool_ in (result_type(x), result_type(y)):
        return binary(primitive, x, y)  # Which refuses, and says what to use instead.
    return _evaluated(blends.plus_scaled if primitive is pointwise.add else blends.minus_scaled, dtype, x, y, alpha)


def _evaluated(formula: Callable[..., Tensor], dtype: DType, *operands: Operand) -> Tensor:
    return cast(in_one_pass(formula, *[_wide(operand, dtype) for operand in operands]), dtype)


def _double(x: Operand, y: Operand) -> DType:
    return dtypes.complex128 if result_type(x, y).is_complex else dtypes.float64


def _wide(x: Operand, dtype: DType) -> Tensor:
    """Return `x` in the dtype that arithmetic on `dtype` is carried out in, so that a formula rounds only once."""
    return cast(x, dtypes.widened(dtype))


def as_tensors(*operands: Tensor) -> tuple[Tensor, ...]:
    """Return `operands`, having refused any number among them."""
    for operand in operands:
        if not isinstance(operand, Tensor):
            raise ArgumentTypeError(f"expected tensors, but got {type(operand).__name__}")
    return operands
