"""Multi-head attention, from its inputs' projections to its output's."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenon.core import dtypes
from tenon.core.dims import Dim
from tenon.core.dtypes import DType
from tenon.core.errors import ExpectationError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.attention import scaled_dot_product_attention
from tenon.ops.dropout import dropout
from tenon.ops.linear import linear
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where
from tenon.prims.creation import full
from tenon.prims.pointwise import cast
from tenon.prims.views import Concat, expand, permute, reshape, split


@functional()
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Attend from `(queries, [batch,] features)` to `(keys, [batch,] features)`; return the result and the weights.

    A bool mask is true where a key is hidden, and a float one is added to the scores. `key_padding_mask` is
    `([batch,] keys)` and `attn_mask` is `([batch * heads,] queries, keys)`; `is_causal` promises that it is causal.
    `bias_k` and `bias_v` are one more key and value, and `add_zero_attn` adds one of zeros. `static_k` and `static_v`,
    `(batch * heads, keys, features / heads)`, replace the projected keys and values.

    The weights are `([batch,] [heads,] queries, keys)`, or None unless `need_weights`. A query that sees no key gives
    NaN with `need_weights`, and attends to nothing without.
    """
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise OperationError("is_causal describes attn_mask, which is missing; see generate_square_subsequent_mask")
    if (bias_k is None) != (bias_v is None) or (bias_k is not None and not static_k is static_v is None):
        raise ExpectationError("bias_k and bias_v go together, and never with static_k or static_v")
    if use_separate_proj_weight:
        projected = _project_apart((query, key, value), (q_proj_weight, k_proj_weight, v_proj_weight), in_proj_bias)
    else:
        projected = _project(query, key, value, in_proj_weight, in_proj_bias)
    is_batched = query.ndim == 3
    length, batch = query.shape[0], query.shape[1] if is_batched else 1
    q, k, v = (_heads(each, batch, num_heads) for each in projected)
    k, v = _static("static_k", static_k, k), _static("static_v", static_v, v)
    mask = _combined_mask(attn_mask, key_padding_mask, q, k.shape[2], is_batched)

    extras = []
    if bias_k is not None and bias_v is not None:
        extras.append(tuple(reshape(bias, (1, num_heads, 1, q.shape[3])) for bias in (bias_k, bias_v)))
    extras += [(cast(0, q.dtype), cast(0, q.dtype))] * add_zero_attn
    for extra in extras:
        k, v = (
            Concat(2)(x, expand(one, (batch, num_heads, 1, x.shape[3]))) for x, one in zip((k, v), extra, strict=True)
        )
        mask = None if mask is None else Concat(3)(mask, full((*mask.shape[:3], 1), 0, mask.dtype))

    rate, weights = dropout_p if training else 0.0, None
    if need_weights:
        scores = q @ k.mT * q.shape[3] ** -0.5
        weights = dropout((scores if mask is None else scores + mask).softmax(3), rate)
        mixed = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if is_batched else weights.squeeze(0)
    elif is_causal and key_padding_mask is None:
        mixed = scaled_dot_product_attention(q, k, v, None, rate, is_causal=True)
    else:
        mixed = scaled_dot_product_attention(q, k, v, mask, rate)
    joined = reshape(permute(mixed, (2, 0, 1, 3)), (length, *query.shape[1:]))
    return linear(joined, out_proj_weight, out_proj_bias), weights


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, features: int, heads: int) -> None:
    queries, keys, values = query._spec.shape, key._spec.shape, value._spec.shape
    if len(queries) not in (2, 3) or not len(queries) == len(keys) == len(values):
        raise ExpectationError(f"query {queries}, key {keys} and value {values} must all have 2 dimensions, or all 3")
    if queries[-1] != features:
        raise ExpectationError(f"query {queries} must have {features} features")
    if heads < 1 or features % heads != 0:
        raise ExpectationError(f"{features} features do not divide among {heads} heads")
    if keys[:-1] != values[:-1]:
        raise ExpectationError(f"key {keys} and value {values} must have one length and one batch size")
    if queries[1:-1] != keys[1:-1]:
        raise ShapeError(f"query {queries} and key {keys} must have one batch size")


def _project(query: Tensor, key: Tensor, value: Tensor, weight: Tensor | None, bias: Tensor | None) -> list[Tensor]:
    if weight is None:
        raise ExpectationError("in_proj_weight is needed, unless use_separate_proj_weight")
    if key.shape != value.shape:
        raise ExpectationError(f"key {key._spec.shape} and value {value._spec.shape} must have one shape")
    features = query.shape[-1]
    if weight._spec.shape != (3 * features, features):
        raise ShapeError(f"in_proj_weight must be {(3 * features, features)}, but is {weight._spec.shape}")
    if query is key is value:  # One product in place of three.
        return split(linear(query, weight, bias), query.ndim - 1, [features] * 3)
    return _project_apart((query, key, value), split(weight, 0, [features] * 3), bias)


def _project_apart(inputs: Sequence[Tensor], weights: Sequence[Tensor | None], bias: Tensor | None) -> list[Tensor]:
    features = inputs[0].shape[-1]
    if bias is not None and bias._spec.shape != (3 * features,):
        raise ShapeError(f"in_proj_bias must be {(3 * features,)}, but is {bias._spec.shape}")
    biases: Sequence[Tensor | None] = [None] * 3 if bias is None else split(bias, 0, [features] * 3)
    projected = []
    for name, x, weight, own_bias in zip("qkv", inputs, weights, biases, strict=True):
        if weight is None or weight._spec.shape != (features, x.shape[-1]):
            raise ExpectationError(f"{name}_proj_weight must be a tensor of shape {(features, x.shape[-1])}")
        projected.append(linear(x, weight, own_bias))
    return projected


def _heads(x: Tensor, batch: Dim, heads: int) -> Tensor:
    """Return `(length, [batch,] features)` as `(batch, heads, length, features / heads)`."""
    return permute(reshape(x, (x.shape[0], batch, heads, x.shape[-1] // heads)), (1, 2, 0, 3))


def _static(name: str, given: Tensor | None, projected: Tensor) -> Tensor:
    if given is None:
        return projected
    batch, heads, _, features = projected.shape
    if given.ndim != 3 or given._spec.shape[::2] != (batch * heads, features):
        raise ExpectationError(f"{name} must be ({batch * heads}, keys, {features}), but is {given._spec.shape}")
    return reshape(given, (batch, heads, given.shape[1], features))


def _combined_mask(
    attn_mask: Tensor | None, padding_mask: Tensor | None, q: Tensor, keys: Dim, is_batched: bool
) -> Tensor | None:
    """Return what to add to the scores, with four axes."""
    (batch, heads, queries, _), mask = q._spec.shape, None
    if attn_mask is not None:
        shape = attn_mask._spec.shape
        if shape not in ((queries, keys), (batch * heads, queries, keys)):
            error = ShapeError if len(shape) == 2 or (len(shape) == 3 and is_batched) else ExpectationError
            raise error(f"attn_mask must be {(queries, keys)} or {(batch * heads, queries, keys)}, but is {shape}")
        leading = (1, 1) if len(shape) == 2 else (batch, heads)
        mask = reshape(_additive("attn_mask", attn_mask, q.dtype), (*leading, queries, keys))
    if padding_mask is None:
        return mask
    if padding_mask._spec.shape != (expected := (batch, keys) if is_batched else (keys,)):
        raise ExpectationError(f"key_padding_mask must be {expected}, but is {padding_mask._spec.shape}")
    padding = reshape(_additive("key_padding_mask", padding_mask, q.dtype), (batch, 1, 1, keys))
    return padding if mask is None else mask + padding


def _additive(name: str, mask: Tensor, dtype: DType) -> Tensor:
    if mask.dtype is dtypes.bool_:
        return where(mask, cast(-math.inf, dtype), cast(0, dtype))
    if not mask.dtype.is_floating_point:
        raise ExpectationError(f"{name} must be bool or floating-point, but is {mask.dtype}")
    return cast(mask, dtype)
