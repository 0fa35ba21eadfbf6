"""Convolutions over sequences, images and volumes."""

from __future__ import annotations

from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.convolving import convolution_grads, convolve
from tenon.ops.registry import functional, operator
from tenon.ops.windows import PerAxis
from tenon.prims.creation import copy
from tenon.prims.views import permute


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
    return convolve(1, input, weight, bias, stride, padding, dilation, groups)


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
    return convolve(2, input, weight, bias, stride, padding, dilation, groups)


@functional(function=True)
def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate `([batch,] channels, depth, height, width)` with filters of three axes, as `conv2d` does."""
    return convolve(3, input, weight, bias, stride, padding, dilation, groups)


@functional(function=True)
def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """Spread `([batch,] channels, length)` by `(channels, filters / groups, taps)`, as `conv_transpose2d` does."""
    return convolve(1, input, weight, bias, stride, padding, dilation, groups, output_padding)


@functional(function=True)
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """Spread each pixel over a window of the output, by `(channels, filters / groups, height, width)`.

    This is the gradient of `conv2d` for its input. So `padding` is cut from each side of the output, and
    `output_padding` lengthens the far side, to pick among the sizes that a stride makes possible.
    """
    return convolve(2, input, weight, bias, stride, padding, dilation, groups, output_padding)


@functional(function=True)
def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """Spread `([batch,] channels, depth, height, width)` by filters of three axes, as `conv_transpose2d` does."""
    return convolve(3, input, weight, bias, stride, padding, dilation, groups, output_padding)


@operator(method=False, out=False)
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis,
    dilation: PerAxis,
    transposed: bool,
    output_padding: PerAxis,
    groups: int,
) -> Tensor:
    """Convolve a batch along as many axes as `weight` has. `output_padding` applies only if it is `transposed`."""
    if input.ndim != weight.ndim or input.ndim < 3:
        raise ShapeError(f"input {input._spec.shape} and weight {weight._spec.shape} must have one rank, of 3 or more")
    extra = output_padding if transposed else None
    return convolve(input.ndim - 2, input, weight, bias, stride, padding, dilation, groups, extra)


@functional(function=True)
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Cross-correlate `(time, batch, channels)` along time with `(taps, channels, filters)`."""
    return copy(permute(convolve(1, *_time_last(input, weight), bias, 1, as_int(pad, "pad"), 1, 1), (2, 0, 1)))


def conv_tbc_grads(grad_output: Tensor, input: Tensor, weight: Tensor, pad: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of `conv_tbc` for its input, weight and bias."""
    grad, _ = _time_last(grad_output, weight)
    input_grad, weight_grad, bias_grad = convolution_grads(grad, *_time_last(input, weight), 1, pad, 1, 1)
    return copy(permute(input_grad, (2, 0, 1))), copy(permute(weight_grad, (2, 1, 0))), bias_grad


def _time_last(input: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    if input.ndim != 3 or weight.ndim != 3:
        raise ShapeError(
            f"input {input._spec.shape} must be (time, batch, channels), "
            f"and weight {weight._spec.shape} must be (taps, channels, filters)"
        )
    return permute(input, (1, 2, 0)), permute(weight, (2, 1, 0))
