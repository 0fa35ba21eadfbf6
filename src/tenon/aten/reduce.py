"""Reductions, scans, sorting and searching."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core import dtypes
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.ops import distinct, indexing, ordering, reduction
from tenon.prims.creation import full, zeros_like

same("all", "amax", "amin", "any", "argmax", "argmin", "argsort", "bincount", "bucketize", "count_nonzero")
same("cumprod", "cumsum", "diff", "histc", "isin", "logcumsumexp", "logsumexp", "mean", "nanmean", "nansum", "prod")
same("nanquantile", "norm_except_dim", "quantile", "renorm", "searchsorted", "sum", "sum_to_size")
same("std", "std_mean", "var", "var_mean")
same("cummax", "cummin", "kthvalue", "median", "mode", "nanmedian", "sort", "topk", out=["values", "indices"])
same("max", out=["max", "max_values"])
same("min", out=["min", "min_indices"])


@aten(out=True, exact=True)
def norm(
    self: Tensor, p: float | None = 2, dim: Sequence[int] = (), keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Return the `p`-norm of the elements along `dim`, taken as one vector."""
    if isinstance(p, str):
        raise ArgumentTypeError(f"p must be a number, but is {p!r}")
    return reduction.norm(self, p, dim, keepdim, dtype)


@aten(exposed=True)
def _aminmax(self: Tensor, dim: int | None = None, keepdim: bool = False) -> tuple[Tensor, ...]:
    """Return the smallest and the largest element."""
    return tuple(reduction.aminmax(self, dim=dim, keepdim=keepdim))


@aten()
def max_values(self: Tensor, dim: Sequence[int] | int, keepdim: bool = False) -> Tensor:
    """Return `amax`, under its old name."""
    return reduction.amax(self, dim, keepdim)


@aten()
def min_values(self: Tensor, dim: Sequence[int] | int, keepdim: bool = False) -> Tensor:
    """Return `amin`, under its old name."""
    return reduction.amin(self, dim, keepdim)


@aten(out=["values", "indices"], exact=True)
def _mode(self: Tensor, dim: int = -1, keepdim: bool = False) -> ordering.ValuesAndIndices:
    """Return `mode`."""
    return self.mode(dim, keepdim)


@aten()
def cummaxmin_backward(grad: Tensor, input: Tensor, indices: Tensor, dim: int) -> Tensor:
    """Return the gradient of `cummax` or `cummin`: each output's goes to the element that `indices` names."""
    return indexing.scatter_add(zeros_like(input), dim, indices, grad)


@aten(exposed=True)
def _unique(self: Tensor, sorted: bool = True, return_inverse: bool = False) -> tuple[Tensor, ...]:
    """Return the distinct elements, and where each element went, which is empty unless it is asked for."""
    return _unique2(self, sorted, return_inverse)[:2]


@aten(exposed=True)
def _unique2(
    self: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Tensor, ...]:
    """Return `_unique`'s results and the counts, which are empty unless they are asked for."""
    return _padded(distinct.unique(self, sorted, return_inverse, return_counts), return_inverse, return_counts)


@aten()
def unique_consecutive(
    self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> tuple[Tensor, ...]:
    """Return `_unique2`'s results for runs of equal neighbours. Along `dim` all three are filled."""
    if dim is not None and (self.ndim, dim) != (1, 0):
        return unique_dim_consecutive(self, dim)
    return _padded(distinct.unique_consecutive(self, return_inverse, return_counts), return_inverse, return_counts)


@aten()
def unique_dim(
    self: Tensor, dim: int, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Tensor, ...]:
    """Return the distinct slices along `dim`, where each went, and their counts: all three always, as ATen does."""
    return distinct.unique(self, sorted, True, True, dim)


@aten()
def unique_dim_consecutive(
    self: Tensor, dim: int, return_inverse: bool = False, return_counts: bool = False
) -> tuple[Tensor, ...]:
    """Return `unique_dim`'s results for runs of equal neighbours."""
    return distinct.unique_consecutive(self, True, True, dim)


def _padded(found: Tensor | tuple[Tensor, ...], *wanted: bool) -> tuple[Tensor, ...]:
    results = iter(found if isinstance(found, tuple) else [found])
    return tuple(next(results) if is_wanted else full((0,), 0, dtypes.int64) for is_wanted in (True, *wanted))
