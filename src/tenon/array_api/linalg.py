"""The standard's linear algebra extension."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tenon.array_api.array import standard
from tenon.array_api.data_types import floating, promoted
from tenon.array_api.statistics import Axes, accumulating, reduced
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.ops import contractions, views
from tenon.ops.registry import OPERATORS

__all__ = [
    "cholesky", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "matmul", "matrix_norm", "matrix_power",
    "matrix_rank", "matrix_transpose", "outer", "pinv", "qr", "slogdet", "solve", "svd", "svdvals", "tensordot",
    "trace", "vecdot", "vector_norm",
]  # fmt: skip


class Eigh(NamedTuple):
    """Eigenvalues in ascending order, and the eigenvectors as columns."""

    eigenvalues: Any
    eigenvectors: Any


class QR(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Any
    R: Any


class Slogdet(NamedTuple):
    """A determinant's sign, and the logarithm of its size."""

    sign: Any
    logabsdet: Any


class SVD(NamedTuple):
    """The left singular vectors as columns, the singular values in descending order, and the right vectors as rows."""

    U: Any
    S: Any
    Vh: Any


def _linalg(name: str) -> Callable[..., Any]:
    return OPERATORS[f"linalg.{name}"].function


def _of_matrices(name: str, summary: str, result: Any = None) -> Callable[..., Any]:
    def body(x: Tensor, /) -> Any:
        found = _linalg(name)(floating(x))
        return found if result is None else result(*found)

    body.__doc__ = f"Return {summary}."
    return standard(body, name)


det = _of_matrices("det", "the determinant of each matrix")
slogdet = _of_matrices("slogdet", "the `sign` and the `logabsdet` of each matrix's determinant", Slogdet)
inv = _of_matrices("inv", "the inverse of each matrix")
eigh = _of_matrices("eigh", "the `eigenvalues` and `eigenvectors` of each Hermitian matrix", Eigh)
eigvalsh = _of_matrices("eigvalsh", "the eigenvalues of each Hermitian matrix, in ascending order")
svdvals = _of_matrices("svdvals", "the singular values of each matrix, in descending order")


@standard
def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the matrix product. A vector counts as a row on the left, and as a column on the right."""
    return Tensor.matmul(*promoted(x1, x2))


@standard
def matrix_transpose(x: Tensor, /) -> Tensor:
    """Return a view with the last two axes exchanged."""
    if x.ndim < 2:
        raise ArgumentError(f"x must have at least two dimensions, but is {x._spec.shape}")
    return x.transpose(-2, -1)


@standard
def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Tensor:
    """Return the sum of products over `axes`: that many of the last of `x1` and first of `x2`, or two lists."""
    return contractions.tensordot(*promoted(x1, x2), axes)


@standard
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the dot products along `axis`, with `x1` conjugated."""
    x1, x2 = (x.movedim(axis, -1) for x in promoted(x1, x2))
    if x1.shape[-1:] != x2.shape[-1:]:
        raise ArgumentError(f"the vectors along axis {axis} have {x1.shape[-1]} and {x2.shape[-1]} elements")
    return (x1.conj() * x2).sum(-1, dtype=x1.dtype)


@standard
def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the product of each element of the vector `x1` with each of `x2`."""
    return Tensor.outer(*promoted(x1, x2))


@standard
def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """Return the cross products of the 3-vectors along `axis`."""
    x1, x2 = (x.movedim(axis, -1) for x in promoted(x1, x2))
    if not x1.shape[-1:] == x2.shape[-1:] == (3,):
        raise ArgumentError(f"the vectors along axis {axis} must have 3 elements")
    return _linalg("cross")(*views.broadcast_tensors(x1, x2)).movedim(-1, axis)


@standard
def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """Return a view of each matrix's diagonal `offset` above the main one."""
    return x.diagonal(offset, -2, -1)


@standard
def trace(x: Tensor, /, *, offset: int = 0, dtype: DType | None = None) -> Tensor:
    """Return the sum of each matrix's diagonal `offset` above the main one."""
    terms = accumulating(x.diagonal(offset, -2, -1), dtype)
    return terms.sum(-1, dtype=terms.dtype)


@standard
def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """Return the lower triangular factor of each positive definite matrix, or with `upper` its adjoint."""
    return _linalg("cholesky")(floating(x), upper=upper)


@standard
def qr(x: Tensor, /, *, mode: str = "reduced") -> QR:
    """Return the factors `Q` and `R` of each matrix. With `mode` "complete", `Q` is square."""
    if mode not in ("reduced", "complete"):
        raise ArgumentError(f"mode must be 'reduced' or 'complete', but got {mode!r}")
    return QR(*_linalg("qr")(floating(x), mode))


@standard
def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    """Return the factors `U`, `S` and `Vh` of each matrix. With `full_matrices`, `U` and `Vh` are square."""
    return SVD(*_linalg("svd")(floating(x), full_matrices))


@standard
def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """Return the solution of `x1 @ result = x2`. Only a 1-dim `x2` is a vector: any other holds matrices."""
    x1, x2 = map(floating, promoted(x1, x2))
    return _linalg("solve")(x1, x2[None] if 1 < x2.ndim == x1.ndim - 1 else x2)


@standard
def pinv(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Return each matrix's pseudo-inverse, without the singular values below `rtol` times the greatest."""
    return _linalg("pinv")(floating(x), rtol=rtol)


@standard
def matrix_rank(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
    """Return how many singular values of each matrix exceed `rtol` times the greatest."""
    return _linalg("matrix_rank")(floating(x), rtol=rtol)


@standard
def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """Return each matrix to the integer power `n`."""
    return x.matrix_power(n)


@standard
def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """Return the norm of each matrix: "fro", "nuc", or that induced by the vector norm 1, 2 or inf."""
    return _linalg("matrix_norm")(floating(x), ord, keepdim=keepdims)


@standard
def vector_norm(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Tensor:
    """Return the `ord`-norm of the vectors along `axis`."""
    return reduced(_linalg("vector_norm"), floating(x), axis, keepdims, ord=ord)
