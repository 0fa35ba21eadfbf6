"""Triangular factors of symmetric and Hermitian matrices. Only one triangle is read, by default the lower."""

from __future__ import annotations

import contextlib
import functools

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import adjoint, lower, product
from tenon.prims.linalg.triangular import SolveTriangular, solve_from_right

_BLOCK = 64  # Columns of workspace, with which LAPACK runs its blocked algorithm.


@with_settings
class Cholesky(Lapack):
    """The `L` of `a = L @ adjoint(L)` or its adjoint, and `info`. If `is_checked`, `a` must be positive definite."""

    is_upper: bool
    is_checked: bool
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a, is_square=True)
        return [a, lapack.status_of(a)]

    def compute(self, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factor, info = _cholesky(a.mT if self.is_upper else a)
        is_nan = np.isnan(factor.diagonal(0, -2, -1))  # OpenBLAS lets NaN pass for a positive number.
        if is_nan.any():
            info = np.where(is_nan.any(-1), is_nan.argmax(-1) + 1, info)
        if self.is_checked:
            lapack.raise_first(info, "the matrix is not positive-definite: its leading minor of order {step} is not")
        return factor.mT if self.is_upper else factor, info

    def gradient(self, grads: list[Tensor], call: Call) -> Gradients:
        factor, grad = (adjoint(x) if self.is_upper else x for x in (call.output[0], grads[0]))
        half = lower(product(adjoint(factor), grad))
        middle = (half + adjoint(lower(half, -1))) * 0.5
        return (solve_from_right(factor, SolveTriangular(True)(adjoint(factor), middle), is_upper=False),)


@with_settings
class PivotedCholesky(Lapack):
    """The Cholesky factor of one matrix with the largest pivots first, and that order of its rows and columns."""

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a, is_square=True)
        if a.ndim != 2:
            raise ShapeError(f"the input must be one matrix, but is {a.shape}")
        return [a, Spec(a.shape[:1], dtypes.int32)]

    def compute(self, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factor, order, _, info = lapack.routine("pstrf", a.dtype)(a, lower=True)
        lapack.raise_first(np.asarray(info), "the matrix is rank deficient or not positive semidefinite")
        return np.tril(factor), order - 1


@with_settings
class LDL(Lapack):
    """Bunch and Kaufman's `L @ D @ L.T` as LAPACK packs it, its pivots, and `info`."""

    is_hermitian: bool
    is_checked: bool

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a, is_square=True)
        return [a, Spec(a.shape[:-1], dtypes.int32), lapack.status_of(a)]

    def compute(self, a: np.ndarray) -> tuple[np.ndarray, ...]:
        if not a.size:
            return a.copy(), np.empty(a.shape[:-1]), np.zeros(a.shape[:-2])
        routine = lapack.routine("hetrf" if self.is_hermitian and a.dtype.kind == "c" else "sytrf", a.dtype)
        factorize = functools.partial(routine, lower=True, lwork=_BLOCK * a.shape[-1])
        factors, pivots, info = lapack.each(factorize, a.shape[:-2], a)
        if self.is_checked:
            lapack.raise_first(info, "the matrix is singular: diagonal element {step} of its factor D is zero")
        return np.tril(factors), pivots, info


@with_settings
class SolveLDL(Lapack):
    """The `x` of `a @ x = b`, from what `LDL` made of `a`."""

    is_hermitian: bool

    def shape(self, factors: Spec, pivots: Spec, b: Spec) -> Spec:
        solution = lapack.solution_of(factors, b)
        if pivots.dtype._kind is not dtypes.Kind.INTEGER:
            raise DTypeError(f"pivots must be integers, but are {pivots.dtype}")
        if pivots.shape != factors.shape[:-1]:
            raise ShapeError(f"pivots must be {factors.shape[:-1]} for LD {factors.shape}, but are {pivots.shape}")
        return solution

    def compute(self, factors: np.ndarray, pivots: np.ndarray, b: np.ndarray) -> np.ndarray:
        # LAPACK trusts its pivots: a row out of range, or half a block, would send it outside the matrix.
        size, pivots = b.shape[-2], pivots.astype(np.int64)
        is_open = np.cumsum(pivots < 0, -1) % 2 == 1
        is_broken = is_open[..., -1].any() or (is_open & (pivots > 0)).any()
        if is_broken or ((pivots == 0) | (pivots > size) | (pivots < -size)).any():
            raise OperationError(f"pivots must name rows from 1 to {size}, and the negative ones come in pairs")
        routine = lapack.routine("hetrs" if self.is_hermitian and b.dtype.kind == "c" else "sytrs", b.dtype)
        batch = np.broadcast_shapes(factors.shape[:-2], b.shape[:-2])
        pivots = np.broadcast_to(pivots.astype(np.int32), (*batch, size))
        solve = functools.partial(routine, lower=True)
        return lapack.each(solve, batch, lapack.spread(factors, batch), pivots, lapack.spread(b, batch))[0]


def _cholesky(a: np.ndarray) -> list[np.ndarray]:
    if lapack.is_small(a):
        with contextlib.suppress(np.linalg.LinAlgError):  # NumPy does not say which matrix failed, or where.
            return [np.linalg.cholesky(a), np.zeros(a.shape[:-2], np.int32)]
    # LAPACK reads by columns: the upper factor of the transpose is this one, and needs no reordering.
    factor, info = lapack.each(lapack.routine("potrf", a.dtype), a.shape[:-2], a.mT)
    return [factor.mT, info]
