"""Layers that resize, warp and compare images of `(batch, channels, height, width)`."""

from __future__ import annotations

import functools
import math
import operator
from typing import Literal

import numpy as np

from tenon.core.dims import Dim, Shape, known, require
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.operators.windows import deconvolution
from tenon.mx.registry import mxnet_operator
from tenon.ops.windows import per_axis
from tenon.prims.creation import positions
from tenon.prims.pointwise import cast
from tenon.prims.views import permute, reshape


def _upsampled_inputs(sample_type: str, num_args: int) -> list[str]:
    return ["data", "weight"] if sample_type == "bilinear" else [f"arg{position}" for position in range(num_args)]


@mxnet_operator("UpSampling", inputs=_upsampled_inputs, initializers={"weight": '["bilinear", {}]'})
def up_sampling(
    *data: Tensor,
    scale: int,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
    num_args: int,
    workspace: int = 512,
) -> Tensor:
    """Enlarge the first image `scale` times.

    "nearest" brings any further images to that size too, and joins or adds them. "bilinear" is a `Deconvolution` of
    each channel, whose weight is the second input.
    """
    if scale < 1 or not data:
        raise MXNetError(f"needs a positive scale and an image, but got {scale} and {len(data)} inputs")
    size = tuple(side * scale for side in _plane(data[0]))
    if sample_type == "bilinear":
        channels, taps, pad = data[0].shape[1], 2 * scale - scale % 2, scale // 2
        window = {"kernel": (taps, taps), "stride": (scale, scale), "pad": (pad, pad)}
        return deconvolution(data[0], data[1], None, num_filter=channels, num_group=channels, **window)  # type: ignore[arg-type]
    for image in data[1:]:
        if any(whole % side != 0 for whole, side in zip(size, _plane(image), strict=True)):
            raise MXNetError(f"an image of {_plane(image)} does not divide the output's {size}")
    first, *rest = (ops.interpolate(image, size) for image in data)
    if multi_input_mode == "sum":
        return functools.reduce(operator.add, (expect_shape("each image", x, first.shape) for x in rest), first)
    return ops.cat([first, *rest], 1) if rest else first


@mxnet_operator("_contrib_AdaptiveAvgPooling2D")
def adaptive_avg_pooling_2d(data: Tensor, *, output_size: tuple[int, ...] = ()) -> Tensor:
    """Return the means of `output_size` windows that cover each plane: by default, one."""
    _plane(data)
    return ops.adaptive_avg_pool2d(data, per_axis("output_size", output_size or 1, 2, 1))


@mxnet_operator("_contrib_BilinearResize2D", only_if={"like": lambda mode: mode == "like"})
def bilinear_resize_2d(
    data: Tensor,
    like: Tensor | None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = "size",
    align_corners: bool = True,
) -> Tensor:
    """Resize each plane by bilinear interpolation.

    `mode` chooses the size: the one given or scaled to, that of `like`, or the nearest even or odd one. "odd_scale"
    scales an odd side `n` to `(n - 1) * scale + 1`.
    """

    def resized(side: Dim, given: int, scale: float | None) -> Dim:
        if mode.startswith("to_"):
            return side + (side + ("odd" in mode)) % 2 * (1 if mode.endswith("up") else -1)
        if scale is None and mode == "odd_scale":
            raise MXNetError("the mode 'odd_scale' needs scale_height and scale_width")
        odd = side % 2 if mode == "odd_scale" else 0
        if scale is not None and not isinstance(side, int) and scale * 256 % 1 == 0:  # Only then is it exact.
            return math.floor((side - odd) * scale) + odd
        return given if scale is None else int(np.float32(scale) * np.float32(int(side - odd))) + odd

    sides = _plane(data)
    size = tuple(map(resized, sides, (height, width), (scale_height, scale_width))) if like is None else _plane(like)
    for axis, side in enumerate(size, 2):
        if known(side == 1):  # It reads the first pixel, even where the corners are not aligned.
            data = ops.narrow(data, axis, 0, 1)
    return ops.interpolate(data, size, mode="bilinear", align_corners=align_corners)


@mxnet_operator("GridGenerator", stored_outputs=2)
def grid_generator(
    data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: tuple[int, ...] = (0, 0)
) -> Tensor:
    """Return a grid for `BilinearSampler`: of affine maps `(batch, 6)`, or of a flow `(batch, 2, height, width)`."""
    if transform_type == "affine":
        return permute(_affine_grid("data", data, data.shape[0], target_shape), (0, 3, 1, 2))
    height, width = _plane(data)
    across, down = ops.unbind(expect_shape("data", data, (data.shape[0], 2, height, width)), 1)
    moved = [flow + cast(positions(flow.shape, axis), data.dtype) for flow, axis in ((across, 2), (down, 1))]
    return ops.stack([moved[0] / ((width - 1) / 2) - 1, moved[1] / ((height - 1) / 2) - 1], 1)


@mxnet_operator("BilinearSampler", stored_outputs=2)
def bilinear_sampler(data: Tensor, grid: Tensor, *, cudnn_off: bool | None = None) -> Tensor:
    """Read `data` at the points `(batch, 2, height, width)`: x then y, with the outer pixels at -1 and 1."""
    _plane(data)
    grid = expect_shape("grid", grid, (data.shape[0], 2, *_plane(grid)))
    return ops.grid_sample(data, permute(grid, (0, 2, 3, 1)), align_corners=True)


@mxnet_operator("SpatialTransformer", stored_outputs=3)
def spatial_transformer(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: tuple[int, ...] = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
    cudnn_off: bool | None = None,
) -> Tensor:
    """Warp each image by its affine map in `loc`, `(batch, 6)`, to one of `target_shape`."""
    _plane(data)
    return ops.grid_sample(data, _affine_grid("loc", loc, data.shape[0], target_shape), align_corners=True)


@mxnet_operator("Correlation", stored_outputs=3)
def correlation(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Tensor:
    """Compare patches of `data1`, `stride1` apart, with those of `data2` around them, `stride2` apart.

    Each displacement gives a channel: the mean product of the two patches, or else their mean absolute difference.
    """
    if kernel_size % 2 == 0 or min(stride1, stride2) < 1 or min(max_displacement, pad_size) < 0:
        raise MXNetError(
            "kernel_size must be odd, the strides positive, and max_displacement and pad_size not negative"
        )
    sides = _plane(data1)
    height, width = (side + 2 * (pad_size - max_displacement) for side in sides)
    for side in (height, width):
        require(side >= kernel_size, lambda: f"no patch of {kernel_size} can move by {max_displacement} in {sides}")
    first, second = (ops.constant_pad_nd(x, [pad_size] * 4) for x in (data1, expect_shape("data2", data2, data1.shape)))

    def shifted(image: Tensor, down: int, across: int) -> Tensor:
        return ops.narrow(ops.narrow(image, 2, max_displacement + down, height), 3, max_displacement + across, width)

    reach = max_displacement // stride2 * stride2
    moves, centre = range(-reach, reach + 1, stride2), shifted(first, 0, 0)
    others = (shifted(second, down, across) for down in moves for across in moves)
    matches = [ops.mean(centre * other if is_multiply else ops.abs(centre - other), 1) for other in others]
    return ops.avg_pool2d(ops.stack(matches, 1), kernel_size, stride1)


def _affine_grid(name: str, maps: Tensor, batch: Dim, target_shape: tuple[int, ...]) -> Tensor:
    theta = reshape(expect_shape(name, maps, (batch, 6), or_else=(batch, 2, 3)), (batch, 2, 3))
    return ops.affine_grid(theta, (batch, 1, *per_axis("target_shape", target_shape, 2, 1)), align_corners=True)


def _plane(image: Tensor) -> Shape:
    if image.ndim != 4:
        raise MXNetError(f"an image must be (batch, channels, height, width), but is {tuple(image.shape)}")
    return tuple(image.shape[2:])
