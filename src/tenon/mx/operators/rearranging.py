"""Operators that stack, repeat, pad and move the elements of arrays."""

from __future__ import annotations

from typing import Literal

from tenon.core.dims import Dim
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.prims.views import permute, reshape


@mxnet_operator("stack")
def stack(*data: Tensor, axis: int = 0, num_args: int) -> Tensor:
    """Join arrays of one shape along a new axis."""
    return ops.stack(expect_same_shape(**{f"arg{position}": x for position, x in enumerate(data)}), axis)


@mxnet_operator("SwapAxis", "swapaxes")
def swap_axes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    """Exchange two axes."""
    return ops.transpose(data, dim1, dim2)


@mxnet_operator("reverse", "flip", keeps_shape=True)
def reverse(data: Tensor, *, axis: tuple[int, ...]) -> Tensor:
    """Reverse the order along each of the axes in `axis`."""
    return ops.flip(data, axis)


@mxnet_operator("tile")
def tile(data: Tensor, *, reps: tuple[int, ...]) -> Tensor:
    """Repeat the whole array `reps` times along the last axes, adding axes in front if it has too few."""
    return ops.tile(data, reps)


@mxnet_operator("repeat")
def repeat(data: Tensor, *, repeats: int, axis: int | None = None) -> Tensor:
    """Repeat each element along `axis`, or in the flattened array."""
    return ops.repeat_interleave(data, repeats, axis)


@mxnet_operator("Pad", "pad")
def pad(
    data: Tensor, *, mode: Literal["constant", "edge", "reflect"], pad_width: tuple[int, ...], constant_value: float = 0
) -> Tensor:
    """Widen the axes after the first two. `pad_width` holds a (before, after) pair for every axis, from the first."""
    if len(pad_width) != 2 * data.ndim or any(pad_width[:4]):
        needed = f"two numbers for each axis of data {tuple(data.shape)}, and 0 for the first two axes"
        raise MXNetError(f"pad_width {pad_width} must have {needed}")
    widths = [width for axis in reversed(range(2, data.ndim)) for width in pad_width[2 * axis : 2 * axis + 2]]
    if mode == "constant":
        return ops.pad(data, widths, value=constant_value)
    return ops.pad(data, widths, "replicate" if mode == "edge" else mode)


@mxnet_operator("diag")
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """Return a matrix with the vector `data` on the diagonal `k`, or else that diagonal of two axes, as the last."""
    return ops.diag_embed(data, k) if data.ndim == 1 else ops.diagonal(data, k, axis1, axis2)


def _divided(data: Tensor, block_size: int, divisors: tuple[int, ...]) -> list[Dim]:
    """Return the sizes of the images `data`, each over its divisor."""
    if data.ndim != 4 or block_size < 1 or any(size % by != 0 for size, by in zip(data.shape, divisors, strict=True)):
        raise MXNetError(f"with block_size {block_size}, data {tuple(data.shape)} must be a multiple of {divisors}")
    return [size // by for size, by in zip(data.shape, divisors, strict=True)]


@mxnet_operator("depth_to_space")
def depth_to_space(data: Tensor, *, block_size: int) -> Tensor:
    """Spread channels into square blocks of pixels. The place in a block varies slowest among the channels."""
    batch, channels, height, width = _divided(data, block_size, (1, block_size**2, 1, 1))
    blocks = reshape(data, (batch, block_size, block_size, channels, height, width))
    return reshape(permute(blocks, (0, 3, 4, 1, 5, 2)), (batch, channels, height * block_size, width * block_size))


@mxnet_operator("space_to_depth")
def space_to_depth(data: Tensor, *, block_size: int) -> Tensor:
    """Undo `depth_to_space`."""
    batch, channels, height, width = _divided(data, block_size, (1, 1, block_size, block_size))
    blocks = reshape(data, (batch, channels, height, block_size, width, block_size))
    return reshape(permute(blocks, (0, 3, 5, 1, 2, 4)), (batch, channels * block_size**2, height, width))
