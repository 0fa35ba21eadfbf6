"""The solvers that PyTorch has removed, with the results that they had, on top of today's."""

from __future__ import annotations

from typing import NamedTuple

from tenon.core.errors import DTypeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.linalg import spectra
from tenon.ops.linalg.spectra import Eigenpairs
from tenon.prims.arithmetic import where
from tenon.prims.creation import Fill, full
from tenon.prims.linalg.inversion import Solve, factored
from tenon.prims.linalg.lapack import check_matrices, solution_of
from tenon.prims.linalg.matrices import adjoint, as_column, as_row, is_wide, rows
from tenon.prims.linalg.qr import Reflections, reflect
from tenon.prims.linalg.symmetric import PivotedCholesky
from tenon.prims.linalg.triangular import SolveTriangular
from tenon.prims.pointwise import imag, real
from tenon.prims.views import Concat


class SolutionAndLU(NamedTuple):
    """A solution, and the packed LU factors of each system's matrix."""

    solution: Tensor
    LU: Tensor


class SolutionAndQR(NamedTuple):
    """A padded least-squares solution, and the matrix's packed QR or LQ decomposition."""

    solution: Tensor
    QR: Tensor


class FactorAndPivot(NamedTuple):
    """A Cholesky factor, and the order of rows and columns that it belongs to."""

    u: Tensor
    pivot: Tensor


def eig(input: Tensor, eigenvectors: bool = False) -> Eigenpairs:
    """Return the eigenvalues of one real matrix as rows `(real, imaginary)`, and on request its eigenvectors.

    A conjugate pair of vectors takes two columns: the real part of the first, and then its imaginary part.
    """
    if input.ndim != 2:
        raise ShapeError(f"input must be one matrix, but is {input._spec.shape}")
    if input.dtype.is_complex:
        raise DTypeError(f"input must be real, but is {input.dtype}; use linalg.eig")
    if eigenvectors:
        values, vectors = spectra.eig(input)
        packed = where(as_row(imag(values)) < 0, -imag(vectors), real(vectors))
    else:
        values, packed = spectra.eigvals(input), full((0,), 0, input.dtype)
    return Eigenpairs(Concat(1)(as_column(real(values)), as_column(imag(values))), packed)


def symeig(input: Tensor, eigenvectors: bool = False, upper: bool = True) -> Eigenpairs:
    """Return `linalg.eigh`, by default from the upper triangle, and with empty `eigenvectors` unless asked for."""
    triangle = "U" if upper else "L"
    if eigenvectors:
        return spectra.eigh(input, triangle)
    return Eigenpairs(spectra.eigvalsh(input, triangle), full((0,), 0, input.dtype))


def solve(input: Tensor, A: Tensor) -> SolutionAndLU:
    """Return the `x` of `A @ x = input`, and the LU factors of `A`."""
    batch = solution_of(A, input).shape[:-2]
    system, _ = factored(A, is_checked=True)
    return SolutionAndLU(Solve(False)(*system, input), Fill((*batch, *A.shape[-2:]))(system[1]))


def lstsq(input: Tensor, A: Tensor) -> SolutionAndQR:
    """Return the least-squares solution for one matrix `A` of full rank, and its decomposition.

    Below the solution for a tall `A` come rows whose squares sum to the squared misfit. There is no gradient.
    """
    sides = as_column(input) if input.ndim == 1 else input
    if solution_of(A, sides, is_square=False).ndim != 2:
        raise ShapeError(f"A {A._spec.shape} and input {input._spec.shape} cannot be batches; use linalg.lstsq")
    height, width = A.shape
    if is_wide(A):
        packed, scales = Reflections()(adjoint(A))
        shortest = SolveTriangular(False, is_checked=True)(adjoint(rows(packed, 0, height)), sides)
        padded = Concat(0)(shortest, full((width - height, sides.shape[1]), 0, A.dtype))
        return SolutionAndQR(reflect(packed, scales, padded), owned(adjoint(packed)))
    packed, scales = Reflections()(A)
    turned = reflect(packed, scales, sides, is_adjoint=True)
    x = SolveTriangular(True, is_checked=True)(rows(packed, 0, width), rows(turned, 0, width))
    return SolutionAndQR(Concat(0)(x, rows(turned, width, height)), packed)


def pstrf(a: Tensor, upper: bool = True) -> FactorAndPivot:
    """Return the Cholesky factor of `a[pivot][:, pivot]`, in the order that takes the largest pivot at each step."""
    check_matrices(a, is_square=True)
    factor, order = PivotedCholesky()(adjoint(a) if upper else a)
    return FactorAndPivot(owned(adjoint(factor)) if upper else factor, order)
