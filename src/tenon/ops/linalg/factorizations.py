"""The Cholesky, LU and LDL decompositions, and the solvers that start from their factors.

An operator whose name ends in `_ex` returns LAPACK's `info` in place of raising: for each matrix 0, or the step at
which the decomposition failed.
"""

from __future__ import annotations

from typing import NamedTuple

from tenon.core.errors import ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import operator
from tenon.prims.creation import full
from tenon.prims.linalg import matrices
from tenon.prims.linalg.lapack import check_matrices, check_operand, solution_of
from tenon.prims.linalg.lu import LU, ExchangeRows
from tenon.prims.linalg.matrices import adjoint, columns, identity, product, rows, shorter_side, unit_lower
from tenon.prims.linalg.symmetric import LDL, Cholesky, SolveLDL
from tenon.prims.linalg.triangular import SolveTriangular


class CholeskyAndInfo(NamedTuple):
    """A Cholesky factor, and where each matrix turned out not to be positive definite."""

    L: Tensor
    info: Tensor


class PackedLU(NamedTuple):
    """Both triangular factors in one matrix, and the row that each step exchanged its own with, counted from 1."""

    LU: Tensor
    pivots: Tensor


class PackedLUAndInfo(NamedTuple):
    """A `PackedLU`, and the position of the first zero on each diagonal."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


class PLU(NamedTuple):
    """A permutation matrix, a lower triangle with ones on its diagonal, and an upper triangle."""

    P: Tensor
    L: Tensor
    U: Tensor


class PackedLDL(NamedTuple):
    """`L` and the block diagonal `D` in one lower triangle, and the pivots, as LAPACK's `sytrf` gives them."""

    LD: Tensor
    pivots: Tensor


class PackedLDLAndInfo(NamedTuple):
    """A `PackedLDL`, and the position of the first zero in each `D`."""

    LD: Tensor
    pivots: Tensor
    info: Tensor


@operator(name="linalg.cholesky_ex", out="exact")
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> CholeskyAndInfo:
    """Return `linalg.cholesky`, and for each matrix 0 or the order of its first minor that is not positive."""
    return CholeskyAndInfo(*Cholesky(upper, check_errors)(input))


@operator(name="linalg.cholesky", out="exact")
def linalg_cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """Return the lower `L` with `L @ L.mH == input`, or with `upper` its adjoint. Only that triangle is read."""
    return cholesky_ex(input, upper=upper, check_errors=True).L


@operator()
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """Return `linalg.cholesky`."""
    return linalg_cholesky(input, upper=upper)


@operator()
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Return the `x` of `A @ x = input`, where `input2` is the Cholesky factor of `A`."""
    solution_of(input2, input)
    factor = adjoint(input2) if upper else input2
    return SolveTriangular(True)(adjoint(factor), SolveTriangular(False)(factor, input))


@operator()
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`."""
    check_operand(input, is_square=True)
    factor, size = adjoint(input) if upper else input, input.shape[-1]
    inverse = SolveTriangular(False, is_checked=True)(factor, identity(size, size, input.dtype))
    return product(adjoint(inverse), inverse)


@operator(name="linalg.lu_factor_ex", out="exact")
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> PackedLUAndInfo:
    """Return `linalg.lu_factor`, and for each matrix 0 or the position of the first zero on the diagonal of `U`."""
    if not pivot:
        raise UnsupportedError("pivot must be True: LAPACK has no LU decomposition without pivoting")
    return PackedLUAndInfo(*LU(check_errors)(A))


@operator(name="linalg.lu_factor", out="exact")
def lu_factor(A: Tensor, *, pivot: bool = True) -> PackedLU:
    """Return the LU decomposition with partial pivoting, packed for `linalg.lu_solve`. A singular matrix raises."""
    return PackedLU(*lu_factor_ex(A, pivot=pivot, check_errors=True)[:2])


@operator(name="linalg.lu", out="exact")
def linalg_lu(A: Tensor, *, pivot: bool = True) -> PLU:
    """Return `P`, `L` and `U` with `P @ L @ U == A`."""
    return lu_unpack(*lu_factor_ex(A, pivot=pivot)[:2])


@operator(out="exact")
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> PackedLU | PackedLUAndInfo:
    """Return `linalg.lu_factor_ex`, without its `info` unless `get_infos` asks for it."""
    result = lu_factor_ex(A, pivot=pivot)
    return result if get_infos else PackedLU(*result[:2])


@operator(method=False, out="exact")
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> PLU:
    """Return `P`, `L` and `U` from the results of `linalg.lu_factor`. What is not asked for comes back empty."""
    check_matrices(LU_data, "LU_data")
    height, size = LU_data.shape[-2], shorter_side(LU_data)
    p, low, high = (full((0,), 0, LU_data.dtype) for _ in PLU._fields)
    if unpack_pivots:
        _check_pivots(LU_data, LU_pivots)
        p = ExchangeRows(True)(identity(height, height, LU_data.dtype), LU_pivots)
    if unpack_data:
        low, high = unit_lower(columns(LU_data, 0, size)), matrices.upper(rows(LU_data, 0, size))
    return PLU(p, low, high)


@operator(name="linalg.lu_solve", out="exact")
def linalg_lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    """Return the `x` of `A @ x = B`, or unless `left` of `x @ A = B`, from `linalg.lu_factor(A)`.

    With `adjoint`, `A.mH` takes the place of `A`.
    """
    if not left:
        check_matrices(B, "B")
        return owned(matrices.adjoint(linalg_lu_solve(LU, pivots, matrices.adjoint(B), adjoint=not adjoint)))
    solution_of(LU, B)
    _check_pivots(LU, pivots)
    if not adjoint:
        return SolveTriangular(True)(LU, SolveTriangular(False, True)(LU, ExchangeRows(False)(B, pivots)))
    mirrored = matrices.adjoint(LU)
    return ExchangeRows(True)(SolveTriangular(True, True)(mirrored, SolveTriangular(False)(mirrored, B)), pivots)


@operator(out="exact")
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Return `linalg.lu_solve`. Here the right-hand side comes first."""
    return linalg_lu_solve(LU_data, LU_pivots, input)


@operator(name="linalg.ldl_factor_ex", out="exact")
def ldl_factor_ex(input: Tensor, *, hermitian: bool = False, check_errors: bool = False) -> PackedLDLAndInfo:
    """Return `linalg.ldl_factor`, and for each matrix 0 or the position of the first zero in `D`."""
    return PackedLDLAndInfo(*LDL(hermitian, check_errors)(input))


@operator(name="linalg.ldl_factor", out="exact")
def ldl_factor(input: Tensor, *, hermitian: bool = False) -> PackedLDL:
    """Return the LDL factors of a symmetric or `hermitian` matrix, which may be indefinite. It has no gradient."""
    return PackedLDL(*ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2])


@operator(name="linalg.ldl_solve", out="exact")
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """Return the `x` of `A @ x = B`, from `linalg.ldl_factor(A)`. It has no gradient."""
    return SolveLDL(hermitian)(LD, pivots, B)


def _check_pivots(factors: Tensor, pivots: Tensor) -> None:
    needed = (*factors.shape[:-2], shorter_side(factors))
    if pivots._spec.shape != needed:
        raise ShapeError(f"pivots must be {needed} for factors {factors._spec.shape}, but are {pivots._spec.shape}")
