"""Scaled dot-product attention."""

from __future__ import annotations

import math

from tenon.core import dtypes
from tenon.core.dims import Dim, Shape, known
from tenon.core.errors import DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels.attention_sheets import MOST_FEATURES
from tenon.ops.dropout import dropout
from tenon.ops.registry import functional
from tenon.prims.arithmetic import widen
from tenon.prims.attention import Attention, multiplications, scores_of, weights_of
from tenon.prims.base import is_differentiating
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast
from tenon.prims.views import expand, reshape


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

    Memory grows linearly with the lengths, except with dropout or a mask that requires grad.
    """
    _check(query, key, value)
    if not 0 <= dropout_p <= 1:
        raise OperationError(f"dropout_p must be between 0 and 1, but got {dropout_p}")
    keys = key._spec.shape
    if enable_gqa:
        keys, _ = _shared_shape("key", key, query), _shared_shape("value", value, query)
    if scale is None:
        scale = 1 / math.sqrt(query.shape[-1] or 1)
    if attn_mask is not None:
        _check_mask(attn_mask, query, keys)

    needs_scores = dropout_p or isinstance(scale, Tensor) or (attn_mask is not None and is_differentiating([attn_mask]))
    is_tiled = not needs_scores and _suits_kernel(query._spec, value._spec)
    is_grouped = enable_gqa and is_tiled and key.shape[-3] == value.shape[-3] != query.shape[-3]
    if enable_gqa and not is_grouped:
        key, value = (_repeated_heads(x, query.shape[-3]) for x in (key, value))
    if not is_tiled:
        weights = weights_of(scores_of(widen(query), widen(key), scale, is_causal, attn_mask))
        return cast(MatMul()(dropout(weights, dropout_p), widen(value)), value.dtype)

    inputs = [query, key, value, cast(scale, dtypes.widened(query.dtype)), *([] if attn_mask is None else [attn_mask])]
    if not is_grouped:
        return _attend(inputs, is_causal)
    out = _attend([_grouped(x, key.shape[-3]) for x in inputs], is_causal)
    return reshape(out, (*out.shape[:-4], query.shape[-3], *out.shape[-2:]))


def _suits_kernel(query: Spec, value: Spec) -> bool:
    is_small = known(multiplications(query, value) < Attention.least_work)
    return not is_small and not any(known(x.shape[-1] > MOST_FEATURES) for x in (query, value))


def _attend(inputs: list[Tensor], is_causal: bool) -> Tensor:
    """Apply `Attention`, once the leading axes of the query, the key and the value are broadcast."""
    batch = broadcast(*(x._spec.shape[:-2] for x in inputs[:3]))
    heads = [expand(x, (*batch, *x._spec.shape[-2:])) for x in inputs[:3]]
    return Attention(bool(is_causal), is_differentiating(heads))(*heads, *inputs[3:])[0]


def _grouped(x: Tensor, groups: Dim) -> Tensor:
    """Return `x` with its heads, if it has any, as two axes: the group, and the head within it."""
    if x.ndim < 3:
        return x
    *batch, heads, rows, columns = x._spec.shape
    return reshape(x, (*batch, *((1, 1) if heads == 1 else (groups, heads // groups)), rows, columns))


def _repeated_heads(x: Tensor, wanted: Dim) -> Tensor:
    """Return `x` with each head repeated for the query heads that share it."""
    *batch, heads, length, features = x._spec.shape
    if heads == wanted:
        return x
    repeated = expand(_grouped(x, heads), (*batch, heads, wanted // heads, length, features))
    return reshape(repeated, (*batch, wanted, length, features))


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


def _shared_shape(name: str, x: Tensor, query: Tensor) -> Shape:
    """Return the shape that `x` would have with a head for each of the query's."""
    heads, wanted = x.size(-3), query.size(-3)
    if heads != wanted and (heads == 0 or wanted % heads != 0):
        raise ShapeError(f"{name} has {heads} heads, which do not divide the {wanted} of query")
    return (*x._spec.shape[:-3], wanted, *x._spec.shape[-2:])


def _check_mask(mask: Tensor, query: Tensor, keys: Shape) -> None:
    if mask.dtype not in (dtypes.bool_, dtypes.float32, query.dtype):
        raise DTypeError(
            f"attn_mask must be tenon.bool, tenon.float32 or {query.dtype} like query, but is {mask.dtype}"
        )
    queries = query._spec.shape
    scores = *broadcast(queries[:-2], keys[:-2]), queries[-2], keys[-2]
    if broadcast(mask._spec.shape, scores) != scores:
        raise ShapeError(f"attn_mask {mask._spec.shape} does not broadcast to the scores {scores}")
