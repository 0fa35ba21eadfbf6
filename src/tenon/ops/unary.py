"""Functions of one element. Those whose results are seldom whole take integers to the default float."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.registry import operator
from tenon.prims import pointwise, transcendental
from tenon.prims.activation import Logit
from tenon.prims.arithmetic import widen
from tenon.prims.creation import copy
from tenon.prims.modulus import Modulus
from tenon.prims.one_pass import in_one_pass
from tenon.prims.pointwise import Pointwise, cast


@operator(in_place=True, aliases=["negative"])
def neg(input: Tensor) -> Tensor:
    """Return `-input`."""
    return pointwise.neg(input)


@operator(out=False)
def positive(input: Tensor) -> Tensor:
    """Return `input` itself, which may not hold booleans."""
    if input.dtype is dtypes.bool_:
        raise DTypeError(f"not defined for {input.dtype}")
    return input


@operator(in_place=True, aliases=["absolute"])
def abs(input: Tensor) -> Tensor:
    """Return the magnitude of each element. The gradient at 0 is 0."""
    return Modulus()(input) if input._spec.dtype.is_complex else pointwise.absolute(input)


@operator(in_place=True)
def sign(input: Tensor) -> Tensor:
    """Return -1, 0 or 1 for each element, and 0 for NaN."""
    if input.dtype.is_complex:
        raise UnsupportedError(f"not defined for {input.dtype}; use sgn()")
    return copy(input) if input.dtype is dtypes.bool_ else pointwise.sign(input)


@operator(in_place=True)
def floor(input: Tensor) -> Tensor:
    """Round each element down."""
    return _rounded(pointwise.floor, input)


@operator(in_place=True)
def ceil(input: Tensor) -> Tensor:
    """Round each element up."""
    return _rounded(pointwise.ceil, input)


@operator(in_place=True, aliases=["fix"])
def trunc(input: Tensor) -> Tensor:
    """Round each element toward zero."""
    return _rounded(pointwise.trunc, input)


@operator(in_place=True)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Round each element to `decimals` places, which may be negative. Ties go to the even digit."""
    if as_int(decimals, "decimals") == 0:
        return _rounded(pointwise.round_even, input)
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"decimals is not defined for {input.dtype}")
    x, scale = widen(input), 10.0 ** max(decimals, -decimals)
    result = pointwise.round_even(x * scale) / scale if decimals > 0 else pointwise.round_even(x / scale) * scale
    return cast(result, input.dtype)


@operator(in_place=True)
def frac(input: Tensor) -> Tensor:
    """Return the fractional part of each element, with its sign."""
    return in_one_pass(_fraction, input)


@operator(in_place=True)
def reciprocal(input: Tensor) -> Tensor:
    """Return `1 / input`."""
    return 1 / floating(input)


@operator(in_place=True)
def sqrt(input: Tensor) -> Tensor:
    """Return the square root of each element."""
    return pointwise.sqrt(floating(input))


@operator(in_place=True)
def rsqrt(input: Tensor) -> Tensor:
    """Return `1 / sqrt(input)`."""
    return transcendental.rsqrt(floating(input))


@operator(in_place=True)
def exp(input: Tensor) -> Tensor:
    """Return `e ** input`."""
    return pointwise.exp(floating(input))


@operator(in_place=True)
def exp2(input: Tensor) -> Tensor:
    """Return `2 ** input`."""
    return transcendental.exp2(floating(input))


@operator(in_place=True)
def expm1(input: Tensor) -> Tensor:
    """Return `exp(input) - 1`, accurately near 0."""
    return pointwise.expm1(floating(input))


@operator(in_place=True)
def log(input: Tensor) -> Tensor:
    """Return the natural logarithm of each element."""
    return pointwise.log(floating(input))


@operator(in_place=True)
def log1p(input: Tensor) -> Tensor:
    """Return `log(1 + input)`, accurately near 0."""
    return pointwise.log1p(floating(input))


@operator(in_place=True)
def log2(input: Tensor) -> Tensor:
    """Return the logarithm to base 2 of each element."""
    return transcendental.log2(floating(input))


@operator(in_place=True)
def log10(input: Tensor) -> Tensor:
    """Return the logarithm to base 10 of each element."""
    return transcendental.log10(floating(input))


@operator(in_place=True)
def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-input))`."""
    return pointwise.sigmoid(floating(input))


@operator(in_place=True, out=False)
def relu(input: Tensor) -> Tensor:
    """Return `max(input, 0)`. NaN stays NaN, and the gradient at 0 is 0."""
    return pointwise.relu(input)


@operator(in_place=True)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """Return `log(input / (1 - input))`, the inverse of `sigmoid`, having held `input` within `[eps, 1 - eps]`."""
    return Logit.within(eps)(floating(input))


def floating(x: Tensor) -> Tensor:
    """Return `x`, in the default floating-point dtype if it holds integers or booleans."""
    return x if x._spec.dtype._kind >= Kind.FLOAT else cast(x, dtypes.get_default_dtype())


def _fraction(x: Tensor) -> Tensor:
    return x - pointwise.trunc(x)


def _rounded(rounding: Pointwise, x: Tensor) -> Tensor:
    return copy(x) if x._spec.dtype._kind is Kind.INTEGER else rounding(x)
