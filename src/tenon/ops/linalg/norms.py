"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from typing import TypeAlias

from tenon.core import dtypes
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, ShapeError
from tenon.core.promotion import kind_of
from tenon.core.tensor import Tensor
from tenon.ops import reduction
from tenon.ops.arguments import Axes, as_axes, as_dtype, owned
from tenon.ops.linalg.solvers import inv_ex
from tenon.ops.linalg.spectra import svdvals
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import full
from tenon.prims.linalg.lapack import check_matrices
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Max, Min, Sum
from tenon.prims.views import Select, permute, reshape

Order: TypeAlias = float | str

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


@operator(name="linalg.vector_norm", out="exact")
def vector_norm(
    x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` along `dim`, with the limits at infinity. `ord` 0 counts nonzeros."""
    if kind_of(ord) in (None, Kind.COMPLEX):
        raise ArgumentTypeError(f"ord must be a real number, but is {ord!r}")
    axes = as_axes(None if dim in ((), []) else dim, x.ndim)
    if (ord < 0 or ord == math.inf) and any(x.shape[axis] == 0 for axis in axes):
        raise ShapeError(f"the norm of order {ord} has no value for the empty vectors of {x._spec.shape}")
    return reduction.norm(x, ord, axes, keepdim, dtype)


@operator(name="linalg.matrix_norm", out="exact")
def matrix_norm(
    input: Tensor, ord: Order = "fro", dim: Axes = (-2, -1), keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return a norm of the matrices whose rows and columns are `dim`.

    `ord` 1 is the largest absolute column sum, infinity the largest row sum, and 2 the largest singular value; their
    negatives take the smallest. "nuc" sums the singular values, and "fro" is the length of all the elements.
    """
    check_matrices(input)
    axes = as_axes(dim, input.ndim)
    if len(axes) != 2:
        raise ShapeError(f"dim must name two dimensions, but is {dim}")
    if ord not in _MATRIX_ORDERS:
        raise OperationError(f"ord must be one of {_MATRIX_ORDERS}, but is {ord!r}")
    if ord == "fro":
        return reduction.norm(input, 2, axes, keepdim, dtype)
    matrices = permute(input, [*(axis for axis in range(input.ndim) if axis not in axes), *axes])
    if ord in ("nuc", 2, -2):
        sizes = svdvals(_widened_to(matrices, dtype))
    else:
        sizes = reduction.norm(matrices, 1, -2 if ord in (1, -1) else -1, dtype=dtype)
    last = sizes.ndim - 1
    if isinstance(ord, str):
        combined = Sum((last,))(sizes)
    elif ord > 0 and sizes.shape[last] == 0:
        combined = full(sizes.shape[:-1], 0, sizes.dtype)
    else:
        combined = (Max if ord > 0 else Min)((last,))(sizes)
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(input.shape))
    return owned(reshape(combined, kept if keepdim else sizes.shape[:-1]))


@operator(name="linalg.norm", out="exact")
def linalg_norm(
    input: Tensor, ord: Order | None = None, dim: Axes = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return `vector_norm` over one dimension or `matrix_norm` over two. By default it is the length of everything."""
    count = len(as_axes(dim, max(input.ndim, 1))) if dim is not None else input.ndim
    if count not in (1, 2) and (dim is not None or ord is not None):
        raise ShapeError(f"a norm is taken over one or two dimensions, but dim is {dim} for input {input._spec.shape}")
    if isinstance(ord, str) or (ord is not None and count == 2):
        return matrix_norm(input, ord, (-2, -1) if dim is None else dim, keepdim, dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype)


@operator(method=False, out="exact")
def nuclear_norm(input: Tensor, dim: Axes = (-2, -1), keepdim: bool = False) -> Tensor:
    """Return the sum of the singular values of the matrices whose rows and columns are `dim`."""
    if isinstance(dim, bool):  # As in `nuclear_norm(x, True)`.
        return matrix_norm(input, "nuc", keepdim=dim)
    return matrix_norm(input, "nuc", dim, keepdim)


@operator(method=False, out="exact")
def frobenius_norm(input: Tensor, dim: Axes, keepdim: bool = False) -> Tensor:
    """Return the root of the sum of squares along one or two dimensions, or with an empty `dim` along all."""
    if len(as_axes(dim, input.ndim)) > 2:
        raise ShapeError(f"dim must name at most two dimensions, but is {dim}")
    return reduction.norm(input, 2, dim, keepdim)


@operator(name="linalg.cond")
def cond(input: Tensor, p: Order | None = None) -> Tensor:
    """Return the condition number: the norm `p` of a matrix times that of its inverse, by default the spectral norm."""
    check_matrices(input, is_square=isinstance(p, str))
    if p is not None and p not in _MATRIX_ORDERS:
        raise OperationError(f"p must be one of {_MATRIX_ORDERS}, but is {p!r}")
    if input.numel() == 0:
        return full(input.shape[:-2], 0, dtypes.real_of(input.dtype))
    if p is None or p in (2, -2):
        values = svdvals(input)
        largest, smallest = (Select(values.ndim - 1, index).cut(values) for index in (0, values.shape[-1] - 1))
        return smallest / largest if p == -2 else largest / smallest
    check_matrices(input, is_square=True)
    if p == "nuc":  # The inverse's singular values are the reciprocals, which a singular matrix has too.
        values = svdvals(input)
        result = reduction.sum(values, -1) * reduction.sum(1 / values, -1)
    else:
        result = matrix_norm(input, p) * matrix_norm(inv_ex(input).inverse, p)
    return where(result != result, math.inf, result)


def _widened_to(x: Tensor, dtype: DType | None) -> Tensor:
    wanted = as_dtype(dtype, x.dtype)
    if x.dtype._kind is not wanted._kind or dtypes.promote_types(x.dtype, wanted) is not wanted:
        raise DTypeError(f"dtype {wanted} cannot hold input of {x.dtype}")
    return cast(x, wanted)
