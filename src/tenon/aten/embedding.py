"""Embeddings. ATen takes the table first, and a negative `padding_idx` for none."""

from __future__ import annotations

from tenon.aten.vocabulary import EXPOSED, ROWS, aten, same
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops import embedding as tables
from tenon.ops.embedding_bag import MODES, bagged

same("one_hot")


@aten(exposed=True)
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """Return the rows of `weight` at `indices`."""
    padding = padding_idx if padding_idx >= 0 else None
    return tables.embedding(indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse)


@aten()
def embedding_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Tensor:
    """Return `embedding_dense_backward`, or with `sparse` `embedding_sparse_backward`."""
    return tables.embedding_gradient(grad, indices, num_weights, padding_idx, scale_grad_by_freq, sparse)


@aten()
def embedding_dense_backward(
    grad_output: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    """Return the gradient of `embedding` by its weight."""
    return tables.embedding_gradient(grad_output, indices, num_weights, padding_idx, scale_grad_by_freq)


@aten(in_place=True)
def embedding_renorm(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Return the table with its rows at `indices` scaled to a norm of at most `max_norm`."""
    return tables.renormalizing(input, indices, max_norm, norm_type).result()


EXPOSED["embedding_renorm_"] = ROWS["embedding_renorm_"]


@aten(exposed=True)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Tensor, ...]:
    """Return each bag's sum (`mode` 0), mean (1) or maximum (2), each index's bag, and each bag's size.

    The fourth result is the row that each maximum came from, or in the other modes the sizes again.
    """
    if mode not in range(len(MODES)):
        raise OperationError(f"mode must be 0 (sum), 1 (mean) or 2 (max), but got {mode!r}")
    settings = scale_grad_by_freq, MODES[mode], sparse, per_sample_weights, include_last_offset, padding_idx
    return tuple(bagged(weight, indices, offsets, *settings))
