"""What convolution and pooling share: reading per-axis settings, and bringing an input to the kernels' layout.

Kernels take `(batch, channels, height, width)`. A missing batch axis becomes a batch of one, and a sequence an image
of one row.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from tenon.core.dims import Shape
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.prims.views import reshape
from tenon.prims.windows import Window

PerAxis: TypeAlias = int | Sequence[int]
"""One number for every spatial axis, or one for each."""


def per_axis(argument: str, value: PerAxis, rank: int, least: int) -> tuple[int, ...]:
    """Return the setting called `argument` as one int, no smaller than `least`, for each of `rank` axes."""
    try:
        values = tuple(map(operator.index, value)) if isinstance(value, tuple | list) else (operator.index(value),)  # type: ignore[arg-type]
    except TypeError:
        raise ArgumentTypeError(f"{argument} must be an int or a tuple of ints, but got {value!r}") from None
    if len(values) == 1:
        values *= rank
    if len(values) != rank:
        raise OperationError(f"{argument} must be one int or a tuple of {rank}, but got {value}")
    if min(values) < least:
        raise OperationError(f"{argument} must be at least {least}, but got {value}")
    return values


def repeated(setting: Any, count: int) -> tuple[Any, ...]:
    """Return a setting as a tuple, unchecked: `count` of it, unless it is a sequence already."""
    return tuple(setting) if isinstance(setting, tuple | list) else (setting,) * count


def spatial_sizes(input: Tensor, rank: int) -> Shape:
    """Return the sizes of the `rank` spatial axes of an input, which may be empty only in its batch dimension."""
    shape = input._spec.shape
    check_rank(shape, rank)
    if 0 in shape[-rank - 1 :]:
        raise ShapeError(f"input {shape} may be empty only in its batch dimension")
    return shape[-rank:]


def check_gradient(grad: Tensor, shape: Shape, like: Tensor | None = None) -> None:
    """Refuse the gradient of a result of `shape` if it has another shape, or a dtype that `like` has not."""
    if grad._spec.shape != tuple(shape):
        raise ShapeError(f"grad_output is {grad._spec.shape}, but the output is {tuple(shape)}")
    if like is not None and grad.dtype is not like.dtype:
        raise DTypeError(f"grad_output is {grad.dtype}, but the input is {like.dtype}")


def check_rank(shape: Shape, rank: int) -> None:
    """Refuse a `shape` that is not channels and `rank` spatial axes, with or without a batch."""
    if len(shape) - rank not in (1, 2):
        axes = ("length", "height, width", "depth, height, width")[rank - 1]
        raise ShapeError(f"input must be (batch, channels, {axes}) or (channels, {axes}), but is {shape}")


def as_images(input: Tensor, rank: int) -> Tensor:
    """Return an input with `rank` spatial axes, batched or not, in the kernels' layout."""
    shape = input._spec.shape
    check_rank(shape, rank)
    if len(shape) == 4:
        return input
    return reshape(input, (*(1, *shape[:-rank])[-2:], *as_plane(shape[-rank:])))


def from_images(images: Tensor, input: Tensor, rank: int) -> Tensor:
    """Return a result in the kernels' layout with the axes that `input` had."""
    if input.ndim == 4:
        return images
    shape = images._spec.shape
    return owned(reshape(images, (*shape[rank + 2 - input.ndim : 2], *shape[-rank:])))


def as_plane(sizes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the sizes or steps of one or two axes as those of two."""
    return (1, *sizes)[-2:]


def plane_window(stride: tuple[int, ...], padding: Sequence[tuple[int, int]], dilation: tuple[int, ...]) -> Window:
    """Return the window over two axes that has these settings along its last one or two."""
    return Window(as_plane(stride), ((0, 0), *padding)[-2:], as_plane(dilation))
