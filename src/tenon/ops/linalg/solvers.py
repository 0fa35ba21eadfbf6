"""Square systems, inverses and determinants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from tenon.core.errors import OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_axes, as_int, owned
from tenon.ops.registry import operator
from tenon.prims import pointwise
from tenon.prims.arithmetic import where
from tenon.prims.creation import Fill
from tenon.prims.linalg.inversion import Determinant, Inverse, LogDeterminant, Solve, factored
from tenon.prims.linalg.lapack import check_matrices, check_operand, solution_of
from tenon.prims.linalg.matrices import adjoint, as_column
from tenon.prims.linalg.triangular import SolveTriangular, solve_from_right
from tenon.prims.pointwise import cast
from tenon.prims.views import permute, reshape, transposed


class ResultAndInfo(NamedTuple):
    """A solution, and for each matrix 0 or the position of the first zero pivot."""

    result: Tensor
    info: Tensor


class InverseAndInfo(NamedTuple):
    """An inverse, and for each matrix 0 or the position of the first zero pivot."""

    inverse: Tensor
    info: Tensor


class SignAndLog(NamedTuple):
    """A determinant, as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


class SolutionAndCoefficient(NamedTuple):
    """A solution, and a copy of the matrix for each system."""

    solution: Tensor
    cloned_coefficient: Tensor


@operator(name="linalg.solve_ex", out="exact")
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> ResultAndInfo:
    """Return `linalg.solve`, and LAPACK's `info` in place of an error for a singular matrix."""
    check_operand(A, "A", is_square=True)
    has_vectors = are_vectors(A, B)
    if has_vectors and not left:
        raise ShapeError(f"B must hold matrices when left is False, but {B._spec.shape} is read as vectors")
    sides = as_column(B) if has_vectors else B if left or B.ndim < 2 else adjoint(B)
    solution_of(A, sides)
    system, info = factored(A, check_errors)
    x = Solve(not left)(*system, sides)
    return ResultAndInfo(owned(reshape(x, x.shape[:-1]) if has_vectors else x if left else adjoint(x)), info)


@operator(name="linalg.solve")
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Return the `x` of `A @ x = B`, or unless `left` of `x @ A = B`. A singular `A` raises `LinAlgError`.

    `B` is read as vectors if it has one dimension, or the shape of `A` less its last.
    """
    return solve_ex(A, B, left=left, check_errors=True).result


@operator(name="linalg.solve_triangular")
def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Return the `x` of `input @ x = B`, or unless `left` of `x @ input = B`, reading one triangle of `input`."""
    check_operand(input, is_square=True)
    check_matrices(B, "B")
    B = cast(B, input.dtype)
    if left:
        return SolveTriangular(upper, unitriangular)(input, B)
    return owned(solve_from_right(input, B, upper, unitriangular))


@operator(out="exact")
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> SolutionAndCoefficient:
    """Return `linalg.solve_triangular` of `A` or its `transpose`, and a copy of `A`. The right-hand side is first."""
    batch = solution_of(A, input).shape[:-2]
    x = SolveTriangular(upper != transpose, unitriangular)(transposed(A) if transpose else A, input)
    return SolutionAndCoefficient(x, Fill((*batch, *A.shape[-2:]))(A))


@operator(name="linalg.inv_ex", out="exact")
def inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseAndInfo:
    """Return `linalg.inv`, and LAPACK's `info` in place of an error for a singular matrix."""
    system, info = factored(A, check_errors)
    return InverseAndInfo(Inverse()(*system), info)


@operator(name="linalg.inv", out="exact")
def inv(A: Tensor) -> Tensor:
    """Return the inverse. A singular matrix raises `LinAlgError`."""
    return inv_ex(A, check_errors=True).inverse


@operator(out="exact")
def inverse(input: Tensor) -> Tensor:
    """Return `linalg.inv`."""
    return inv(input)


@operator(name="linalg.det", out="exact")
def linalg_det(A: Tensor) -> Tensor:
    """Return the determinant. Its gradient is the matrix of cofactors, for a singular matrix too."""
    return Determinant()(*factored(A)[0])


@operator(out=False)
def det(input: Tensor) -> Tensor:
    """Return `linalg.det`."""
    return linalg_det(input)


@operator(name="linalg.slogdet", out="exact")
def linalg_slogdet(A: Tensor) -> SignAndLog:
    """Return the determinant's sign and the logarithm of its size, which do not overflow. They are 0 and -inf for 0."""
    return SignAndLog(*LogDeterminant()(*factored(A)[0]))


@operator(out="exact")
def slogdet(input: Tensor) -> SignAndLog:
    """Return `linalg.slogdet`."""
    return linalg_slogdet(input)


@operator(out=False)
def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of the determinant: NaN where that is real and negative."""
    sign, size = linalg_slogdet(input)
    return pointwise.log(sign) + size if sign.dtype.is_complex else where(sign == -1, math.nan, size)


@operator(name="linalg.tensorinv")
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """Return the inverse under `tensordot(..., dims=ind)`: the first `ind` dimensions are rows and the rest columns."""
    if as_int(ind, "ind") <= 0:
        raise OperationError(f"ind must be positive, but is {ind}")
    first, rest = input._spec.shape[:ind], input._spec.shape[ind:]
    return owned(reshape(inv(_as_square(input, first, rest)), (*rest, *first)))


@operator(name="linalg.tensorsolve")
def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """Return the `x` of `tensordot(input, x, dims=x.ndim) = other`, after moving `dims` of `input` to the end."""
    if dims is not None:
        moved = as_axes(dims, input.ndim, "dims")
        input = permute(input, [*(axis for axis in range(input.ndim) if axis not in moved), *moved])
    unknowns = input._spec.shape[other.ndim :]
    matrix = _as_square(input, other._spec.shape, unknowns)
    return owned(reshape(solve(matrix, reshape(other, (other.numel(),))), unknowns))


def are_vectors(a: Tensor, b: Tensor) -> bool:
    """Return whether `b` stands for one vector, or one for each matrix of `a`, and not for matrices."""
    return b.ndim == 1 or b._spec.shape == a._spec.shape[:-1]


def _as_square(x: Tensor, equations: Sequence[int], unknowns: Sequence[int]) -> Tensor:
    size = math.prod(equations)
    if size != math.prod(unknowns) or x.numel() != size * size:
        raise ShapeError(
            f"input {x._spec.shape} is not square: it must relate {equations} equations to as many unknowns {unknowns}"
        )
    return reshape(x, (size, size))
