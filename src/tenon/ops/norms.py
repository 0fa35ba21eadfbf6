"""Operators that measure or limit the size of a tensor, or of each of its slices."""

from __future__ import annotations

from tenon.core.dtypes import DType
from tenon.core.errors import OperationError, ShapeError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops import reduction
from tenon.ops.arguments import Axes
from tenon.ops.arithmetic import sub
from tenon.ops.layouts import row_major
from tenon.ops.linalg.norms import matrix_norm
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where, widen
from tenon.prims.pointwise import cast


@operator(out="exact")
def norm(
    input: Tensor, p: float | str | None = "fro", dim: Axes = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return the `p`-norm of the elements along `dim`, taken as one vector, or the nuclear norm for "nuc".

    The gradient at 0 is 0.
    """
    if isinstance(p, str) and p == "nuc":
        return matrix_norm(input, p, tuple(range(input.ndim)) if dim is None else dim, keepdim, dtype=dtype)
    return reduction.norm(input, p, dim, keepdim, dtype)


@operator(out=False)
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm of `input - other`."""
    return norm(sub(input, other), p)


@operator(method=False, out=False)
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """Return the norm of each slice along `dim`, with the other dimensions kept. A `dim` of -1 means all of `v`."""
    if dim == -1:
        return norm(v, pow)
    axis = resolve_axis(dim, v.ndim)
    others = [other for other in range(v.ndim) if other != axis]
    return norm(v, pow, others, keepdim=True) if others else norm(v[..., None], pow, -1)


@operator(in_place=True, out="exact")
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm exceeds `maxnorm`, until it no longer does."""
    if not p > 0 or not maxnorm >= 0:
        raise OperationError(f"p must be positive and maxnorm not negative, but they are {p} and {maxnorm}")
    if input.ndim < 2:
        raise ShapeError(f"input needs at least 2 dimensions, but is {input._spec.shape}")
    x = widen(input)
    sizes = norm_except_dim(x, p, resolve_axis(dim, input.ndim))
    return row_major(cast(x * where(sizes > maxnorm, maxnorm / (sizes + 1e-7), 1), input.dtype))
