"""The matrix exponential."""

from __future__ import annotations

import math

import numpy as np

from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.creation import zeros_like
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import adjoint, columns, rows
from tenon.prims.pointwise import absolute
from tenon.prims.reduction import Sum
from tenon.prims.views import Concat

_GROUP = 4  # Taylor's terms go in groups of this many, each of which costs one product.


@with_settings
class MatrixExp(Lapack):
    """The sum of `a^k / k!`, by scaling and squaring. SciPy's would loop over the batch in Python."""

    saves = (0,)

    def shape(self, a: Spec) -> Spec:
        lapack.check_operand(a, is_square=True)
        return a

    def compute(self, a: np.ndarray) -> np.ndarray:
        if a.shape[-1] == 1:
            return np.exp(a)
        # Each squaring doubles the rounding error, so work in double precision where that costs little.
        x = a.reshape(-1, *a.shape[-2:]).astype(np.result_type(a, np.float64) if lapack.is_small(a) else a.dtype)
        norms = np.abs(x).sum(-2).max(-1)
        halvings = np.frexp(norms)[1].clip(0)
        x *= np.ldexp(1.0, -halvings)[:, None, None]
        result = _taylor(x, terms=12 if np.finfo(a.dtype).bits == 32 else 20)
        for step in range(halvings.max()):
            pending = result[halvings > step]
            result[halvings > step] = pending @ pending
        result[~np.isfinite(norms)] = np.nan
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        # The exponential of [[A, G], [0, A]] has in its corner the derivative at A along G. That is linear in G, so
        # scale G down: a large one would add squarings, and with them error.
        a, size, last = adjoint(call.inputs[0]), grad.shape[-1], grad.ndim - 1
        scale = Sum((last - 1, last))(absolute(grad.detach()))
        scale = where(scale > 1, scale, 1)
        blocks = Concat(last - 1)(Concat(last)(a, grad / scale), Concat(last)(zeros_like(a), a))
        return (columns(rows(self(blocks), 0, size), size, 2 * size) * scale,)


def _taylor(x: np.ndarray, terms: int) -> np.ndarray:
    """Sum the series for matrices of norm below 1, by Horner's rule in a power of `x` (Paterson and Stockmeyer)."""
    powers = [np.eye(x.shape[-1], dtype=x.dtype), x]
    while len(powers) <= _GROUP:
        powers.append(powers[-1] @ x)
    total = np.zeros_like(x)
    for start in reversed(range(0, terms, _GROUP)):
        for offset in reversed(range(_GROUP)):
            total += powers[offset] * (1 / math.factorial(start + offset))
        total = total @ powers[_GROUP] if start else total
    return total
