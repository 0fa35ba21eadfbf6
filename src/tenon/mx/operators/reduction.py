"""Operators that reduce axes. The result keeps the input's dtype, even where it is a position."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenon.core.dtypes import DType, bool_, float32, float64, int64, uint8
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops, with_gradient
from tenon.mx.base import MXNetError, integer_types
from tenon.mx.registry import front_end, mxnet_operator
from tenon.ops.arguments import as_axes
from tenon.ops.reduction import dropped
from tenon.prims import mxnet
from tenon.prims.arithmetic import widen
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Extreme, Max, Min, Prod, Sum

_Axes = tuple[int, ...]
_Reduce = Callable[[Tensor, _Axes], Tensor]


def chosen_axes(data: Tensor, axis: _Axes | None, exclude: bool = False) -> _Axes:
    """Return the axes that a reduction with these settings reduces."""
    listed = as_axes(axis, data.ndim, "axis") if axis else ()
    return tuple(each for each in range(data.ndim) if not axis or (each in listed) != exclude)


def _mean(x: Tensor, axes: _Axes) -> Tensor:
    if x.dtype.is_floating_point:
        return ops.mean(x, axes, True)
    count = math.prod(x.shape[axis] for axis in axes)
    return cast(ops.div(ops.sum(x, axes, True), count, rounding_mode="trunc"), x.dtype)


def _extreme(kind: type[Extreme]) -> _Reduce:
    def reduce(x: Tensor, axes: _Axes) -> Tensor:
        result = kind(axes)(x.detach())
        return with_gradient(result, [x], mxnet.to_every_tie, x, result)

    return reduce


_REDUCTIONS: dict[str, _Reduce] = {
    "sum sum_axis": lambda x, axes: Sum(axes)(x),
    "mean": _mean,
    "prod": lambda x, axes: Prod(axes)(x),
    "nansum": lambda x, axes: ops.nansum(x, axes, True, dtype=x.dtype),
    "nanprod": lambda x, axes: Prod(axes)(ops.where(x != x, 1, x)),
    "max max_axis": _extreme(Max),
    "min min_axis": _extreme(Min),
}


def _register(reduce: _Reduce, name: str, *aliases: str) -> None:
    def body(data: Tensor, *, axis: _Axes | None = None, keepdims: bool = False, exclude: bool = False) -> Tensor:
        axes = chosen_axes(data, axis, exclude)
        return dropped(reduce(data, axes), axes, keepdims) if axes else data

    body.__doc__ = f"Return the `{name}` along `axis`, by default all axes, or with `exclude` along all the others."
    mxnet_operator(name, *aliases)(body)


for _names, _reduce in _REDUCTIONS.items():
    _register(_reduce, *_names.split())


@mxnet_operator("norm", gives=lambda out_dtype: out_dtype)
def norm(
    data: Tensor, *, ord: int = 2, axis: _Axes | None = None, out_dtype: DType | None = None, keepdims: bool = False
) -> Tensor:
    """Return the sum of the magnitudes along `axis` if `ord` is 1, or the root of the sum of the squares if it is 2."""
    if ord not in (1, 2):
        raise MXNetError(f"ord must be 1 or 2, but is {ord}")
    dtype, axes = out_dtype or data.dtype, chosen_axes(data, axis)
    if ord == 1:
        return ops.sum(ops.abs(data), axes, keepdims, dtype=dtype)
    squares = mxnet.WideSumOfSquares(axes)(data)
    return dropped(cast(mxnet.root_flat_at_zero(squares), dtype), axes, keepdims)


@mxnet_operator("argmax")
def argmax(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the first position of the largest element along `axis`, or in the flattened array."""
    return cast(ops.argmax(data, axis, keepdims), data.dtype)


@mxnet_operator("argmin")
def argmin(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """Return the first position of the smallest element along `axis`, or in the flattened array."""
    return cast(ops.argmin(data, axis, keepdims), data.dtype)


@mxnet_operator("argmax_channel")
def argmax_channel(data: Tensor) -> Tensor:
    """Return `argmax` along axis 1."""
    return argmax(data, axis=1)


@mxnet_operator("moments", outputs=["output0", "output1"])
def moments(data: Tensor, *, axes: _Axes | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """Return the mean and the biased variance along `axes`."""
    return ops.var_mean(data, chosen_axes(data, axes), correction=0, keepdim=keepdims)[::-1]


@mxnet_operator("_np_cumsum", "cumsum")
def cumsum(a: Tensor, *, axis: int | None = None, dtype: DType | None = None) -> Tensor:
    """Return the running sum along `axis`, or through the flattened array."""
    rows = ops.flatten(a) if axis is None else a
    return ops.cumsum(
        rows, resolve_axis(axis or 0, rows.ndim, "axis"), dtype=dtype or (int64 if a.dtype is bool_ else a.dtype)
    )


@mxnet_operator("all_finite", gives=float32)
def all_finite(data: Tensor, *, init_output: bool = True) -> Tensor:
    """Return 1 if no element is infinite or NaN, and otherwise 0."""
    return multi_all_finite(data, init_output=init_output)


def numbered_arrays(num_arrays: int) -> list[str]:
    """Return the names of the inputs of an operator on several arrays."""
    return [f"array_{position}" for position in range(num_arrays)]


@mxnet_operator("multi_all_finite", inputs=numbered_arrays, gives=float32)
def multi_all_finite(*data: Tensor, num_arrays: int = 1, init_output: bool = True) -> Tensor:
    """Return 1 if no element of any array is infinite or NaN, and otherwise 0."""
    if not init_output:
        raise MXNetError("init_output=False is not supported; multiply the results of separate calls")
    return cast(ops.all(ops.stack([ops.all(ops.isfinite(x)) for x in data])), float32)


@mxnet_operator("multi_sum_sq", inputs=numbered_arrays, gives=float32)
def multi_sum_sq(*data: Tensor, num_arrays: int) -> Tensor:
    """Return the sum of the squares of each array, in float32."""
    return cast(ops.cat([ops.flatten(mxnet.WideSumOfSquares(chosen_axes(x, None))(x)) for x in data]), float32)


@mxnet_operator("_contrib_allclose", gives=uint8)
def allclose(a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True) -> Tensor:
    """Return 1 if `|a - b| <= atol + rtol * |b|` throughout, and otherwise 0."""
    return cast(ops.all(ops.isclose(*expect_same_shape(a=a, b=b), rtol, atol, equal_nan)), uint8)


@mxnet_operator(
    "_histogram",
    only_if={"bins": lambda bin_cnt: bin_cnt is None},
    outputs=["output0", "output1"],
    gives=[int64, None],
)
def count_in_bins(
    data: Tensor, bins: Tensor | None, *, bin_cnt: int | None = None, range: tuple[float, ...] | None = None
) -> list[Tensor]:
    """Return the counts of elements between the edges `bins`, or in `bin_cnt` equal parts of `range`, and the edges."""
    if bins is None and len(range or ()) != 2:
        raise MXNetError(f"with bin_cnt, range must be two numbers, but is {range}")
    points = widen(data.detach()) if data.dtype.is_floating_point else cast(data, float64)
    if bins is None:
        counts, edges = ops.histogram(points, bin_cnt, range=range)
    else:
        counts, edges = ops.histogram(points, cast(bins.detach(), points.dtype))
    return [cast(counts, int64), cast(edges, data.dtype)]


@front_end("histogram")
def histogram(F: Any, a: Any, bins: Any = 10, range: Any = None, **keywords: Any) -> Any:
    """Return the counts in `bins`, which are edges or a number of equal parts of `range`, and the edges."""
    if not isinstance(bins, integer_types):
        return F._internal._histogram(a, bins, **keywords)
    if range is None and not hasattr(F, "Symbol"):
        counts, edges = histogram(F, a, bins, (a.min().asscalar(), a.max().asscalar()), **keywords)
        return counts.astype(float32), edges.astype(float32)  # MXNet takes this case through NumPy and `nd.array`.
    return F._internal._histogram(a, bin_cnt=bins, range=range, **keywords)
