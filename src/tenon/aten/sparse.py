"""Sparse tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tenon.aten.vocabulary import EXPOSED, ROWS, aten, same
from tenon.core.dtypes import DType
from tenon.core.errors import UnsupportedError
from tenon.core.promotion import Number
from tenon.core.tensor import Tensor
from tenon.ops import embedding, indexing
from tenon.ops.arguments import Axes
from tenon.ops.layouts import Layout, sparse_coo
from tenon.sparse import conversion, creation, products, reduction, writes
from tenon.sparse.stored import is_sparse, rule, stored

_Body = TypeVar("_Body", bound=Callable[..., Any])

same("coalesce", "hspmm", "sspaddmm", "to_dense", "to_sparse", "sparse_mask")
same("sparse_resize_", "sparse_resize_and_clear_")


def _sparse(**forms: Any) -> Callable[[_Body], _Body]:
    """Declare an operator of ATen that takes sparse tensors."""
    return lambda body: aten(**forms)(rule(body.__name__)(body))


@aten()
def sparse_coo_tensor(*parts: Any, layout: Layout | None = None, **options: Any) -> Tensor:
    """Return a COO tensor from a size alone, or from indices, values and perhaps a size."""
    if layout not in (None, sparse_coo):
        raise UnsupportedError(f"layout must be tenon.sparse_coo, but is {layout}")
    return creation.sparse_coo_tensor(*parts, **options)


@_sparse()
def copy_sparse_to_sparse_(self: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Give a sparse tensor the shape and the entries of another."""
    return writes.copy_(self, src)


@_sparse()
def to_dense_backward(grad: Tensor, input: Tensor, masked_grad: bool | None = None) -> Tensor:
    """Return the gradient of `to_dense`: `grad` at the entries of `input`."""
    if not is_sparse(input):
        return grad.to_dense()
    return conversion.dense_gradient(grad, stored(input).pattern, masked_grad)


@_sparse()
def _sparse_addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `sparse.addmm`."""
    return products.addmm(self, mat1, mat2, beta=beta, alpha=alpha)


@_sparse(in_place=True, out=True)
def s_native_addmm(self: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `addmm` for a sparse `mat1`."""
    stored(mat1)
    return self.addmm(mat1, mat2, beta=beta, alpha=alpha)


rule("s_native_addmm_")(Tensor.addmm_)
EXPOSED["s_native_addmm"] = ROWS["s_native_addmm"]


@_sparse(exposed=True)
def native_norm(
    self: Tensor, p: float | None = 2, dim: Axes = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """Return the `p`-norm of all of a sparse tensor's elements."""
    return reduction.norm(self, p, dim, keepdim, dtype)


@_sparse(exposed=True)
def _sparse_sum(self: Tensor, dim: Axes = None, *, dtype: DType | None = None) -> Tensor:
    """Return `sparse.sum`."""
    return reduction.sum(self, dim, dtype)


@_sparse()
def _sparse_sum_backward(grad: Tensor, self: Tensor, dim: Sequence[int]) -> Tensor:
    """Return the gradient of `sparse.sum`."""
    return reduction.sum_gradient(grad, self, dim)


@_sparse()
def _sparse_softmax(self: Tensor, dim: int, half_to_float: Any = False, *, dtype: DType | None = None) -> Tensor:
    """Return `sparse.softmax`. The third argument may also be its dtype."""
    return reduction.softmax(self, dim, dtype=_result_dtype(half_to_float, dtype))


@_sparse()
def _sparse_log_softmax(self: Tensor, dim: int, half_to_float: Any = False, *, dtype: DType | None = None) -> Tensor:
    """Return `sparse.log_softmax`. The third argument may also be its dtype."""
    return reduction.log_softmax(self, dim, dtype=_result_dtype(half_to_float, dtype))


@_sparse(exposed=True)
def _sparse_softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, self: Tensor) -> Tensor:
    """Return the gradient of `sparse.softmax`."""
    return reduction.softmax_gradient(grad_output, output, dim, is_logarithm=False)


@_sparse(exposed=True)
def _sparse_log_softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, self: Tensor) -> Tensor:
    """Return the gradient of `sparse.log_softmax`."""
    return reduction.softmax_gradient(grad_output, output, dim, is_logarithm=True)


@aten()
def embedding_sparse_backward(
    grad: Tensor, indices: Tensor, num_weights: int, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    """Return the gradient of `embedding` by its weight, with an entry for each index."""
    return embedding.embedding_gradient(grad, indices, num_weights, padding_idx, scale_grad_by_freq, sparse=True)


@aten()
def _gather_sparse_backward(self: Tensor, dim: int, index: Tensor, grad: Tensor) -> Tensor:
    """Return the gradient of `gather`, with an entry for each index."""
    return indexing.gather_gradient(grad, self, dim, index, sparse_grad=True)


def _result_dtype(half_to_float: bool | DType | None, dtype: DType | None) -> DType | None:
    if half_to_float is True:
        raise UnsupportedError("half_to_float must be False on a CPU")
    return half_to_float or dtype
