"""Putting pooled values back at their indices: max unpooling, and the gradient of max pooling."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.dims import Shape, require
from tenon.core.errors import ArgumentError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_ints, as_shape, owned
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, check_gradient, per_axis, spatial_sizes
from tenon.prims.pooling import pick, unpool


@functional()
def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool1d` back where they came from, as `max_unpool2d` does."""
    return unpool_to(input, indices, _output_sizes(input, 1, kernel_size, stride, padding, output_size))


@functional()
def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool2d` back at their `indices`, among zeros.

    Several input sizes pool to the same one. The result has the smallest of them, unless `output_size` names another.
    """
    return unpool_to(input, indices, _output_sizes(input, 2, kernel_size, stride, padding, output_size))


@functional()
def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the results of `max_pool3d` back where they came from, as `max_unpool2d` does."""
    return unpool_to(input, indices, _output_sizes(input, 3, kernel_size, stride, padding, output_size))


def unpool_to(input: Tensor, indices: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return planes of `sizes` that are zero but for `input` at `indices`."""
    shape = _unpooled_shape(input, indices, sizes)
    return owned(unpool(input, indices, shape, len(sizes), accumulate=False))


def unpool_gradient(grad: Tensor, input: Tensor, indices: Tensor, sizes: Sequence[int]) -> Tensor:
    """Return the gradient of `unpool_to`."""
    check_gradient(grad, _unpooled_shape(input, indices, sizes), input)
    return pick(grad, indices, len(sizes))


def max_pool_gradient(grad: Tensor, input: Tensor, indices: Tensor, counts: Shape) -> Tensor:
    """Return the gradient of any max pooling of `input` that chose `indices`, in planes of `counts`."""
    rank = len(counts)
    spatial_sizes(input, rank)
    check_gradient(grad, (*input.shape[:-rank], *counts), input)
    _check_indices(indices, grad)
    return owned(unpool(grad, indices, input._spec.shape, rank, accumulate=True))


def _check_indices(indices: Tensor, values: Tensor) -> None:
    if indices.shape != values.shape:
        raise ShapeError(f"indices are {indices._spec.shape}, but the pooled values are {values._spec.shape}")


def _unpooled_shape(input: Tensor, indices: Tensor, sizes: Sequence[int]) -> Shape:
    spatial_sizes(input, len(sizes))
    _check_indices(indices, input)
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")
    return (*input.shape[: -len(sizes)], *as_shape([sizes]))


def _output_sizes(
    input: Tensor,
    rank: int,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    output_size: Sequence[int] | None,
) -> Shape:
    kernel = per_axis("kernel_size", kernel_size, rank, 1)
    steps = kernel if stride is None else per_axis("stride", stride, rank, 1)
    axes = zip(spatial_sizes(input, rank), kernel, steps, per_axis("padding", padding, rank, 0), strict=True)
    smallest = tuple((count - 1) * step + taps - 2 * width for count, taps, step, width in axes)
    if output_size is None:
        return smallest
    sizes = as_ints([output_size], "output_size")
    if len(sizes) not in (rank, rank + 2):
        raise ArgumentError(f"output_size must hold {rank} or {rank + 2} sizes, but is {sizes}")
    for size, least, step in zip(sizes[-rank:], smallest, steps, strict=True):
        for is_near in (size < least + step, size > least - step):
            require(is_near, lambda: f"output_size {sizes} must be within a stride of {smallest}", ArgumentError)
    return sizes[-rank:]
