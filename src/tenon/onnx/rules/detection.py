"""Pooling over regions of interest, and suppression of overlapping boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, primitive_of, rule
from tenon.onnx.rules.views import flat
from tenon.prims import pointwise
from tenon.prims.arithmetic import binary, where
from tenon.prims.creation import Iota, full
from tenon.prims.pointwise import cast
from tenon.prims.views import Select, Slice, reshape
from tenon.vision.bins import Interpolated, WholePixels
from tenon.vision.region_pooling import RegionMax, RegionMean, Regions
from tenon.vision.selection import Survivors


@rule(RegionMean, RegionMax)
def region_pooling(g: Builder, node: Node, x: Node, regions: Node) -> Any:
    """RoiAlign or MaxRoiPool. Neither knows that a negative image number reads nothing."""

    def parts(rows: Tensor) -> list[Tensor]:
        images = cast(Select(1, 0).cut(rows), dtypes.int64)
        is_read = reshape(cast(images >= 0, x.spec.dtype), (rows.shape[0], 1, 1, 1))
        return [binary(pointwise.maximum, images, 0), cast(Slice(1, 1, 4).cut(rows), x.spec.dtype), is_read]

    images, boxes, is_read = g.expand(parts, regions)
    match node.primitive:
        case RegionMean(Regions(Interpolated(scale, samples, is_aligned), (height, width), (1, 1))):
            corners = "half_pixel" if is_aligned else "output_half_pixel" if g.opset >= 16 else None
            settings: dict[str, Any] = {"output_height": height, "output_width": width, "spatial_scale": float(scale)}
            settings |= {"sampling_ratio": max(samples, 0), "coordinate_transformation_mode": corners}
            pooled = g.op("RoiAlign", x, boxes, images, **settings)
        case RegionMax(Regions(WholePixels(scale, "closed"), counts, (1, 1)), False):
            numbers = g.op("Unsqueeze", g.cast(images, x.spec.dtype), axes=[1])
            rows = g.op("Concat", numbers, boxes, axis=1)
            pooled = g.op("MaxRoiPool", x, rows, pooled_shape=counts, spatial_scale=float(scale))
        case _:
            return None
    return g.op("Mul", pooled, is_read)


@rule(Survivors)
def suppression(g: Builder, node: Node, boxes: Node, groups: Node, is_eligible: Node) -> Any:
    """NonMaxSuppression. Each group is a class, in which the others' boxes score nothing, and earlier ones more."""
    survivors = primitive_of(node)
    threshold = np.float32(survivors.threshold)
    if survivors.is_inclusive:
        threshold = np.nextafter(threshold, np.float32(-1))
    if threshold < 0:
        return None
    (batch, count), single = node.spec.shape, dtypes.float32

    def ranks(is_eligible: Tensor) -> Tensor:
        return reshape(where(is_eligible, cast(count - Iota(count)(), single), 0), (batch, 1, count))

    labels = g.expand(
        lambda groups, is_eligible: flat(where(is_eligible, cast(groups, single), 0)), groups, is_eligible
    )
    classes = g.op("Unsqueeze", g.op("Unique", labels), axes=[1])
    is_member = g.op("Equal", g.op("Unsqueeze", g.cast(groups, single), axes=[1]), classes)
    scores = g.op("Mul", g.cast(is_member, single), g.expand(ranks, is_eligible))
    limits = g.sizes([count if survivors.most is None else survivors.most]), [min(float(threshold), 1.0)], [0.5]
    chosen = g.op("NonMaxSuppression", g.cast(boxes, single), scores, *limits, gives=dtypes.int64)
    places = g.op("Gather", chosen, g.constant([0, 2]), axis=1)
    ones = g.op("Add", g.op("Mul", g.op("Gather", chosen, g.constant(0), axis=1), 0), 1)
    marked = g.op("ScatterND", g.expand(lambda: full((batch, count), 0, dtypes.int64)), places, ones)
    return g.cast(marked, dtypes.bool_)
