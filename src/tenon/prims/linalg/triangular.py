"""Triangular systems."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import elimination
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native, on_arrays
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import adjoint, lower, product, upper
from tenon.prims.matmul import MatMul
from tenon.prims.views import transposed

_LARGEST_WHOLE = 192
_FEWEST_SIDES_TO_HALVE = 64


@with_settings
class SolveTriangular(Lapack):
    """The `x` of `a @ x = b`, from one triangle of `a`. A zero on its diagonal gives infinity, unless `is_checked`."""

    is_upper: bool
    is_unit: bool = False
    """The diagonal is taken to hold ones."""
    is_checked: bool = False
    saves = (0, OUTPUT)

    def shape(self, a: Spec, b: Spec) -> Spec:
        return lapack.solution_of(a, b)

    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if self.is_checked:
            lapack.raise_first(first_zero(a), "the factor is singular: its diagonal element {step} is zero")
        return substitute(a, b, self.is_upper, self.is_unit)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        b_grad = SolveTriangular(not self.is_upper, self.is_unit)(adjoint(call.inputs[0]), grad)
        if not call.wanted[0]:
            return None, b_grad
        whole, gap = -product(b_grad, adjoint(call.output)), int(self.is_unit)
        return upper(whole, gap) if self.is_upper else lower(whole, -gap), b_grad


@with_settings
class Substitute(Native):
    """`SolveTriangular` for two stacks of as many small matrices."""

    is_upper: bool
    is_unit: bool

    def shape(self, a: Spec, b: Spec) -> Spec:
        return b

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return inputs[0].numel() * max(inputs[1].shape[1:])

    def reference(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        order = slice(None, None, -1 if self.is_upper else 1)  # Read backwards, an upper triangle is a lower one.
        x = lapack.batch_last(b)
        _sweep(lapack.batch_last(a)[order, order], x[order], self.is_unit)
        return lapack.batch_first(x)

    def lower(self, program: Program, outputs: Sequence[Buffer], a: Buffer, b: Buffer) -> None:
        elimination.substitute(program, a, b, outputs[0], self.is_upper, self.is_unit)


def solve_from_right(a: Tensor, b: Tensor, is_upper: bool, is_unit: bool = False) -> Tensor:
    """Return the `x` of `x @ a = b`, for triangular `a`."""
    return transposed(SolveTriangular(not is_upper, is_unit)(transposed(a), transposed(b)))


def first_zero(a: np.ndarray) -> np.ndarray:
    """Return for each matrix the position, from 1, of the first zero on its diagonal, or 0 if there is none."""
    is_zero = a.diagonal(0, -2, -1) == 0
    return np.where(is_zero.any(-1), is_zero.argmax(-1) + 1, 0)


def substitute(a: np.ndarray, b: np.ndarray, is_upper: bool, is_unit: bool = False) -> np.ndarray:
    """Solve triangular systems that are not empty. The batches broadcast."""
    batch, (size, count) = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), b.shape[-2:]
    if batch and math.prod(a.shape[:-2]) == 1:  # One system, whose right-hand sides stand side by side.
        sides = np.moveaxis(b, -2, 0).reshape(size, -1)
        solved = substitute(a.reshape(size, size), sides, is_upper, is_unit)
        return np.moveaxis(solved.reshape(size, *batch, count), 0, -2)
    a, b = lapack.spread(a, batch), lapack.spread(b, batch)
    if lapack.is_swarm(batch, size, a.dtype):
        return on_arrays(Substitute(is_upper, is_unit), lapack.stacked(a), lapack.stacked(b)).reshape(b.shape)
    if not batch and size > _LARGEST_WHOLE and count >= _FEWEST_SIDES_TO_HALVE and a.dtype.kind == "f":
        _substitute_by_halves(a, x := np.array(b, order="C"), is_upper, is_unit)
        return x
    trsm = lapack.routine("trsm", a.dtype)

    def solve(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
        # BLAS reads by columns, so solve `x.T @ a.T = b.T`, and hand `a` over whichever way needs no copy.
        if a.flags.f_contiguous:
            return [trsm(1, a, b.T, side=1, lower=not is_upper, trans_a=1, diag=is_unit).T]
        return [trsm(1, a.T, b.T, side=1, lower=is_upper, diag=is_unit).T]

    return lapack.each(solve, batch, a, b)[0]


def _substitute_by_halves(a: np.ndarray, x: np.ndarray, is_upper: bool, is_unit: bool) -> None:
    """Solve one large system in place. Most of the work is then in matrix products, which run on every thread."""
    if len(a) <= _LARGEST_WHOLE:
        x[...] = substitute(a, x, is_upper, is_unit)
        return
    first, second = (slice(len(a) // 2), slice(len(a) // 2, None))[:: -1 if is_upper else 1]
    _substitute_by_halves(a[first, first], x[first], is_upper, is_unit)
    x[second] -= on_arrays(MatMul(), a[second, first], x[first])
    _substitute_by_halves(a[second, second], x[second], is_upper, is_unit)


def _sweep(a: np.ndarray, x: np.ndarray, is_unit: bool) -> None:
    """Forward substitution in place, with the batch in the last axis."""
    for step in range(len(a)):
        if not is_unit:
            x[step] /= a[step, step]
        x[step + 1 :] -= a[step + 1 :, step, None] * x[step]
