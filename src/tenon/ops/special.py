"""The operators that only `tenon.special` has. Integers are taken to the default float.

As in PyTorch, the polynomials, and the Airy and Bessel functions other than `i0`, `i0e`, `i1` and `i1e`, have no
history.
"""

from __future__ import annotations

from collections.abc import Callable

from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.arithmetic import floating_pair
from tenon.ops.registry import operator
from tenon.ops.unary import floating
from tenon.prims import special, transcendental


@operator(name="special.entr")
def entr(input: Tensor) -> Tensor:
    """Return `-input * log(input)`, which is 0 at 0 and -inf below."""
    return special.entr(floating(input))


@operator(name="special.erfcx")
def erfcx(input: Tensor) -> Tensor:
    """Return `exp(input ** 2) * erfc(input)`, which neither overflows nor vanishes for large `input`."""
    return special.erfcx(floating(input))


@operator(name="special.ndtr")
def ndtr(input: Tensor) -> Tensor:
    """Return the distribution function of the standard normal."""
    return special.ndtr(floating(input))


@operator(name="special.ndtri")
def ndtri(input: Tensor) -> Tensor:
    """Return the inverse of `ndtr`."""
    return special.ndtri(floating(input))


@operator(name="special.log_ndtr")
def log_ndtr(input: Tensor) -> Tensor:
    """Return `log(ndtr(input))`, which stays finite where that underflows."""
    return special.log_ndtr(floating(input))


@operator(name="special.i0e")
def i0e(input: Tensor) -> Tensor:
    """Return `exp(-abs(input)) * i0(input)`."""
    return special.i0e(floating(input))


@operator(name="special.i1")
def i1(input: Tensor) -> Tensor:
    """Return the modified Bessel function of the first kind and order 1."""
    return special.i1(floating(input))


@operator(name="special.i1e")
def i1e(input: Tensor) -> Tensor:
    """Return `exp(-abs(input)) * i1(input)`."""
    return special.i1e(floating(input))


@operator(name="special.xlog1py")
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """Return `input * log1p(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    return transcendental.xlog1py(*floating_pair(input, other))


@operator(name="special.zeta")
def zeta(input: Operand, other: Operand) -> Tensor:
    """Return Hurwitz's zeta function, the sum of `(k + other) ** -input` over `k >= 0`. Only `other` has a gradient."""
    return special.zeta(*floating_pair(input, other))


def _function(name: str, description: str) -> Callable[..., Tensor]:
    def body(input: Tensor) -> Tensor:
        return special.WITHOUT_DERIVATIVE[name](floating(input.detach()))

    body.__doc__ = f"Return {description}."
    return operator(name=f"special.{name}")(body)


def _polynomial(name: str, description: str) -> Callable[..., Tensor]:
    def body(x: Operand, n: Operand) -> Tensor:
        return special.WITHOUT_DERIVATIVE[name](*(each.detach() for each in floating_pair(x, n)))

    body.__doc__ = f"Return {description} at `x`. The degree `n` is truncated, and a negative one gives 0."
    return operator(name=f"special.{name}")(body)


airy_ai = _function("airy_ai", "Airy's function Ai")
bessel_j0 = _function("bessel_j0", "the Bessel function of the first kind and order 0")
bessel_j1 = _function("bessel_j1", "the Bessel function of the first kind and order 1")
bessel_y0 = _function("bessel_y0", "the Bessel function of the second kind and order 0")
bessel_y1 = _function("bessel_y1", "the Bessel function of the second kind and order 1")
modified_bessel_i0 = _function("modified_bessel_i0", "the modified Bessel function of the first kind and order 0")
modified_bessel_i1 = _function("modified_bessel_i1", "the modified Bessel function of the first kind and order 1")
modified_bessel_k0 = _function("modified_bessel_k0", "the modified Bessel function of the second kind and order 0")
modified_bessel_k1 = _function("modified_bessel_k1", "the modified Bessel function of the second kind and order 1")
scaled_modified_bessel_k0 = _function("scaled_modified_bessel_k0", "`exp(input) * modified_bessel_k0(input)`")
scaled_modified_bessel_k1 = _function("scaled_modified_bessel_k1", "`exp(input) * modified_bessel_k1(input)`")
spherical_bessel_j0 = _function("spherical_bessel_j0", "`sin(input) / input`, which is 1 at 0")

chebyshev_polynomial_t = _polynomial("chebyshev_polynomial_t", "the Chebyshev polynomial of the first kind")
chebyshev_polynomial_u = _polynomial("chebyshev_polynomial_u", "the Chebyshev polynomial of the second kind")
chebyshev_polynomial_v = _polynomial("chebyshev_polynomial_v", "the Chebyshev polynomial of the third kind")
chebyshev_polynomial_w = _polynomial("chebyshev_polynomial_w", "the Chebyshev polynomial of the fourth kind")
hermite_polynomial_h = _polynomial("hermite_polynomial_h", "the physicists' Hermite polynomial")
hermite_polynomial_he = _polynomial("hermite_polynomial_he", "the probabilists' Hermite polynomial")
laguerre_polynomial_l = _polynomial("laguerre_polynomial_l", "the Laguerre polynomial")
legendre_polynomial_p = _polynomial("legendre_polynomial_p", "the Legendre polynomial")
shifted_chebyshev_polynomial_t = _polynomial("shifted_chebyshev_polynomial_t", "T, moved to [0, 1],")
shifted_chebyshev_polynomial_u = _polynomial("shifted_chebyshev_polynomial_u", "U, moved to [0, 1],")
shifted_chebyshev_polynomial_v = _polynomial("shifted_chebyshev_polynomial_v", "V, moved to [0, 1],")
shifted_chebyshev_polynomial_w = _polynomial("shifted_chebyshev_polynomial_w", "W, moved to [0, 1],")
