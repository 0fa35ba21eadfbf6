"""The LU decomposition, and the row exchanges that go with it.

`a = P @ L @ U` is held as LAPACK holds it: both triangles in one matrix, without the ones on the diagonal of `L`,
and `P` as pivots. At step `i`, row `i` changed places with row `pivots[i]`, counted from 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients
from tenon.core.errors import DTypeError, OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels import elimination
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native, on_arrays
from tenon.prims.linalg import lapack
from tenon.prims.linalg.lapack import Lapack
from tenon.prims.linalg.matrices import adjoint, columns, lower, product, rows, shorter_side, unit_lower, upper
from tenon.prims.linalg.triangular import SolveTriangular, first_zero, solve_from_right
from tenon.prims.views import Concat


@with_settings
class LU(Lapack):
    """The packed factors, the pivots and `info`. A singular matrix raises if `is_checked`."""

    is_checked: bool
    saves = (OUTPUT,)

    def shape(self, a: Spec) -> list[Spec]:
        lapack.check_operand(a)
        return [a, Spec((*a.shape[:-2], shorter_side(a)), dtypes.int32), lapack.status_of(a)]

    def compute(self, a: np.ndarray) -> tuple[np.ndarray, ...]:
        factors, pivots, info = factorize(a)
        if self.is_checked:
            lapack.raise_first(info, "the matrix is singular: diagonal element {step} of its factor U is zero")
        return factors, pivots, info

    def gradient(self, grads: list[Tensor], call: Call) -> Gradients:
        grad, (factors, pivots, _) = grads[0], call.output
        (height, width), size = factors.shape[-2:], shorter_side(factors)
        square, square_grad = (columns(rows(x, 0, size), 0, size) for x in (factors, grad))
        by_lower = product(adjoint(unit_lower(square)), lower(square_grad, -1))
        by_upper = product(upper(square_grad), adjoint(upper(square)))
        # What sticks out of the square is `inv(L) @ a` on the right, or `a @ inv(U)` below.
        if width != size:
            by_lower = by_lower - product(columns(grad, size, width), adjoint(columns(factors, size, width)))
        if height != size:
            by_upper = by_upper - product(adjoint(rows(factors, size, height)), rows(grad, size, height))
        mirrored = adjoint(square)
        result = solve_from_right(mirrored, lower(by_lower, -1) + upper(by_upper), is_upper=False)
        if width != size:
            result = Concat(grad.ndim - 1)(result, columns(grad, size, width))
        result = SolveTriangular(True, True)(mirrored, result)
        if height != size:
            result = Concat(grad.ndim - 2)(result, solve_from_right(mirrored, rows(grad, size, height), is_upper=False))
        return (ExchangeRows(True)(result, pivots),)


@with_settings
class ExchangeRows(Lapack):
    """`P.T @ x`, which makes the exchanges that `pivots` list, or `P @ x`, which `undoes` them."""

    undoes: bool
    saves = (1,)

    def shape(self, x: Spec, pivots: Spec) -> Spec:
        if pivots.dtype is not dtypes.int32:
            raise DTypeError(f"pivots must be tenon.int32, as lu_factor gives them, but are {pivots.dtype}")
        return Spec((*broadcast(x.shape[:-2], pivots.shape[:-1]), *x.shape[-2:]), x.dtype)

    def compute(self, x: np.ndarray, pivots: np.ndarray) -> np.ndarray:
        if ((pivots < 1) | (pivots > x.shape[-2])).any():
            raise OperationError(f"pivots must lie between 1 and {x.shape[-2]}, the number of rows")
        return exchange_rows(x, pivots, self.undoes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return ExchangeRows(not self.undoes)(grad, call.inputs[1]), None


@with_settings
class Eliminate(Native):
    """The packed factors and the pivots of a stack of small matrices."""

    def shape(self, a: Spec) -> list[Spec]:
        return LU(False).shape(a)[:2]

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return inputs[0].numel() * max(inputs[0].shape[1:])

    def reference(self, a: np.ndarray) -> list[np.ndarray]:
        pivots = _eliminate(elements := lapack.batch_last(a))
        return [lapack.batch_first(elements), pivots.T.copy() + 1]

    def lower(self, program: Program, outputs: Sequence[Buffer], a: Buffer) -> None:
        elimination.eliminate(program, a, *outputs)


def factorize(a: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the packed factors, the pivots and `info`."""
    batch = a.shape[:-2]
    if not a.size:
        return a.copy(), np.empty((*batch, min(a.shape[-2:])), np.int32), np.zeros(batch, np.int32)
    if lapack.is_swarm(batch, max(a.shape[-2:]), a.dtype):
        factors, pivots = on_arrays(Eliminate(), lapack.stacked(a))
        return factors.reshape(a.shape), pivots.reshape(*batch, -1), first_zero(factors).reshape(batch)
    factors, pivots, info = lapack.each(lapack.routine("getrf", a.dtype), batch, a)
    factors[np.isnan(factors.diagonal(0, -2, -1)).any(-1)] = np.nan  # OpenBLAS does not divide by a NaN pivot.
    return factors, pivots + 1, info


def exchange_rows(x: np.ndarray, pivots: np.ndarray, undoes: bool) -> np.ndarray:
    """Return `ExchangeRows` of arrays, whose pivots are in range."""
    order = _row_order(pivots - 1, x.shape[-2])
    if undoes:
        order = order.argsort(-1)
    if order.ndim == 1:
        return x.take(order, -2)
    batch = np.broadcast_shapes(x.shape[:-2], order.shape[:-1])
    *matrices, _ = np.indices((*batch, 1), sparse=True)
    return lapack.spread(x, batch)[*matrices, order]


def _row_order(pivots: np.ndarray, size: int) -> np.ndarray:
    """Return which row ends up in each place. The pivots count from 0."""
    batch, steps = pivots.shape[:-1], pivots.shape[-1]
    if math.prod(batch) <= 4 * steps:  # Loop over the matrices or over the steps, whichever costs less.
        places = np.arange(size, dtype=np.float64)[:, None]
        laswp = lapack.routine("laswp", places.dtype)
        return lapack.each(lambda row: laswp(places, row).T, batch, pivots)[0].astype(np.intp)
    order = np.tile(np.arange(size), (*batch, 1))
    for step in range(steps):
        partner, displaced = pivots[..., step, None], order[..., step, None].copy()
        order[..., step, None] = np.take_along_axis(order, partner, -1)
        np.put_along_axis(order, partner, displaced, -1)
    return order


def _eliminate(a: np.ndarray) -> np.ndarray:
    """Gaussian elimination in place, with the batch in the last axis. Return the pivots, counted from 0."""
    height, width, count = a.shape
    pivots, matrices = np.empty((min(height, width), count), np.int32), np.arange(count)
    for step in range(len(pivots)):
        column = a[step:, step]
        # LAPACK measures a complex number by the sum of its parts' sizes.
        sizes = np.abs(column.real) + np.abs(column.imag) if a.dtype.kind == "c" else np.abs(column)
        pivots[step] = partner = step + sizes.argmax(0)
        chosen = a[partner, :, matrices]
        a[partner, :, matrices] = a[step].T.copy()
        a[step] = chosen.T
        a[step + 1 :, step] /= np.where(a[step, step] == 0, 1, a[step, step])
        a[step + 1 :, step + 1 :] -= a[step + 1 :, step, None] * a[step, step + 1 :]
    return pivots
