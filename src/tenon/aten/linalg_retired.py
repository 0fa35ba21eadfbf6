"""The linear algebra that PyTorch has removed or renamed, under its last signatures: those of 1.8, or else of 1.1."""

from __future__ import annotations

from typing import Any

from tenon.aten.vocabulary import aten
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.promotion import Number
from tenon.core.tensor import Tensor
from tenon.ops import products
from tenon.ops.linalg import factorizations, least_squares, retired, solvers, spectra

aten(out=["e", "v"], exposed=True)(retired.eig)
aten(out=["e", "V"], exposed=True)(retired.symeig)
aten(out=["solution", "lu"], exposed=True)(retired.solve)
aten(out=["X", "qr"], exposed=True)(retired.lstsq)
aten(out=["u", "pivot"], exposed=True)(retired.pstrf)
aten(name="gels", out=["X", "qr"], exposed=True)(retired.lstsq)
aten(name="gesv", out=["solution", "lu"], exposed=True)(retired.solve)


@aten(exposed=True)
def matrix_rank(input: Tensor, tol: float | bool | None = None, symmetric: bool = False) -> Tensor:
    """Return how many singular values exceed `tol`."""
    if isinstance(tol, bool):  # As in `matrix_rank(x, True)`.
        return least_squares.matrix_rank(input, hermitian=tol)
    return least_squares.matrix_rank(input, tol, symmetric)


@aten(out=True, exposed=True)
def potrf(input: Tensor, upper: bool = True) -> Tensor:
    """Return `cholesky`, by default the upper factor."""
    return factorizations.cholesky(input, upper)


@aten(out=True, exposed=True)
def potri(input: Tensor, upper: bool = True) -> Tensor:
    """Return `cholesky_inverse`, by default of an upper factor."""
    return factorizations.cholesky_inverse(input, upper)


@aten(out=True, exposed=True)
def potrs(input: Tensor, input2: Tensor, upper: bool = True) -> Tensor:
    """Return `cholesky_solve`, by default with an upper factor."""
    return factorizations.cholesky_solve(input, input2, upper)


@aten(out=["X", "M"], exposed=True)
def trtrs(input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False) -> Any:
    """Return `triangular_solve`."""
    return solvers.triangular_solve(input, A, upper, transpose, unitriangular)


@aten(out=["A_LU", "pivots"], exposed=True)
def btrifact(input: Tensor, pivot: bool = True) -> Any:
    """Return `linalg.lu_factor`."""
    return factorizations.lu_factor(input, pivot=pivot)


@aten(out=["A_LU", "pivots", "info"], exposed=True)
def btrifact_with_info(input: Tensor, pivot: bool = True) -> Any:
    """Return `linalg.lu_factor_ex`."""
    return factorizations.lu_factor_ex(input, pivot=pivot)


@aten(out=True, exposed=True)
def btrisolve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Return `lu_solve`, for a matrix or a vector on each right-hand side."""
    if input.ndim == LU_data.ndim - 1:
        return factorizations.lu_solve(input.unsqueeze(-1), LU_data, LU_pivots).squeeze(-1)
    return factorizations.lu_solve(input, LU_data, LU_pivots)


@aten(in_place=True)
def _addmv_impl(input: Tensor, self2: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Any:
    """Return `addmv` of `input`, into which the caller has already copied `self2`."""
    return products.addmv(input, mat, vec, beta=beta, alpha=alpha)


@aten(in_place=True)
def _baddbmm_mkl(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `baddbmm`."""
    return products.baddbmm(input, batch1, batch2, beta=beta, alpha=alpha)


@aten(out=True, exact=True)
def _bmm(input: Tensor, mat2: Tensor, *, deterministic: bool = False) -> Tensor:
    """Return `bmm`, which is always deterministic."""
    return products.bmm(input, mat2)


@aten()
def _lu_solve_helper(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """Return `lu_solve`."""
    return factorizations.lu_solve(input, LU_data, LU_pivots)


@aten()
def _svd_helper(input: Tensor, some: bool, compute_uv: bool) -> Any:
    """Return `svd`."""
    return spectra.svd(input, some, compute_uv)


@aten()
def _syevd_helper(input: Tensor, compute_eigenvectors: bool, uplo: str) -> Any:
    """Return `linalg.eigh`, with empty eigenvectors unless they are asked for."""
    return retired.symeig(input, compute_eigenvectors, spectra.is_upper(uplo))


@aten()
def _symeig_helper(input: Tensor, eigenvectors: bool, upper: bool) -> Any:
    """Return `symeig`."""
    return retired.symeig(input, eigenvectors, upper)


@aten()
def _triangular_solve_helper(input: Tensor, A: Tensor, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    """Return `triangular_solve`."""
    return solvers.triangular_solve(input, A, upper, transpose, unitriangular)


@aten()
def _linalg_inv_out_helper_(input: Tensor, infos_lu: Tensor, infos_getri: Tensor) -> Tensor:
    """Overwrite `input` with its inverse, and both `infos` with each matrix's status."""
    inverse, info = solvers.inv_ex(input)
    return _overwrite((input, inverse), (infos_lu, info), (infos_getri, info))


@aten()
def _linalg_solve_out_helper_(input: Tensor, other: Tensor, infos: Tensor) -> Tensor:
    """Overwrite `input` with the `x` of `other @ x = input`, `other` with its factors, and `infos` with the status."""
    factors, pivots, info = factorizations.lu_factor_ex(other)
    x = factorizations.lu_solve(input, factors, pivots)
    return _overwrite((input, x), (other, factors), (infos, info))


def _overwrite(*writes: tuple[Tensor, Tensor]) -> Tensor:
    """Copy each value into its target, once all are known to fit, and return the first target."""
    for target, value in writes:
        if target.dtype is not value.dtype:
            raise DTypeError(f"a result of {value.dtype} cannot be written to a tensor of {target.dtype}")
        if target.numel() != value.numel():
            raise ShapeError(f"a result {value._spec.shape} cannot be written to a tensor {target._spec.shape}")
    for target, value in writes:
        target.copy_(value.reshape(target.shape))
    return writes[0][0]
