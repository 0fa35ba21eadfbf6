"""The special functions that are also at the top of `tenon`: the gamma and error functions and their kin."""

from __future__ import annotations

import math

from tenon.core import dtypes
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.arithmetic import as_tensors
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import pointwise, special
from tenon.prims.arithmetic import binary, widen
from tenon.prims.pointwise import cast


@operator(in_place=True)
def erf(input: Tensor) -> Tensor:
    """Return the Gauss error function of each element."""
    return pointwise.erf(floating(input))


@operator(in_place=True)
def erfc(input: Tensor) -> Tensor:
    """Return `1 - erf(input)`, accurately where that is small."""
    return special.erfc(floating(input))


@operator(in_place=True)
def erfinv(input: Tensor) -> Tensor:
    """Return the inverse of `erf` at each element."""
    return special.erfinv(floating(input))


@operator(in_place=True)
def i0(input: Tensor) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return special.i0(floating(input))


@operator(in_place=True)
def lgamma(input: Tensor) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function."""
    return special.lgamma(floating(input))


@operator(in_place=True)
def digamma(input: Tensor) -> Tensor:
    """Return the derivative of `lgamma`."""
    return special.polygamma(0)(floating(input))


@operator(method=False)
def polygamma(n: int, input: Tensor) -> Tensor:
    """Return the `n`th derivative of `digamma`."""
    if as_int(n, "n") < 0:
        raise OperationError(f"n cannot be negative, but is {n}")
    return special.polygamma(int(n))(floating(input))


@operator(name="Tensor.polygamma", in_place=True, out=False)
def _polygamma_method(input: Tensor, n: int) -> Tensor:
    """Return the `n`th derivative of `digamma`."""
    return polygamma(n, input)


@operator(in_place=True)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """Return the logarithm of the gamma function of `p` dimensions, for elements above `(p - 1) / 2`."""
    if as_int(p, "p") < 1:
        raise OperationError(f"p must be at least 1, but is {p}")
    if input.dtype is dtypes.bool_:
        raise OperationError(f"not defined for {input.dtype}")
    x = floating(input)
    terms = (special.lgamma(widen(x) - step / 2) for step in range(p))
    return cast(sum(terms, p * (p - 1) / 4 * math.log(math.pi)), x.dtype)


@operator(in_place=True)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """Return the share of the integral for `gamma(input)` that lies below `other`. Only `other` has a gradient."""
    return binary(special.igamma, *as_tensors(input, other))


@operator(in_place=True)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """Return `1 - igamma(input, other)`, accurately where that is small."""
    return binary(special.igammac, *as_tensors(input, other))
