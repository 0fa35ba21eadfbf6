"""Operators that read or write at positions held in a tensor."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, require
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, RangeError, ShapeError, TenonError
from tenon.core.promotion import Number, Operand
from tenon.core.spec import broadcast, resolve_axis
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import as_element, owned
from tenon.ops.registry import operator
from tenon.prims.creation import positions
from tenon.prims.indexing import CheckIndex, Put, Take
from tenon.prims.pointwise import cast
from tenon.prims.views import Slice, expand, reshape

_INDEX_DTYPES = (dtypes.int64, dtypes.int32)


class _SliceIndexError(RangeError, OperationError):
    """PyTorch raises `IndexError` or `RuntimeError` for a slice's index, depending on the dimension and strides."""


@operator(out="exact")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return the slices along `dim` at the positions in the vector `index`, none of which may be negative."""
    axis, x = resolve_axis(dim, input.ndim), _with_an_axis(input)
    result = Take(axis)(x, _checked(_index_vector(index), x, axis, _SliceIndexError))
    return result if input.ndim else owned(reshape(result, ()))


@operator(in_place=True, out="exact")
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    """Return `input` with `alpha` times each slice of `source` along `dim` added at its position in `index`."""
    axis, x, index = resolve_axis(dim, input.ndim), _with_an_axis(input), _index_vector(index)
    _check_same_dtype(input, source, "source")
    expected = Take(axis).shape(x._spec, index._spec).shape
    if _with_an_axis(source)._spec.shape != expected:
        raise ShapeError(f"source is {source._spec.shape}, but input and index call for {expected}")
    values = source if type(alpha) is int and alpha == 1 else source * as_element(alpha, source.dtype, "alpha")
    result = Put(axis, accumulate=True)(x, _checked(index, x, axis, _SliceIndexError), _with_an_axis(values))
    return result if input.ndim else owned(reshape(result, ()))


@operator(out="exact")
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Return, at each position of `index`, the element of `input` there but at that index along `dim`."""
    axis, x = resolve_axis(dim, input.ndim), _with_an_axis(input)
    result = gathered(x, axis, _aligned_index(x, axis, index))
    return result if result._spec.shape == index._spec.shape else owned(reshape(result, index._spec.shape))


@operator(in_place=True, out="exact")
def scatter(
    input: Tensor, dim: int, index: Tensor, src: Operand | None = None, *, value: Number | None = None
) -> Tensor:
    """Return `input` with the elements of `src`, or one `value`, at the places that `gather` would read."""
    given = src if value is None else value
    if given is None or (src is not None and value is not None):
        raise ArgumentTypeError("exactly one of src and value must be given")
    if not isinstance(given, Tensor):
        given = expand(as_element(given, input.dtype), index._spec.shape)
    return _scattered(input, dim, index, given, accumulate=False)


@operator(in_place=True, out="exact")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Return `input` with the elements of `src` added at the places that `gather` would read. Repeats add up."""
    return _scattered(input, dim, index, src, accumulate=True)


@operator(out="exact")
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """Return a row of coordinates for each nonzero element, or `as_tuple` a vector of them for each dimension."""
    mask = cast(input.detach(), dtypes.bool_)._array("nonzero()")
    if as_tuple:
        return tuple(from_array(along.astype(np.int64)) for along in np.nonzero(np.atleast_1d(mask)))
    return from_array(np.argwhere(mask).astype(np.int64, order="C"))


@operator(out="exact")
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """Return a vector of the elements where `mask` holds. The two broadcast."""
    if mask.dtype is not dtypes.bool_:
        raise DTypeError(f"mask must be tenon.bool, but is {mask.dtype}")
    shape = broadcast(input._spec.shape, mask._spec.shape)
    chosen = np.flatnonzero(expand(mask, shape)._array("masked_select()")).astype(np.int64, copy=False)
    return Take(0)(_flat(expand(input, shape)), from_array(chosen))


def gathered(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Return `gather` for an int64 `index` that is known to fit `x` and to be in range."""
    return Take(0)(_flat(x), _flat_index(x._spec.shape, axis, index))


def _scattered(input: Tensor, dim: int, index: Tensor, src: Tensor, accumulate: bool) -> Tensor:
    axis, x, values = resolve_axis(dim, input.ndim), _with_an_axis(input), _with_an_axis(src)
    _check_same_dtype(input, src, "src")
    index = _aligned_index(x, axis, index)
    if index.numel() == 0:
        values = expand(cast(0, x.dtype), index._spec.shape)
    _check_covers(values, "src", index, None)
    for along, size in enumerate(index._spec.shape):
        if size != values._spec.shape[along]:
            values = Slice(along, 0, size).cut(values)
    result = Put(0, accumulate)(_flat(x), _flat_index(x._spec.shape, axis, index), values)
    return owned(reshape(result, input._spec.shape))


def _aligned_index(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """Return the index of `gather` or `scatter`, checked, as int64 and with as many axes as `x`."""
    if index.numel() == 0:  # Nothing is read, so any shape will do.
        return reshape(cast(index, dtypes.int64), (0,) * x.ndim)
    _check_covers(x, "input", _with_an_axis(index), axis)
    return _checked(_as_int64(_with_an_axis(index)), x, axis, OperationError)


def _check_covers(x: Tensor, argument: str, index: Tensor, skipped: int | None) -> None:
    shape, wanted = x._spec.shape, index._spec.shape
    if len(shape) != len(wanted):
        raise ShapeError(f"index {wanted} must have as many dimensions as {argument} {shape}")
    for axis, (size, needed) in enumerate(zip(shape, wanted, strict=True)):
        if axis != skipped:
            require(needed <= size, lambda: f"index {wanted} is larger than {argument} {shape}")


def _flat_index(shape: Shape, axis: int, index: Tensor) -> Tensor:
    """Return where in the flattened tensor of `shape` each element of `index` points."""
    stride: Dim = 1
    terms = []
    for along in reversed(range(len(shape))):
        if along == axis or index._spec.shape[along] != 1:
            position = index if along == axis else positions(index._spec.shape, along)
            terms.append(position if stride == 1 else position * stride)
        stride *= shape[along]
    return sum(terms[1:], terms[0])


def _checked(index: Tensor, x: Tensor, axis: int, error: type[TenonError]) -> Tensor:
    message = f"index {{index}} is out of range for dimension {axis} of size {{size}}"
    return CheckIndex(x._spec.shape[axis], message, error)(index)


def _index_vector(index: Tensor) -> Tensor:
    if index.ndim > 1:
        raise RangeError(f"index must be a vector, but is {index._spec.shape}")
    return _as_int64(_with_an_axis(index))


def _as_int64(index: Tensor) -> Tensor:
    if index.dtype not in _INDEX_DTYPES:
        raise DTypeError(f"index must be tenon.int64 or tenon.int32, but is {index.dtype}")
    return cast(index, dtypes.int64)


def _check_same_dtype(input: Tensor, values: Tensor, argument: str) -> None:
    if values.dtype is not input.dtype:
        raise DTypeError(f"{argument} is {values.dtype}, but must be {input.dtype} like input")


def _with_an_axis(x: Tensor) -> Tensor:
    return x if x._spec.shape else reshape(x, (1,))


def _flat(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else reshape(x, (x.numel(),))
