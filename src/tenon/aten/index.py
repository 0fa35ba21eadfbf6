"""ATen's operators that read or write at positions held in a tensor."""

from __future__ import annotations

import inspect
from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core.tensor import Tensor
from tenon.ops import diagonals, indexing, subscripts
from tenon.ops.conversion import clone
from tenon.prims.scatter import decompressed
from tenon.prims.views import reshape

same("fill_diagonal_", "gather", "index_add", "index_copy", "index_fill", "index_put", "index_reduce", "index_select")
same("masked_fill", "masked_scatter", "masked_select", "nonzero", "put", "scatter", "scatter_add", "scatter_reduce")
same("take")
aten(name="_index_copy", in_place=True)(inspect.unwrap(indexing.index_copy))


@aten()
def index(self: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    """Return `self[indices]`, where None stands for a whole dimension."""
    return subscripts.picked(self, indices)


@aten()
def _index_put_impl(
    self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, unsafe: bool = False
) -> Tensor:
    """Return `index_put`. The indices are checked even if `unsafe` says that they need not be."""
    return subscripts.index_put(self, indices, values, accumulate)


@aten()
def _index_put_impl_(
    self: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, unsafe: bool = False
) -> Tensor:
    """Apply `_index_put_impl` in place, and return the tensor."""
    return self.index_put_(indices, values, accumulate)


@aten()
def fill_diagonal(self: Tensor, fill_value: float, wrap: bool = False) -> Tensor:
    """Return what `fill_diagonal_` would make of a copy of `self`."""
    return diagonals.fill_diagonal_(clone(self), fill_value, wrap)


@aten()
def gather_backward(grad: Tensor, self: Tensor, dim: int, index: Tensor, sparse_grad: bool) -> Tensor:
    """Return the gradient of `gather` for `self`."""
    return indexing.gather_gradient(grad, self, dim, index, sparse_grad)


@aten()
def masked_select_backward(grad: Tensor, input: Tensor, mask: Tensor) -> Tensor:
    """Return the gradient of `masked_select` for `input`, in the shape that it and `mask` broadcast to."""
    return decompressed(reshape(grad, (grad.numel(),)), indexing.under_mask(input, mask)[1])
