"""Reads the index tensors of the operators that gather and scatter."""

from __future__ import annotations

import functools

from tenon.core import dtypes
from tenon.core.dims import require
from tenon.core.errors import DTypeError, OperationError, RangeError, ShapeError, TenonError
from tenon.core.tensor import Tensor
from tenon.prims.indexing import Bounds, Take
from tenon.prims.pointwise import cast
from tenon.prims.views import Slice, expand, reshape


class SliceIndexError(RangeError, OperationError):
    """PyTorch raises `IndexError` or `RuntimeError` for a slice's index, depending on the dimension and strides."""


@functools.cache
def bounds_of(axis: int, error: type[TenonError], wraps: bool = False) -> Bounds:
    """Return the check of an index along `axis`."""
    return Bounds(f"index {{index}} is out of range for dimension {axis} of size {{size}}", error, wraps)


def as_int64(index: Tensor) -> Tensor:
    """Return an int64 or int32 index as int64."""
    if index.dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"index must be tenon.int64 or tenon.int32, but is {index.dtype}")
    return cast(index, dtypes.int64)


def index_vector(index: Tensor) -> Tensor:
    """Return the index of whole slices as an int64 vector."""
    if index.ndim > 1:
        raise RangeError(f"index must be a vector, but is {index._spec.shape}")
    return as_int64(with_an_axis(index))


def aligned_index(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Return the index of `gather` or `scatter` as int64, with as many axes as `x`."""
    if index.numel() == 0:  # Nothing is read, so any shape will do.
        return reshape(cast(index, dtypes.int64), (0,) * x.ndim)
    _check_covers(x, "input", with_an_axis(index), axis)
    return as_int64(with_an_axis(index))


def aligned_values(x: Tensor, index: Tensor, src: Tensor) -> Tensor:
    """Return the part of `src` that `scatter` reads, given its `aligned_index`."""
    check_same_dtype(x, src, "src")
    values = with_an_axis(src)
    if index.numel() == 0 and values.ndim != index.ndim:
        return expand(cast(0, x.dtype), index._spec.shape)
    _check_covers(values, "src", index, None)
    for along, size in enumerate(index._spec.shape):
        if size != values._spec.shape[along]:
            values = Slice(along, 0, size).cut(values)
    return values


def slice_values(x: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    """Return `source`, which must hold one slice of `x` along `axis` for each element of the vector `index`."""
    check_same_dtype(x, source, "source")
    expected = Take(axis).shape(x._spec, index._spec).shape
    if with_an_axis(source)._spec.shape != expected:
        raise SliceIndexError(f"source is {source._spec.shape}, but input and index call for {expected}")
    return with_an_axis(source)


def check_same_dtype(input: Tensor, values: Tensor, argument: str) -> None:
    """Refuse `values` of another dtype than `input`."""
    if values.dtype is not input.dtype:
        raise DTypeError(f"{argument} is {values.dtype}, but must be {input.dtype} like input")


def with_an_axis(x: Tensor) -> Tensor:
    """Return `x`, or a view of its one element as a vector if it is 0-dim."""
    return x if x._spec.shape else reshape(x, (1,))


def _check_covers(x: Tensor, argument: str, index: Tensor, skipped: int | None) -> None:
    shape, wanted = x._spec.shape, index._spec.shape
    if len(shape) != len(wanted):
        raise ShapeError(f"index {wanted} must have as many dimensions as {argument} {shape}")
    for axis, (size, needed) in enumerate(zip(shape, wanted, strict=True)):
        if axis != skipped:
            require(needed <= size, lambda: f"index {wanted} is larger than {argument} {shape}")
