"""Boxes: their formats, their overlaps, and the suppression of duplicates. A box is `(x1, y1, x2, y2)` unless said."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenon.core import dtypes
from tenon.core.dims import require
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.ops.comparison import where
from tenon.ops.rearranging import cat, stack
from tenon.prims.creation import full
from tenon.vision.selection import Survivors
from tenon.vision.support import public

_FORMATS = ("xyxy", "xywh", "cxcywh")


def check_boxes(name: str, boxes: Tensor) -> None:
    """Refuse a tensor whose last axis does not hold four coordinates."""
    require(boxes.ndim > 0 and boxes.shape[-1] == 4, lambda: f"{name} must be (..., 4), but is {tuple(boxes.shape)}")


@public
def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Convert between two corners ("xyxy"), a corner and a size ("xywh"), and a centre and a size ("cxcywh")."""
    check_boxes("boxes", boxes)
    if in_fmt not in _FORMATS or out_fmt not in _FORMATS:
        raise ArgumentError(f"the formats are {', '.join(_FORMATS)}, but got {in_fmt!r} and {out_fmt!r}")
    if in_fmt == out_fmt:
        return boxes.clone()
    first, second = boxes[..., :2], boxes[..., 2:]
    if in_fmt == "cxcywh":
        first, second = first - second / 2, first + second / 2
    elif in_fmt == "xywh":
        second = first + second
    if out_fmt != "xyxy":
        first, second = (first + second) / 2 if out_fmt == "cxcywh" else first, second - first
    return cat([first, second], -1)


@public
def box_area(boxes: Tensor) -> Tensor:
    """Return the width times the height of each box."""
    check_boxes("boxes", boxes)
    boxes = _widened(boxes)
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


@public
def box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Return the `(..., n, m)` intersections over unions of `(..., n, 4)` boxes with `(..., m, 4)` others."""
    shared, union = _shared_and_union(boxes1, boxes2)
    return shared / union


@public
def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Return `box_iou`, less the share of each pair's enclosing box that neither covers."""
    shared, union = _shared_and_union(boxes1, boxes2)
    hull = _pairwise_area(boxes1, boxes2, Tensor.minimum, Tensor.maximum)
    return shared / union - (hull - union) / hull


def overlaps(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Return `box_iou`, but 0 rather than NaN for two boxes that have no area."""
    shared, union = _shared_and_union(boxes1, boxes2)
    return where(shared > 0, shared / union, 0)


@public
def clip_boxes_to_image(boxes: Tensor, size: Sequence[int]) -> Tensor:
    """Return the boxes cut down to an image whose `size` is `(height, width)`."""
    check_boxes("boxes", boxes)
    return stack([boxes[..., side].clamp(0, size[1 - side % 2]) for side in range(4)], -1)


@public
def remove_small_boxes(boxes: Tensor, min_size: float) -> Tensor:
    """Return the indices of the `(n, 4)` boxes whose sides are both at least `min_size`."""
    check_boxes("boxes", boxes)
    return (boxes[:, 2:] - boxes[:, :2] >= min_size).all(1).argwhere()[:, 0]


@public
def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Return the indices, best first, of the boxes that overlap no better kept box by more than `iou_threshold`."""
    return batched_nms(boxes, scores, full(scores.shape, 0, dtypes.int64), iou_threshold)


@public
def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """Return `nms`, in which only boxes of one category in `idxs` suppress each other."""
    require(boxes.ndim == 2 and boxes.shape[1] == 4, lambda: f"boxes must be (n, 4), but is {tuple(boxes.shape)}")
    require(
        scores.shape == idxs.shape == boxes.shape[:1],
        lambda: f"{len(boxes)} boxes need as many scores and categories, but got {scores.shape[:]} and {idxs.shape[:]}",
    )
    order = scores.detach().argsort(0, descending=True, stable=True)
    everyone = full((1, *order.shape), True, dtypes.bool_)
    return order[Survivors(float(iou_threshold))(boxes.detach()[order][None], idxs.detach()[order][None], everyone)[0]]


def encode_offsets(boxes: Tensor, anchors: Tensor) -> Tensor:
    """Return how each box differs from its anchor: the centre's shift in anchor sizes, and the log of the stretch."""
    boxes, anchors = (box_convert(each, "xyxy", "cxcywh") for each in (boxes, anchors))
    return cat([(boxes[..., :2] - anchors[..., :2]) / anchors[..., 2:], (boxes[..., 2:] / anchors[..., 2:]).log()], -1)


def decode_offsets(offsets: Tensor, anchors: Tensor, most_stretch: float | None = None) -> Tensor:
    """Return the boxes that `encode_offsets` turns into `offsets`. `most_stretch` bounds the logs."""
    anchors = box_convert(anchors, "xyxy", "cxcywh")
    stretch = offsets[..., 2:] if most_stretch is None else offsets[..., 2:].clamp(max=most_stretch)
    centres, halves = offsets[..., :2] * anchors[..., 2:] + anchors[..., :2], stretch.exp() * anchors[..., 2:] / 2
    return cat([centres - halves, centres + halves], -1)


def _widened(boxes: Tensor) -> Tensor:
    """An area overflows a narrow dtype."""
    if boxes.element_size() >= 4:
        return boxes
    return boxes.float() if boxes.is_floating_point() else boxes.int()


def _shared_and_union(boxes1: Tensor, boxes2: Tensor) -> tuple[Tensor, Tensor]:
    for name, boxes in (("boxes1", boxes1), ("boxes2", boxes2)):
        require(boxes.ndim > 1 and boxes.shape[-1] == 4, lambda: f"{name} must be (..., n, 4), but is {boxes.shape[:]}")  # noqa: B023
    shared = _pairwise_area(boxes1, boxes2, Tensor.maximum, Tensor.minimum)
    return shared, box_area(boxes1)[..., :, None] + box_area(boxes2)[..., None, :] - shared


def _pairwise_area(boxes1: Tensor, boxes2: Tensor, start: Callable[..., Tensor], stop: Callable[..., Tensor]) -> Tensor:
    a, b = _widened(boxes1)[..., :, None, :], _widened(boxes2)[..., None, :, :]
    width, height = ((stop(a[..., n + 2], b[..., n + 2]) - start(a[..., n], b[..., n])).clamp(min=0) for n in (0, 1))
    return width * height
