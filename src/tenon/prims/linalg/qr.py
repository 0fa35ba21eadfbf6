"""The QR decomposition, and the Householder reflections that it is made of."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.errors import GradientError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.creation import zeros_like
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import (
    adjoint,
    as_column,
    columns,
    diagonal_of,
    is_wide,
    product,
    real_part,
    shorter_side,
    unit_lower,
    upper,
    with_diagonal,
)
from tenon.prims.linalg.triangular import SolveTriangular, solve_from_right
from tenon.prims.pointwise import conjugate
from tenon.prims.views import Concat


@with_settings
class QR(Lapack):
    """`Q` and `R`. In `mode` "complete" `Q` is square, in "reduced" no wider than `a`, and in "r" empty."""

    mode: Any
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a)
        *batch, height, width = a.shape
        inner = height if self.mode == "complete" else shorter_side(a)
        q_shape = (0,) if self.mode == "r" else (*batch, height, inner)
        return [Spec(q_shape, a.dtype), Spec((*batch, inner, width), a.dtype)]

    def compute(self, a: np.ndarray) -> Any:
        import scipy.linalg

        if self.mode == "r":
            return np.empty(0), np.triu(_reflections(a)[0][..., : min(a.shape[-2:]), :])
        if lapack.is_small(a):
            return np.linalg.qr(a, self.mode)
        mode = "full" if self.mode == "complete" else "economic"
        return lapack.each(lambda a: scipy.linalg.qr(a, mode=mode, check_finite=False), a.shape[:-2], a)

    def gradient(self, grads: list[Tensor | None], call: Call) -> Gradients:
        q, r = call.output
        if self.mode == "r" or r.shape[-2] != shorter_side(r):
            raise GradientError(f"the QR decomposition of {call.inputs[0].shape} needs mode='reduced' for a gradient")
        q_grad, r_grad = (zeros_like(x) if grad is None else grad for x, grad in zip((q, r), grads, strict=True))
        if not is_wide(r):
            return (_tall_gradient(q, r, q_grad, r_grad),)
        # The square on the left decides Q, and the rest of R is `adjoint(Q)` times the rest of `a`.
        height, width = r.shape[-2:]
        rest, rest_grad = columns(r, height, width), columns(r_grad, height, width)
        q_grad = q_grad + product(q, product(rest, adjoint(rest_grad)))
        square_grad = _tall_gradient(q, columns(r, 0, height), q_grad, columns(r_grad, 0, height))
        return (Concat(r.ndim - 1)(square_grad, product(q, rest_grad)),)


@with_settings
class Reflections(Lapack):
    """LAPACK's `geqrf`: `R` with a reflection's vector below each diagonal element, and the reflections' scales."""

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a)
        return [a, Spec((*a.shape[:-2], shorter_side(a)), a.dtype)]

    def compute(self, a: np.ndarray) -> Any:
        return _reflections(a)


def reflect(packed: Tensor, scales: Tensor, x: Tensor, is_adjoint: bool = False) -> Tensor:
    """Return `Q @ x` or `adjoint(Q) @ x`, where `Q` is the product of the reflections `I - scale * v @ adjoint(v)`."""
    # How much of each vector comes off depends on the reflections before it: a triangular system, and no loop.
    vectors = unit_lower(columns(packed, 0, scales.shape[-1]))
    weighted = as_column(conjugate(scales) if is_adjoint else scales) * adjoint(vectors)
    amounts = SolveTriangular(not is_adjoint, True)(product(weighted, vectors), product(weighted, x))
    return x - product(vectors, amounts)


def _reflections(a: np.ndarray) -> Any:
    import scipy.linalg

    if lapack.is_small(a):
        packed, scales = np.linalg.qr(a, "raw")
        return packed.mT, scales
    return lapack.each(lambda a: scipy.linalg.qr(a, mode="raw", check_finite=False)[0], a.shape[:-2], a)


def _tall_gradient(q: Tensor, r: Tensor, q_grad: Tensor, r_grad: Tensor) -> Tensor:
    mixed = product(r_grad, adjoint(r)) - product(adjoint(q), q_grad)
    half = upper(mixed, 1)
    hermitian = with_diagonal(half + adjoint(half), real_part(diagonal_of(mixed)))
    return solve_from_right(adjoint(r), product(q, hermitian) + q_grad, is_upper=False)
