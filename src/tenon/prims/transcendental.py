"""The rarer elementwise functions, in the form that `pointwise` describes."""

from __future__ import annotations

import math

import numpy as np

from tenon.prims.pointwise import FLOAT, INEXACT, Pointwise, _special, exp, sqrt

tan = Pointwise("tan", np.tan, INEXACT, lambda grad, out: grad * (1 + out * out))
asin = Pointwise("asin", np.arcsin, INEXACT, lambda grad, x: grad / sqrt(1 - x * x))
acos = Pointwise("acos", np.arccos, INEXACT, lambda grad, x: -grad / sqrt(1 - x * x))
atan = Pointwise("atan", np.arctan, INEXACT, lambda grad, x: grad / (1 + x * x))
atan2 = Pointwise(
    "atan2",
    np.arctan2,
    FLOAT,
    lambda grad, x, y: grad * y / (x * x + y * y),
    lambda grad, x, y: -grad * x / (x * x + y * y),
)
sinh: Pointwise = Pointwise("sinh", np.sinh, INEXACT, lambda grad, x: grad * cosh(x))
cosh: Pointwise = Pointwise("cosh", np.cosh, INEXACT, lambda grad, x: grad * sinh(x))
log2 = Pointwise("log2", np.log2, INEXACT, lambda grad, x: grad / (x * math.log(2)))
log10 = Pointwise("log10", np.log10, INEXACT, lambda grad, x: grad / (x * math.log(10)))
erfinv = Pointwise("erfinv", _special("erfinv"), FLOAT, lambda grad, out: grad * exp(out * out) * (math.pi**0.5 / 2))
