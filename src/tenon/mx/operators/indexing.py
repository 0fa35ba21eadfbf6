"""Operators that read or write at positions that are themselves data. Indices have any dtype, and are truncated."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core.dims import Dim, Shape
from tenon.core.dtypes import DType, float32, int64
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.ops.indexing import gathered
from tenon.prims import mxnet
from tenon.prims.creation import full
from tenon.prims.embedding import Lookup
from tenon.prims.indexing import Bounds, Put, Ravel, Take, Unravel
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


def inside(index: Tensor, size: Dim, mode: str = "clip") -> Tensor:
    """Return int64 positions, which "clip" and "wrap" bring into `[0, size)`."""
    if mode == "raise":
        return cast(index, int64)
    if size == 0:
        raise MXNetError("cannot take from an axis of size 0")
    return (mxnet.clipped_index if mode == "clip" else mxnet.wrapped_index)(index.detach(), full((), size, int64))


@mxnet_operator("take", own_dtype=["indices"])
def take(a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "raise", "wrap"] = "clip") -> Tensor:
    """Return the slices of `a` at `indices` along `axis`. `mode` says what becomes of an index out of range."""
    axis = resolve_axis(axis, a.ndim, "axis")
    return Take(axis)(a, inside(indices, a.shape[axis], mode))


@mxnet_operator("Embedding", own_dtype=["data"], gives=lambda: [None])
def embedding(
    data: Tensor, weight: Tensor, *, input_dim: int, output_dim: int, dtype: DType = float32, sparse_grad: bool = False
) -> Tensor:
    """Return the rows of `weight` at the indices in `data`, clipped. With `sparse_grad` the gradient is row-sparse."""
    weight = expect_shape("weight", weight, (input_dim, output_dim))
    return Lookup(0, is_sparse=True)(weight, inside(data, input_dim, "clip")) if sparse_grad else take(weight, data)


@mxnet_operator("pick", "choose_element_0index", own_dtype=["index"])
def pick(
    data: Tensor,
    index: Tensor,
    *,
    axis: int | None = -1,
    keepdims: bool = False,
    mode: Literal["clip", "wrap"] = "clip",
) -> Tensor:
    """Return one element from each row along `axis`, at that row's `index`."""
    if axis is None:
        raise MXNetError("axis must be given")
    axis = resolve_axis(axis, data.ndim, "axis")
    before, after = data.shape[:axis], data.shape[axis + 1 :]
    kept, dropped = (*before, 1, *after), (*before, *after) or (1,)
    index = expect_shape("index", index, kept if keepdims else dropped, or_else=dropped if keepdims else kept)
    picked = gathered(data, axis, inside(reshape(index, kept), data.shape[axis], mode))
    return picked if keepdims else reshape(picked, dropped)


@mxnet_operator("batch_take", own_dtype=["indices"])
def batch_take(a: Tensor, indices: Tensor) -> Tensor:
    """Return one element from each row along the last axis, at that row's index."""
    if a.ndim < 2:
        raise MXNetError(f"a must have at least 2 axes, but is {tuple(a.shape)}")
    rows = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
    return reshape(pick(rows, ops.flatten(indices)), indices.shape)


@mxnet_operator("fill_element_0index")
def fill_element(lhs: Tensor, mhs: Tensor, rhs: Tensor) -> Tensor:
    """Return the matrix `lhs` with `mhs[i]` in row `i`, at column `rhs[i]`."""
    values, columns = (ops.unsqueeze(expect_shape(*pair, lhs.shape[:1]), 1) for pair in (("mhs", mhs), ("rhs", rhs)))
    return ops.scatter(lhs, 1, cast(columns, int64), values)


@mxnet_operator("one_hot", own_dtype=["indices"])
def one_hot(
    indices: Tensor, *, depth: int, on_value: float = 1, off_value: float = 0, dtype: DType = float32
) -> Tensor:
    """Return a row of `depth` for each index: `on_value` there and `off_value` elsewhere, or throughout if outside."""
    if depth < 0:
        raise MXNetError(f"depth cannot be negative, but is {depth}")
    chosen = ops.unsqueeze(cast(indices, int64), -1)
    return mxnet.where_equal(chosen, ops.arange(depth), cast(on_value, dtype), cast(off_value, dtype))


@mxnet_operator("_onehot_encode")
def onehot_encode(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Return `one_hot` of the indices `lhs`, in the shape of the matrix `rhs`."""
    return one_hot(expect_shape("lhs", lhs, rhs.shape[:-1]), depth=rhs.shape[-1], dtype=rhs.dtype)


@mxnet_operator("where", own_dtype=["condition"])
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return `x` where `condition` is not 0, and `y` elsewhere. A vector of conditions chooses whole rows."""
    x, y = expect_same_shape(x=x, y=y)
    condition = expect_shape("condition", condition, x.shape, or_else=x.shape[:1])
    return mxnet.where_nonzero(reshape(condition.detach(), (*condition.shape, *[1] * (x.ndim - condition.ndim))), x, y)


def _raveled(indices: Tensor, shape: Shape) -> tuple[Tensor, int]:
    """Return the row-major positions in the first axes of `shape` that `indices` name, and how many axes those are."""
    if indices.ndim < 2 or not 1 <= indices.shape[0] <= len(shape):
        raise MXNetError(f"indices {tuple(indices.shape)} must have a row for each of the first axes of {tuple(shape)}")
    span = indices.shape[0]
    return Ravel(tuple(shape[:span]), (Bounds(wraps=True),) * span)(*ops.unbind(cast(indices, int64))), span


@mxnet_operator("gather_nd", own_dtype=["indices"])
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    """Return `data[indices[0], indices[1], ...]`."""
    positions, span = _raveled(indices, data.shape)
    return Take(0, span=span)(data, positions)


@mxnet_operator("_scatter_set_nd", own_dtype=["indices"], keeps_shape=True)
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: Tensor, *, shape: tuple[int, ...]) -> Tensor:
    """Return `lhs` with `rhs` where `gather_nd` would read. Of repeated positions, the last stays."""
    positions, span = _raveled(indices, shape)
    values = expect_shape("data", rhs, (*positions.shape, *shape[span:]))
    return Put(0, False, span=span)(expect_shape("lhs", lhs, shape), positions, values)


@mxnet_operator("scatter_nd", own_dtype=["indices"])
def scatter_nd(data: Tensor, indices: Tensor, *, shape: tuple[int, ...]) -> Tensor:
    """Return zeros of `shape`, with `data` where `gather_nd` would read. Of repeated positions, the last stays."""
    return scatter_set_nd(ops.zeros(shape, dtype=data.dtype), data, indices, shape=shape)


@mxnet_operator("_ravel_multi_index", "ravel_multi_index")
def ravel_multi_index(data: Tensor, *, shape: tuple[int, ...]) -> Tensor:
    """Return the row-major position in `shape` of each column of `data`. The first size may be -1."""
    data = expect_shape("data", data, (len(shape), data.shape[-1]))
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return cast(
        sum(row * stride for row, stride in zip(ops.unbind(cast(data, int64)), strides, strict=True)), data.dtype
    )


@mxnet_operator("_unravel_index", "unravel_index")
def unravel_index(data: Tensor, *, shape: tuple[int, ...]) -> Tensor:
    """Return the indices in `shape` of each row-major position, along a new first axis. The first size may be -1."""
    if not shape or min(shape[1:], default=1) < 1:
        raise MXNetError(f"shape must have positive sizes, but is {shape}")
    sizes = (2**62, *shape[1:])  # The first index takes all that is left.
    return cast(ops.movedim(Unravel(sizes)(cast(data, int64)), -1, 0), data.dtype)


@mxnet_operator("_contrib_index_copy", own_dtype=["index_vector"], keeps_shape=True)
def index_copy(old_tensor: Tensor, index_vector: Tensor, new_tensor: Tensor) -> Tensor:
    """Return `old_tensor` with the rows of `new_tensor` in the rows `index_vector`."""
    return ops.index_copy(old_tensor, 0, cast(index_vector, int64), new_tensor)


@mxnet_operator("_contrib_index_array", own_dtype=["data"], gives=int64)
def index_array(data: Tensor, *, axes: tuple[int, ...] | None = None) -> Tensor:
    """Return each element's own indices along `axes`, by default all, in a new last axis."""
    chosen = [resolve_axis(axis, data.ndim, "axes") for axis in axes or range(data.ndim)]
    counts = [
        reshape(ops.arange(data.shape[axis]), (data.shape[axis], *[1] * (data.ndim - axis - 1))) for axis in chosen
    ]
    return ops.stack([ops.expand(count, data.shape) for count in counts], -1)


@mxnet_operator("_contrib_boolean_mask", own_dtype=["index"], runs_python=True)
def boolean_mask(data: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    """Return the slices of `data` along `axis` at which `index` is not 0."""
    axis = resolve_axis(axis, data.ndim, "axis")
    return Take(axis)(data, ops.flatten(ops.nonzero(expect_shape("index", index, (data.shape[axis],)))))
