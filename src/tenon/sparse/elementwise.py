"""The arithmetic that leaves zeros zero, and the addition of a sparse tensor to a dense one."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.promotion import Number, Operand, result_type
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.ops import arithmetic
from tenon.ops.layouts import sparse_coo
from tenon.ops.registry import OPERATORS
from tenon.prims.base import is_differentiating
from tenon.prims.creation import copy
from tenon.prims.pointwise import conjugate
from tenon.prims.views import Concat, expand, reshape
from tenon.sparse.conversion import adding, converted, in_layout
from tenon.sparse.entries import any_entries, assemble, coalesced, entries, is_open, linked, relayed, sample, taken
from tenon.sparse.pattern import Pattern
from tenon.sparse.stored import DenseOnlyError, holding, is_sparse, rule, rule_for_each, stored

KEEPING_ZERO = """
    abs angle asin asinh atan atanh ceil conj conj_physical deg2rad erf erfinv expm1 floor frac isinf isnan isneginf
    isposinf log1p nan_to_num rad2deg relu round sgn sign signbit sin sinh sqrt square tan tanh trunc
""".split()  # noqa: SIM905


def _on_values(name: str, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    pattern, values = entries(input)
    result = OPERATORS[name].function(values, *args, **kwargs)
    return assemble(pattern, copy(result) if result._storage is values._storage else result)


rule_for_each(KEEPING_ZERO, _on_values)


@rule("neg")
def _neg(input: Tensor) -> Tensor:
    return relayed(holding(stored(input).pattern, -stored(input).values), "Neg", input, Tensor.__neg__)


@rule("pow")
def _pow(input: Operand, exponent: Operand) -> Tensor:
    if not isinstance(input, Tensor) or isinstance(exponent, Tensor) or not exponent.real > 0:
        raise DenseOnlyError("a sparse tensor takes only a positive number as its power, since zeros must stay zero")
    return _on_values("pow", input, exponent)


@rule("add")
def add(input: Any, other: Any, *, alpha: Number = 1) -> Tensor:
    """Return `input + alpha * other`: sparse if both are, and otherwise dense."""
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        raise DenseOnlyError("adding a number would fill a sparse tensor")
    if not is_sparse(other) and input.layout is sparse_coo:
        raise DenseOnlyError("a sparse tensor plus a dense one is dense: write dense + sparse, or call to_dense()")
    x, y = addends(input, other, alpha)
    with no_grad():
        if is_sparse(x) and is_sparse(y):
            result = _sum(x, in_layout(y, x.layout))
        else:
            dense, sparse = (x, stored(y)) if is_sparse(y) else (y, stored(x))
            result = adding(copy(dense), sparse.pattern, sparse.values).commit()
    return linked(result, "Add", [x, y], lambda grad, _: [grad, grad], is_open=is_open(x) or is_open(y))


@rule("sub")
def _sub(input: Any, other: Any, *, alpha: Number = 1) -> Tensor:
    if result_type(input, other)._kind is Kind.BOOL:
        raise DTypeError("cannot subtract with a bool tensor")
    return add(input, other, alpha=-alpha)


def addends(input: Tensor, other: Tensor, alpha: Number) -> tuple[Tensor, Tensor]:
    """Return `input` and `alpha * other` in one dtype and one shape. Only a dense one is broadcast."""
    dtype, shape = result_type(input, other), (input if is_sparse(input) else other)._spec.shape
    if broadcast(input._spec.shape, other._spec.shape) != shape or (is_sparse(other) and other._spec.shape != shape):
        raise ShapeError(f"{input._spec.shape} and {other._spec.shape} differ, and a sparse tensor is not broadcast")
    x, y = (converted(expand(each, shape), dtype) for each in (input, other))
    if alpha != 1 and result_type(y, alpha) is not dtype:
        raise DTypeError(f"alpha {alpha} cannot scale a result of {dtype}")
    return x, y if alpha == 1 else y * alpha


def _sum(x: Tensor, y: Tensor) -> Tensor:
    first, second = stored(x), stored(y)
    if first.pattern is second.pattern:
        return holding(first.pattern, first.values + second.values)
    _check_alike(first.pattern, second.pattern)
    pattern = Pattern(first.pattern.sizes, np.hstack([first.pattern.indices, second.pattern.indices]))
    both = holding(pattern, Concat(0)(first.values, second.values))
    # A running total must not grow for ever.
    is_merged = (first.pattern.is_coalesced and second.pattern.is_coalesced) or pattern.count > np.prod(pattern.sizes)
    return in_layout(coalesced(both) if is_merged else both, x.layout)


@rule("mul")
def mul(input: Any, other: Any) -> Tensor:
    """Return the sparse product, which has entries where every sparse factor has."""
    x, factor = (input, other) if is_sparse(input) else (other, input)
    dtype = result_type(x, factor)
    if is_sparse(factor):
        return _intersection(converted(x, dtype), converted(factor, dtype))
    x = converted(x, dtype)
    if not isinstance(factor, Tensor) or not (factor.ndim or is_differentiating([factor])):
        scale = factor.detach().clone() if isinstance(factor, Tensor) else factor
        result = holding(stored(x).pattern, stored(x).values * scale)
        back = conjugate(scale) if isinstance(scale, Tensor) else scale.conjugate()
        return relayed(result, "Mul", x, lambda grad: converted(grad * back, dtype))
    shape = x._spec.shape
    if broadcast(shape, factor._spec.shape) != shape:
        raise ShapeError(f"{factor._spec.shape} must broadcast to {shape}, since a sparse tensor is not broadcast")
    pattern, values = any_entries(x)
    aligned = reshape(factor, (*[1] * (x.ndim - factor.ndim), *factor._spec.shape))
    return assemble(pattern, values * converted(sample(aligned, pattern), dtype))


def _intersection(x: Tensor, y: Tensor) -> Tensor:
    if x._spec.shape != y._spec.shape:
        raise ShapeError(f"{x._spec.shape} and {y._spec.shape} differ, and a sparse tensor is not broadcast")
    (pattern, values), (others, factors) = entries(x), entries(y)
    if pattern is others:
        return assemble(pattern, values * factors)
    _check_alike(pattern, others)
    places = others.find(pattern)
    shared = np.flatnonzero(places != others.count)
    return assemble(pattern.picked(shared), taken(values, shared) * taken(factors, places[shared]))


@rule("div")
def _div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    if not is_sparse(input) or is_sparse(other) or (isinstance(other, Tensor) and other.ndim):
        raise DenseOnlyError("a sparse tensor can only be divided by a number or a 0-dim tensor")
    is_linear = rounding_mode is None and input.dtype._kind >= Kind.FLOAT
    pattern, values = any_entries(input) if is_linear else entries(input)
    return assemble(pattern, arithmetic.div(values, other, rounding_mode=rounding_mode))


@rule("floor_divide")
def _floor_divide(input: Any, other: Any) -> Tensor:
    return _div(input, other, rounding_mode="floor")


def _check_alike(first: Pattern, second: Pattern) -> None:
    if len(first.sizes) != len(second.sizes):
        raise ShapeError(f"the tensors have {len(first.sizes)} and {len(second.sizes)} sparse dimensions")
