"""Operators on batches of sequences of unequal length, and the products of attention over interleaved heads."""

from __future__ import annotations

import math
from typing import Any

from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import positions
from tenon.prims.pointwise import cast
from tenon.prims.views import permute, reshape

_WITH_LENGTHS: dict[str, Any] = {
    "only_if": {"sequence_length": lambda use_sequence_length: use_sequence_length},
    "own_dtype": ("sequence_length",),
}


@mxnet_operator("SequenceMask", keeps_shape=True, **_WITH_LENGTHS)
def sequence_mask(
    data: Tensor, sequence_length: Tensor | None, *, use_sequence_length: bool = False, value: float = 0, axis: int = 0
) -> Tensor:
    """Put `value` past the end of each sequence. Time runs along `axis`, and the batch along the other of 0 and 1."""
    lengths = _lengths(data, sequence_length, axis)
    return data if lengths is None else where(positions(data.shape, axis) < lengths, data, cast(value, data.dtype))


@mxnet_operator("SequenceLast", **_WITH_LENGTHS)
def sequence_last(
    data: Tensor, sequence_length: Tensor | None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """Return the last step of each sequence. Time runs along `axis`, and the batch along the other of 0 and 1."""
    lengths = _lengths(data, sequence_length, axis)
    if lengths is None:
        return ops.select(data, axis, -1)
    one_step = (*data.shape[:axis], 1, *data.shape[axis + 1 :])
    return ops.squeeze(ops.gather(data, axis, ops.broadcast_to(lengths - 1, one_step)), axis)


@mxnet_operator("SequenceReverse", keeps_shape=True, **_WITH_LENGTHS)
def sequence_reverse(
    data: Tensor, sequence_length: Tensor | None, *, use_sequence_length: bool = False, axis: int = 0
) -> Tensor:
    """Reverse each sequence of `(time, batch, ...)`. What lies past its end stays in place."""
    if axis != 0:
        raise MXNetError(f"axis must be 0, but is {axis}")
    lengths = _lengths(data, sequence_length, axis)
    if lengths is None:
        return ops.flip(data, (0,))
    time = positions(data.shape, 0)
    return ops.gather(data, 0, ops.broadcast_to(where(time < lengths, lengths - 1 - time, time), data.shape))


def _lengths(data: Tensor, given: Tensor | None, axis: int) -> Tensor | None:
    """Return the lengths as integers that broadcast against `data`."""
    if data.ndim < 2 or axis not in (0, 1):
        raise MXNetError(f"data {tuple(data.shape)} needs a time and a batch axis, and axis {axis} must be 0 or 1")
    if given is None:
        return None
    batch = data.shape[1 - axis]
    lengths = cast(expect_shape("sequence_length", given, (batch,)), dtypes.int64)
    return reshape(lengths, (batch, *[1] * (data.ndim - 2 + axis)))


@mxnet_operator("_contrib_interleaved_matmul_selfatt_qk")
def self_attention_scores(queries_keys_values: Tensor, *, heads: int) -> Tensor:
    """Return the scaled scores `(batch * heads, time, time)` of the projections `(time, batch, heads * 3 * width)`."""
    queries, keys, _ = _by_head(queries_keys_values, heads, 3)
    return _scores(queries, keys)


@mxnet_operator("_contrib_interleaved_matmul_selfatt_valatt")
def self_attention_values(queries_keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """Return the values weighted by `attention`, as `(time, batch, heads * width)`."""
    return _weighted(_by_head(queries_keys_values, heads, 3)[2], attention, heads)


@mxnet_operator("_contrib_interleaved_matmul_encdec_qk")
def cross_attention_scores(queries: Tensor, keys_values: Tensor, *, heads: int) -> Tensor:
    """Return the scaled scores of `(time, batch, heads * width)` against `(time, batch, heads * 2 * width)`."""
    return _scores(_by_head(queries, heads, 1)[0], _by_head(keys_values, heads, 2)[0])


@mxnet_operator("_contrib_interleaved_matmul_encdec_valatt")
def cross_attention_values(keys_values: Tensor, attention: Tensor, *, heads: int) -> Tensor:
    """Return the values weighted by `attention`, as `(time, batch, heads * width)`."""
    return _weighted(_by_head(keys_values, heads, 2)[1], attention, heads)


def _by_head(projections: Tensor, heads: int, count: int) -> list[Tensor]:
    """Return the `count` projections that alternate within each head, each as `(batch * heads, time, width)`."""
    if projections.ndim != 3 or heads < 1 or projections.shape[2] % (heads * count) != 0:
        raise MXNetError(f"{tuple(projections.shape)} is not (time, batch, {heads} heads * {count} * width)")
    time, batch, features = projections.shape
    parts = reshape(projections, (time, batch * heads, count, features // (heads * count)))
    return list(ops.unbind(permute(parts, (2, 1, 0, 3))))


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    return ops.bmm(queries, permute(keys, (0, 2, 1))) / math.sqrt(queries.shape[2])


def _weighted(values: Tensor, attention: Tensor, heads: int) -> Tensor:
    mixed = permute(ops.bmm(attention, values), (1, 0, 2))
    return reshape(mixed, (mixed.shape[0], mixed.shape[1] // heads, heads * mixed.shape[2]))
