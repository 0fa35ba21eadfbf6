"""The steps between a detector's network and its boxes: anchors, training targets and ranked, suppressed results.

Every result has a size that follows from the inputs' sizes, so these compile. Rows that fall away are masked or moved
to the end rather than dropped.
"""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.ops.comparison import where
from tenon.ops.rearranging import stack
from tenon.prims.creation import Iota, full
from tenon.vision.boxes import overlaps
from tenon.vision.selection import GreedyMatch, Survivors

_LEAST_OVERLAP = 1e-6


def tile_anchors(cell: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return the `(n, 4)` boxes of `cell` moved to each position of a grid, with the boxes of one position together."""
    x, y = columns[None, :, None], rows[:, None, None]
    shape = rows.shape[0], columns.shape[0], cell.shape[0]
    return stack([(cell[:, side] + shift).expand(shape) for side, shift in enumerate((x, y, x, y))], -1).flatten(0, 2)


def pick(rows: Tensor, indices: Tensor) -> Tensor:
    """Return the `(batch, m, width)` rows that `(batch, m)` indices name among `(batch, n, width)`."""
    return rows.gather(1, indices[..., None].expand(*indices.shape, rows.shape[2]))


def to_front(is_chosen: Tensor) -> Tensor:
    """Return the indices along the last axis that put the chosen first, and otherwise keep the order."""
    return (~is_chosen).to(dtypes.uint8).argsort(-1, stable=True)


def ranking(scores: Tensor, is_valid: Tensor) -> Tensor:
    """Return the indices along the last axis that put the valid first, by falling score. Ties keep their order."""
    order = scores.argsort(-1, descending=True, stable=True)
    return order.gather(-1, to_front(is_valid.gather(-1, order)))


def suppress(
    boxes: Tensor, scores: Tensor, groups: Tensor | None, is_valid: Tensor, top: int | None, rule: Survivors
) -> tuple[Tensor, Tensor]:
    """Return the `ranking` of `(batch, n, 4)` boxes, and in that order which survive among the `top` valid ones."""
    order = ranking(scores.detach(), is_valid)
    is_eligible = is_valid.gather(1, order)
    if top is not None:
        is_eligible = is_eligible & (Iota(order.shape[1])() < top)
    groups = full(order.shape, 0, dtypes.int64) if groups is None else groups.detach().long().gather(1, order)
    return order, rule(pick(boxes.detach(), order), groups, is_eligible)


def match_anchors(anchors: Tensor, truths: Tensor, is_real: Tensor, threshold: float | None) -> tuple[Tensor, Tensor]:
    """Return each anchor's truth, or -1, and its largest overlap with any. `truths` are `(batch, n, 4)`.

    Each real truth first claims the best free anchor. Any other anchor takes a truth that it overlaps by over
    `threshold`.
    """
    ious = where(is_real[:, None], overlaps(anchors, truths), -1)
    claimed, _ = GreedyMatch(_LEAST_OVERLAP)(ious)
    largest, nearest = ious.max(2)
    if threshold is None:
        return claimed, largest
    return where((claimed < 0) & (largest > threshold), nearest, claimed), largest


def hardest(losses: Tensor, is_candidate: Tensor, count: Tensor) -> Tensor:
    """Return which of `(batch, n)` candidates are among the `(batch, 1)` `count` with the largest losses."""
    return is_candidate & (ranking(losses, is_candidate).argsort(-1) < count)
