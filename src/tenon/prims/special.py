"""Special functions, in the form that `pointwise` describes. SciPy supplies the references."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.core.errors import UnsupportedError
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import FLOAT, Compound, Pointwise, absolute, exp, from_scipy, log, sign

_ERF_PEAK = 2 / math.sqrt(math.pi)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
_MOST_STEPS = 16


def _special(name: str, function: Any, *derivatives: Callable[..., Tensor]) -> Pointwise:
    return Pointwise(name, from_scipy(function), FLOAT, *derivatives)


def _unknown(grad: Tensor) -> Tensor:
    raise UnsupportedError("igamma, igammac and zeta have no derivative for their first argument")


def _hurwitz(scipy: Any, s: Any, q: np.ndarray) -> np.ndarray:
    """SciPy takes a step for each unit that `q` is below zero, so those terms are summed by reflection."""
    s, q = np.asarray(s, np.float64), q.astype(np.float64)
    fraction = q - np.floor(q)
    is_far = (q < -_MOST_STEPS) & (fraction > 0) & (s == np.floor(s))
    result = scipy.zeta(s, np.where(is_far, fraction, q))
    if not is_far.any():
        return result
    below_zero = scipy.zeta(s, 1 - fraction) - scipy.zeta(s, 1 - np.where(is_far, q, 0))
    return np.where(is_far, result + (-1.0) ** s * below_zero, result)


@functools.cache
def polygamma(order: int) -> Pointwise:
    """Return the primitive for the derivative of this `order` of the digamma function."""

    def reference(scipy: Any, x: np.ndarray) -> np.ndarray:
        if order == 0:
            return scipy.psi(x)
        return (-1) ** (order + 1) * scipy.gamma(order + 1.0) * _hurwitz(scipy, order + 1, x)

    name = {0: "digamma", 1: "trigamma"}.get(order, "polygamma")
    return _special(name, reference, lambda grad, x: grad * polygamma(order + 1)(x))


def _log_gamma(scipy: Any, x: np.ndarray) -> np.ndarray:
    """SciPy keeps the sign of -inf, and overflows at a subnormal number."""
    is_subnormal = np.abs(x) < np.finfo(x.dtype).tiny
    return np.where(np.isinf(x), np.inf, np.where(is_subnormal, -np.log(np.abs(x)), scipy.gammaln(x)))


def _gamma_density(shape: Tensor, x: Tensor) -> Tensor:
    return exp((shape - 1) * log(x) - x - lgamma(shape))


def _over_argument(out: Tensor, x: Tensor) -> Tensor:
    """Return `i1(x) / x` or `i1e(x) / x` from `out`. Both tend to a half at 0."""
    is_zero = absolute(x) < 1e-30
    return where(is_zero, 0.5, out / where(is_zero, 1, x))


def _entropy(x: Tensor) -> Tensor:
    return where(x < 0, -math.inf, where(x == 0, 0, -x * log(x)))


erfc = _special("erfc", "erfc", lambda grad, x: grad * (exp(-(x * x)) * -_ERF_PEAK))
erfcx = _special("erfcx", "erfcx", lambda grad, x, out: grad * (2 * x * out - _ERF_PEAK))
erfinv = _special(
    "erfinv", lambda scipy, x: np.copysign(scipy.erfinv(x), x), lambda grad, out: grad * exp(out * out) / _ERF_PEAK
)
ndtr = Compound(
    "ndtr", lambda x: erfc(x * -math.sqrt(0.5)) * 0.5, FLOAT, lambda grad, x: grad * exp(x * x * -0.5) / _ROOT_TWO_PI
)
ndtri = _special("ndtri", "ndtri", lambda grad, out: grad * exp(out * out * 0.5) * _ROOT_TWO_PI)
log_ndtr = _special("log_ndtr", "log_ndtr", lambda grad, x, out: grad * exp(x * x * -0.5 - out) / _ROOT_TWO_PI)
entr = Compound("entr", _entropy, FLOAT, lambda grad, x: grad * (-1 - log(x)))

lgamma = _special("lgamma", _log_gamma, lambda grad, x: grad * polygamma(0)(x))
igamma = _special("igamma", "gammainc", _unknown, lambda grad, x, y: grad * _gamma_density(x, y))
igammac = _special("igammac", "gammaincc", _unknown, lambda grad, x, y: -grad * _gamma_density(x, y))
zeta: Pointwise = _special("zeta", _hurwitz, _unknown, lambda grad, x, y: grad * -x * zeta(x + 1, y))

i0: Pointwise = _special("i0", "i0", lambda grad, x: grad * i1(x))
i1: Pointwise = _special("i1", "i1", lambda grad, x, out: grad * (i0(x) - _over_argument(out, x)))
i0e: Pointwise = _special("i0e", "i0e", lambda grad, x, out: grad * (i1e(x) - sign(x) * out))
i1e: Pointwise = _special("i1e", "i1e", lambda grad, x, out: grad * (i0e(x) - sign(x) * out - _over_argument(out, x)))


def _polynomial(evaluate: Callable[..., np.ndarray], is_shifted: bool = False) -> Callable[..., np.ndarray]:
    def reference(scipy: Any, x: np.ndarray, n: np.ndarray) -> np.ndarray:
        is_degree = (n > -1) & (n < 2**31)
        x = x.astype(np.float64)
        values = evaluate(scipy, np.where(is_degree, n, 0).astype(np.long), 2 * x - 1 if is_shifted else x)
        return np.where(is_degree, values, np.where(n <= -1, 0, np.nan))

    return reference


_CHEBYSHEV = {
    "t": lambda scipy, n, x: scipy.eval_chebyt(n, x),
    "u": lambda scipy, n, x: scipy.eval_chebyu(n, x),
    "v": lambda scipy, n, x: scipy.eval_chebyu(n, x) - scipy.eval_chebyu(n - 1, x),
    "w": lambda scipy, n, x: scipy.eval_chebyu(n, x) + scipy.eval_chebyu(n - 1, x),
}

_REFERENCES = {
    "airy_ai": lambda scipy, x: scipy.airy(x)[0],
    "spherical_bessel_j0": lambda scipy, x: scipy.spherical_jn(0, np.abs(x)),
    **{f"bessel_{name}": name for name in ("j0", "j1", "y0", "y1")},
    **{f"modified_bessel_{name}": name for name in ("i0", "i1", "k0", "k1")},
    **{f"scaled_modified_bessel_{name}": f"{name}e" for name in ("k0", "k1")},
    **{f"chebyshev_polynomial_{kind}": _polynomial(each) for kind, each in _CHEBYSHEV.items()},
    **{f"shifted_chebyshev_polynomial_{kind}": _polynomial(each, is_shifted=True) for kind, each in _CHEBYSHEV.items()},
    "hermite_polynomial_h": _polynomial(lambda scipy, n, x: scipy.eval_hermite(n, x)),
    "hermite_polynomial_he": _polynomial(lambda scipy, n, x: scipy.eval_hermitenorm(n, x)),
    "laguerre_polynomial_l": _polynomial(lambda scipy, n, x: scipy.eval_laguerre(n, x)),
    "legendre_polynomial_p": _polynomial(lambda scipy, n, x: scipy.eval_legendre(n, x)),
}

WITHOUT_DERIVATIVE = {name: _special(name, reference) for name, reference in _REFERENCES.items()}
