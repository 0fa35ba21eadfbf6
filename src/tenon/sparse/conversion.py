"""Changes of layout and of dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import Place, as_dtype, as_int
from tenon.ops.edits import Edit
from tenon.ops.layouts import Layout, preserve_format, sparse_coo, sparse_csc, sparse_csr
from tenon.ops.registry import OPERATORS, operator
from tenon.prims.creation import copy, zeros_like
from tenon.prims.indexing import Put
from tenon.prims.pointwise import cast, real
from tenon.prims.views import reshape
from tenon.sparse.creation import ascends
from tenon.sparse.entries import assemble, coalesced, linked, relayed, sample, taken
from tenon.sparse.pattern import COMPRESSED, Pattern
from tenon.sparse.stored import accepting, holding, is_sparse, rule, rule_for_each, stored

accepting("to_sparse", "to_sparse_coo", "to_sparse_csr", "to_sparse_csc", "coalesce", "sparse_mask", "to_dense")


@operator(function=False, out=False)
def to_sparse(
    input: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: Layout | None = None,
    blocksize: None = None,
    dense_dim: int | None = None,
) -> Tensor:
    """Return this tensor in a sparse `layout`, by default COO, with an entry for each nonzero element.

    With `sparse_dim` or `dense_dim`, the last dimensions stay dense, and an entry is a block that is not all zero.
    """
    if blocksize is not None or layout not in (None, sparse_coo, *COMPRESSED):
        raise UnsupportedError("the layout must be tenon.sparse_coo, sparse_csr or sparse_csc, with no blocksize")
    layout = layout or sparse_coo
    if dense_dim is not None:
        sparse_dim = input.ndim - as_int(dense_dim, "dense_dim")
    if is_sparse(input):
        if sparse_dim not in (None, rank := input.sparse_dim()):
            raise UnsupportedError(f"a tensor with {rank} sparse dimensions cannot be given {sparse_dim}")
        return in_layout(input, layout)
    rank = input.ndim if sparse_dim is None else as_int(sparse_dim, "sparse_dim")
    if not min(input.ndim, 1) <= rank <= input.ndim:
        raise ShapeError(f"a tensor {input._spec.shape} cannot have {rank} sparse dimensions")
    is_filled = (input._array("to_sparse()") != 0).any(tuple(range(rank, input.ndim)))
    indices = np.array(is_filled.nonzero()) if rank else np.empty((0, int(is_filled)), np.int64)
    pattern = Pattern(input._spec.shape[:rank], indices, is_coalesced=True)
    with no_grad():
        result = in_layout(holding(pattern, sample(input, pattern)), layout)
    return relayed(result, "ToSparse", input, Tensor.to_dense)


@operator(function=False, out=False)
def to_sparse_coo(input: Tensor) -> Tensor:
    """Return `to_sparse()`."""
    return to_sparse(input)


@operator(function=False, out=False)
def to_sparse_csr(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """Return this matrix in compressed rows."""
    return to_sparse(input, layout=sparse_csr, dense_dim=dense_dim)


@operator(function=False, out=False)
def to_sparse_csc(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """Return this matrix in compressed columns."""
    return to_sparse(input, layout=sparse_csc, dense_dim=dense_dim)


@operator(function=False, out=False)
def coalesce(input: Tensor) -> Tensor:
    """Return this sparse tensor with its entries in order, and those in one place summed: itself, if it is so."""
    return coalesced(input)


@operator(function=False, out=False)
def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """Return a sparse tensor with the indices of the sparse `mask`, and this tensor's values there."""
    pattern = stored(mask).pattern
    if input._spec.shape != mask._spec.shape:
        raise ShapeError(f"the mask is {mask._spec.shape}, but the tensor is {input._spec.shape}")
    values = sample(input, pattern)
    return assemble(pattern, copy(values) if is_sparse(input) else values)


def in_layout(x: Tensor, layout: Layout) -> Tensor:
    """Return the sparse tensor `x` in a sparse `layout`: itself if it has that one, and otherwise a copy."""
    pattern, before = stored(x).pattern, x.layout
    if layout is before:
        return x
    if layout is sparse_coo:
        order, values = None, stored(x).values
        pattern = Pattern(pattern.sizes, pattern.coordinates, pattern.is_coalesced and ascends(pattern.positions))
    elif len(pattern.sizes) != 2:
        raise ShapeError(f"{layout} needs 2 sparse dimensions, but this tensor has {len(pattern.sizes)}")
    else:
        distinct = stored(coalesced(x.detach()))
        (pattern, order), values = distinct.pattern.compressed(COMPRESSED.index(layout)), distinct.values
        if before is sparse_coo:  # Whose indices are int64, however they are kept.
            pattern = pattern.widened()
    result = holding(pattern, copy(values) if order is None else taken(values, order))
    return relayed(result, "ToSparse", x, lambda grad: in_layout(grad, before) if is_sparse(grad) else grad)


@operator(function=False, out=False)
def to_dense(input: Tensor, dtype: DType | None = None, *, masked_grad: bool | None = None) -> Tensor:
    """Return this tensor if it is dense, and otherwise a dense copy.

    The gradient of a sparse tensor is kept at its entries, or with `masked_grad` False everywhere.
    """
    if not is_sparse(input):
        return cast(input, as_dtype(dtype, input.dtype))
    if dtype is not None:
        raise UnsupportedError("dtype cannot be given for a sparse tensor; convert it with to()")
    pattern, values = stored(input).pattern, stored(input).values
    result = adding(zeros_like(input), pattern, values).commit()
    return linked(result, "ToDense", [input], lambda grad, _: [dense_gradient(grad, pattern, masked_grad)])


def dense_gradient(grad: Tensor, pattern: Pattern, is_masked: bool | None) -> Tensor:
    """Return the gradient of `to_dense` for a tensor of `pattern`."""
    if is_masked is False:
        return to_sparse(grad, len(pattern.sizes), layout=pattern.layout)
    return assemble(pattern.coalesced, sample(grad, pattern.coalesced))


def adding(x: Tensor, pattern: Pattern, values: Tensor) -> Edit:
    """Return the change that adds entries to the dense `x`."""
    view = x if pattern.sizes else reshape(x, (1, *x._spec.shape))
    put = Put(0, accumulate=True, span=len(pattern.sizes) or 1)
    return Edit(x, put, view, from_array(pattern.positions), values)


def converted(x: Tensor, dtype: DType) -> Tensor:
    """Return a tensor of any layout in `dtype`: itself, if it has that."""
    if x.dtype is dtype:
        return x
    if not is_sparse(x):
        return cast(x, dtype)
    before = x.dtype
    # Entries in one place could round to something other than their sum does.
    data = stored(x if dtype._kind >= Kind.FLOAT and before._kind is not Kind.BOOL else coalesced(x))
    values = real(data.values) if before.is_complex and dtype.is_floating_point else data.values
    return relayed(holding(data.pattern, cast(values, dtype)), "ToCopy", x, lambda grad: converted(grad, before))


@rule("clone")
def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """Return a copy. It shares the pattern, which never changes."""
    if memory_format not in (None, preserve_format):
        raise OperationError(f"a sparse tensor cannot be laid out in {memory_format}")
    return relayed(holding(stored(input).pattern, copy(stored(input).values)), "Clone", input)


def _like_values(name: str, input: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Apply a conversion such as `to` or `float`, whose effect an empty dense tensor shows."""
    args = tuple(_probe(each) if is_sparse(each) else each for each in args)
    kwargs = {key: _probe(each) if is_sparse(each) else each for key, each in kwargs.items()}
    if not is_sparse(input):
        return OPERATORS[name].function(input, *args, **kwargs)
    outcome = OPERATORS[name].function(probe := _probe(input), *args, **kwargs)
    if isinstance(outcome, str):
        return outcome.replace(".", ".sparse.")
    if outcome.device != input.device:
        raise UnsupportedError(f"a sparse tensor cannot move to {str(outcome.device)!r}")
    return clone(input) if outcome is not probe and outcome.dtype is input.dtype else converted(input, outcome.dtype)


@rule("tensor")
def _tensor(data: Tensor, *, dtype: DType | None = None, device: Place = None, requires_grad: bool = False) -> Tensor:
    return data.detach().to(dtype=dtype, device=device, copy=True).requires_grad_(requires_grad)


def _probe(x: Tensor) -> Tensor:
    stored(x)
    return from_array(np.empty(0, x.dtype._numpy))


_CASTS = "bool byte char short int long half bfloat16 float double cfloat cdouble"
rule_for_each(f"to type type_as cpu as_tensor {_CASTS}".split(), _like_values)
