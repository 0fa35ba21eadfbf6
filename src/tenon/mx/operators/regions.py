"""Pooling over regions of interest, and deformable convolution. `rois` are (image, x1, y1, x2, y2) rows."""

from __future__ import annotations

from typing import Any, Literal

from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError
from tenon.mx.operators.boxes import expect_rank
from tenon.mx.registry import mxnet_operator
from tenon.ops.windows import per_axis
from tenon.vision.bins import Interpolated, WholePixels
from tenon.vision.deformable import deform_conv2d, deform_ps_roi_pool
from tenon.vision.regions import pool_means, roi_pool

_WITH_BIAS = {"bias": lambda no_bias: not no_bias}


@mxnet_operator("ROIPooling", stored_outputs=2)
def roi_pooling(data: Tensor, rois: Tensor, *, pooled_size: tuple[int, ...], spatial_scale: float) -> Tensor:
    """Return the maximum of each of the `pooled_size` bins of each region."""
    return roi_pool(data, rois, pooled_size, spatial_scale)


@mxnet_operator("_contrib_ROIAlign")
def roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: tuple[int, ...],
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """Return the mean of bilinear readings in each bin, which if `position_sensitive` reads channels of its own."""
    bins = Interpolated(spatial_scale, sample_ratio, aligned)
    return pool_means(data, rois, bins, pooled_size, pooled_size if position_sensitive else 1)


@mxnet_operator("_contrib_PSROIPooling")
def ps_roi_pooling(
    data: Tensor, rois: Tensor, *, spatial_scale: float, output_dim: int, pooled_size: int, group_size: int = 0
) -> Tensor:
    """Return the mean of each bin, over the channels of its place in a grid of `group_size`, or else `pooled_size`."""
    groups = group_size or pooled_size
    data = _with_channels(data, output_dim * groups * groups)
    return pool_means(data, rois, WholePixels(spatial_scale, "before scaling"), pooled_size, groups)


@mxnet_operator("_contrib_DeformablePSROIPooling", stored_outputs=2, only_if={"trans": lambda no_trans: not no_trans})
def deformable_ps_roi_pooling(
    data: Tensor,
    rois: Tensor,
    trans: Tensor | None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Tensor:
    """Return position-sensitive means of bilinear readings, in bins moved by `trans * trans_std` of a region's size."""
    if min(output_dim, group_size, pooled_size, sample_per_part) < 1:
        raise MXNetError("output_dim, group_size, pooled_size and sample_per_part must be positive")
    data = _with_channels(data, output_dim * group_size * group_size)
    if trans is not None:
        expect_rank("trans", trans, "regions, 2 * classes, parts, parts")
        classes, parts = max(trans.shape[1] // 2, 1), part_size or pooled_size
        trans = expect_shape("trans", trans, (rois.shape[0], 2 * classes, parts, parts)) * trans_std
        if output_dim % classes != 0:
            raise MXNetError(f"output_dim {output_dim} does not divide among the {classes} classes of trans")
    return deform_ps_roi_pool(data, rois, trans, pooled_size, group_size, spatial_scale, sample_per_part)


@mxnet_operator("_contrib_ModulatedDeformableConvolution", only_if=_WITH_BIAS)
def modulated_deformable_convolution(
    data: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """Return a convolution whose taps are moved by `offset`, y before x, and scaled by `mask`."""
    expect_rank("data", data, "batch, channels, height, width")
    expect_rank("offset", offset, "batch, 2 * groups * taps, height, width")
    if num_group < 1 or data.shape[1] % num_group != 0:
        raise MXNetError(f"the {data.shape[1]} channels of data do not divide into {num_group} groups")
    rows, columns = per_axis("kernel", kernel, 2, 1)
    weight = expect_shape("weight", weight, (num_filter, data.shape[1] // num_group, rows, columns))
    bias = expect_shape("bias", bias, (num_filter,))
    offset = expect_shape(
        "offset", offset, (data.shape[0], 2 * num_deformable_group * rows * columns, *offset.shape[2:])
    )
    return deform_conv2d(
        data, offset, weight, bias, stride or 1, pad or 0, dilate or 1, mask, has_hard_edges=mask is None
    )


@mxnet_operator("_contrib_DeformableConvolution", only_if=_WITH_BIAS)
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (),
    dilate: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """Return a convolution whose taps are moved by `offset`, y before x. A tap outside the image reads zero."""
    window: dict[str, Any] = {"kernel": kernel, "stride": stride, "dilate": dilate, "pad": pad}
    groups: dict[str, Any] = {"num_group": num_group, "num_deformable_group": num_deformable_group}
    return modulated_deformable_convolution(data, offset, None, weight, bias, num_filter=num_filter, **window, **groups)


def _with_channels(data: Tensor, channels: int) -> Tensor:
    expect_rank("data", data, "batch, channels, height, width")
    return expect_shape("data", data, (data.shape[0], channels, *data.shape[2:]))
