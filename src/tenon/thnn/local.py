"""The relatives of convolution with a filter for each position, or one weight for each plane."""

from __future__ import annotations

import math
from typing import Any

from tenon.core.dims import Shape
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.backward_passes import gradients_of
from tenon.ops.convolving import symmetric_window
from tenon.ops.torch7_layers import locally_connected, subsample
from tenon.ops.windows import spatial_sizes
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.convolution import layer


def _planes(name: str, weight: Tensor, input: Tensor, *settings: Shape) -> int:
    """Return the number of output planes, once the sizes agree. The weight has 6 axes, or the same merged into 3."""
    kernel_size, stride, padding, input_size, output_size = settings
    if spatial_sizes(input, 2) != input_size:
        raise ShapeError(f"input is {input._spec.shape}, but (inputHeight, inputWidth) is {input_size}")
    if (counts := tuple(symmetric_window(2, stride, padding, 1).output_sizes(input_size, kernel_size))) != output_size:
        raise ShapeError(f"(outputHeight, outputWidth) is {output_size}, but {counts} windows fit in the input")
    expect_rank((3, 6), **{name: weight})
    taps, planes = (input.shape[-3], *kernel_size), weight.shape[weight.ndim // 3]
    shape = (*counts, planes, *taps) if weight.ndim == 6 else (math.prod(counts), planes, math.prod(taps))
    expect(shape, **{name: weight})
    return planes


def _local(
    input: Tensor, weight: Tensor, bias: Tensor | None,
    kernel_size: Shape, stride: Shape, padding: Shape, input_size: Shape, output_size: Shape,
) -> Tensor:  # fmt: skip
    shape = (_planes("weight", weight, input, kernel_size, stride, padding, input_size, output_size), *output_size)
    expect(shape, bias=bias)
    return locally_connected(input, weight, bias, kernel_size, stride, padding, shape)


def _local_by_input(
    input: Tensor, gradOutput: Tensor, weight: Tensor,
    kernel_size: Shape, stride: Shape, padding: Shape, input_size: Shape, output_size: Shape,
) -> Any:  # fmt: skip
    settings = kernel_size, stride, padding, input_size, output_size
    return gradients_of(lambda x: _local(x, weight, None, *settings), gradOutput, input)


def _local_by_parameters(
    input: Tensor, gradOutput: Tensor, gradWeight: Tensor,
    kernel_size: Shape, stride: Shape, padding: Shape, input_size: Shape, output_size: Shape,
) -> Any:  # fmt: skip
    settings = kernel_size, stride, padding, input_size, output_size
    bias = input.new_zeros((_planes("gradWeight", gradWeight, input, *settings), *output_size))
    # The layer is linear in its parameters, so any of the right shapes will do.
    return gradients_of(lambda weight, bias: _local(input, weight, bias, *settings), gradOutput, gradWeight, bias)


layer(
    "SpatialConvolutionLocal", "a convolution with a filter for each position",
    "kW kH dW dH padW padH inputWidth inputHeight outputWidth outputHeight",
    "~finput ~fgradInput", "~finput ~fgradInput", _local, _local_by_input, _local_by_parameters,
)  # fmt: skip


def _subsample(input: Tensor, weight: Tensor, bias: Tensor | None, kernel_size: Shape, stride: Shape) -> Tensor:
    spatial_sizes(input, 2)
    expect((input.shape[-3],), weight=weight, bias=bias)
    return subsample(input, weight, bias, kernel_size, stride)


def _subsample_by_input(input: Tensor, gradOutput: Tensor, weight: Tensor, kernel_size: Shape, stride: Shape) -> Any:
    return gradients_of(lambda x: _subsample(x, weight, None, kernel_size, stride), gradOutput, input)


def _subsample_by_parameters(input: Tensor, gradOutput: Tensor, kernel_size: Shape, stride: Shape) -> Any:
    spatial_sizes(input, 2)
    zeros = input.new_zeros((input.shape[-3],))
    return gradients_of(
        lambda weight, bias: subsample(input, weight, bias, kernel_size, stride), gradOutput, zeros, zeros
    )


layer(
    "SpatialSubSampling", "the sum of each window, times its plane's weight, plus its bias", "kW kH dW dH", "", "",
    _subsample, _subsample_by_input, _subsample_by_parameters,
)  # fmt: skip
