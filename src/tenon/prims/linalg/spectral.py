"""Eigenvalues and singular values. Without `has_vectors`, the vectors come out empty and there is no gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.dtypes import complex_of, real_of
from tenon.core.errors import GradientError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.creation import zeros_like
from tenon.prims.linalg import lapack
from tenon.prims.linalg.inversion import Solve, factored
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import (
    adjoint,
    as_column,
    as_row,
    columns,
    diagonal_of,
    product,
    real_part,
    rows,
    shorter_side,
    with_diagonal,
)
from tenon.prims.pointwise import conjugate

_NONE = np.empty(0)
_PHASE_TOLERANCE = 1e-2


@with_settings
class Eigh(Lapack):
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices, from their lower triangles."""

    has_vectors: bool
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a, is_square=True)
        return [Spec(a.shape[:-1], real_of(a.dtype)), a if self.has_vectors else Spec((0,), a.dtype)]

    def compute(self, a: np.ndarray) -> Any:
        return _nan_unless_finite(self._decompose, np.tril(a))

    def _decompose(self, a: np.ndarray) -> Any:
        import scipy.linalg

        library: Any = np.linalg if lapack.is_small(a) else scipy.linalg
        options = {} if library is np.linalg else {"driver": "evd", "check_finite": False}
        return library.eigh(a, **options) if self.has_vectors else (library.eigvalsh(a, **options), _NONE)

    def gradient(self, grads: list[Any], call: Call) -> Gradients:
        (values_grad, vectors_grad), (values, vectors) = grads, call.output
        if vectors_grad is None:
            return (product(vectors * as_row(values_grad), adjoint(vectors)),)
        turns = _phase_free(product(adjoint(vectors), vectors_grad))
        inner = with_diagonal(_skew(turns) / (2 * _gaps(values)), 0 if values_grad is None else values_grad)
        return (product(vectors, inner, adjoint(vectors)),)


@with_settings
class Eig(Lapack):
    """The complex eigenvalues of square matrices, and eigenvectors of length 1."""

    has_vectors: bool
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a, is_square=True)
        dtype = complex_of(a.dtype)
        return [Spec(a.shape[:-1], dtype), Spec(a.shape if self.has_vectors else (0,), dtype)]

    def compute(self, a: np.ndarray) -> Any:
        import scipy.linalg

        lapack.raise_first(~np.isfinite(a).all((-2, -1)), "the matrix holds infinity or NaN")
        library: Any = np.linalg if lapack.is_small(a) else scipy.linalg
        return library.eig(a) if self.has_vectors else (library.eigvals(a), _NONE)

    def gradient(self, grads: list[Any], call: Call) -> Gradients:
        (values_grad, vectors_grad), (values, vectors) = grads, call.output
        inner = zeros_like(vectors)
        if vectors_grad is not None:
            turns = _phase_free(product(adjoint(vectors), vectors_grad))
            stretches = product(adjoint(vectors), vectors * as_row(real_part(diagonal_of(turns))))  # Lengths stay 1.
            inner = (turns - stretches) / conjugate(_gaps(values))
        inner = with_diagonal(inner, 0 if values_grad is None else values_grad)
        return (Solve(True)(*factored(vectors)[0], product(inner, adjoint(vectors))),)


@with_settings
class SVD(Lapack):
    """`U`, the descending singular values, and `Vh`. If `is_full`, `U` and `Vh` are square."""

    has_vectors: bool
    is_full: bool = False
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a)
        (*batch, height, width), size = a.shape, shorter_side(a)
        u = (*batch, height, height if self.is_full else size) if self.has_vectors else (0,)
        vh = (*batch, width if self.is_full else size, width) if self.has_vectors else (0,)
        return [Spec(u, a.dtype), Spec((*batch, size), real_of(a.dtype)), Spec(vh, a.dtype)]

    def compute(self, a: np.ndarray) -> Any:
        lapack.raise_first(np.isnan(a).any((-2, -1)), "the algorithm cannot converge, since the matrix holds NaN")
        return _nan_unless_finite(self._decompose, a)

    def _decompose(self, a: np.ndarray) -> Any:
        import scipy.linalg

        svd: Any = np.linalg.svd if lapack.is_small(a) else functools.partial(scipy.linalg.svd, check_finite=False)
        return svd(a, full_matrices=self.is_full) if self.has_vectors else (_NONE, svd(a, compute_uv=False), _NONE)

    def gradient(self, grads: list[Any], call: Call) -> Gradients:
        (u_grad, values_grad, vh_grad), (u, values, vh) = grads, call.output
        size = values.shape[-1]
        u, vh = columns(u, 0, size), rows(vh, 0, size)  # Further vectors are arbitrary, and have no gradient.
        if u_grad is None and vh_grad is None:
            return (product(u * as_row(values_grad), vh),)
        u_grad = zeros_like(u) if u_grad is None else columns(u_grad, 0, size)
        vh_grad = zeros_like(vh) if vh_grad is None else rows(vh_grad, 0, size)
        u_turns, v_turns = product(adjoint(u), u_grad), product(vh, adjoint(vh_grad))
        diagonal = zeros_like(values) if values_grad is None else values_grad
        if u.dtype.is_complex:
            u_phases, v_phases = (pointwise.imag(diagonal_of(turns)) for turns in (u_turns, v_turns))
            diagonal = diagonal + Balanced()(u_phases, v_phases) / values * 1j
        mixed = _skew(u_turns) * as_row(values) + as_column(values) * _skew(v_turns)
        result = product(u, with_diagonal(mixed / _gaps(values * values), diagonal), vh)
        # On the longer side, the vectors can also leave the space that they span.
        if u.shape[-2] != size:
            return (result + product((u_grad - product(u, u_turns)) / as_row(values), vh),)
        if vh.shape[-1] != size:
            return (result + product(u / as_row(values), vh_grad - product(adjoint(v_turns), vh)),)
        return (result,)


@with_settings
class Balanced(Primitive):
    """A copy of `slopes`, the loss's slopes along the phases of some vectors, once `others` are seen to cancel them."""

    def shape(self, slopes: Spec, others: Spec) -> Spec:
        return slopes

    def reference(self, slopes: np.ndarray, others: np.ndarray) -> np.ndarray:
        if (np.abs(slopes + others) > _PHASE_TOLERANCE * (1 + np.abs(others))).any():
            raise GradientError(
                "the loss depends on the phase of a complex eigenvector or singular vector, which is arbitrary"
            )
        return slopes.copy()

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return grad, None


def _phase_free(turns: Tensor) -> Tensor:
    """Return `adjoint(vectors) @ gradient`, having checked that no vector's phase matters."""
    if not turns.dtype.is_complex:
        return turns
    diagonal = diagonal_of(turns)
    slopes = pointwise.imag(diagonal)
    return with_diagonal(turns, pointwise.real(diagonal) + Balanced()(slopes, zeros_like(slopes)) * 1j)


def _skew(x: Tensor) -> Tensor:
    return x - adjoint(x)


def _gaps(values: Tensor) -> Tensor:
    """Return `values[j] - values[i]` at `(i, j)`, and ones on the diagonal, so that it can divide."""
    return with_diagonal(as_row(values) - as_column(values), 1)


def _nan_unless_finite(decompose: Callable[[np.ndarray], Any], a: np.ndarray) -> Any:
    """Return `decompose(a)`, with NaN for each matrix that holds infinity or NaN: LAPACK may never return on those."""
    is_finite = np.isfinite(a).all((-2, -1))
    if is_finite.all():
        return decompose(a)
    results = decompose(np.where(is_finite[..., None, None], a, 0))
    for result in results:
        if result is not _NONE:
            result[~is_finite] = np.nan
    return results
