"""Operators that read or write at positions held in a tensor."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.abstract import unknown_size
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, RangeError, ShapeError
from tenon.core.promotion import Number, Operand
from tenon.core.spec import broadcast, resolve_axis
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import as_element, owned
from tenon.ops.edits import Edit, editing
from tenon.ops.index_arguments import (
    SliceIndexError,
    aligned_index,
    aligned_values,
    bounds_of,
    check_same_dtype,
    index_vector,
    slice_values,
    with_an_axis,
)
from tenon.ops.registry import moving, operator
from tenon.prims.creation import Iota, full
from tenon.prims.indexing import Bounds, CheckIndex, Put, Take, Unravel
from tenon.prims.pointwise import cast, select
from tenon.prims.scatter import Compress, Gather, Refill, Scatter, SparseGather
from tenon.prims.views import Select, expand, reshape

_COMBINING = {None: "replace", "add": "sum", "multiply": "prod"}
_ANYWHERE = Bounds("index {index} is out of range for {size} elements", RangeError, wraps=True)


@operator(out="exact")
@moving
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` at the positions in the vector `index`, none of which may be negative."""
    axis = resolve_axis(dim, input.ndim)
    result = Take(axis, bounds_of(axis, SliceIndexError))(with_an_axis(input), index_vector(index))
    return result if input.ndim else owned(reshape(result, ()))


@operator(in_place=True, out="exact")
@editing
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Edit:
    """Return `input` with `alpha` times each slice of `source` along `dim` added at its position in `index`."""
    axis, x, index = resolve_axis(dim, input.ndim), with_an_axis(input), index_vector(index)
    values = slice_values(x, axis, index, source)
    if not (type(alpha) is int and alpha == 1):
        values = values * as_element(alpha, source.dtype, "alpha")
    return Edit(input, Put(axis, True, bounds_of(axis, SliceIndexError)), x, index, values)


@operator(in_place=True, out="exact")
@editing
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Edit:
    """Return `input` with each slice of `source` along `dim` at its position in `index`. Of repeats, the last stays."""
    axis, x, index = resolve_axis(dim, input.ndim), with_an_axis(input), index_vector(index)
    return Edit(
        input, Put(axis, False, bounds_of(axis, SliceIndexError)), x, index, slice_values(x, axis, index, source)
    )


@operator(in_place=True, out=False)
@editing
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Edit:
    """Return `input` with `value` throughout the slices along `dim` at `index`, which may count from the end."""
    axis, x = resolve_axis(dim, input.ndim), with_an_axis(input)
    if index.ndim > 1 or index.dtype is not dtypes.int64:
        raise SliceIndexError(f"index must be a vector of tenon.int64, but is {index._spec.shape} of {index.dtype}")
    put, index = Put(axis, False, bounds_of(axis, RangeError, wraps=True)), with_an_axis(index)
    shape, element = put.take.shape(x._spec, index._spec).shape, as_element(value, input.dtype)
    values = expand(element, shape)
    if element.requires_grad:  # A slice that is named twice must count once in the value's gradient.
        turns, along = Iota(index.numel())(), full((x.size(axis),), 0, dtypes.int64)
        is_last = Take(0, put.bounds)(Put(0, False, put.bounds)(along, index, turns), index) == turns
        values = select(reshape(is_last, (index.numel(), *[1] * (x.ndim - 1 - axis))), values, element.detach())
    return Edit(input, put, x, index, values)


@operator(out="exact")
@moving
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Return, at each position of `index`, the element of `input` there but at that index along `dim`."""
    read, x, aligned = _gathering(input, dim, index, sparse_grad)
    result = read(x, aligned)
    return result if result._spec.shape == index._spec.shape else owned(reshape(result, index._spec.shape))


@operator(in_place=True, out="exact")
@editing
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Edit:
    """Return `input` with the elements of `src`, or one `value`, at the places that `gather` would read.

    With `reduce` "add" or "multiply", they combine with what is there.
    """
    given = src if value is None else value
    if given is None or (src is not None and value is not None):
        raise ArgumentTypeError("exactly one of src and value must be given")
    if reduce not in _COMBINING:
        raise OperationError(f"reduce must be 'add' or 'multiply', but is {reduce!r}")
    if not isinstance(given, Tensor):
        given = expand(as_element(given, input.dtype), index._spec.shape)
    return scattering(input, dim, index, given, _COMBINING[reduce])


@operator(in_place=True, out="exact")
@editing
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Edit:
    """Return `input` with the elements of `src` added at the places that `gather` would read. Repeats add up."""
    return scattering(input, dim, index, src, "sum")


@operator(out="exact")
@moving
def take(input: Tensor, index: Tensor) -> Tensor:
    """Return the elements at `index`, which counts through the flattened input, or back from its end."""
    x = with_an_axis(input)
    return Take(0, _ANYWHERE, x.ndim)(x, index)


@operator(in_place=True, out=False)
@editing
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Edit:
    """Return `input` with the elements of `source` in, or added to, the places that `take` would read."""
    check_same_dtype(input, source, "source")
    if source.numel() != index.numel():
        raise RangeError(f"source {source._spec.shape} must have as many elements as index {index._spec.shape}")
    x = with_an_axis(input)
    return Edit(input, Put(0, bool(accumulate), _ANYWHERE, x.ndim), x, index, reshape(source, index._spec.shape))


@operator(out="exact")
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """Return `gather`, with the two broadcast along the other dimensions. With no `dim`, both are flattened."""
    if dim is None:
        return gather(_flat(input), 0, _flat(indices))
    if input.ndim != indices.ndim:
        raise ShapeError(f"indices {indices._spec.shape} must have as many dimensions as input {input._spec.shape}")
    axis, x, index = resolve_axis(dim, input.ndim), with_an_axis(input), with_an_axis(indices)
    others = broadcast(*(_resized(each._spec.shape, axis, 1) for each in (x, index)))
    index = CheckIndex(x.size(axis), *bounds_of(axis, SliceIndexError, wraps=True))(index)
    x, index = (expand(each, _resized(others, axis, each.size(axis))) for each in (x, index))
    result = gathered(x, axis, index)
    return result if input.ndim else owned(reshape(result, ()))


@operator(out="exact")
@moving
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """Return a row of coordinates for each nonzero element, or `as_tuple` a vector of them for each dimension."""
    shape = with_an_axis(input)._spec.shape if as_tuple else input._spec.shape
    found = true_positions(cast(input.detach(), dtypes.bool_), "nonzero()")
    rows = owned(reshape(found, (found.numel(), 1))) if len(shape) == 1 else Unravel(shape)(found)
    return tuple(Select(1, axis).cut(rows) for axis in range(len(shape))) if as_tuple else rows


@operator(out="exact")
@moving
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return a vector of the elements where `mask` holds. The two broadcast."""
    x, mask = under_mask(input, mask)
    return Compress(true_count(mask, "masked_select()"))(x, mask)


@operator(in_place=True, out=False)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Return `input` with the elements of `source`, in order, in the places where `mask` holds."""
    check_same_dtype(input, source, "source")
    return Refill()(*under_mask(input, mask), _flat(source))


def gathered(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Return `gather` for an int64 `index` that is known to fit `x` and to be in range."""
    return Gather(axis)(x, index)


def gather_gradient(grad: Tensor, input: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    """Return the gradient that `gather` gives `input`."""
    read, x, index = _gathering(input, dim, index, sparse_grad)
    spread = read.spread(aligned_values(grad, index, grad), x, index)
    return spread if input.ndim else owned(reshape(spread, ()))


def scattering(input: Tensor, dim: int, index: Tensor, src: Tensor, combine: str) -> Edit:
    """Check the arguments of `scatter`, and return the change that it makes."""
    axis, x = resolve_axis(dim, input.ndim), with_an_axis(input)
    index = aligned_index(x, axis, index)
    return Edit(input, Scatter(axis, combine, bounds_of(axis, OperationError)), x, index, aligned_values(x, index, src))


def under_mask(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return `x` and a boolean `mask`, broadcast to one shape."""
    if mask.dtype is not dtypes.bool_:
        raise DTypeError(f"mask must be tenon.bool, but is {mask.dtype}")
    shape = broadcast(x._spec.shape, mask._spec.shape)
    return expand(x, shape), expand(mask, shape)


def true_count(mask: Tensor, reader: str) -> int:
    """Return in how many places `mask` holds. `reader` names what needs its values."""
    count = unknown_size(mask, "nonzero")
    return int(np.count_nonzero(mask._array(reader))) if count is None else count


def true_positions(mask: Tensor, reader: str) -> Tensor:
    """Return the row-major positions at which `mask` holds. `reader` names what needs its values."""
    if (count := unknown_size(mask, "nonzero")) is not None:
        return Compress(count)(reshape(Iota(mask.numel())(), mask._spec.shape), mask)
    return from_array(np.flatnonzero(mask._array(reader)).astype(np.int64, copy=False))


def _gathering(input: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> tuple[Gather, Tensor, Tensor]:
    axis, x = resolve_axis(dim, input.ndim), with_an_axis(input)
    kind = SparseGather if sparse_grad and input.ndim else Gather
    return kind(axis, bounds_of(axis, OperationError)), x, aligned_index(x, axis, index)


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else reshape(x, (x.numel(),))
