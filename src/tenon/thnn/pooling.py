"""Pooling and unpooling. An index is a position in its flattened plane, counted from 0."""

from __future__ import annotations

from typing import Any

from tenon.core.dims import Shape
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops import pooling, unpooling
from tenon.ops.average_pooling import adaptive_means, sliding_means
from tenon.ops.backward_passes import gradients_of
from tenon.ops.pool_windows import sliding_windows
from tenon.ops.torch7_layers import feature_norms
from tenon.ops.windows import PerAxis, spatial_sizes
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.vocabulary import kernel

_FORWARD, _BACKWARD = "input >output ...", "input gradOutput >gradInput ..."
_TO_INDICES, _FROM_INDICES = "input >output >#indices ...", "input gradOutput >gradInput #indices ..."
_MAXIMA = "the largest element of each window, and its index"


def _maxima(
    input: Tensor, rank: int, kernel_size: Shape, stride: Shape, padding: PerAxis = 0, dilation: PerAxis = 1,
    ceil_mode: bool = False, ceilMode: bool = False,
) -> Any:  # fmt: skip
    pool = getattr(pooling, f"max_pool{rank}d")
    return pool(input, kernel_size, stride, padding, dilation, ceil_mode or ceilMode, True)


def _maxima_gradient(
    input: Tensor, gradOutput: Tensor, indices: Tensor, rank: int, kernel_size: Shape, stride: Shape,
    padding: PerAxis = 0, dilation: PerAxis = 1, ceil_mode: bool = False, ceilMode: bool = False,
) -> Tensor:  # fmt: skip
    taps, window = sliding_windows(rank, kernel_size, stride, padding, dilation, ceil_mode or ceilMode)
    counts = window.output_sizes(spatial_sizes(input, rank), taps)
    return unpooling.max_pool_gradient(gradOutput, input, indices, counts)


for _name, _settings in {
    "SpatialMaxPooling": "kW kH dW dH padW padH ceil_mode",
    "SpatialDilatedMaxPooling": "kW kH dW dH padW padH dilationW dilationH ceil_mode",
    "VolumetricMaxPooling": "kT kW kH dT dW dH pT pW pH ceilMode",
    "VolumetricDilatedMaxPooling": "kT kW kH dT dW dH pT pW pH dilationT dilationW dilationH ceilMode",
}.items():
    kernel(
        _name, _MAXIMA, _settings,
        updateOutput=(_TO_INDICES, _maxima),
        updateGradInput=(_FROM_INDICES, _maxima_gradient),
    )  # fmt: skip


def _frame_maxima(input: Tensor, kernel_size: Shape, stride: Shape) -> Any:
    expect_rank((2, 3), input=input)
    return [each.mT for each in _maxima(input.mT, 1, kernel_size, stride)]


def _frame_gradient(input: Tensor, gradOutput: Tensor, indices: Tensor, kernel_size: Shape, stride: Shape) -> Tensor:
    expect_rank((2, 3), input=input, gradOutput=gradOutput, indices=indices)
    return _maxima_gradient(input.mT, gradOutput.mT, indices.mT, 1, kernel_size, stride).mT


kernel(
    "TemporalMaxPooling", "the maxima of `([batch,] time, features)` along time, and their times", "kW dW",
    updateOutput=(_TO_INDICES, _frame_maxima),
    updateGradInput=(_FROM_INDICES, _frame_gradient),
)  # fmt: skip


def _means(
    input: Tensor, rank: int, kernel_size: Shape, stride: Shape, padding: Shape, ceil_mode: bool,
    count_include_pad: bool, gradOutput: Tensor | None = None,
) -> Tensor:  # fmt: skip
    means = sliding_means(input, rank, kernel_size, stride, padding, ceil_mode, count_include_pad)
    return means.of(input) if gradOutput is None else means.gradient(gradOutput, input)


def _pooled_sizes(gradOutput: Tensor, input: Tensor, rank: int) -> Shape:
    spatial_sizes(input, rank)
    expect_rank((input.ndim,), gradOutput=gradOutput)
    return gradOutput._spec.shape[-rank:]


def _adaptive_means(input: Tensor, rank: int, output_size: Shape) -> Tensor:
    return adaptive_means(input, rank, output_size).of(input)


def _adaptive_means_gradient(input: Tensor, gradOutput: Tensor, rank: int) -> Tensor:
    return adaptive_means(input, rank, _pooled_sizes(gradOutput, input, rank)).gradient(gradOutput, input)


def _adaptive_maxima(input: Tensor, rank: int, output_size: Shape) -> Any:
    return getattr(pooling, f"adaptive_max_pool{rank}d")(input, output_size, True)


def _chosen_gradient(input: Tensor, gradOutput: Tensor, indices: Tensor, rank: int, output_size: Shape = ()) -> Tensor:
    counts = output_size or _pooled_sizes(gradOutput, input, rank)
    return unpooling.max_pool_gradient(gradOutput, input, indices, counts)


def _fractional(input: Tensor, rank: int, output_size: Shape, kernel_size: Shape, randomSamples: Tensor) -> Any:
    spatial_sizes(input, rank)
    shape = (*(1, *input.shape[:-rank])[-2:], rank)
    expect(shape if randomSamples.ndim == 3 else (*input.shape[:-rank], rank), randomSamples=randomSamples)
    pool = getattr(pooling, f"fractional_max_pool{rank}d")
    return pool(input, kernel_size, output_size, None, True, randomSamples.reshape(shape))


def _unpool(input: Tensor, indices: Tensor, output_size: Shape, gradOutput: Tensor | None = None) -> Tensor:
    if gradOutput is None:
        return unpooling.unpool_to(input, indices, output_size)
    return unpooling.unpool_gradient(gradOutput, input, indices, output_size)


def _declare(prefix: str, *, sliding: str, adaptive: str, fractional: str, unpooled: str) -> None:
    kernel(
        f"{prefix}AveragePooling", "the mean of each window", f"{sliding} ceil_mode count_include_pad",
        updateOutput=(_FORWARD, _means),
        updateGradInput=(_BACKWARD, _means),
    )  # fmt: skip
    kernel(
        f"{prefix}AdaptiveAveragePooling", "the means of so many windows that cover the input",
        updateOutput=(f"{_FORWARD} {adaptive}", _adaptive_means),
        updateGradInput=(_BACKWARD, _adaptive_means_gradient),
    )  # fmt: skip
    kernel(
        f"{prefix}AdaptiveMaxPooling", "the maxima of so many windows that cover the input, and their indices",
        updateOutput=(f"{_TO_INDICES} {adaptive}", _adaptive_maxima),
        updateGradInput=(_FROM_INDICES, _chosen_gradient),
    )  # fmt: skip
    kernel(
        f"{prefix}FractionalMaxPooling", "the maxima of windows that `randomSamples` places", fractional,
        updateOutput=(f"{_FORWARD} >#indices randomSamples", _fractional),
        updateGradInput=(f"{_BACKWARD} #indices", _chosen_gradient),
    )  # fmt: skip
    kernel(
        f"{prefix}MaxUnpooling", "zeros but for `input` at `indices`", unpooled,
        updateOutput=("input >output #indices ...", _unpool),
        updateGradInput=(_FROM_INDICES, _unpool),
    )  # fmt: skip


_declare(
    "Spatial",
    sliding="kW kH dW dH padW padH",
    adaptive="osizeW osizeH",
    fractional="outputW outputH kW kH",
    unpooled="owidth oheight",
)
_declare(
    "Volumetric",
    sliding="kT kW kH dT dW dH padT padW padH",
    adaptive="osizeT osizeW osizeH",
    fractional="outputT outputW outputH poolSizeT poolSizeW poolSizeH",
    unpooled="oT oW oH dT dW dH pT pW pH",
)


def _norms(input: Tensor, power: float, width: int, stride: int, batchMode: bool) -> Tensor:
    expect_rank((2, 3, 4) if batchMode else (1, 2, 3), input=input)
    if power == 0:
        raise OperationError("power must not be zero")
    return feature_norms(input, int(batchMode), power, width, stride)


def _norms_gradient(
    gradOutput: Tensor, input: Tensor, output: Tensor, power: float, width: int, stride: int, batchMode: bool
) -> Any:
    expect(output.shape, gradOutput=gradOutput)
    return gradients_of(lambda x: _norms(x, power, width, stride, batchMode), gradOutput, input)


kernel(
    "FeatureLPPooling", "the p-norm of each run of `width` features", "power width stride batchMode",
    updateOutput=(_FORWARD, _norms),
    updateGradInput=("gradOutput input output >gradInput ...", _norms_gradient),
)  # fmt: skip
