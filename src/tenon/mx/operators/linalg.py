"""Factorizations, solvers and triangles. Each works on the matrices in the last two axes."""

from __future__ import annotations

import math

from tenon.core.dims import require
from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops
from tenon.mx.base import MXNetError
from tenon.mx.operators.products import oriented, product, scaled
from tenon.mx.registry import mxnet_operator
from tenon.prims.indexing import Put, Take
from tenon.prims.views import transposed

_PAIR = ["output0", "output1"]


def _square(A: Tensor) -> Tensor:
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise MXNetError(f"A must be square matrices, but is {tuple(A.shape)}")
    return A


@mxnet_operator("_linalg_potrf", "linalg_potrf", keeps_shape=True)
def potrf(A: Tensor) -> Tensor:
    """Return the lower Cholesky factor of the positive definite `A`."""
    return ops["linalg.cholesky"](A)


@mxnet_operator("_linalg_potri", "linalg_potri", keeps_shape=True)
def potri(A: Tensor) -> Tensor:
    """Return the inverse of the matrix whose lower Cholesky factor is `A`."""
    return ops.cholesky_inverse(ops.tril(A))


@mxnet_operator("_linalg_trmm", "linalg_trmm")
def trmm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1
) -> Tensor:
    """Return `alpha * A @ B`, or with `rightside`, `alpha * B @ A`, reading one triangle of `A`."""
    triangle = oriented((ops.tril if lower else ops.triu)(_square(A)), transpose)
    return scaled(product(B, triangle) if rightside else product(triangle, B), alpha)


@mxnet_operator("_linalg_trsm", "linalg_trsm")
def trsm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1
) -> Tensor:
    """Return the `X` of `A @ X = alpha * B`, or with `rightside` of `X @ A = alpha * B`, reading one triangle."""
    if A.shape[:-2] != B.shape[:-2]:
        raise MXNetError(f"A {tuple(A.shape)} and B {tuple(B.shape)} must be equal batches")
    solve = ops["linalg.solve_triangular"]
    return solve(oriented(A, transpose), scaled(B, alpha), upper=lower == transpose, left=not rightside)


@mxnet_operator("_linalg_gelqf", "linalg_gelqf", outputs=_PAIR)
def gelqf(A: Tensor) -> list[Tensor]:
    """Return `Q`, whose rows are orthonormal, and the lower triangle `L`, such that `A = L @ Q`."""
    is_wide = A.ndim >= 2 and A.shape[-2] <= A.shape[-1]
    require(is_wide, lambda: f"A must be matrices with no more rows than columns, but is {tuple(A.shape)}")
    return list(map(transposed, ops["linalg.qr"](transposed(A))))


@mxnet_operator("_linalg_syevd", outputs=_PAIR)
def syevd(A: Tensor) -> list[Tensor]:
    """Return the eigenvectors of the symmetric `A` as rows, and its rising eigenvalues.

    In each vector, the element of the largest magnitude is positive.
    """
    values, columns = ops["linalg.eigh"](A)
    rows = transposed(columns)
    largest = ops.gather(rows.detach(), -1, ops.argmax(ops.abs(rows), -1, True))
    return [rows * ops.sign(largest), values]


@mxnet_operator("_linalg_inverse", "linalg_inverse", keeps_shape=True)
def inverse(A: Tensor) -> Tensor:
    """Return the inverse."""
    return ops["linalg.inv"](A)


@mxnet_operator("_linalg_det", "linalg_det", outputs=["output0"], stored_outputs=3)
def det(A: Tensor) -> Tensor:
    """Return the determinant."""
    return ops["linalg.det"](A)


@mxnet_operator("_linalg_slogdet", "linalg_slogdet", outputs=_PAIR, stored_outputs=4)
def slogdet(A: Tensor) -> list[Tensor]:
    """Return the sign of the determinant, and the logarithm of its magnitude."""
    return list(ops["linalg.slogdet"](A))


@mxnet_operator("_linalg_sumlogdiag", "linalg_sumlogdiag")
def sumlogdiag(A: Tensor) -> Tensor:
    """Return the sum of the logarithms of the diagonal."""
    return ops.sum(ops.log(extractdiag(A)), -1)


@mxnet_operator("_linalg_extractdiag", "linalg_extractdiag")
def extractdiag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Return the diagonal that lies `offset` above the main one."""
    return ops.diagonal(_square(A), offset, -2, -1)


@mxnet_operator("_linalg_makediag", "linalg_makediag")
def makediag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Return square matrices with the last axis of `A` on the diagonal that lies `offset` above the main one."""
    return ops.diag_embed(A, offset)


def _triangle(size: int, offset: int, lower: bool) -> Tensor:
    """Return the row-major positions of a triangle. An `offset` other than 0 chooses the side, whatever `lower` is."""
    rows, columns = ops.tril_indices(size, size, -abs(offset))
    return rows * size + columns if offset < 0 or (offset == 0 and lower) else columns * size + rows


@mxnet_operator("_linalg_extracttrian", "linalg_extracttrian")
def extracttrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """Return the triangle that starts at the diagonal `offset`, packed by rows if lower and by columns if upper."""
    return Take(A.ndim - 2, span=2)(A, _triangle(_square(A).shape[-1], offset, lower))


@mxnet_operator("_linalg_maketrian", "linalg_maketrian")
def maketrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """Undo `extracttrian`, with zeros outside the triangle."""
    side = math.isqrt(2 * A.shape[-1])
    if side * (side + 1) != 2 * A.shape[-1]:
        raise MXNetError(f"the {A.shape[-1]} elements in the last axis of A do not fill a triangle")
    size = side + abs(offset)
    blank = ops.zeros(*A.shape[:-1], size, size, dtype=A.dtype)
    return Put(A.ndim - 1, False, span=2)(blank, _triangle(size, offset, lower), A)
