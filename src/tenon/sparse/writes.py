"""The in-place and `out=` forms, resizing, and new tensors like a sparse one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.mutation import check_history_allows_write, update
from tenon.core.dtypes import DType, Kind, can_cast
from tenon.core.errors import DTypeError, GradientError, OperationError, ShapeError, UnsupportedError
from tenon.core.promotion import Number
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_dtype, as_shape
from tenon.ops.creation import zeros
from tenon.ops.layouts import Layout, preserve_format, sparse_coo
from tenon.ops.registry import operator, out_form
from tenon.prims.base import is_differentiating
from tenon.prims.creation import full
from tenon.prims.writes import store
from tenon.sparse.conversion import adding, clone, converted, in_layout
from tenon.sparse.creation import check_countable, empty
from tenon.sparse.elementwise import KEEPING_ZERO, addends
from tenon.sparse.entries import is_open, linked
from tenon.sparse.pattern import Pattern
from tenon.sparse.stored import RULES, DenseOnlyError, accepting, holding, is_sparse, rule, rule_for_each, stored

accepting("sparse_resize_", "sparse_resize_and_clear_")


def write(target: Tensor, value: Tensor) -> Tensor:
    """Give the sparse `target` the entries and the history of the sparse `value`, and return it.

    Aliases of `target` see the change, unless its shape changes.
    """
    if not is_sparse(value):
        raise DenseOnlyError("the result is dense, so it cannot be written to a sparse tensor")
    value = in_layout(converted(value, target.dtype), target.layout)
    if is_differentiating([target, value]):
        check_history_allows_write(target)
    if value._spec == target._spec:
        store(target, value)
    else:
        target._point_at(clone(value.detach()))
    return linked(target, "Copy", [target, value], lambda grad, _: [None, grad], is_open=is_open(value))


def _in_place(name: str, input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    function: Any = RULES[name.removesuffix("_")]
    if not is_sparse(input):
        return update(input, lambda: function(input, *args, **kwargs).to_dense())
    is_tracked = is_differentiating([each for each in (input, *args, *kwargs.values()) if isinstance(each, Tensor)])
    source = clone(input) if is_tracked else input  # The gradient may need what is about to be overwritten.
    result = function(source, *(source if each is input else each for each in args), **kwargs)
    if not can_cast(result.dtype, input.dtype):
        raise DTypeError(f"the result is {result.dtype}, which cannot be written in place to {input.dtype}")
    return write(input, result)


_UPDATES = [*KEEPING_ZERO, "neg", "pow", "mul", "div", "floor_divide", "addmm", "addmv", "t", "transpose"]
rule_for_each([f"{name}_" for name in _UPDATES], _in_place)


@rule("add_")
def add_(input: Tensor, other: Any, *, alpha: Number = 1) -> Tensor:
    """Add in place. A dense `input` is touched only at the entries of `other`."""
    if is_sparse(input) or is_differentiating([input, other]) or input._spec != other._spec:
        return _in_place("add", input, other, alpha=alpha)
    data = stored(other if alpha == 1 else addends(input, other, alpha)[1])
    return adding(input, data.pattern, data.values).commit()


@rule("sub_")
def _sub_(input: Tensor, other: Any, *, alpha: Number = 1) -> Tensor:
    return (
        add_(input, other, alpha=-alpha)
        if input.dtype._kind is not Kind.BOOL
        else _in_place("sub", input, other, alpha=alpha)
    )


@rule("copy_")
def copy_(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Give a sparse tensor the shape and the entries of another."""
    if not (is_sparse(input) and is_sparse(src)):
        raise DenseOnlyError("cannot copy between a sparse and a dense tensor")
    return write(input, src)


@rule("zero_")
def _zero_(input: Tensor) -> Tensor:
    return write(input, _zeros_like(input))


@rule("out=")
def _with_out(function: Callable[..., Any], *args: Any, out: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    if out is None or not (is_sparse(out) or is_sparse(result)):
        return out_form(lambda: result, is_exact=False)(out=out)
    if not is_sparse(out):
        raise UnsupportedError("the result is sparse, so out must be too")
    if is_differentiating([result, out]):
        raise GradientError("out= does not support automatic differentiation, but an argument requires grad")
    if not can_cast(result.dtype, out.dtype):
        raise DTypeError(f"the result is {result.dtype}, which cannot be written to out of {out.dtype}")
    return write(out, result)


@rule("zeros_like", "empty_like")
def _zeros_like(input: Tensor, *, memory_format: None = None, **options: Any) -> Tensor:
    if options.get("layout") not in (None, input.layout):
        return _new_zeros(input, input._spec.shape, **options)
    if memory_format not in (None, preserve_format):
        raise OperationError(f"a sparse tensor cannot be laid out in {memory_format}")
    like = _new_zeros(input, (0, 0), **options)
    return empty(input._spec.shape, like.dtype, input.layout, input.sparse_dim()).requires_grad_(like.requires_grad)


@rule("new_zeros", "new_empty")
def _new_zeros(input: Tensor, *size: Any, dtype: DType | None = None, layout: Layout | None = None, **rest: Any) -> Any:
    return zeros(*size, dtype=as_dtype(dtype, input.dtype), layout=layout or input.layout, **rest)


@operator(function=False, out=False)
def sparse_resize_(input: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Tensor:
    """Give this COO tensor another size, and return it. If it has entries, its dimensions can only grow."""
    pattern, values = stored(input).pattern, stored(input).values
    shape = _resizing(input, size, sparse_dim, dense_dim)
    if not pattern.count:
        return sparse_resize_and_clear_(input, shape, sparse_dim, dense_dim)
    if (sparse_dim, dense_dim) != (input.sparse_dim(), input.dense_dim()):
        raise ShapeError("a tensor with entries must keep its numbers of sparse and of dense dimensions")
    if any(new < old for new, old in zip(shape, input._spec.shape, strict=True)):
        raise ShapeError(f"a tensor {input._spec.shape} with entries cannot shrink to {shape}")
    grown = full((pattern.count, *shape[sparse_dim:]), 0, values.dtype)
    grown[tuple(map(slice, values._spec.shape))] = values
    return write(input, holding(Pattern(shape[:sparse_dim], pattern.coordinates, pattern.is_coalesced), grown))


@operator(function=False, out=False)
def sparse_resize_and_clear_(input: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> Tensor:
    """Give this COO tensor another size and no entries, and return it."""
    return write(input, empty(_resizing(input, size, sparse_dim, dense_dim), input.dtype, rank=sparse_dim))


def _resizing(x: Tensor, size: Sequence[int], sparse_dim: int, dense_dim: int) -> tuple[int, ...]:
    shape = as_shape([size])
    if stored(x).pattern.layout is not sparse_coo:
        raise UnsupportedError(f"this needs a tensor of tenon.sparse_coo, but got one of {x.layout}")
    if x.requires_grad:
        raise GradientError("a tensor that requires grad cannot be resized")
    if min(sparse_dim, dense_dim) < 0 or len(shape) != sparse_dim + dense_dim:
        raise ShapeError(f"size {shape} must have {sparse_dim} sparse and {dense_dim} dense dimensions")
    check_countable(shape)
    return shape
