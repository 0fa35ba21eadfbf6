"""Convolutions over sequences and images."""

from __future__ import annotations

from tenon.core.dims import Shape
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.registry import functional
from tenon.ops.windows import PerAxis, as_images, from_images, per_axis, plane_window
from tenon.prims.convolution import Convolution
from tenon.prims.views import reshape


@functional(function=True)
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate `([batch,] channels, length)` with `(filters, channels / groups, taps)`, as `conv2d` does."""
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@functional(function=True)
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate `([batch,] channels, height, width)` with `(filters, channels / groups, height, width)`.

    `padding` is the number of zeros on each side, `"valid"` for none, or `"same"` for as many as keep the size.
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def same_padding(kernel: Shape, dilation: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return the padding before and after each axis that keeps its size. An odd one out goes after."""
    totals = [gap * (taps - 1) for gap, taps in zip(dilation, kernel, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def _convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
) -> Tensor:
    images, sizes = as_images(input, rank), weight._spec.shape
    if len(sizes) != rank + 2 or 0 in sizes:
        raise ShapeError(f"weight must have {rank + 2} dimensions, none of them empty, but is {sizes}")
    if 0 in images._spec.shape[2:] and images._spec.shape[0] != 0:
        raise ShapeError(f"input {input._spec.shape} has an empty spatial dimension")
    steps, gaps = per_axis("stride", stride, rank, 1), per_axis("dilation", dilation, rank, 1)
    window = plane_window(steps, _padding(padding, sizes[2:], steps, gaps), gaps)
    result = Convolution(window, *per_axis("groups", groups, 1, 1))(images, as_images(weight, rank))
    if bias is not None:
        if bias._spec.shape != sizes[:1]:
            raise ShapeError(f"bias is {bias._spec.shape}, but weight {sizes} has {sizes[0]} filters")
        if bias.dtype is not input.dtype:
            raise DTypeError(f"bias is {bias.dtype}, but input is {input.dtype}")
        result = result + reshape(bias, (sizes[0], 1, 1))
    return from_images(result, input, rank)


def _padding(
    padding: PerAxis | str, kernel: Shape, stride: tuple[int, ...], dilation: tuple[int, ...]
) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(width, width) for width in per_axis("padding", padding, len(kernel), 0)]
    if padding == "valid":
        return [(0, 0)] * len(kernel)
    if padding != "same":
        raise OperationError(f"padding must be 'same', 'valid' or numbers, but got {padding!r}")
    if max(stride) != 1:
        raise OperationError(f"padding='same' needs a stride of 1, but got {stride}")
    return same_padding(kernel, dilation)
