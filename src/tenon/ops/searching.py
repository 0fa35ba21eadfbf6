"""Looking values up among others, and counting them into bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.core import dtypes
from tenon.core.abstract import hollow, unknown_size
from tenon.core.dims import known
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.promotion import Operand, result_type
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.kernels.memory import make_room
from tenon.ops.arguments import as_int, owned
from tenon.ops.indexing import gathered
from tenon.ops.reduction import sum
from tenon.ops.registry import operator
from tenon.ops.scans import diff
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import copy, full, positions
from tenon.prims.indexing import CheckIndex, Put
from tenon.prims.pointwise import cast
from tenon.prims.search import BinRange, CountBelow, CountInBins, IsIn
from tenon.prims.views import reshape


class Histogram(NamedTuple):
    """The weight in each bin, and the bins' edges: a vector, or one for each dimension."""

    hist: Tensor
    bin_edges: Any


@operator(method=False, out="exact")
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Return where each value would go in its row of `sorted_sequence`: before equal elements, or to their `right`.

    `sorter` holds the positions that sort the sequence, if it is not sorted itself.
    """
    if side not in (None, "left", "right") or (side == "left" and right):
        raise OperationError(f"side must be 'left' or 'right' and agree with right={right}, but is {side!r}")
    dtype = _ordered(result_type(sorted_sequence, input))
    edges, values = cast(sorted_sequence.detach(), dtype), cast(input, dtype).detach()
    shape = edges._spec.shape
    if not shape or (len(shape) > 1 and (shape[:-1] != values._spec.shape[:-1] or not values.ndim)):
        raise ShapeError(
            f"the sequence {shape} must be a vector, or have a row for each of the values {values._spec.shape}"
        )
    if sorter is not None:
        if sorter._spec != (shape, dtypes.int64):
            raise ShapeError(f"sorter must be {shape} of tenon.int64, but is {sorter._spec.shape} of {sorter.dtype}")
        message = "sorter holds {index}, but the sequence has {size} elements"
        edges = gathered(edges, len(shape) - 1, CheckIndex(shape[-1], message, OperationError)(sorter))
    rows, columns = math.prod(shape[:-1]), values.numel() if len(shape) == 1 else values._spec.shape[-1]
    counts = CountBelow(right or side == "right")(reshape(edges, (rows, shape[-1])), reshape(values, (rows, columns)))
    return owned(reshape(cast(counts, dtypes.int32) if out_int32 else counts, values._spec.shape))


@operator(method=False, out="exact")
def bucketize(input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    """Return the number of the bucket that each value falls in, between ascending `boundaries`."""
    if boundaries.ndim != 1:
        raise ShapeError(f"boundaries must be a vector, but is {boundaries._spec.shape}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@operator(method=False, out="exact")
def isin(elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Return whether each of `elements` is among `test_elements`, with or without the hint `assume_unique`."""
    for each in (elements, test_elements):
        if isinstance(each, bool) or (isinstance(each, Tensor) and each.dtype._kind not in (Kind.INTEGER, Kind.FLOAT)):
            raise DTypeError("not defined for booleans or complex numbers")
    dtype = result_type(elements, test_elements)
    found = IsIn()(*(widen(cast(each, dtype).detach()) for each in (elements, test_elements)))
    return ~found if invert else found


@operator(out=False)
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return how often each integer from 0 up occurs in a vector, or the sum of the `weights` where it does."""
    if input.dtype._kind is not Kind.INTEGER:
        raise UnsupportedError(f"input must hold integers, but is {input.dtype}")
    if input.ndim != 1 or (weights is not None and weights._spec.shape != input._spec.shape):
        raise ShapeError(f"input must be a vector with any weights of the same shape, but is {input._spec.shape}")
    if as_int(minlength, "minlength") < 0:
        raise OperationError(f"minlength must not be negative, but is {minlength}")
    if (bins := unknown_size(input, f"bins from {minlength}")) is not None:
        wide = dtypes.int64 if weights is None else dtypes.float64
        return hollow(
            Spec((bins,), dtypes.float32 if weights is not None and weights.dtype is dtypes.float32 else wide)
        )
    numbers = cast(input, dtypes.int64)._array("bincount()")
    if numbers.min(initial=0) < 0:
        raise OperationError(f"input must not be negative, but holds {numbers.min()}")
    make_room(8 * max(int(numbers.max(initial=0)), minlength))
    if weights is None or not numbers.size:
        return from_array(np.bincount(numbers, minlength=minlength))
    sums = from_array(np.bincount(numbers, cast(weights.detach(), dtypes.float64)._array("bincount()"), minlength))
    return cast(sums, dtypes.float32) if weights.dtype is dtypes.float32 else sums


@operator(out="exact")
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Count the elements in `bins` equal parts of `[min, max]`. If those are equal, the data's own range is used."""
    x = widen(reshape(_real(input).detach(), (input.numel(),)))
    ends = BinRange(None if min == max and x.numel() != 0 else (float(min), float(max)), 1.0)(x)
    return cast(CountInBins(_bin_count(bins))(x, ends), input.dtype)


@operator(out="exact")
def histogram(
    input: Tensor,
    bins: Tensor | int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Return `histogramdd` of all the elements, as points on a line. `bins` is a count, or a vector of edges."""
    if weight is not None and weight.numel() == input.numel():
        weight = reshape(weight, (input.numel(),))
    hist, (edges,) = histogramdd(
        reshape(input, (input.numel(), 1)), [bins], range=range, weight=weight, density=density
    )
    return Histogram(hist, edges)


@operator(method=False, out=False)
def histogramdd(
    input: Tensor,
    bins: Any,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Count, or sum the `weight` of, the points in each cell of a grid. The last dimension holds their coordinates.

    `bins` has a count or a vector of edges for each coordinate, and `range` the two ends of each in turn. With
    `density`, the result integrates to 1.
    """
    if input.ndim < 2:
        raise ShapeError(f"input must hold rows of coordinates, but is {input._spec.shape}")
    (*leading, rank), dtype = _real(input)._spec
    bins = bins if isinstance(bins, Sequence) else [bins] * rank
    if len(bins) != rank or (range is not None and len(range) != 2 * rank):
        raise ShapeError(f"the points have {rank} coordinates, so they need as many bins, and twice as many in range")
    if weight is not None and weight._spec != (tuple(leading), dtype):
        raise ShapeError(f"weight must be {tuple(leading)} of {dtype}, but is {weight._spec.shape} of {weight.dtype}")
    points = reshape(input.detach(), (math.prod(leading), rank))
    cells, is_inside = full(points._spec.shape[:1], 0, dtypes.int64), cast(True, dtypes.bool_)
    edges, volumes = [], full((), 1, dtype)
    for axis, each in enumerate(bins):
        x = points[:, axis]
        edges.append(along := _edges(x, each, None if range is None else (range[2 * axis], range[2 * axis + 1])))
        cells = cells * (along.size(0) - 1) + searchsorted(along[1:-1], x, right=True)
        is_inside = is_inside & (x >= along[0]) & (x <= along[-1])
        volumes = volumes[..., None] * diff(along)
    weights = where(is_inside, 1 if weight is None else reshape(weight.detach(), cells._spec.shape), 0)
    hist = Put(0, True)(full((volumes.numel(),), 0, dtypes.float64), cells, cast(weights, dtypes.float64))
    hist = cast(reshape(hist, volumes._spec.shape), dtype)
    return Histogram(hist / sum(hist) / volumes if density else owned(hist), tuple(edges))


def _edges(x: Tensor, bins: Tensor | int, ends: tuple[float, float] | None) -> Tensor:
    if isinstance(bins, Tensor):
        if ends is not None:
            raise OperationError("give either the bins' edges or their range, not both")
        if bins.ndim != 1 or known(bins.size(0) < 2) or bins.dtype is not x.dtype:
            raise ShapeError(f"edges must be a vector of two or more {x.dtype}, not {bins._spec.shape} of {bins.dtype}")
        return copy(bins.detach())
    low, high = BinRange(ends, 0.5)(x)
    shares = cast(positions((_bin_count(bins) + 1,), 0), dtypes.float64) / bins
    return cast(low * (1 - shares) + high * shares, x.dtype)


def _bin_count(bins: int) -> int:
    if as_int(bins, "bins") < 1:
        raise OperationError(f"bins must be positive, but is {bins}")
    return bins


def _real(x: Tensor) -> Tensor:
    if not x.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {x.dtype}; convert with float()")
    return x


def _ordered(dtype: DType) -> DType:
    if dtype.is_complex:
        raise UnsupportedError(f"not defined for {dtype}, which has no order")
    return dtype
