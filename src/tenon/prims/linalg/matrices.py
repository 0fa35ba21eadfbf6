"""The matrix notation that the linear algebra and its gradients are written in."""

from __future__ import annotations

import functools

from tenon.core.dims import Dim, known, require
from tenon.core.dtypes import DType
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.arithmetic import where
from tenon.prims.creation import Iota
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.views import Slice, reshape, transposed


def product(*matrices: Tensor) -> Tensor:
    """Return the product of `matrices`, from left to right."""
    return functools.reduce(MatMul(), matrices)


def adjoint(x: Tensor) -> Tensor:
    """Return the conjugate transpose."""
    return conjugate(transposed(x))


def real_part(x: Tensor) -> Tensor:
    """Return the real part, which for real `x` is `x` itself."""
    return pointwise.real(x) if x.dtype.is_complex else x


def lower(x: Tensor, diagonal: int = 0) -> Tensor:
    """Return `x` with zeros above its `diagonal`."""
    return where(Iota(x.shape[-1])() <= Iota(x.shape[-2], 1)() + diagonal, x, 0)


def upper(x: Tensor, diagonal: int = 0) -> Tensor:
    """Return `x` with zeros below its `diagonal`."""
    return where(Iota(x.shape[-1])() >= Iota(x.shape[-2], 1)() + diagonal, x, 0)


def identity(rows: Dim, columns: Dim, dtype: DType) -> Tensor:
    """Return one matrix with ones on its diagonal."""
    return cast(_on_diagonal(rows, columns), dtype)


def unit_lower(x: Tensor) -> Tensor:
    """Return what lies below the diagonal of `x`, under a diagonal of ones."""
    return with_diagonal(lower(x), 1)


def with_diagonal(x: Tensor, values: Tensor | int) -> Tensor:
    """Return `x` with a number or a batch of vectors on its diagonal."""
    return where(_on_diagonal(*x.shape[-2:]), as_row(values) if isinstance(values, Tensor) else values, x)


def diagonal_of(x: Tensor) -> Tensor:
    """Return the diagonals of square matrices."""
    size = x.shape[-1]
    return Slice(x.ndim - 2, 0, size, size + 1).cut(reshape(x, (*x.shape[:-2], size * size)))


def as_row(x: Tensor) -> Tensor:
    """Return vectors as matrices of one row. Multiplying by them scales columns."""
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def as_column(x: Tensor) -> Tensor:
    """Return vectors as matrices of one column. Multiplying by them scales rows."""
    return reshape(x, (*x.shape, 1))


def as_scale(x: Tensor) -> Tensor:
    """Return one number for each matrix as matrices of one element."""
    return reshape(x, (*x.shape, 1, 1))


def rows(x: Tensor, start: Dim, stop: Dim) -> Tensor:
    """Return a view of some rows."""
    return Slice(x.ndim - 2, start, stop - start).cut(x)


def columns(x: Tensor, start: Dim, stop: Dim) -> Tensor:
    """Return a view of some columns."""
    return Slice(x.ndim - 1, start, stop - start).cut(x)


def is_wide(x: Tensor | Spec) -> bool:
    """Return whether the matrices have more columns than rows. Symbolic sizes that leave it open must be tall."""
    height, width = x.shape[-2:]
    if height != width and known(height <= width):
        return True
    require(height >= width, str)
    return False


def shorter_side(x: Tensor | Spec) -> Dim:
    """Return the lesser of the matrices' height and width."""
    return x.shape[-2 if is_wide(x) else -1]


def _on_diagonal(rows: Dim, columns: Dim) -> Tensor:
    return Iota(rows, 1)() == Iota(columns)()
