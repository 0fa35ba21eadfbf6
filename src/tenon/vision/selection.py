"""The two greedy choices of detection, as primitives: suppressing overlapping boxes, and matching rows to columns."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import Primitive
from tenon.core.settings import with_settings
from tenon.core.spec import Spec


@with_settings
class Survivors(Primitive):
    """Which of `(batch, n, 4)` corner boxes, best first, are eligible and overlap no better survivor of their group."""

    threshold: float
    is_inclusive: bool = False
    """An overlap of exactly `threshold` suppresses too."""
    most: int | None = None

    def shape(self, boxes: Spec, groups: Spec, is_eligible: Spec) -> Spec:
        return is_eligible

    def reference(self, boxes: np.ndarray, groups: np.ndarray, is_eligible: np.ndarray) -> np.ndarray:
        survives = np.zeros(is_eligible.shape, bool)
        for image, eligible in enumerate(is_eligible):
            (candidates,) = eligible.nonzero()
            candidates = candidates[np.argsort(groups[image, candidates], kind="stable")]
            for members in np.split(candidates, np.flatnonzero(np.diff(groups[image, candidates])) + 1):
                survives[image, self._among(members, boxes[image, members])] = True
        return survives

    def _among(self, members: np.ndarray, boxes: np.ndarray) -> list[int]:
        corners = np.ascontiguousarray(boxes.T, np.promote_types(boxes.dtype, np.float32))
        rest = np.vstack([corners, (corners[2:] - corners[:2]).clip(0).prod(0)])
        exceeds = np.greater_equal if self.is_inclusive else np.greater
        kept: list[int] = []
        while len(members) and len(kept) != self.most:
            kept.append(members[0])
            best, rest, members = rest[:, :1], rest[:, 1:], members[1:]
            width, height = np.maximum(np.minimum(rest[2:4], best[2:4]) - np.maximum(rest[:2], best[:2]), 0)
            shared = width * height
            stays = ~exceeds(shared / (best[4] + rest[4] - shared), self.threshold)
            if not stays.all():
                rest, members = rest.compress(stays, axis=1), members[stays]
        return kept


@with_settings
class GreedyMatch(Primitive):
    """Pairs the rows and columns of `(batch, rows, columns)` scores, highest first, while that is above `floor`.

    The outputs give each row's column and each column's row, or -1.
    """

    floor: float
    most: int | None = None

    def shape(self, scores: Spec) -> list[Spec]:
        batch, rows, columns = scores.shape
        return [Spec((batch, rows), dtypes.int64), Spec((batch, columns), dtypes.int64)]

    def reference(self, scores: np.ndarray) -> list[np.ndarray]:
        batch, rows, columns = scores.shape
        column_of, row_of = np.full((batch, rows), -1), np.full((batch, columns), -1)
        left = np.where(scores > self.floor, scores, -np.inf)
        images = np.arange(batch)
        for _ in range(min(rows, columns, rows if self.most is None else self.most)):
            row, column = np.divmod(left.reshape(batch, rows * columns).argmax(1), columns)
            is_found = left[images, row, column] > -np.inf
            if not is_found.any():
                break
            image, row, column = images[is_found], row[is_found], column[is_found]
            column_of[image, row], row_of[image, column] = column, row
            left[image, row, :] = left[image, :, column] = -np.inf
        return [column_of, row_of]
