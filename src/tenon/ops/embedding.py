"""Turning indices into vectors."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.errors import DTypeError, OperationError, RangeError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where
from tenon.prims.creation import Iota
from tenon.prims.indexing import CheckIndex, Take
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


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

    `max_norm`, `scale_grad_by_freq` and `sparse` are refused.
    """
    if max_norm is not None or scale_grad_by_freq or sparse:
        raise UnsupportedError("max_norm, scale_grad_by_freq and sparse are not supported")
    if weight.ndim != 2:
        raise ShapeError(f"weight must be (num_embeddings, embedding_dim), but is {weight._spec.shape}")
    if input.dtype not in (dtypes.int64, dtypes.int32):
        raise DTypeError(f"input must hold indices of tenon.int64 or tenon.int32, but is {input.dtype}")
    count = weight._spec.shape[0]
    if padding_idx is not None and not -count <= padding_idx < count:
        raise RangeError(f"padding_idx {padding_idx} is out of range for {count} embeddings")
    indices = CheckIndex(count, "index {index} is out of range for {size} embeddings")(cast(input, dtypes.int64))
    rows = Take(0)(weight, indices)
    if padding_idx is None or not rows._requires_grad:
        return rows
    return where(_with_last_axis(indices) == padding_idx % count, rows.detach(), rows)


@functional()
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """Return int64 vectors, along a new last axis, that are 1 at each class in `tensor` and 0 elsewhere.

    `num_classes` defaults to the largest class plus one. That reads the values, so give it in a compiled function.
    """
    if tensor.dtype is not dtypes.int64:
        raise DTypeError(f"tensor must hold classes of tenon.int64, but is {tensor.dtype}")
    if num_classes == -1 and tensor.numel() != 0:
        num_classes = max(int(tensor._array("one_hot() without num_classes").max()), 0) + 1
    if num_classes < 1:
        raise OperationError(f"num_classes must be positive, or -1 if tensor is not empty, but got {num_classes}")
    classes = CheckIndex(num_classes, "class {index} is out of range for {size} classes", OperationError)(tensor)
    return cast(_with_last_axis(classes) == Iota(num_classes)(), dtypes.int64)


def _with_last_axis(x: Tensor) -> Tensor:
    return reshape(x, (*x._spec.shape, 1))
