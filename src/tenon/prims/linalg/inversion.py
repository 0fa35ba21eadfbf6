"""Solutions, inverses and determinants of square matrices.

Each primitive takes a matrix `a`, and beside it the `factors` and `pivots` of its LU decomposition, which have no
history. Values come from the factors and gradients go to `a`, so derivatives of every order share one decomposition.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.dtypes import real_of
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.lu import LU, exchange_rows
from tenon.prims.linalg.matrices import adjoint, as_scale, product
from tenon.prims.linalg.triangular import first_zero, substitute
from tenon.prims.pointwise import conjugate
from tenon.prims.reduction import Sum


def factored(a: Tensor, is_checked: bool = False) -> tuple[tuple[Tensor, Tensor, Tensor], Tensor]:
    """Return the three inputs that these primitives start with, and the decomposition's `info`."""
    lapack.check_operand(a, is_square=True)
    factors, pivots, info = LU(is_checked)(a.detach())
    return (a, factors, pivots), info


@with_settings
class Solve(Lapack):
    """The `x` of `a @ x = b`, or of `adjoint(a) @ x = b`."""

    is_adjoint: bool
    saves = (0, 1, 2, OUTPUT)

    def shape(self, a: Spec, factors: Spec, pivots: Spec, b: Spec) -> Spec:
        return lapack.solution_of(a, b)

    def compute(self, a: np.ndarray, factors: np.ndarray, pivots: np.ndarray, b: np.ndarray) -> np.ndarray:
        if not self.is_adjoint:
            return _solve(factors, pivots, b)
        mirrored = factors.mT.conj()
        return exchange_rows(substitute(mirrored, substitute(mirrored, b, False), True, True), pivots, undoes=True)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        b_grad = Solve(not self.is_adjoint)(*call.inputs[:3], grad)
        left, right = (call.output, b_grad) if self.is_adjoint else (b_grad, call.output)
        return -product(left, adjoint(right)) if call.wanted[0] else None, None, None, b_grad


@with_settings
class Inverse(Lapack):
    """The inverse."""

    saves = (OUTPUT,)

    def shape(self, a: Spec, factors: Spec, pivots: Spec) -> Spec:
        return a

    def compute(self, a: np.ndarray, factors: np.ndarray, pivots: np.ndarray) -> np.ndarray:
        return _invert(factors, pivots)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        mirrored = adjoint(call.output)
        return -product(mirrored, grad, mirrored), None, None


@with_settings
class Determinant(Lapack):
    """The determinant."""

    saves = (0, 1, 2)

    def shape(self, a: Spec, factors: Spec, pivots: Spec) -> Spec:
        return Spec(a.shape[:-2], a.dtype)

    def compute(self, a: np.ndarray, factors: np.ndarray, pivots: np.ndarray) -> np.ndarray:
        return _determinant(factors, pivots)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return as_scale(grad) * adjoint(Adjugate()(*call.inputs)), None, None


@with_settings
class Adjugate(Lapack):
    """The determinant times the inverse, which a singular matrix has too."""

    saves = (0, 1, 2, OUTPUT)

    def shape(self, a: Spec, factors: Spec, pivots: Spec) -> Spec:
        return a

    def compute(self, a: np.ndarray, factors: np.ndarray, pivots: np.ndarray) -> np.ndarray:
        result = _determinant(factors, pivots)[..., None, None] * _invert(factors, pivots)
        is_singular = (first_zero(factors) != 0) & np.isfinite(a).all((-2, -1))
        if is_singular.any():
            # Only the last singular value's cofactor is left: the product of all the others.
            u, values, vh = np.linalg.svd(a[is_singular])
            scale = np.linalg.det(u @ vh) * values[:, :-1].prod(-1)
            result[is_singular] = scale[:, None, None] * (u[:, :, -1:] @ vh[:, -1:]).mT.conj()
        return result

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        inverse = adjoint(Inverse()(*call.inputs))
        overlap = Sum((grad.ndim - 2, grad.ndim - 1))(conjugate(call.output) * grad)
        return overlap * inverse - product(adjoint(call.output), grad, inverse), None, None


@with_settings
class LogDeterminant(Lapack):
    """The sign of the determinant, and the logarithm of its size."""

    saves = (0, 1, 2, OUTPUT)

    def shape(self, a: Spec, factors: Spec, pivots: Spec) -> list[Spec]:
        return [Spec(a.shape[:-2], a.dtype), Spec(a.shape[:-2], real_of(a.dtype))]

    def compute(self, a: np.ndarray, factors: np.ndarray, pivots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        diagonal = factors.diagonal(0, -2, -1)
        return _parity(pivots) * pointwise.sign.reference(diagonal).prod(-1), np.log(np.abs(diagonal)).sum(-1)

    def gradient(self, grads: list[Any], call: Call) -> Gradients:
        (sign_grad, scale), sign = grads, call.output[0]
        if sign_grad is not None and sign.dtype.is_complex:  # The sign's angle is the logarithm's imaginary part.
            turn = pointwise.imag(sign_grad * conjugate(sign)) * 1j
            scale = turn if scale is None else scale + turn
        return None if scale is None else as_scale(scale) * adjoint(Inverse()(*call.inputs)), None, None


def _solve(factors: np.ndarray, pivots: np.ndarray, b: np.ndarray) -> np.ndarray:
    return substitute(factors, substitute(factors, exchange_rows(b, pivots, undoes=False), False, True), True)


def _invert(factors: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    return _solve(factors, pivots, np.eye(factors.shape[-1], dtype=factors.dtype))


def _parity(pivots: np.ndarray) -> np.ndarray:
    exchanges = (pivots != np.arange(1, pivots.shape[-1] + 1)).sum(-1)
    return np.where(exchanges % 2, np.int8(-1), np.int8(1))


def _determinant(factors: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    return _parity(pivots) * factors.diagonal(0, -2, -1).prod(-1)
