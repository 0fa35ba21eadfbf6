"""Operators that make an array from their settings or from another's shape, and the functions over them."""

from __future__ import annotations

import math
from typing import Any

from tenon.core.dtypes import DType, float32, float64
from tenon.core.tensor import Tensor
from tenon.mx.adapting import ops, overwrite
from tenon.mx.base import MXNetError, numeric_types
from tenon.mx.context import Context
from tenon.mx.operators.reduction import numbered_arrays
from tenon.mx.registry import front_end, mxnet_operator
from tenon.prims.creation import full
from tenon.prims.pointwise import cast


@mxnet_operator("_full")
def filled(*, shape: tuple[int, ...] = (), ctx: Context | None = None, dtype: DType = float32, value: float) -> Tensor:
    """Return an array that holds `value` throughout. In a symbol, a size of 0 is found by inference."""
    if any(size < 0 for size in shape):
        raise MXNetError(f"shape {shape} has a negative size")
    return full(shape, value, dtype)


@mxnet_operator("_zeros")
def all_zeros(*, shape: tuple[int, ...] = (), ctx: Context | None = None, dtype: DType = float32) -> Tensor:
    """Return zeros."""
    return filled(shape=shape, dtype=dtype, value=0)


@mxnet_operator("_ones")
def all_ones(*, shape: tuple[int, ...] = (), ctx: Context | None = None, dtype: DType = float32) -> Tensor:
    """Return ones."""
    return filled(shape=shape, dtype=dtype, value=1)


@mxnet_operator("_set_value")
def set_value(*, src: float, shape: tuple[int, ...], dtype: DType = float32) -> Tensor:
    """Fill `out` with `src`."""
    return filled(shape=shape, dtype=dtype, value=src)


@mxnet_operator("zeros_like", keeps_shape=True)
def zeros_like(data: Tensor) -> Tensor:
    """Return zeros with the shape and dtype of `data`."""
    return full(data.shape, 0, data.dtype)


@mxnet_operator("ones_like", keeps_shape=True)
def ones_like(data: Tensor) -> Tensor:
    """Return ones with the shape and dtype of `data`."""
    return full(data.shape, 1, data.dtype)


@mxnet_operator("reset_arrays", inputs=numbered_arrays, own_dtype=numbered_arrays, outputs=())
def reset_arrays(*data: Tensor, num_arrays: int) -> list[Tensor]:
    """Write zeros into each array."""
    for array in data:
        overwrite(array, cast(0, array.dtype))
    return []


@mxnet_operator("_arange")
def stepped(
    *,
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool = False,
    ctx: Context | None = None,
    dtype: DType = float32,
) -> Tensor:
    """Return `start`, `start + step`, ... short of `stop`, each `repeat` times. Without `stop`, count up to `start`."""
    if stop is None:
        if infer_range:
            raise MXNetError("infer_range is not supported; give stop")
        start, stop = 0, start
    if step == 0 or repeat < 1 or not 0 <= (count := (stop - start) / step) < math.inf:
        raise MXNetError(f"steps of {step}, each {repeat} times, do not lead from {start} to {stop}")
    values = cast(ops.arange(math.ceil(count), dtype=float64) * step + start, dtype)
    return ops.flatten(ops.expand(ops.unsqueeze(values, 1), -1, repeat))


@mxnet_operator("_contrib_arange_like")
def arange_like(
    data: Tensor,
    *,
    start: float = 0,
    step: float = 1,
    repeat: int = 1,
    ctx: Context | None = None,
    axis: int | None = None,
) -> Tensor:
    """Return `start`, `start + step`, ... each `repeat` times, in the shape of `data` or as long as its `axis`."""
    if repeat < 1:
        raise MXNetError(f"repeat must be positive, but is {repeat}")
    shape = data.shape if axis is None else (data.size(axis),)
    counts = cast(ops.arange(math.prod(shape)) // repeat, float64)
    return ops.reshape(cast(counts * step + start, data.dtype), shape)


@mxnet_operator("_linspace")
def spaced(
    *, start: float, stop: float, num: int, endpoint: bool = True, ctx: Context | None = None, dtype: DType = float32
) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop`, which is the last of them if `endpoint`."""
    return cast(ops.linspace(start, stop, num + (not endpoint), dtype=float64)[:num], dtype)


@mxnet_operator("_eye")
def diagonal(*, N: int, M: int = 0, k: int = 0, ctx: Context | None = None, dtype: DType = float32) -> Tensor:
    """Return `N` rows and `M` columns, or `N` if that is 0, with ones on the diagonal `k` above the main one."""
    return cast(ops.unsqueeze(ops.arange(N), 1) + k == ops.arange(M or N), dtype)


def _placed(F: Any, rest: tuple[Any, ...], for_symbols: tuple[str, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """Name the last positional arguments, which are `ctx` and `dtype` for arrays but differ for symbols."""
    if (stype := keywords.pop("stype", None)) not in (None, "default"):
        raise MXNetError(f"this cannot make an array of the storage type {stype!r}; convert it with tostype")
    names = for_symbols if hasattr(F, "Symbol") else ("ctx", "dtype")
    if len(rest) > len(names):
        raise TypeError(f"the last positional arguments are {', '.join(names)}, but {len(rest)} were given")
    return dict(zip(names, rest, strict=False)) | keywords


@front_end("zeros")
def zeros(F: Any, shape: Any, *rest: Any, **keywords: Any) -> Any:
    """Return zeros. It also takes `ctx` and `dtype`, and for an array `stype`."""
    if not hasattr(F, "Symbol") and (stype := rest[2] if rest[2:] else keywords.pop("stype", None)):
        return F.sparse.zeros(stype, shape, *rest[:2], **keywords)
    return F._internal._zeros(shape=shape, **_placed(F, rest, ("dtype",), keywords))


@front_end("ones")
def ones(F: Any, shape: Any, *rest: Any, **keywords: Any) -> Any:
    """Return ones. It also takes `ctx` and `dtype`."""
    return F._internal._ones(shape=shape, **_placed(F, rest, ("dtype",), keywords))


@front_end("full")
def full_of(F: Any, shape: Any, val: Any, *rest: Any, **keywords: Any) -> Any:
    """Return an array that holds `val` throughout. It also takes `ctx` and `dtype`."""
    options = _placed(F, rest, ("dtype",), keywords)
    if hasattr(F, "Symbol") or isinstance(val, numeric_types):
        return F._internal._full(shape=shape, value=val, **options)
    result = F._internal._zeros(shape=shape, **options)
    result[:] = val
    return result


@front_end("eye")
def eye(F: Any, N: int, M: int = 0, k: int = 0, *rest: Any, **keywords: Any) -> Any:
    """Return a matrix with ones on the diagonal `k`. It also takes `ctx` and `dtype`."""
    return F._internal._eye(N, M, k, **_placed(F, rest, ("dtype",), keywords))


@front_end("arange")
def arange(
    F: Any,
    start: float,
    stop: Any = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: Any = None,
    *rest: Any,
    **more: Any,
) -> Any:
    """Return `start`, `start + step`, ... short of `stop`. It also takes `ctx` and `dtype`."""
    return F._internal._arange(start, stop, step, repeat, infer_range, **_placed(F, rest, ("name", "dtype"), more))


@front_end("linspace")
def linspace(F: Any, start: float, stop: float, num: int, endpoint: bool = True, *rest: Any, **keywords: Any) -> Any:
    """Return `num` evenly spaced values. It also takes `ctx` and `dtype`."""
    return F._internal._linspace(start, stop, num, endpoint, **_placed(F, rest, ("name", "dtype"), keywords))
