"""Operators that cut a tensor into several views."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim, known
from tenon.core.errors import OperationError, RangeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, as_ints
from tenon.ops.registry import attach, operator
from tenon.ops.subscripts import slice_of
from tenon.ops.views import axis_and_size
from tenon.prims import views
from tenon.prims.views import Select

_ONE_OF_SEVERAL = "it is one of several views that one operator returned; use an out-of-place operator, or indexing"


@operator(method=False, out=False)
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `tensor` along `dim` into views: of one size, but for a shorter last one, or of the listed sizes."""
    axis, size = axis_and_size(tensor, dim)
    if isinstance(split_size_or_sections, tuple | list):
        sizes = as_ints([split_size_or_sections], "the sizes")
        if sum(sizes) != size or any(known(each < 0) for each in sizes):
            raise ShapeError(f"sizes {sizes} must add up to {size}, the size of dimension {dim}, and none be negative")
        return _pieces(tensor, axis, sizes)
    step = as_int(split_size_or_sections, "the size")
    if known(step < 0) or (step == 0 and size != 0):
        raise ShapeError(f"cannot cut dimension {dim} of size {size} into pieces of size {step}")
    if size == 0:
        return _pieces(tensor, axis, [0])
    whole, rest = size // step, size % step
    return _pieces(tensor, axis, [step] * whole + ([rest] if rest != 0 else []))


def _split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut this tensor along `dim` into views: of one size, but for a shorter last one, or of the listed sizes."""
    return split(input, split_size, dim)


attach(_split_method, "split")


@operator(out=False)
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `input` along `dim` into at most `chunks` views, all of one size but for a shorter last one."""
    axis, size = axis_and_size(input, dim)
    if as_int(chunks, "chunks") <= 0:
        raise OperationError(f"chunks must be positive, but is {chunks}")
    if size % chunks == 0:
        return _pieces(input, axis, [size // chunks] * chunks)
    return split(input, (size + chunks - 1) // chunks, axis)


@operator(out=False)
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return the views at each index along `dim`."""
    if not input._spec.shape:
        raise RangeError("a 0-dim tensor has no dimension to unbind")
    axis, size = axis_and_size(input, dim)
    return _several([Select(axis, index).cut(input) for index in range(size)])


@operator(out=False)
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `input` along `dim` into views of the listed sizes."""
    return split(input, as_ints([split_sizes], "split_sizes"), dim)


@operator(out=False)
def unsafe_split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Return `split`, in views that may be written in place. Here their gradients stay right, despite the name."""
    return _writable(input, split(input, split_size, dim))


@operator(out=False)
def unsafe_split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Return `split_with_sizes`, in views that may be written in place."""
    return _writable(input, split_with_sizes(input, split_sizes, dim))


@operator(out=False)
def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Return `chunk`, in views that may be written in place."""
    return _writable(input, chunk(input, chunks, dim))


@operator(out=False)
def tensor_split(input: Tensor, indices_or_sections: int | Sequence[int] | Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut `input` along `dim` into views: into so many sections that differ in size by at most 1, or at indices."""
    axis, size = axis_and_size(input, dim)
    cuts: Any = indices_or_sections
    if isinstance(cuts, Tensor):
        if cuts.dtype is not dtypes.int64 or cuts.ndim > 1:
            raise OperationError(f"indices_or_sections must be a number or a vector of tenon.int64, not {cuts._spec}")
        cuts = cuts._array("tensor_split() with a tensor").tolist()
    if isinstance(cuts, tuple | list):
        spans = itertools.pairwise([None, *as_ints([cuts], "indices"), None])
        return tuple(slice_of(input, axis, slice(start or 0, stop)) for start, stop in spans)
    count = as_int(cuts, "sections")
    if count <= 0:
        raise OperationError(f"sections must be positive, but is {count}")
    return tuple(views.split(input, axis, [(size + count - 1 - piece) // count for piece in range(count)]))


@operator(out=False)
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Return `tensor_split` along dimension 1, or along a vector. A number of sections must divide the size."""
    return _evenly(input, indices_or_sections, 1 if input.ndim > 1 else 0, 1)


@operator(out=False)
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Return `tensor_split` along dimension 0. A number of sections must divide the size."""
    return _evenly(input, indices_or_sections, 0, 2)


@operator(out=False)
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Return `tensor_split` along dimension 2. A number of sections must divide the size."""
    return _evenly(input, indices_or_sections, 2, 3)


def _evenly(x: Tensor, cuts: int | Sequence[int], axis: int, least_ndim: int) -> tuple[Tensor, ...]:
    if x.ndim < least_ndim:
        raise ShapeError(f"input {x._spec.shape} must have at least {least_ndim} dimensions")
    if isinstance(cuts, int) and cuts > 0 and x.size(axis) % cuts != 0:
        raise ShapeError(f"dimension {axis} of input {x._spec.shape} cannot be cut into {cuts} equal sections")
    return tensor_split(x, cuts, axis)


def _writable(x: Tensor, pieces: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    for piece in pieces:
        if piece._cut is not None and piece._cut.refusal is _ONE_OF_SEVERAL:
            piece._cut.refusal = None if x._cut is None else x._cut.refusal
    return pieces


def _pieces(x: Tensor, axis: int, sizes: Sequence[Dim]) -> tuple[Tensor, ...]:
    return _several(views.split(x, axis, sizes))


def _several(pieces: list[Tensor]) -> tuple[Tensor, ...]:
    for piece in pieces:
        assert piece._cut is not None
        piece._cut.refusal = piece._cut.refusal or _ONE_OF_SEVERAL
    return tuple(pieces)
