"""A few of a matrix's largest singular values, principal components or eigenvalues."""

from __future__ import annotations

from typing import Any

from tenon.core.dims import Dim, known, require
from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops import reduction
from tenon.ops.linalg.factorizations import linalg_cholesky
from tenon.ops.linalg.orthogonal import linalg_qr
from tenon.ops.linalg.spectra import USV, Eigenpairs, eigh, svd
from tenon.ops.random import randn
from tenon.ops.registry import operator
from tenon.prims.creation import copy
from tenon.prims.linalg.lapack import check_operand
from tenon.prims.linalg.matrices import adjoint, columns, is_wide, product, shorter_side
from tenon.prims.linalg.triangular import SolveTriangular
from tenon.prims.views import reverse

_USUAL_RANK = 6


@operator(method=False, out=False)
def svd_lowrank(A: Tensor, q: int | None = _USUAL_RANK, niter: int | None = 2, M: Tensor | None = None) -> USV:
    """Return about the `q` largest singular values of `A - M`, with their vectors, from a random sketch.

    Each of `niter` further passes over the matrix sharpens the sketch. The result is exact if the rank is at most `q`.
    """
    check_operand(A, "A")
    matrix, is_mirrored = A if M is None else A - M, is_wide(A)
    tall = adjoint(matrix) if is_mirrored else matrix
    probes = randn(tall.shape[-1], _USUAL_RANK if q is None else q, dtype=tall.dtype)
    basis = linalg_qr(product(tall, probes)).Q
    for _ in range(2 if niter is None else niter):
        basis = linalg_qr(product(tall, linalg_qr(product(adjoint(tall), basis)).Q)).Q
    small, values, v = svd(product(adjoint(basis), tall))
    u = product(basis, small)
    return USV(v, values, u) if is_mirrored else USV(u, values, v)


@operator(method=False, out=False)
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> USV:
    """Return `svd_lowrank` of the samples in the rows of `A`, less their mean if `center`. `V` holds the directions."""
    check_operand(A, "A")
    most: Dim = shorter_side(A)
    count = (most if known(most < _USUAL_RANK) else _USUAL_RANK) if q is None else q
    require(count >= 0 and count <= most, lambda: f"q must lie between 0 and {most}, but is {q}", ArgumentError)
    if niter < 0:
        raise ArgumentError(f"niter cannot be negative, but is {niter}")
    return svd_lowrank(A, count, niter, reduction.mean(A, -2, keepdim=True) if center else None)


@operator(method=False, out=False)
def lobpcg(
    A: Tensor,
    k: int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: int | None = None,
    iK: Tensor | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: Any = None,
    ortho_iparams: Any = None,
    ortho_fparams: Any = None,
    ortho_bparams: Any = None,
) -> Eigenpairs:
    """Return the `k` `largest` or smallest solutions of `A @ x = value * B @ x`, for symmetric `A` and definite `B`.

    They come from a direct solver, which meets any `tol` within any `niter`, and needs no start `X` (whose width is
    the default `k`), block size `n` or preconditioner `iK`. With no iteration to watch or tune, `tracker` and the
    `ortho_` settings are refused.
    """
    check_operand(A, "A", is_square=True)
    if any(each is not None for each in (tracker, ortho_iparams, ortho_fparams, ortho_bparams)):
        raise UnsupportedError("tracker and the ortho_ settings need an iteration, but the solver here is direct")
    if method not in (None, "ortho", "basic"):
        raise ArgumentError(f"method must be 'ortho' or 'basic', but is {method!r}")
    count = k if k is not None else 1 if X is None else X.shape[-1]
    require(count >= 0 and count <= A.shape[-1], lambda: f"k {count} does not fit A {A._spec.shape}", ArgumentError)
    if B is None:
        values, vectors = eigh(A)
    else:
        factor, forward = linalg_cholesky(B), SolveTriangular(False)
        values, whitened = eigh(forward(factor, adjoint(forward(factor, A))))
        vectors = SolveTriangular(True)(adjoint(factor), whitened)
    ordered = (x if largest is False else reverse(x, x.ndim - 1) for x in (values, vectors))
    return Eigenpairs(*(copy(columns(x, 0, count)) for x in ordered))
