"""Convolutions. Their buffers of columns are not needed, so a gradient reads `input` itself."""

from __future__ import annotations

import math
from typing import Any

from tenon.core.dims import Shape
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.convolving import batched, convolution_grads, convolve
from tenon.ops.windows import PerAxis
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.vocabulary import kernel

_BY_INPUT, _BY_PARAMETERS = (True, False, False), (False, True, True)


def layer(name: str, result: str, settings: str, buffers: str, backward_buffers: str, *bodies: Any) -> None:
    """Declare a kernel with a weight and a bias, from the `bodies` of its three passes."""
    forward, by_input, by_parameters = bodies
    kernel(
        name, result, settings,
        updateOutput=(f"input >output weight bias? {buffers} ...", forward),
        updateGradInput=(f"input gradOutput >gradInput weight {backward_buffers} ...", by_input),
        accGradParameters=(f"input gradOutput +gradWeight +gradBias? {buffers} ... scale", by_parameters),
    )  # fmt: skip


def _gradients(
    gradOutput: Tensor, input: Tensor, filters: Tensor, wanted: tuple[bool, ...],
    stride: PerAxis, padding: PerAxis = 0, dilation: PerAxis = 1, groups: int = 1, output_padding: Shape | None = None,
) -> Any:  # fmt: skip
    """Return `convolution_grads` for an input that may have no batch."""
    rank = filters.ndim - 2
    x = batched(input, rank)
    expect_rank((input.ndim,), gradOutput=gradOutput)
    settings = stride, padding, dilation, groups, output_padding
    by_input, *others = convolution_grads(batched(gradOutput, rank), x, filters, *settings, wanted)
    return None if by_input is None else by_input.reshape(input.shape), *others


def _filters(name: str, weight: Tensor, input: Tensor, rank: int, kernel_size: Shape, is_transposed: bool) -> Tensor:
    """Return a weight with an axis for each of the kernel's. An ordinary one may come as a matrix."""
    channels = batched(input, rank).shape[1]
    if weight.ndim == 2 and kernel_size and not is_transposed:
        expect((weight.shape[0], channels * math.prod(kernel_size)), **{name: weight})
        return weight.reshape(weight.shape[0], channels, *kernel_size)
    expect_rank((rank + 2,), **{name: weight})
    planes = (channels, weight.shape[1]) if is_transposed else (weight.shape[0], channels)
    expect((*planes, *(kernel_size or weight.shape[2:])), **{name: weight})
    return weight


def _convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, rank: int, stride: Shape, padding: Shape,
    kernel_size: Shape = (), dilation: PerAxis = 1, output_padding: Shape | None = None,
) -> Tensor:  # fmt: skip
    filters = _filters("weight", weight, input, rank, kernel_size, output_padding is not None)
    return convolve(rank, input, filters, bias, stride, padding, dilation, 1, output_padding)


def _by_input(
    input: Tensor, gradOutput: Tensor, weight: Tensor, rank: int, stride: Shape, padding: Shape,
    kernel_size: Shape = (), dilation: PerAxis = 1, output_padding: Shape | None = None,
) -> Tensor:  # fmt: skip
    filters = _filters("weight", weight, input, rank, kernel_size, output_padding is not None)
    return _gradients(gradOutput, input, filters, _BY_INPUT, stride, padding, dilation, 1, output_padding)[0]


def _by_parameters(
    input: Tensor, gradOutput: Tensor, gradWeight: Tensor, gradBias: Tensor | None, rank: int, stride: Shape,
    padding: Shape, kernel_size: Shape = (), dilation: PerAxis = 1, output_padding: Shape | None = None,
) -> Any:  # fmt: skip
    filters = _filters("gradWeight", gradWeight, input, rank, kernel_size, output_padding is not None)
    wanted = (False, True, gradBias is not None)
    _, by_weight, by_bias = _gradients(gradOutput, input, filters, wanted, stride, padding, dilation, 1, output_padding)
    return by_weight.reshape(gradWeight.shape), by_bias


_PLANE, _VOLUME = "kW kH dW dH padW padH", "kT kW kH dT dW dH"
_PLANE_GAPS, _VOLUME_GAPS = "dilationW dilationH", "dilationT dilationW dilationH"
_COLUMNS, _UNFOLDED = ("~columns ~ones", "~columns"), ("~finput ~fgradInput", "~finput ~fgradInput")

for _name, _settings, _buffers in [
    ("SpatialConvolutionMM", _PLANE, _UNFOLDED),
    ("SpatialDilatedConvolution", f"{_PLANE} {_PLANE_GAPS}", _COLUMNS),
    ("SpatialFullConvolution", f"{_PLANE} adjW adjH", _COLUMNS),
    ("SpatialFullDilatedConvolution", f"{_PLANE} {_PLANE_GAPS} adjW adjH", _COLUMNS),
    ("VolumetricConvolution", "dT dW dH pT pW pH", ("~finput ~fgradInput", "~finput")),
    ("VolumetricDilatedConvolution", f"{_VOLUME} padT padW padH {_VOLUME_GAPS}", _COLUMNS),
    ("VolumetricFullConvolution", f"{_VOLUME} pT pW pH aT aW aH", _UNFOLDED),
    ("VolumetricFullDilatedConvolution", f"{_VOLUME} pT pW pH {_VOLUME_GAPS} aT aW aH", _UNFOLDED),
]:
    _result = "a transposed convolution" if "Full" in _name else "a convolution"
    layer(_name, _result, _settings, *_buffers, _convolve, _by_input, _by_parameters)


def _frame_filters(name: str, weight: Tensor, input: Tensor, kW: int) -> Tensor:
    """Return a weight whose rows list one frame after another as `(outputs, features, kW)`."""
    expect_rank((2, 3), input=input)
    expect_rank((2,), **{name: weight})
    expect((weight.shape[0], kW * input.shape[-1]), **{name: weight})
    return weight.reshape(weight.shape[0], kW, input.shape[-1]).mT


def _frames(
    input: Tensor, weight: Tensor, bias: Tensor | None, kW: int, dW: int, inputFrameSize: int, outputFrameSize: int
) -> Tensor:
    filters = _frame_filters("weight", weight, input, kW)
    sizes = [
        ("outputFrameSize", outputFrameSize, filters.shape[0]),
        ("inputFrameSize", inputFrameSize, filters.shape[1]),
    ]
    for name, size, found in sizes:
        if size != found:
            raise ShapeError(f"{name} is {size}, but weight {weight._spec.shape} with kW={kW} calls for {found}")
    return convolve(1, input.mT, filters, bias, dW, 0, 1, 1).mT


def _frames_by_input(input: Tensor, gradOutput: Tensor, weight: Tensor, kW: int, dW: int) -> Tensor:
    filters = _frame_filters("weight", weight, input, kW)
    expect_rank((input.ndim,), gradOutput=gradOutput)
    return _gradients(gradOutput.mT, input.mT, filters, _BY_INPUT, dW)[0].mT


def _frames_by_parameters(input: Tensor, gradOutput: Tensor, gradWeight: Tensor, kW: int, dW: int) -> Any:
    filters = _frame_filters("gradWeight", gradWeight, input, kW)
    expect_rank((input.ndim,), gradOutput=gradOutput)
    _, by_weight, by_bias = _gradients(gradOutput.mT, input.mT, filters, _BY_PARAMETERS, dW)
    return by_weight.mT.reshape(gradWeight.shape), by_bias


kernel(
    "TemporalConvolution", "a convolution of `([batch,] time, features)` along time", "kW dW",
    updateOutput=("input >output weight bias? ... inputFrameSize outputFrameSize", _frames),
    updateGradInput=("input gradOutput >gradInput weight ...", _frames_by_input),
    accGradParameters=("input gradOutput +gradWeight +gradBias? ... scale", _frames_by_parameters),
)  # fmt: skip


def _as_rows(featFirst: bool, **tensors: Tensor) -> list[Tensor]:
    """Swap time and features unless `featFirst`: into the layout of `ops`, or back."""
    expect_rank((2, 3), **tensors)
    return [x if featFirst else x.mT for x in tensors.values()]


def _row_filters(name: str, weight: Tensor, rows: Tensor, kW: int) -> Tensor:
    features = rows.shape[-2]
    expect((features, kW) if weight.ndim == 2 else (features, 1, kW), **{name: weight})
    return weight.reshape(features, 1, kW)


def _rows(input: Tensor, weight: Tensor, bias: Tensor | None, kW: int, dW: int, padW: int, featFirst: bool) -> Any:
    (x,) = _as_rows(featFirst, input=input)
    return _as_rows(
        featFirst, output=convolve(1, x, _row_filters("weight", weight, x, kW), bias, dW, padW, 1, x.shape[-2])
    )


def _rows_by_input(
    input: Tensor, gradOutput: Tensor, weight: Tensor, kW: int, dW: int, padW: int, featFirst: bool
) -> Any:
    x, grad = _as_rows(featFirst, input=input, gradOutput=gradOutput)
    filters = _row_filters("weight", weight, x, kW)
    by_input, _, _ = _gradients(grad, x, filters, _BY_INPUT, dW, padW, 1, x.shape[-2])
    return _as_rows(featFirst, gradInput=by_input)


def _rows_by_parameters(
    input: Tensor, gradOutput: Tensor, gradWeight: Tensor, kW: int, dW: int, padW: int, featFirst: bool
) -> Any:
    x, grad = _as_rows(featFirst, input=input, gradOutput=gradOutput)
    filters = _row_filters("gradWeight", gradWeight, x, kW)
    _, by_weight, by_bias = _gradients(grad, x, filters, _BY_PARAMETERS, dW, padW, 1, x.shape[-2])
    return by_weight.reshape(gradWeight.shape), by_bias


layer(
    "TemporalRowConvolution", "a convolution of each feature by itself along time", "kW dW padW featFirst",
    *_UNFOLDED, _rows, _rows_by_input, _rows_by_parameters,
)  # fmt: skip
