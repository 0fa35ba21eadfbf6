"""Eigenvalues and singular values.

A vector's sign or phase is arbitrary, and may differ from another library's. Gradients through vectors divide by the
gaps between values, so they need distinct ones; gradients of the values alone do not.
"""

from __future__ import annotations

from typing import NamedTuple

from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import operator
from tenon.prims.base import is_differentiating
from tenon.prims.creation import full
from tenon.prims.linalg.lapack import check_matrices
from tenon.prims.linalg.matrices import adjoint
from tenon.prims.linalg.spectral import SVD, Eig, Eigh


class Eigenpairs(NamedTuple):
    """Eigenvalues, and a column for each."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class USVh(NamedTuple):
    """A matrix, as `U @ diag(S) @ Vh`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class USV(NamedTuple):
    """A matrix, as `U @ diag(S) @ V.mH`."""

    U: Tensor
    S: Tensor
    V: Tensor


@operator(name="linalg.eigh")
def eigh(input: Tensor, UPLO: str = "L") -> Eigenpairs:
    """Return the ascending eigenvalues and the eigenvectors of a Hermitian matrix, from its "L"ower or "U"pper half."""
    return Eigenpairs(*Eigh(True)(_in_lower_triangle(input, UPLO)))


@operator(name="linalg.eigvalsh")
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """Return the eigenvalues of `linalg.eigh` alone."""
    return Eigh(is_differentiating([input]))(_in_lower_triangle(input, UPLO))[0]


@operator(name="linalg.eig")
def eig(input: Tensor) -> Eigenpairs:
    """Return the complex eigenvalues of a square matrix, in no particular order, and eigenvectors of length 1."""
    return Eigenpairs(*Eig(True)(input))


@operator(name="linalg.eigvals")
def eigvals(input: Tensor) -> Tensor:
    """Return the eigenvalues of `linalg.eig` alone."""
    return Eig(is_differentiating([input]))(input)[0]


@operator(name="linalg.svd", out="exact")
def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> USVh:
    """Return the singular value decomposition, with `S` descending. With `full_matrices`, `U` and `Vh` are square."""
    _check_driver(driver)
    return USVh(*SVD(True, full_matrices)(A))


@operator(name="linalg.svdvals", out="exact")
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """Return the singular values, in descending order."""
    _check_driver(driver)
    return SVD(is_differentiating([A]))(A)[1]


@operator(out="exact")
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> USV:
    """Return `linalg.svd`, but with `V` for `Vh`, and reduced if `some`. Without `compute_uv` the vectors are zeros."""
    if compute_uv:
        u, values, vh = linalg_svd(input, not some)
        return USV(u, values, owned(adjoint(vh)))
    values = svdvals(input)
    u, v = (full((*input.shape[:-2], side, side), 0, input.dtype) for side in input.shape[-2:])
    return USV(u, values, v)


def is_upper(triangle: str) -> bool:
    """Return whether LAPACK's letter for a triangle names the upper one."""
    if triangle not in ("L", "U", "l", "u"):
        raise OperationError(f"UPLO must be 'L' or 'U', but is {triangle!r}")
    return triangle in "Uu"


def _in_lower_triangle(x: Tensor, triangle: str) -> Tensor:
    check_matrices(x, is_square=True)
    return adjoint(x) if is_upper(triangle) else x


def _check_driver(driver: str | None) -> None:
    if driver is not None:
        raise UnsupportedError(f"driver chooses among CUDA's algorithms, so it must be None, but is {driver!r}")
