"""The primitives that pool regions of interest.

With the image as a table of pixels by channels, averaging is a product with a sparse matrix of bins by pixels, and
its gradient the product with the transpose. A maximum walks the same matrix, one entry of every row at a time.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dispatch import Call, Gradients, Primitive
from tenon.core.errors import RangeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.vision.bins import Bins

_BLOCK = 1 << 16  # Elements whose running maximum stays in the cache.


@dataclass(frozen=True)
class Regions:
    """A grid of `counts` bins over each `(image, x1, y1, x2, y2)` row. A negative image number reads nothing.

    The channels are `(depth, *groups)`, and a bin reads only the group that lies where it does in the grid.
    """

    bins: Bins
    counts: tuple[int, int]
    groups: tuple[int, int] = (1, 1)

    def pooled_shape(self, shape: Shape, regions: Any) -> Shape:
        """Return the shape of the result for images of `shape`."""
        return regions.shape[0], shape[1] // math.prod(self.groups), *self.counts

    def matrix(self, regions: np.ndarray, shape: Shape) -> Any:
        """Return the weights, with a row for each bin and a column for each row of `table`."""
        from scipy.sparse import csr_array

        batch, _, height, width = shape
        regions = regions.astype(np.promote_types(regions.dtype, np.float32))
        if not (regions[:, 0] < batch).all():
            raise RangeError(f"a region names image {regions[:, 0].max():g}, but the batch has {batch}")
        down = self.bins.shares(regions[:, 2:3], regions[:, 4:5], self.counts[0], height)
        across = self.bins.shares(regions[:, 1:2], regions[:, 3:4], self.counts[1], width)
        (top, tall), (left, wide) = _extents(down * (regions[:, 0, None, None] >= 0)), _extents(across)
        lengths = tall[:, :, None] * wide[:, None, :]
        ends = np.concatenate([[0], lengths.cumsum()])
        region, i, j = (np.repeat(axis.ravel(), lengths.ravel()) for axis in np.indices(lengths.shape))
        y, x = np.divmod(np.arange(ends[-1]) - np.repeat(ends[:-1], lengths.ravel()), wide[region, j])
        y, x = y + top[region, i], x + left[region, j]
        group = (index * groups // count for index, groups, count in zip((i, j), self.groups, self.counts, strict=True))
        axes = batch, *self.groups, height, width
        columns = np.ravel_multi_index((regions[region, 0].astype(np.int64), *group, y, x), axes)
        weights = down[region, i, y] * across[region, j, x]
        return csr_array((weights, columns, ends), shape=(lengths.size, math.prod(axes)))

    def table(self, x: np.ndarray) -> np.ndarray:
        """Return the images with a row for each pixel of each group, and the depth along it."""
        depth = x.shape[1] // math.prod(self.groups)
        return _channels_last(x.reshape(len(x), depth, math.prod(self.groups) * x.shape[2] * x.shape[3]))


@with_settings
class RegionMean(Primitive):
    """The weighted mean of each bin."""

    regions: Regions
    saves = (1,)

    def shape(self, x: Spec, rois: Spec) -> Spec:
        return Spec(self.regions.pooled_shape(x.shape, rois), x.dtype)

    def reference(self, x: np.ndarray, rois: np.ndarray) -> np.ndarray:
        means = self.regions.matrix(rois, x.shape) @ self.regions.table(x)
        return _channels_first(means, self.regions.pooled_shape(x.shape, rois), x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return RegionSpread(self.regions, tuple(call.inputs[0].shape))(grad, call.inputs[1]), None


@with_settings
class RegionSpread(Primitive):
    """Images of `sizes` over which each bin's value was shared out: the transpose of `RegionMean`."""

    regions: Regions
    sizes: Shape
    saves = (1,)

    def shape(self, values: Spec, rois: Spec) -> Spec:
        return Spec(self.sizes, values.dtype)

    def reference(self, values: np.ndarray, rois: np.ndarray) -> np.ndarray:
        rows = _channels_last(values.reshape(*values.shape[:2], math.prod(self.regions.counts)))
        shape = self.sizes[0], values.shape[1], math.prod((*self.regions.groups, *self.sizes[2:]))
        return _channels_first(self.regions.matrix(rois, self.sizes).T @ rows, shape, values.dtype).reshape(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return RegionMean(self.regions)(grad, call.inputs[1]), None


@with_settings
class RegionMax(Primitive):
    """Each bin's maximum, or 0 if it is empty. With `gives_places`, its position in the flattened images, or -1."""

    regions: Regions
    gives_places: bool = False

    def shape(self, x: Spec, rois: Spec) -> Spec:
        return Spec(self.regions.pooled_shape(x.shape, rois), dtypes.int64 if self.gives_places else x.dtype)

    def reference(self, x: np.ndarray, rois: np.ndarray) -> np.ndarray:
        matrix, table = self.regions.matrix(rois, x.shape), self.regions.table(x)
        lengths, (_, depth, height, width) = np.diff(matrix.indptr), x.shape
        result = np.full((len(lengths), depth), -self.gives_places, np.int64 if self.gives_places else x.dtype)
        order = np.argsort(-lengths)[: np.count_nonzero(lengths)]  # So the bins with pixels left are always a prefix.
        for bins in np.array_split(order, min(len(order), len(order) * depth // _BLOCK + 1)) if len(order) else ():
            best, rows = self._best(table, matrix.indices, matrix.indptr[bins], lengths[bins])
            if self.gives_places:
                image, pixel = np.divmod(rows, height * width)
                best = (image * depth + np.arange(depth)) * (height * width) + pixel
            result[bins] = best
        return _channels_first(result, self.regions.pooled_shape(x.shape, rois), result.dtype)

    def _best(self, table: np.ndarray, columns: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Any:
        best = table[columns[starts]]
        steps = np.zeros(best.shape, np.int32)
        for step in range(1, lengths[0]):
            count = np.count_nonzero(lengths > step)
            values = table[columns[starts[:count] + step]]
            if self.gives_places:
                np.maximum(steps[:count], (values > best[:count]) * np.int32(step), out=steps[:count])
            np.fmax(best[:count], values, out=best[:count])
        return best, columns[starts[:, None] + steps].astype(np.int64) if self.gives_places else None


def _extents(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each bin's weights start, and how many there are."""
    counts = shares != 0
    first = counts.argmax(-1)
    return first, (shares.shape[-1] - counts[..., ::-1].argmax(-1) - first) * counts.any(-1)


def _channels_last(x: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(x.transpose(0, 2, 1), np.promote_types(x.dtype, np.float32))
    return rows.reshape(x.shape[0] * x.shape[2], x.shape[1])


def _channels_first(rows: np.ndarray, shape: Shape, dtype: Any) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(rows.reshape(shape[0], *shape[2:], shape[1]), -1, 1), dtype)
