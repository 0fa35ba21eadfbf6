"""Pools a grid of fixed size from each region of interest.

Regions are `(image, x1, y1, x2, y2)` rows, or a list of `(n, 4)` boxes for each image. `spatial_scale` takes their
coordinates to the input's pixels. They get no gradient.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from tenon.core.dims import require
from tenon.core.errors import DTypeError
from tenon.core.tensor import Tensor
from tenon.ops.comparison import where
from tenon.ops.rearranging import cat, constant_pad_nd
from tenon.ops.windows import PerAxis, per_axis
from tenon.prims.base import is_differentiating
from tenon.vision.bins import Bins, Interpolated, WholePixels
from tenon.vision.region_pooling import RegionMax, RegionMean, Regions
from tenon.vision.support import public

Boxes: TypeAlias = Tensor | Sequence[Tensor]


@public
def roi_align(
    input: Tensor,
    boxes: Boxes,
    output_size: PerAxis,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """Return the mean of bilinear readings in each bin: `sampling_ratio` a side, or by default about one a pixel.

    `aligned` puts the centres of pixels at halves.
    """
    return pool_means(input, boxes, Interpolated(spatial_scale, sampling_ratio, aligned), output_size)


@public
def ps_roi_align(
    input: Tensor, boxes: Boxes, output_size: PerAxis, spatial_scale: float = 1.0, sampling_ratio: int = -1
) -> Tensor:
    """Return an aligned `roi_align` in which each bin reads channels of its own."""
    return pool_means(input, boxes, Interpolated(spatial_scale, sampling_ratio, True), output_size, output_size)


@public
def ps_roi_pool(input: Tensor, boxes: Boxes, output_size: PerAxis, spatial_scale: float = 1.0) -> Tensor:
    """Return the mean of the pixels in each bin, which reads channels of its own."""
    return pool_means(input, boxes, WholePixels(spatial_scale, "open"), output_size, output_size)


@public
def roi_pool(input: Tensor, boxes: Boxes, output_size: PerAxis, spatial_scale: float = 1.0) -> Tensor:
    """Return the maximum of the pixels in each bin, or 0 for a bin that lies outside the image."""
    rois = checked_regions(input, boxes)
    regions = Regions(WholePixels(spatial_scale, "closed"), _pair(output_size))
    if not is_differentiating([input]):
        return RegionMax(regions)(input, rois)
    places = RegionMax(regions, gives_places=True)(input.detach(), rois)
    return where(places < 0, 0, input.take(places))


def pool_means(input: Tensor, boxes: Boxes, bins: Bins, counts: PerAxis, groups: PerAxis = 1) -> Tensor:
    """Return the weighted means of a grid of `counts` bins, which reads a grid of `groups` sets of channels."""
    rois, regions = checked_regions(input, boxes), Regions(bins, _pair(counts), _pair(groups))
    require(
        input.shape[1] % math.prod(regions.groups) == 0,
        lambda: f"the {input.shape[1]} channels do not divide among {regions.groups[0]} by {regions.groups[1]} bins",
    )
    return RegionMean(regions)(input, rois)


def checked_regions(input: Tensor, boxes: Boxes) -> Tensor:
    """Return `boxes` as one tensor of five columns, having checked them and the images."""
    require(input.ndim == 4, lambda: f"the input must be (batch, channels, height, width), but is {input.shape[:]}")
    require(input.shape[2] * input.shape[3] > 0, lambda: f"the input {tuple(input.shape)} has no pixels")
    if not input.is_floating_point():
        raise DTypeError(f"the input must be floating-point, but is {input.dtype}")
    rois = boxes
    if not isinstance(rois, Tensor):
        rois = cat([constant_pad_nd(each, (1, 0), image) for image, each in enumerate(rois)])
    require(
        rois.ndim == 2 and rois.shape[1] == 5,
        lambda: f"the regions must be (n, 5) or a list of (n, 4), but come to {tuple(rois.shape)}",
    )
    return rois.detach()


def _pair(sizes: PerAxis) -> tuple[int, int]:
    rows, columns = per_axis("output_size", sizes, 2, 1)
    return rows, columns
