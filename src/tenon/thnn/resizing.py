"""Padding, upsampling, sampling on a grid, and an image's windows as columns."""

from __future__ import annotations

from typing import Any

from tenon.core.dims import Shape
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops.convolving import batched
from tenon.ops.padding import Borders
from tenon.ops.resizing import Resize
from tenon.ops.unfolding import fold, unfold
from tenon.ops.warping import PADDINGS, grid_sample, grid_sample_gradients
from tenon.ops.windows import spatial_sizes
from tenon.thnn.arguments import expect_rank
from tenon.thnn.vocabulary import kernel

_SIDES = ["pad_left", "pad_right", "pad_top", "pad_bottom", "pad_front", "pad_back"]


def _padding(name: str, mode: str, rank: int) -> None:
    def borders(input: Tensor, pad: Shape) -> Borders:
        spatial_sizes(input, rank)
        return Borders(input._spec.shape, pad, mode)

    kernel(
        name, f"`input` padded in mode `{mode}`", " ".join(_SIDES[: 2 * rank]),
        updateOutput=("input >output ...", lambda input, pad: borders(input, pad).add(input)),
        updateGradInput=(
            "input gradOutput >gradInput ...", lambda input, gradOutput, pad: borders(input, pad).fold(gradOutput)
        ),
    )  # fmt: skip


_padding("TemporalReflectionPadding", "reflect", 1)
_padding("SpatialReflectionPadding", "reflect", 2)
_padding("TemporalReplicationPadding", "replicate", 1)
_padding("SpatialReplicationPadding", "replicate", 2)
_padding("VolumetricReplicationPadding", "replicate", 3)


def _batched_like(model: Tensor, result: Tensor) -> Tensor:
    return result if result.ndim == model.ndim else result.squeeze(0)


def _resized(input: Tensor, sizes: Shape, mode: str) -> Tensor:
    x = batched(input, len(sizes))
    return _batched_like(input, Resize(x._spec.shape, sizes, [None] * len(sizes), mode, True).of(x))


def _resized_gradient(gradOutput: Tensor, shape: Shape, sizes: Shape, mode: str) -> Tensor:
    expect_rank((len(sizes) + 1, len(sizes) + 2), gradOutput=gradOutput)
    resize = Resize(shape, sizes, [None] * len(sizes), mode, True)
    return _batched_like(gradOutput, resize.gradient(batched(gradOutput, len(sizes))))


def _scaled(input: Tensor, scale_factor: int, rank: int) -> Shape:
    return tuple(size * scale_factor for size in spatial_sizes(input, rank))


def _nearest(input: Tensor, scale_factor: int, rank: int) -> Tensor:
    return _resized(input, _scaled(input, scale_factor, rank), "nearest")


def _nearest_gradient(input: Tensor, gradOutput: Tensor, scale_factor: int, rank: int) -> Tensor:
    shape, sizes = batched(input, rank)._spec.shape, _scaled(input, scale_factor, rank)
    return _resized_gradient(gradOutput, shape, sizes, "nearest").reshape(input.shape)


def _upsampling(prefix: str, mode: str, axes: str) -> None:
    def gradient(gradOutput: Tensor, input_size: Shape, output_size: Shape) -> Tensor:
        return _resized_gradient(gradOutput, input_size, output_size, mode)

    isize, osize = (" ".join(stem + axis for axis in axes) for stem in ("isize", "osize"))
    kernel(
        f"{prefix}UpSampling{mode.title()}", f"{mode} interpolation, with the corners aligned", osize,
        updateOutput=("input >output ...", lambda input, output_size: _resized(input, output_size, mode)),
        updateGradInput=(f"gradOutput >gradInput isizeB isizeC {isize} ...", gradient),
    )  # fmt: skip
    kernel(
        f"{prefix}UpSamplingNearest", "`input` with each element repeated", "scale_factor",
        updateOutput=("input >output ...", _nearest),
        updateGradInput=("input gradOutput >gradInput ...", _nearest_gradient),
    )  # fmt: skip


_upsampling("Temporal", "linear", "W")
_upsampling("Spatial", "bilinear", "HW")
_upsampling("Volumetric", "trilinear", "THW")


def _sampling(input: Tensor, grid: Tensor, padding_mode: int, rank: int) -> tuple[Tensor, Tensor, str, str, bool]:
    """Return the arguments of `grid_sample`."""
    if padding_mode >= len(PADDINGS):
        raise OperationError(f"padding_mode must be 0 (zeros), 1 (border) or 2 (reflection), but got {padding_mode}")
    x = batched(input, rank)
    expect_rank((input.ndim,), grid=grid)
    return x, batched(grid, rank), "bilinear", PADDINGS[padding_mode], True


def _sample(input: Tensor, grid: Tensor, padding_mode: int, rank: int) -> Tensor:
    return _batched_like(input, grid_sample(*_sampling(input, grid, padding_mode, rank)))


def _sample_gradients(input: Tensor, grid: Tensor, gradOutput: Tensor, padding_mode: int, rank: int) -> Any:
    arguments = _sampling(input, grid, padding_mode, rank)
    expect_rank((input.ndim,), gradOutput=gradOutput)
    gradients: Any = grid_sample_gradients(batched(gradOutput, rank), *arguments, True)
    return [_batched_like(input, each) for each in gradients]


for _prefix in ("Spatial", "Volumetric"):
    kernel(
        f"{_prefix}GridSamplerBilinear", "`input` read at the points of `grid`, with the corners aligned",
        updateOutput=("input grid >output padding_mode", _sample),
        updateGradInput=("input >gradInput grid >gradGrid gradOutput padding_mode", _sample_gradients),
    )  # fmt: skip


def _unfold_gradient(
    gradOutput: Tensor, input_size: Shape, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> Tensor:
    expect_rank((2, 3), gradOutput=gradOutput)
    return fold(gradOutput, input_size, kernel_size, dilation, padding, stride)


def _fold_gradient(gradOutput: Tensor, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Tensor:
    expect_rank((3, 4), gradOutput=gradOutput)
    return unfold(gradOutput, kernel_size, dilation, padding, stride)


_COLUMNS = "kH kW dH dW padH padW sH sW"
kernel(
    "Im2Col", "an image's windows as columns. `dH, dW` are the dilation, and `sH, sW` the stride", _COLUMNS,
    updateOutput=("input >output ...", unfold),
    updateGradInput=("gradOutput >gradInput inputHeight inputWidth ...", _unfold_gradient),
)  # fmt: skip
kernel(
    "Col2Im", "the image whose windows add up from the columns of `Im2Col`", _COLUMNS,
    updateOutput=("input >output outputHeight outputWidth ...", fold),
    updateGradInput=("gradOutput >gradInput ...", _fold_gradient),
)  # fmt: skip
