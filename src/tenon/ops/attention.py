"""Scaled dot-product attention."""

from __future__ import annotations

import math

from tenon.core import dtypes
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import broadcast
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.ops.dropout import dropout
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import positions
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast
from tenon.prims.softmax import Softmax
from tenon.prims.views import Concat, Slice, expand, reshape, transposed

_BLOCK, _MANY_SCORES = 128, 1 << 21


@functional()
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Return `dropout(softmax(query @ key.mT * scale + attn_mask)) @ value` for `(..., heads, length, features)`.

    `scale` defaults to `1 / sqrt(features)`. A bool mask is true where a query may see a key, and `is_causal` hides
    the keys after each query's own position. A query that sees no key gives zeros. With `enable_gqa`, consecutive
    query heads share one head of `key` and `value`.
    """
    _check(query, key, value)
    if not 0 <= dropout_p <= 1:
        raise OperationError(f"dropout_p must be between 0 and 1, but got {dropout_p}")
    if enable_gqa:
        key, value = _shared_heads("key", key, query), _shared_heads("value", value, query)
    if scale is None:
        scale = 1 / math.sqrt(query.shape[-1] or 1)

    if attn_mask is not None:
        _check_mask(attn_mask, query, key)
    wide = widen(query), transposed(widen(key)), widen(value)
    # The compiler fuses and reuses the scores' memory itself. Dropout must draw as it would there.
    if thread.interpreter is None and not dropout_p and _is_long(query, key):
        return cast(_attend_in_blocks(wide[0] * scale, *wide[1:], attn_mask, is_causal), query.dtype)
    return cast(_attend(*wide, attn_mask, 0 if is_causal else None, scale, dropout_p), query.dtype)


def _attend(
    query: Tensor, keys: Tensor, value: Tensor, mask: Tensor | None, first: int | None, scale: float, dropout_p: float
) -> Tensor:
    """`keys` is transposed. If attention is causal, `first` is the position of the first query."""
    scores = MatMul()(query, keys) if scale == 1 else MatMul()(query, keys) * scale
    shape = scores._spec.shape
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype is dtypes.bool_ else scores + cast(mask, scores.dtype)
    if first is not None:
        own = positions(shape, len(shape) - 2)
        scores = where(positions(shape, len(shape) - 1) <= (own + first if first else own), scores, -math.inf)
    weights = scores if shape[-1] == 0 else Softmax(len(shape) - 1, masked=True)(scores)
    return MatMul()(dropout(weights, dropout_p), value)


def _is_long(query: Tensor, key: Tensor) -> bool:
    *rows, _ = query._spec.shape
    return rows[-1] >= 2 * _BLOCK and math.prod(rows) * key._spec.shape[-2] >= _MANY_SCORES


def _attend_in_blocks(query: Tensor, keys: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool) -> Tensor:
    """Take a few queries at a time: so only their scores need memory, and causal ones skip the later keys."""
    queries, length, results = query.shape[-2], value.shape[-2], []
    if mask is not None:
        mask = expand(mask, (*mask.shape[:-2], queries, length))
    for first in range(0, queries, _BLOCK):
        count = min(_BLOCK, queries - first)
        seen = min(first + count, length) if is_causal else length
        block = _part(query, -2, first, count), _part(keys, -1, 0, seen), _part(value, -2, 0, seen)
        own_mask = None if mask is None else _part(_part(mask, -2, first, count), -1, 0, seen)
        results.append(_attend(*block, own_mask, first if is_causal else None, 1, 0.0))
    return Concat(results[0].ndim - 2)(*results)


def _part(x: Tensor, axis: int, start: int, size: int) -> Tensor:
    return x if size == x.shape[axis] else Slice(x.ndim + axis, start, size).cut(x)


def _check(query: Tensor, key: Tensor, value: Tensor) -> None:
    if not query.dtype is key.dtype is value.dtype:
        raise DTypeError(f"query, key and value must have one dtype, but are {query.dtype}, {key.dtype}, {value.dtype}")
    if not query.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {query.dtype}")
    queries, keys, values = query._spec.shape, key._spec.shape, value._spec.shape
    if min(len(queries), len(keys), len(values)) < 2:
        raise ShapeError(f"query {queries}, key {keys} and value {values} must each be (..., length, features)")
    if queries[-1] != keys[-1]:
        raise ShapeError(f"query {queries} has {queries[-1]} features, but key {keys} has {keys[-1]}")
    if keys[-2] != values[-2]:
        raise ShapeError(f"key {keys} has length {keys[-2]}, but value {values} has {values[-2]}")


def _shared_heads(name: str, x: Tensor, query: Tensor) -> Tensor:
    """Return `x` with each head repeated for the query heads that share it."""
    heads, wanted = x.size(-3), query.size(-3)
    *batch, _, length, features = x.shape
    if heads == wanted:
        return x
    if heads == 0 or wanted % heads != 0:
        raise ShapeError(f"{name} has {heads} heads, which do not divide the {wanted} of query")
    repeated = expand(
        reshape(x, (*batch, heads, 1, length, features)), (*batch, heads, wanted // heads, length, features)
    )
    return reshape(repeated, (*batch, wanted, length, features))


def _check_mask(mask: Tensor, query: Tensor, key: Tensor) -> None:
    if mask.dtype not in (dtypes.bool_, dtypes.float32, query.dtype):
        raise DTypeError(
            f"attn_mask must be tenon.bool, tenon.float32 or {query.dtype} like query, but is {mask.dtype}"
        )
    queries, keys = query._spec.shape, key._spec.shape
    scores = *broadcast(queries[:-2], keys[:-2]), queries[-2], keys[-2]
    if broadcast(mask._spec.shape, scores) != scores:
        raise ShapeError(f"attn_mask {mask._spec.shape} does not broadcast to the scores {scores}")
