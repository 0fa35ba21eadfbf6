"""Elementwise primitives on how numbers are stored: signs, exponents, neighbours, and the parts of complex numbers."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import COMPLEX, FLOAT, Pointwise, boolean, cast, flat, imag, real, sign, unless

_BEYOND_ANY_EXPONENT = 4096


def _scaled(x: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    return np.ldexp(x, np.clip(exponent, -_BEYOND_ANY_EXPONENT, _BEYOND_ANY_EXPONENT).astype(np.int32))


def _paired(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = np.empty(np.broadcast(x, y).shape, np.promote_types(x.dtype, np.complex64))
    result.real, result.imag = x, y  # Not x + 1j * y, which turns an infinity into NaN.
    return result


signbit = Pointwise("signbit", np.signbit, FLOAT, gives=boolean)
copysign = Pointwise("copysign", np.copysign, FLOAT, lambda grad, x, out: grad * (sign(x) * sign(out)), flat)
nextafter = Pointwise("nextafter", np.nextafter, FLOAT, lambda grad, x, y: unless(x == y, grad), flat)
ldexp: Pointwise = Pointwise("ldexp", _scaled, FLOAT, lambda grad, y: ldexp(grad, y), flat)
"""`x * 2 ** y` for whole `y`, with no overflow in the power."""
exponent = Pointwise("exponent", lambda x: np.frexp(x)[1], FLOAT, gives=lambda dtype: dtypes.int32)
mantissa = Pointwise(
    "mantissa", lambda x: np.frexp(x)[0], FLOAT, lambda grad, x: ldexp(grad, cast(-exponent(x), x.dtype))
)

pair = Pointwise("complex", _paired, FLOAT, lambda grad: real(grad), lambda grad: -imag(grad), gives=dtypes.complex_of)
angle = Pointwise(
    "angle", np.angle, COMPLEX, lambda grad, x: unless(x == 0, grad * -1j / where(x == 0, 1, x)), gives=dtypes.real_of
)
