"""The heads of SSD (MultiBox) and of Faster R-CNN (Proposal). None of them has a gradient."""

from __future__ import annotations

import math

from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.operators.boxes import expect_rank
from tenon.mx.registry import mxnet_operator
from tenon.prims.creation import full
from tenon.vision.boxes import decode_offsets, encode_offsets
from tenon.vision.detectors import hardest, match_anchors, pick, suppress, tile_anchors, to_front
from tenon.vision.selection import Survivors
from tenon.vision.support import constants, positions

_VARIANCES = (0.1, 0.1, 0.2, 0.2)


@mxnet_operator("_contrib_MultiBoxPrior", "MultiBoxPrior")
def multibox_prior(
    data: Tensor,
    *,
    sizes: tuple[float, ...] = (1.0,),
    ratios: tuple[float, ...] = (1.0,),
    clip: bool = False,
    steps: tuple[float, ...] = (-1.0, -1.0),
    offsets: tuple[float, ...] = (0.5, 0.5),
) -> Tensor:
    """Return `(1, n, 4)` anchors over the plane of `data`, in fractions of the image.

    Each position has every size at the first ratio, and the first size at the others. `steps` and `offsets` are y, x.
    """
    expect_rank("data", data, "batch, channels, height, width")
    if not sizes or min(ratios, default=0) <= 0 or len(steps) != 2 or len(offsets) != 2:
        raise MXNetError("it needs at least one size and one positive ratio, and two each of steps and offsets")
    if steps[0] * steps[1] < 0 or not all(0 <= offset <= 1 for offset in offsets):
        raise MXNetError(f"steps {steps} must be both set or both negative, and offsets {offsets} within 0 to 1")
    plane = [full((), size, data.dtype) for size in data.shape[2:]]
    shapes = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    across = constants([size * math.sqrt(ratio) / 2 for size, ratio in shapes], data.dtype) * plane[0] / plane[1]
    down = constants([size / math.sqrt(ratio) / 2 for size, ratio in shapes], data.dtype)
    centres = (
        (positions(data.shape[2 + n], data.dtype) + offsets[n]) * (steps[n] if min(steps) > 0 else 1 / plane[n])
        for n in (0, 1)
    )
    anchors = tile_anchors(ops.stack([-across, -down, across, down], 1), *centres)[None]
    return anchors.clamp(0, 1) if clip else anchors


@mxnet_operator("_contrib_MultiBoxTarget", "MultiBoxTarget", outputs=("loc_target", "loc_mask", "cls_target"))
def multibox_target(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: tuple[float, ...] = _VARIANCES,
) -> list[Tensor]:
    """Return the offsets that each anchor should predict, the mask of those that count, and its class plus one.

    `label` rows are (class, box), up to the first class of -1. Unmatched anchors are background, 0. With a positive
    `negative_mining_ratio` only the least confident of them are, and the rest get `ignore_label`.
    """
    expect_rank("label", label, "batch, objects, 5")
    expect_rank("cls_pred", cls_pred, "batch, classes, anchors")
    if label.shape[2] < 5:
        raise MXNetError(f"a row of label {tuple(label.shape)} must hold a class and four coordinates")
    anchor = expect_shape("anchor", anchor, (1, cls_pred.shape[2], 4)).detach()
    label = expect_shape("label", label, (cls_pred.shape[0], *label.shape[1:])).detach()
    is_real = (label[..., 0] == -1).cumsum(1) == 0
    threshold = overlap_threshold if overlap_threshold > 0 else None
    matches, largest = match_anchors(anchor, label[..., 1:5], is_real, threshold)
    is_positive, truths = matches >= 0, pick(label, matches.clamp(min=0))
    is_negative = ~is_positive & is_real[:, :1]
    if negative_mining_ratio > 0:
        count = (is_positive.sum(1, True) * negative_mining_ratio).long().clamp(min=minimum_negative_samples)
        background = cls_pred.detach().softmax(1)[:, 0]
        is_negative = hardest(-background, is_negative & (largest < negative_mining_thresh), count)
    offsets = encode_offsets(truths[..., 1:5], anchor) / _variances(variances, anchor)
    mask = is_positive[..., None].expand(offsets.shape)
    classes = ops.where(is_positive, truths[..., 0] + 1, ops.where(is_negative, 0, full((), ignore_label, label.dtype)))
    return [ops.where(mask, offsets, 0).flatten(1), mask.to(offsets.dtype).flatten(1), classes]


@mxnet_operator("_contrib_MultiBoxDetection", "MultiBoxDetection")
def multibox_detection(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: tuple[float, ...] = _VARIANCES,
    nms_topk: int = -1,
) -> Tensor:
    """Return a row of (class, score, box) for each anchor, best first.

    A suppressed row keeps its place, with the class -1. Rows whose score is below `threshold` come last, as all -1.
    """
    expect_rank("cls_prob", cls_prob, "batch, classes, anchors")
    if background_id != 0:
        raise MXNetError(f"the background must be class 0, but background_id is {background_id}")
    batch, _, count = cls_prob.shape
    offsets = expect_shape("loc_pred", loc_pred, (batch, count * 4)).reshape(batch, count, 4)
    boxes = decode_offsets(offsets * _variances(variances, offsets), expect_shape("anchor", anchor, (1, count, 4)))
    boxes = boxes.clamp(0, 1) if clip else boxes
    scores, classes = cls_prob[:, 1:].max(1)
    is_valid = scores >= threshold
    rows = ops.cat([classes[..., None].to(scores.dtype), scores[..., None], boxes], 2).detach()
    rows, order = ops.where(is_valid[..., None], rows, -1), to_front(is_valid)
    if not 0 < nms_threshold <= 1:
        return pick(rows, order)
    top, rule = nms_topk if nms_topk > 0 else None, Survivors(nms_threshold, is_inclusive=True)
    ranked, survives = suppress(boxes, scores, None if force_suppress else classes, is_valid, top, rule)
    # MXNet sorts only the first `nms_topk` rows, and leaves the others as they came.
    rows = pick(rows, ranked if top is None else ops.where(positions(count, order.dtype) < top, ranked, order))
    return ops.cat([ops.where(survives[..., None], rows[..., :1], -1), rows[..., 1:]], 2)


def _proposal_outputs(output_score: bool) -> tuple[str, ...]:
    return ("output", "score") if output_score else ("output",)


@mxnet_operator("_contrib_Proposal", "Proposal", outputs=_proposal_outputs, stored_outputs=2)
@mxnet_operator("_contrib_MultiProposal", outputs=_proposal_outputs, stored_outputs=2)
def proposal(
    cls_prob: Tensor,
    bbox_pred: Tensor,
    im_info: Tensor,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: tuple[float, ...] = (4.0, 8.0, 16.0, 32.0),
    ratios: tuple[float, ...] = (0.5, 1.0, 2.0),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> list[Tensor]:
    """Return the `rpn_post_nms_top_n` best regions of each image as (image, box) rows, repeated if too few survive.

    `im_info` rows are (height, width, scale). Boxes are in pixels, and include their last row and column.
    """
    expect_rank("cls_prob", cls_prob, "batch, 2 * anchors, height, width")
    if min(feature_stride, rpn_post_nms_top_n, min(ratios, default=0), len(scales)) <= 0:
        raise MXNetError("feature_stride, rpn_post_nms_top_n and ratios must be positive, and scales not empty")
    (batch, _, height, width), count, dtype = cls_prob.shape, len(scales) * len(ratios), cls_prob.dtype
    scores = expect_shape("cls_prob", cls_prob, (batch, 2 * count, height, width))[:, count:].detach()
    moves = expect_shape("bbox_pred", bbox_pred, (batch, 4 * count, height, width)).detach()
    info = expect_shape("im_info", im_info, (batch, 3)).detach()[:, None]
    rows, columns = positions(height, dtype), positions(width, dtype)
    cell = constants(_base_anchors(feature_stride, scales, ratios), dtype).reshape(count, 4)
    anchors = tile_anchors(cell, rows * feature_stride, columns * feature_stride)
    moves = moves.permute(0, 2, 3, 1).reshape(batch, height * width * count, 4)
    far_side = constants((0, 0, 1, 1), dtype)  # Turns the last pixel of a box into the edge beyond it.
    boxes = anchors + moves if iou_loss else decode_offsets(moves, anchors + far_side) - far_side
    boxes = ops.minimum(boxes, ops.stack([info[..., 1], info[..., 0]] * 2, -1) - 1).clamp(min=0)

    extent = (info[..., :2, None] / feature_stride).trunc()
    is_on_image = (rows[:, None] < extent[:, :, :1]) & (columns < extent[:, :, 1:])
    scores = ops.where(is_on_image, scores, -1).permute(0, 2, 3, 1).flatten(1)
    least = rpn_min_size * info[..., 2:]
    is_small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(2)
    boxes = ops.where(is_small[..., None], boxes + (far_side - 0.5) * least, boxes)
    scores = ops.where(is_small, -1, scores)

    top, rule = rpn_pre_nms_top_n if rpn_pre_nms_top_n > 0 else None, Survivors(threshold, most=rpn_post_nms_top_n)
    order, survives = suppress(boxes + far_side, scores, None, full(scores.shape, True, is_small.dtype), top, rule)
    cycle = positions(rpn_post_nms_top_n, order.dtype) % survives.sum(1, True)
    chosen = order.gather(1, to_front(survives).gather(1, cycle))
    images = positions(batch, dtype)[:, None, None].expand(batch, rpn_post_nms_top_n, 1)
    return [ops.cat([images, pick(boxes, chosen)], 2).flatten(0, 1), scores.gather(1, chosen).flatten()[:, None]]


def _base_anchors(stride: int, scales: tuple[float, ...], ratios: tuple[float, ...]) -> list[float]:
    """Return the corners of the anchors around the first cell. Their sides are whole pixels before they are scaled."""
    centre, corners = (stride - 1) / 2, []
    for ratio in ratios:
        width = math.floor(math.sqrt(math.floor(stride * stride / ratio)) + 0.5)
        sides = width, math.floor(width * ratio + 0.5)
        corners += [centre + sign * (side * scale - 1) / 2 for scale in scales for sign in (-1, 1) for side in sides]
    return corners


def _variances(variances: tuple[float, ...], like: Tensor) -> Tensor:
    if len(variances) != 4:
        raise MXNetError(f"variances must be four numbers, but is {variances}")
    return constants(variances, like.dtype)
