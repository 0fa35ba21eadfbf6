"""Pseudo-inverses and least squares. Their gradients hold the rank fixed, so repeated singular values do no harm."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.limits import finfo
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.arithmetic import where
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import adjoint, as_column, is_wide, product
from tenon.prims.linalg.spectral import SVD, Eigh
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Max


def usual_tolerance(a: Tensor | Spec) -> Tensor:
    """Return how large rounding can make a singular value that should be zero, relative to the largest."""
    real = dtypes.real_of(a.dtype)
    return pointwise.maximum(*(cast(side, real) for side in a.shape[-2:])) * finfo(real).eps


def are_significant(values: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    """Return which `values` are larger in size than `atol`, and than `rtol` times the largest of their matrix."""
    sizes = pointwise.absolute(values)
    largest = sizes if sizes.shape[-1] == 0 else Max((sizes.ndim - 1,))(sizes)
    return sizes > pointwise.maximum(as_column(atol), largest * as_column(rtol))


def pseudo_inverse(a: Tensor, atol: Tensor, rtol: Tensor, is_hermitian: bool = False) -> Tensor:
    """Return the pseudo-inverse of `a`, less the singular values that are not significant."""
    if is_hermitian:
        values, u = Eigh(True)(a.detach())
        vh = adjoint(u)
    else:
        u, values, vh = SVD(True)(a.detach())
    return PseudoInverse()(a, u, cast(where(are_significant(values, atol, rtol), 1 / values, 0), a.dtype), vh)


@with_settings
class PseudoInverse(Lapack):
    """The pseudo-inverse of `a`, from its singular vectors and the `reciprocals` of its singular values."""

    saves = (0, OUTPUT)

    def shape(self, a: Spec, u: Spec, reciprocals: Spec, vh: Spec) -> Spec:
        return Spec((*broadcast(a.shape[:-2], reciprocals.shape[:-1]), a.shape[-1], a.shape[-2]), a.dtype)

    def compute(self, a: np.ndarray, u: np.ndarray, reciprocals: np.ndarray, vh: np.ndarray) -> np.ndarray:
        return _inverted(u, reciprocals, vh)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        a, inverse = call.inputs[0], call.output
        if is_wide(a):  # So that no product is square in the longer side.
            return adjoint(_tall_gradient(adjoint(a), adjoint(inverse), adjoint(grad))), None, None, None
        return _tall_gradient(a, inverse, grad), None, None, None


@with_settings
class LeastSquares(Lapack):
    """The shortest `x` that minimises `norm(a @ x - b)`, and the rank of `a`, less singular values below `rtol`."""

    driver: str
    saves = (0, 1, 2, OUTPUT)

    def shape(self, a: Spec, b: Spec, rtol: Spec) -> list[Spec]:
        solution = lapack.solution_of(a, b, is_square=False)
        return [solution, Spec(a.shape[:-2], dtypes.int64)]

    def compute(self, a: np.ndarray, b: np.ndarray, rtol: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import scipy.linalg

        lapack.raise_first(~np.isfinite(a).all((-2, -1)), "the matrix holds infinity or NaN")
        batch, driver = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), self.driver
        if lapack.is_small(a) or not b.size:
            u, values, vh = np.linalg.svd(a, full_matrices=False)
            are_kept = values > rtol * values[..., :1]
            x, rank = _inverted(u, np.where(are_kept, 1 / values, 0), vh) @ b, are_kept.sum(-1)
        else:
            options = {"check_finite": False, "lapack_driver": "gelsy" if driver == "gels" else driver}
            pairs = lapack.spread(a, batch), lapack.spread(b, batch)
            x, rank = lapack.each(lambda a, b: scipy.linalg.lstsq(a, b, float(rtol), **options)[::2], batch, *pairs)
            rank = rank[tuple(map(slice, a.shape[:-2]))]  # One for each matrix, not for each broadcast copy.
        if driver == "gels":
            is_deficient = np.asarray((rank > 0) & (rank < min(a.shape[-2:])))
            lapack.raise_first(is_deficient, "the matrix does not have full rank, which driver 'gels' needs")
        return x, rank

    def gradient(self, grads: list[Tensor], call: Call) -> Gradients:
        (a, b, rtol), grad, x = call.inputs, grads[0], call.output[0]
        inverse = pseudo_inverse(a, cast(0, rtol.dtype), rtol)
        b_grad = product(adjoint(inverse), grad)
        if not call.wanted[0]:
            return None, b_grad, None
        by_misfit = product(b - product(a, x), adjoint(product(inverse, b_grad)))
        by_null_space = product(adjoint(inverse), x, adjoint(grad - product(adjoint(a), b_grad)))
        return by_misfit + by_null_space - product(b_grad, adjoint(x)), b_grad, None


def _inverted(u: np.ndarray, reciprocals: np.ndarray, vh: np.ndarray) -> np.ndarray:
    return (vh.mT.conj() * reciprocals[..., None, :]) @ u.mT.conj()


def _tall_gradient(a: Tensor, inverse: Tensor, grad: Tensor) -> Tensor:
    mirrored, overlap = adjoint(inverse), product(inverse, adjoint(grad))
    by_misfit = product(adjoint(grad) - product(a, overlap), product(inverse, mirrored))
    by_null_space = overlap - product(overlap, product(inverse, a))
    return by_misfit + product(mirrored, by_null_space - adjoint(overlap))
