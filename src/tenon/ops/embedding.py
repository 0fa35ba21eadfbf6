"""Turning indices into vectors."""

from __future__ import annotations

import math

from tenon.autograd.modes import no_grad
from tenon.core import dtypes
from tenon.core.abstract import unknown_size
from tenon.core.dims import require
from tenon.core.errors import DTypeError, OperationError, RangeError, ShapeError, TenonError
from tenon.core.tensor import Tensor
from tenon.ops.edits import Edit
from tenon.ops.reduction import norm
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import Iota
from tenon.prims.embedding import Lookup
from tenon.prims.indexing import CheckIndex, Put, Take
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape

_NORM_SLACK = 1e-7


class _PaddingError(RangeError, AssertionError, RuntimeError):
    """PyTorch raises each of these for a `padding_idx` out of range, depending on the caller."""


@functional()
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Return the rows of `weight` at the indices in `input`. The row `padding_idx` gets no gradient.

    Rows that are read are first scaled in place to a `norm_type`-norm of at most `max_norm`. `scale_grad_by_freq`
    divides each row's gradient by how often it is read. With `sparse`, the gradient of `weight` is a sparse tensor.
    """
    indices = checked_indices(input, weight)
    padding = padding_row(padding_idx, weight._spec.shape[0])
    if max_norm is not None:
        limit_norms(weight, indices, max_norm, norm_type)
    if padding is None and not (scale_grad_by_freq or sparse):
        return Take(0)(weight, indices)
    return Lookup(0, padding=padding, by_frequency=bool(scale_grad_by_freq), is_sparse=bool(sparse))(weight, indices)


@functional()
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Return int64 vectors, along a new last axis, that are 1 at each class in `tensor` and 0 elsewhere.

    `num_classes` defaults to the largest class plus one. That reads the values, so give it in a compiled function.
    """
    if tensor.dtype is not dtypes.int64:
        raise DTypeError(f"tensor must hold classes of tenon.int64, but is {tensor.dtype}")
    if num_classes == -1 and tensor.numel() != 0:
        largest = unknown_size(tensor, "largest")
        if largest is None:
            largest = max(int(tensor._array("one_hot() without num_classes").max()), 0)
        num_classes = largest + 1
    if num_classes < 1:
        raise OperationError(f"num_classes must be positive, or -1 if tensor is not empty, but got {num_classes}")
    classes = CheckIndex(num_classes, "class {index} is out of range for {size} classes", OperationError)(tensor)
    return cast(reshape(classes, (*classes._spec.shape, 1)) == Iota(num_classes)(), dtypes.int64)


def embedding_gradient(
    grad: Tensor, indices: Tensor, rows: int, padding: int, by_frequency: bool, sparse: bool = False
) -> Tensor:
    """Return the gradient of `embedding` by a weight of that many `rows`. A negative `padding` names none of them."""
    if grad.ndim == 0 or math.prod(grad._spec.shape[:-1]) != indices.numel() or rows < 0:
        shapes = f"{grad._spec.shape} for indices {indices._spec.shape} among {rows} embeddings"
        raise ShapeError(f"the gradient must have a row for each index, but is {shapes}")
    indices = _within(indices, rows, RangeError)
    grad = reshape(grad, (*indices._spec.shape, grad._spec.shape[-1]))
    lookup = Lookup(
        0, padding=padding if padding >= 0 else None, by_frequency=bool(by_frequency), is_sparse=bool(sparse)
    )
    return lookup.by_table(grad, indices, rows)


def renormalizing(weight: Tensor, input: Tensor, max_norm: float, norm_type: float) -> Edit:
    """Return the change that leaves the rows of `weight` at the indices in `input` a norm of at most `max_norm`."""
    indices = checked_indices(input, weight, wraps=True)
    rows = widen(Take(0)(weight, indices))
    lengths = norm(rows, norm_type, -1, keepdim=True)
    scaled = rows * where(lengths > max_norm, max_norm / (lengths + _NORM_SLACK), 1)
    return Edit(weight, Put(0, accumulate=False), weight, indices, cast(scaled, weight.dtype))


def limit_norms(weight: Tensor, input: Tensor, max_norm: float, norm_type: float) -> None:
    """Make the change of `renormalizing`, unseen by autograd."""
    with no_grad():
        renormalizing(weight, input, max_norm, norm_type).commit()


def checked_indices(input: Tensor, weight: Tensor, error: type[TenonError] = RangeError, wraps: bool = False) -> Tensor:
    """Return `input` as int64, once it is known to name rows of `weight`."""
    if weight.ndim != 2:
        raise ShapeError(f"weight must be (num_embeddings, embedding_dim), but is {weight._spec.shape}")
    return _within(input, weight._spec.shape[0], error, wraps)


def padding_row(padding_idx: int | None, count: int) -> int | None:
    """Return `padding_idx` counted from the front of `count` rows."""
    if padding_idx is None:
        return None
    for bound in (padding_idx >= -count, padding_idx < count):
        require(bound, lambda: f"padding_idx {padding_idx} is out of range for {count} embeddings", _PaddingError)
    return padding_idx + count if padding_idx < 0 else padding_idx


def _within(indices: Tensor, count: int, error: type[TenonError], wraps: bool = False) -> Tensor:
    if indices.dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"indices must be tenon.int64 or tenon.int32, but are {indices.dtype}")
    check = CheckIndex(count, "index {index} is out of range for {size} embeddings", error, wraps)
    return check(cast(indices, dtypes.int64))
