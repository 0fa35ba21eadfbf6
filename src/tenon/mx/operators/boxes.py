"""Operators on boxes: overlaps, suppression, matching, and offsets from anchors."""

from __future__ import annotations

import math
from typing import Literal

from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.vision.boxes import box_convert, check_boxes, decode_offsets, encode_offsets, overlaps
from tenon.vision.detectors import pick, suppress, to_front
from tenon.vision.selection import GreedyMatch, Survivors
from tenon.vision.support import constants

Format = Literal["center", "corner"]
_FORMATS = {"center": "cxcywh", "corner": "xyxy"}


def expect_rank(name: str, array: Tensor, layout: str) -> None:
    """Refuse an array that does not have the axes that `layout` lists."""
    if array.ndim != layout.count(",") + 1:
        raise MXNetError(f"{name} must be ({layout}), but is {tuple(array.shape)}")


@mxnet_operator("_contrib_box_iou")
def box_iou(lhs: Tensor, rhs: Tensor, *, format: Format = "corner") -> Tensor:
    """Return the intersection over union of every box in `lhs` with every box in `rhs`. It has no gradient."""
    first, second = (_corners(boxes.detach(), format).reshape(math.prod(boxes.shape[:-1]), 4) for boxes in (lhs, rhs))
    return overlaps(first, second).reshape(*lhs.shape[:-1], *rhs.shape[:-1]).to(lhs.dtype)


@mxnet_operator(
    "_contrib_box_nms", "_contrib_box_non_maximum_suppression", outputs=("output0",), stored_outputs=2, keeps_shape=True
)
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Tensor:
    """Return the rows of `data` that survive suppression, best first, and then rows of -1.

    A row holds a score, a box, and a class if there is an `id_index`. Only the `topk` best rows above `valid_thresh`
    compete, within their class unless `force_suppress` is set.
    """
    end, width = coord_start + 4, data.shape[-1]
    if data.ndim < 2 or min(coord_start, score_index) < 0 or max(end - 1, score_index, id_index) >= width:
        raise MXNetError(f"coord_start, score_index and id_index must point into the rows of data {data.shape[:]}")
    if coord_start <= score_index < end or coord_start <= id_index < end or id_index == score_index:
        raise MXNetError("coord_start, score_index and id_index must point at different columns")
    if topk == 0:
        return data
    rows = data.reshape(math.prod(data.shape[:-2]), *data.shape[-2:])
    boxes, scores, classes = rows[..., coord_start:end], rows[..., score_index], rows[..., id_index]
    is_valid = scores > valid_thresh if id_index < 0 else (scores > valid_thresh) & (classes != background_id)
    groups = None if force_suppress or id_index < 0 else classes
    top = topk if topk > 0 else None
    order, survives = suppress(_corners(boxes, in_format), scores, groups, is_valid, top, Survivors(overlap_thresh))
    if in_format != out_format:
        # As in MXNet, the gradient takes no notice of the conversion.
        change = box_convert(boxes, _FORMATS[in_format], _FORMATS[out_format]) - boxes
        rows = rows + ops.constant_pad_nd(change.detach(), (coord_start, width - end))
    front = to_front(survives)
    return ops.where(survives.gather(1, front)[..., None], pick(rows, order.gather(1, front)), -1).reshape(data.shape)


@mxnet_operator("_contrib_bipartite_matching", outputs=("output0", "output1"))
def bipartite_matching(data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1) -> list[Tensor]:
    """Pair the rows and columns of score matrices greedily, and return each row's column and each column's row, or -1.

    A score must be above `threshold`, or with `is_ascend` below it. As in MXNet, `topk` allows `topk + 1` pairs.
    """
    if data.ndim < 2:
        raise MXNetError(f"data must be (..., rows, columns), but is {tuple(data.shape)}")
    sign = -1 if is_ascend else 1
    scores = sign * data.detach().reshape(math.prod(data.shape[:-2]), *data.shape[-2:])
    matches = GreedyMatch(sign * threshold, topk + 1 if topk > 0 else None)(scores)
    return [each.reshape(*data.shape[:-2], each.shape[1]).to(data.dtype) for each in matches]


@mxnet_operator("_contrib_box_encode", outputs=("output0", "output1"))
def box_encode(
    samples: Tensor, matches: Tensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> list[Tensor]:
    """Return the standardised offsets from each anchor to its match in `refs`, and a mask of the positive `samples`."""
    expect_rank("samples", samples, "batch, anchors")
    expect_rank("refs", refs, "batch, boxes, 4")
    matches = expect_shape("matches", matches, samples.shape)
    anchors = expect_shape("anchors", anchors, (*samples.shape, 4))
    means, stds = expect_shape("means", means, (4,)), expect_shape("stds", stds, (4,))
    is_positive = samples > 0.5
    offsets = (encode_offsets(pick(refs, ops.where(is_positive, matches, 0).long()), anchors) - means) / stds
    mask = is_positive[..., None].expand(offsets.shape)
    return [ops.where(mask, offsets, 0).detach(), mask.to(offsets.dtype)]


@mxnet_operator("_contrib_box_decode", keeps_shape=True)
def box_decode(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: Format = "center",
) -> Tensor:
    """Return the corner boxes at the offsets `data` from `anchors`. A positive `clip` bounds the log of a stretch."""
    expect_rank("data", data, "batch, anchors, 4")
    check_boxes("data", data)
    anchors = _corners(expect_shape("anchors", anchors, (1, *data.shape[1:])), format)
    offsets = data * constants((std0, std1, std2, std3), data.dtype)
    return decode_offsets(offsets, anchors, clip if clip > 0 else None).detach()


def _corners(boxes: Tensor, format: str) -> Tensor:
    return box_convert(boxes, _FORMATS[format], "xyxy")
