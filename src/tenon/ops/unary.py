"""Functions of one element. Those whose results are seldom whole take integers to the default float."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import UnsupportedError
from tenon.core.limits import finfo
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.registry import attach_property, operator
from tenon.prims import pointwise, transcendental
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import copy
from tenon.prims.pointwise import Pointwise, cast


@operator(in_place=True, aliases=["negative"])
def neg(input: Tensor) -> Tensor:
    """Return `-input`."""
    return pointwise.neg(input)


@operator(in_place=True, aliases=["absolute"])
def abs(input: Tensor) -> Tensor:
    """Return the magnitude of each element. The gradient at 0 is 0."""
    return pointwise.absolute(input)


@operator(in_place=True)
def sign(input: Tensor) -> Tensor:
    """Return -1, 0 or 1 for each element, and 0 for NaN."""
    if input.dtype.is_complex:
        raise UnsupportedError(f"not defined for {input.dtype}")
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
    return input - pointwise.trunc(input)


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
    x = floating(input)
    return cast(1 / pointwise.sqrt(widen(x)), x.dtype)


@operator(in_place=True)
def exp(input: Tensor) -> Tensor:
    """Return `e ** input`."""
    return pointwise.exp(floating(input))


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
def sin(input: Tensor) -> Tensor:
    """Return the sine of each angle, in radians."""
    return pointwise.sin(floating(input))


@operator(in_place=True)
def cos(input: Tensor) -> Tensor:
    """Return the cosine of each angle, in radians."""
    return pointwise.cos(floating(input))


@operator(in_place=True)
def tan(input: Tensor) -> Tensor:
    """Return the tangent of each angle, in radians."""
    return transcendental.tan(floating(input))


@operator(in_place=True, aliases=["arcsin"])
def asin(input: Tensor) -> Tensor:
    """Return the angle whose sine is each element."""
    return transcendental.asin(floating(input))


@operator(in_place=True, aliases=["arccos"])
def acos(input: Tensor) -> Tensor:
    """Return the angle whose cosine is each element."""
    return transcendental.acos(floating(input))


@operator(in_place=True, aliases=["arctan"])
def atan(input: Tensor) -> Tensor:
    """Return the angle whose tangent is each element."""
    return transcendental.atan(floating(input))


@operator(in_place=True)
def sinh(input: Tensor) -> Tensor:
    """Return the hyperbolic sine of each element."""
    return transcendental.sinh(floating(input))


@operator(in_place=True)
def cosh(input: Tensor) -> Tensor:
    """Return the hyperbolic cosine of each element."""
    return transcendental.cosh(floating(input))


@operator(in_place=True)
def tanh(input: Tensor) -> Tensor:
    """Return the hyperbolic tangent of each element."""
    return pointwise.tanh(floating(input))


@operator(in_place=True)
def sigmoid(input: Tensor) -> Tensor:
    """Return `1 / (1 + exp(-input))`."""
    return pointwise.sigmoid(floating(input))


@operator(in_place=True)
def erf(input: Tensor) -> Tensor:
    """Return the Gauss error function of each element."""
    return pointwise.erf(floating(input))


@operator(in_place=True)
def erfinv(input: Tensor) -> Tensor:
    """Return the inverse of `erf` at each element."""
    return transcendental.erfinv(floating(input))


@operator(in_place=True, out=False)
def relu(input: Tensor) -> Tensor:
    """Return `max(input, 0)`. NaN stays NaN, and the gradient at 0 is 0."""
    return pointwise.relu(input)


@operator(in_place=True, out="exact")
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities: by default with 0, and with the dtype's largest and lowest numbers."""
    if input.dtype._kind < Kind.FLOAT:
        return copy(input)
    if input.dtype.is_complex:
        raise UnsupportedError(f"not defined for {input.dtype}")
    limits = finfo(input.dtype)
    result = where(input != input, 0.0 if nan is None else nan, input)
    result = where(input == float("inf"), limits.max if posinf is None else posinf, result)
    return where(input == -float("inf"), limits.min if neginf is None else neginf, result)


@operator(out=False)
def conj(input: Tensor) -> Tensor:
    """Return the complex conjugate, which for a real tensor is the tensor itself."""
    return pointwise.conjugate(input)


@attach_property
@operator(method=False, out=False)
def real(input: Tensor) -> Tensor:
    """Return a copy of the real part of a complex tensor, or a real tensor itself."""
    return pointwise.real(input) if input.dtype.is_complex else input


@attach_property
@operator(method=False, out=False)
def imag(input: Tensor) -> Tensor:
    """Return a copy of the imaginary part of a complex tensor."""
    return pointwise.imag(input)


def floating(x: Tensor) -> Tensor:
    """Return `x`, in the default floating-point dtype if it holds integers or booleans."""
    return x if x._spec.dtype._kind >= Kind.FLOAT else cast(x, dtypes.get_default_dtype())


def _rounded(rounding: Pointwise, x: Tensor) -> Tensor:
    return copy(x) if x._spec.dtype._kind is Kind.INTEGER else rounding(x)
