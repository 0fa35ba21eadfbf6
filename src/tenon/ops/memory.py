"""Operators that see the memory under a tensor: explicit strides and offsets.

A tensor's memory is that of the base it was cut from, so no stride or offset can lead outside that base.
"""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, known
from tenon.core.dtypes import DType
from tenon.core.errors import ShapeError
from tenon.core.state import needs_data, thread
from tenon.core.tensor import Tensor, from_array
from tenon.kernels.buffer import Buffer, dense_strides
from tenon.ops.arguments import Placement, as_dtype, as_int, as_ints, as_shape, owned, placed
from tenon.ops.layouts import dim_order
from tenon.ops.registry import attach, operator
from tenon.prims.creation import full
from tenon.prims.pointwise import cast
from tenon.prims.reinterpret import rows_as
from tenon.prims.strided import Span, Strided, extent
from tenon.prims.views import permute, reshape

__all__ = ["is_storage"]


@operator(out=False)
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """Return the view of the input's memory with this `size` and `stride`, by default from its first element."""
    shape, strides = sizes_and_strides(size, stride)
    if storage_offset is None and _is_dense(input) and known(extent(shape, strides) <= input.numel()):
        return Strided(shape, strides, 0).cut(_in_memory_order(input))
    memory, offset = memory_of(input)
    return Strided(shape, strides, as_offset(storage_offset, offset)).cut(memory)


@operator(out=False)
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return a copy of `input` with `src` in the place of `as_strided(size, stride, storage_offset)`."""
    (shape, strides), (memory, offset) = sizes_and_strides(size, stride), memory_of(input)
    if src._spec.shape != shape:
        raise ShapeError(f"src is {src._spec.shape}, but size is {shape}")
    changed = Strided(shape, strides, as_offset(storage_offset, offset)).put(memory, cast(src, input.dtype))
    if input.is_contiguous() and input.numel() == memory.numel():
        return owned(reshape(changed, input._spec.shape))
    return owned(Strided(input._spec.shape, input.stride(), offset).cut(changed))


@operator(method=False, out=False)
def empty_strided(
    size: Sequence[int], stride: Sequence[int], *, dtype: DType | None = None, **placement: Unpack[Placement]
) -> Tensor:
    """Return `empty(size)` with these strides."""
    shape, strides = sizes_and_strides(size, stride)
    memory = full((extent(shape, strides),), 0, as_dtype(dtype))
    return placed(owned(Strided(shape, strides, 0).cut(memory)), **placement)


@operator(function=False, out=False)
def new_empty_strided(
    input: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return `empty_strided(size, stride)`, by default in this tensor's dtype."""
    return empty_strided(size, stride, dtype=as_dtype(dtype, input.dtype), **placement)


@attach
def storage_offset(input: Tensor) -> int:
    """Return how many elements of its base's memory lie before this tensor's first."""
    return _base_and_offset(input)[1]


@attach
def is_set_to(input: Tensor, tensor: Tensor) -> bool:
    """Return whether the two are the same elements of the same memory, with the same sizes and strides."""
    is_alike = input._storage is tensor._storage and input._spec == tensor._spec and input.stride() == tensor.stride()
    return is_alike and input.data_ptr() == tensor.data_ptr()


@attach
def share_memory_(input: Tensor) -> Tensor:
    """Move this tensor to memory that processes forked later share with this one. Earlier views stay behind."""
    if not is_shared(input):
        values, order = input._array("share_memory_()"), dim_order(input)
        strides = [stride * values.itemsize for stride in dense_strides(values.shape, order)]
        shared = np.ndarray(values.shape, values.dtype, _SharedPages(-1, max(values.nbytes, 1)), 0, strides)
        shared[...] = values
        input._point_at(from_array(shared, is_shared=True))
        input._cut = None
    return input


@attach
def is_shared(input: Tensor) -> bool:
    """Return whether this tensor's memory came from `share_memory_`."""
    return isinstance(getattr(input._storage, "_owner", None), _SharedPages)


class _SharedPages(mmap.mmap):
    """Anonymous pages, which a fork shares and does not copy."""


class MemoryBlock:
    """All the memory that a tensor and its views lie in, as `storage()` or `untyped_storage()` returns it."""

    def __init__(self, elements: Tensor) -> None:
        self._elements = elements
        self.device, self.dtype = elements.device, elements.dtype

    def data_ptr(self) -> int:
        """Return the address of the first byte."""
        return self._elements.data_ptr()

    def size(self) -> int:
        """Return the number of elements, which are bytes if the block is untyped."""
        return self._elements.numel()

    __len__ = size

    def nbytes(self) -> int:
        """Return the number of bytes."""
        return self._elements.nbytes

    def tolist(self) -> list[Any]:
        """Return the elements."""
        return self._elements.tolist()

    def __getitem__(self, index: int) -> Any:
        return self._elements[index].item()

    def __setitem__(self, index: int, value: Any) -> None:
        self._elements[index] = value

    def viewed_as(self, dtype: DType) -> Tensor:
        """Return the whole block as a vector of `dtype`."""
        return owned(self._elements.view(dtype))


@attach
def storage(input: Tensor) -> MemoryBlock:
    """Return the memory under this tensor, counted in its elements."""
    return MemoryBlock(memory_of(input)[0].detach())


@attach
def untyped_storage(input: Tensor) -> MemoryBlock:
    """Return the memory under this tensor, counted in bytes."""
    return MemoryBlock(rows_as(memory_of(input)[0], dtypes.uint8))


def is_storage(obj: object) -> bool:
    """Return whether `obj` came from `storage()` or `untyped_storage()`."""
    return isinstance(obj, MemoryBlock)


def memory_of(x: Tensor) -> tuple[Tensor, Dim]:
    """Return a view of all the memory under `x` as a vector, and the position in it of the first element of `x`."""
    base, offset = _base_and_offset(x)
    if base.requires_grad and not x.requires_grad:
        base = base.detach()
    if _is_dense(base):
        return _in_memory_order(base), offset
    if any(stride < 0 for stride in base.stride()):
        raise ShapeError(f"this tensor's memory runs backwards, with strides {base.stride()}; clone() it first")
    needs_data("the memory between a tensor's elements is used")
    return Span(base.stride()).cut(base), offset


def sizes_and_strides(size: Sequence[int], stride: Sequence[int]) -> tuple[Shape, Shape]:
    """Read the `size` and `stride` arguments."""
    shape, strides = as_shape([size]), as_ints([stride], "stride")
    if len(shape) != len(strides) or any(known(step < 0) for step in strides):
        raise ShapeError(f"stride {strides} must hold a number that is not negative for each of size {shape}")
    return shape, strides


def as_offset(storage_offset: int | None, default: Dim) -> Dim:
    """Read the `storage_offset` argument."""
    offset = default if storage_offset is None else as_int(storage_offset, "storage_offset")
    if known(offset < 0):
        raise ShapeError(f"storage_offset cannot be negative, but is {offset}")
    return offset


def _base_and_offset(x: Tensor) -> tuple[Tensor, Dim]:
    cut = x._cut
    if cut is None or cut.is_severed(x) or cut.base.dtype is not x.dtype:
        return x, 0
    if thread.interpreter is not None and not thread.interpreter.is_own(x):
        needs_data("the memory around a view from outside the function is used")
    layout: Buffer | None
    start = layout = cut.base._layout() or cut.base._spec.new_buffer()
    for step in cut.steps():
        layout = layout and step.locate(layout)
    return (cut.base, layout.offset - start.offset) if layout else (x, 0)


def _is_dense(x: Tensor) -> bool:
    layout = x._layout()
    return layout is None or layout.is_dense(layout.order)


def _in_memory_order(dense: Tensor) -> Tensor:
    return reshape(dense if dense.is_contiguous() else permute(dense, dim_order(dense)), (dense.numel(),))
