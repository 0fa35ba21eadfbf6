"""Sums, means and maxima of groups of embeddings, without a tensor of all their rows."""

from __future__ import annotations

from typing import NamedTuple

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.embedding import checked_indices, limit_norms, padding_row
from tenon.ops.loss_rules import check_floating
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import is_differentiating
from tenon.prims.creation import Iota, copy, full
from tenon.prims.embedding import BagArgMax, Bags, BagSum, ConsecutiveBagSum, Lookup, histogram
from tenon.prims.indexing import Take
from tenon.prims.pointwise import cast
from tenon.prims.views import Concat, Slice, expand, reshape

MODES = ("sum", "mean", "max")
"""In the order by which ATen numbers them."""


class Bagged(NamedTuple):
    """The result for each bag, the bag of each index, each bag's size, and for maxima the rows that they came from."""

    output: Tensor
    bags: Tensor
    sizes: Tensor
    rows: Tensor


@functional()
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Return the `"sum"`, `"mean"` or `"max"` of the `embedding` of each bag of indices, or zeros for an empty bag.

    The bags are the rows of a matrix `input`, or the parts of a vector that start at `offsets`; `include_last_offset`
    says that a further offset ends the last. `padding_idx` is left out, and `per_sample_weights` scale a sum's terms.
    With `sparse`, the gradient of `weight` is a sparse tensor.
    """
    shape = input._spec.shape
    if weight.ndim != 2:
        raise ArgumentError(f"weight must be (num_embeddings, embedding_dim), but is {weight._spec.shape}")
    if per_sample_weights is not None and per_sample_weights._spec.shape != shape:
        raise ArgumentError(f"per_sample_weights is {per_sample_weights._spec.shape}, but input is {shape}")
    if len(shape) == 2 and offsets is None:
        offsets, include_last_offset = Iota(shape[0])() * shape[1], False
        input = reshape(input, (input.numel(),))
        per_sample_weights = None if per_sample_weights is None else reshape(per_sample_weights, input._spec.shape)
    elif len(shape) != 1 or offsets is None or offsets.ndim != 1:
        given = None if offsets is None else offsets._spec.shape
        raise ArgumentError(f"input must be a matrix, or a vector with offsets, but got {shape} and offsets {given}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ArgumentError(f"mode 'max' does not take {'sparse' if sparse else 'scale_grad_by_freq'}")
    limit = None if max_norm is None else (max_norm, norm_type)
    settings = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    return bagged(weight, input, offsets, *settings, limit).output


def bagged(
    weight: Tensor,
    input: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: str,
    sparse: bool,
    scales: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
    limit: tuple[float, float] | None = None,
) -> Bagged:
    """Do `embedding_bag` on a vector of indices. `limit` is the largest norm of a row, and its order."""
    _check(weight, input, offsets, mode, scales, include_last_offset)
    indices = checked_indices(input, weight, OperationError)
    padding = padding_row(padding_idx, weight._spec.shape[0])
    count = offsets._spec.shape[0] - bool(include_last_offset)
    # Padding, and what follows the last offset, goes to a further bag that is dropped.
    bags = counted = Bags(indices._spec.shape[0])(cast(offsets, dtypes.int64))
    kept, edges = Slice(0, 0, count), None
    if padding is not None:
        counted = where(indices == padding, count, bags)
    elif count != 0:
        ends = full((2 - bool(include_last_offset),), indices._spec.shape[0], dtypes.int64)
        edges = Concat(0)(cast(offsets, dtypes.int64), ends)
    if edges is None:
        sizes = copy(kept.cut(histogram(counted, count + 1)))
    else:
        sizes = Slice(0, 1, count).cut(edges) - kept.cut(edges)
    if limit is not None:
        limit_norms(weight, indices, *limit)
    if sparse and mode != "max" and is_differentiating([weight]):  # The rows that are read become the table.
        weight = Lookup(0, padding=padding, by_frequency=bool(by_frequency), is_sparse=True)(weight, indices)
        indices = Iota(indices._spec.shape[0])()

    table, per_bag = widen(weight), reshape(sizes, (count, 1))
    if mode == "max":
        rows = BagArgMax(count)(table.detach(), indices, counted)
        width = table._spec.shape[1]
        if table.numel() == 0:
            return Bagged(full((count, width), 0, weight.dtype), bags, sizes, rows)
        maxima = Take(0)(reshape(weight, (weight.numel(),)), rows * width + Iota(width)())
        return Bagged(where(per_bag == 0, 0, maxima), bags, sizes, rows)
    scales = expand(cast(1, table.dtype), indices._spec.shape) if scales is None else widen(scales)
    if edges is not None:
        output = kept.cut(ConsecutiveBagSum(count + 1, bool(by_frequency))(table, indices, bags, scales, edges))
    else:
        output = kept.cut(BagSum(count + 1, bool(by_frequency))(table, indices, counted, scales))
    if mode == "mean":
        output = output / where(per_bag == 0, 1, per_bag)
    return Bagged(owned(cast(output, weight.dtype)), bags, sizes, copy(sizes))


def _check(weight: Tensor, input: Tensor, offsets: Tensor, mode: str, scales: Tensor | None, has_end: bool) -> None:
    if mode not in MODES:
        raise ArgumentError(f"mode must be one of {MODES}, but got {mode!r}")
    check_floating(weight.dtype)
    if input.ndim != 1 or offsets.ndim != 1:
        raise ShapeError(f"indices and offsets must be vectors, but are {input._spec.shape} and {offsets._spec.shape}")
    if offsets.dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"offsets must be tenon.int64 or tenon.int32, but are {offsets.dtype}")
    if has_end and offsets.numel() == 0:
        raise ShapeError("include_last_offset needs at least one offset")
    if scales is not None and mode != "sum":
        raise UnsupportedError(f"per_sample_weights need mode 'sum', but got {mode!r}")
    if scales is not None and scales._spec != (input._spec.shape, weight.dtype):
        needed = f"{input._spec.shape} of {weight.dtype}"
        raise ShapeError(f"per_sample_weights must be {needed}, but are {scales._spec.shape} of {scales.dtype}")
