"""Matrix products with a sparse factor. Sparse times dense is a generated kernel, and sparse times sparse SciPy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.codegen.capacity import SMALLEST_CHECKED, check_fits
from tenon.core.dispatch import Gradients
from tenon.core.errors import ArgumentError, DTypeError, ShapeError, UnsupportedError
from tenon.core.promotion import Number
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import owned
from tenon.ops.layouts import sparse_coo, sparse_csr
from tenon.ops.products import blend, check_ranks
from tenon.ops.registry import operator
from tenon.prims.arithmetic import widen
from tenon.prims.base import is_differentiating
from tenon.prims.compressed import CompressedProduct
from tenon.prims.creation import full
from tenon.prims.embedding import RowProducts
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.views import reshape
from tenon.sparse.conversion import converted, in_layout, sparse_mask, to_sparse
from tenon.sparse.elementwise import add
from tenon.sparse.entries import any_entries, assemble, coalesced, entries, is_open, linked, sample, taken
from tenon.sparse.interchange import from_scipy, scipy_rows
from tenon.sparse.pattern import Compressed, Pattern
from tenon.sparse.rearranging import transposed
from tenon.sparse.stored import accepting, holding, is_sparse, rule, stored

accepting("sparse.mm", "sparse.addmm", "sparse.sampled_addmm", "smm", "spmm")


@rule("matmul", "linalg.matmul")
def matmul(input: Tensor, other: Tensor, is_masked: bool = False) -> Tensor:
    """Return `input @ other`. A sparse factor is a matrix, whose gradient is kept to its entries if it `is_masked`."""
    left, right = input._spec.shape, other._spec.shape
    if len(left) == len(right) == 3 and is_sparse(input):
        return _bmm(input, other)
    _check_factors(input, other)
    if is_sparse(input) and is_sparse(other):
        return _sparse_product(input, other)
    if is_sparse(other):
        columns = reshape(input, (math.prod(left[:-1]), left[-1])).t()
        product = _product(transposed(other), columns, is_masked).t().contiguous()
        return owned(reshape(product, (*left[:-1], right[1])))
    if len(right) == 2:
        return _product(input, other, is_masked)
    batch = other.movedim(-2, 0) if len(right) > 1 else other
    product = _product(input, reshape(batch, (left[1], math.prod(batch._spec.shape[1:]))), is_masked)
    product = reshape(product, (left[0], *batch._spec.shape[1:]))
    return owned(product.movedim(0, -2).contiguous() if len(right) > 1 else product)


@rule("mm")
def _mm(input: Tensor, mat2: Tensor, is_masked: bool = False) -> Tensor:
    check_ranks(input=(input, 2), mat2=(mat2, 2))
    return matmul(input, mat2, is_masked)


@rule("mv")
def _mv(input: Tensor, vec: Tensor) -> Tensor:
    check_ranks(input=(input, 2), vec=(vec, 1))
    return matmul(input, vec)


@rule("bmm")
def _bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The batch is one matrix, with a block for each along its diagonal."""
    check_ranks(input=(input, 3), mat2=(mat2, 3))
    if is_sparse(mat2) or input.sparse_dim() != 3:
        raise UnsupportedError("input must be sparse in all three dimensions, and mat2 dense")
    (count, height, depth), width = input._spec.shape, mat2._spec.shape[2]
    if mat2._spec.shape[:2] != (count, depth):
        raise ShapeError(f"cannot multiply the batches {input._spec.shape} and {mat2._spec.shape}")
    pattern, values = any_entries(input)
    batch, rows, columns = pattern.indices
    blocks = Pattern((count * height, count * depth), (batch * height + rows, batch * depth + columns))
    blocks.is_coalesced = pattern.is_coalesced
    product = matmul(assemble(blocks, values), reshape(mat2, (count * depth, width)))
    return owned(reshape(product, (count, height, width)))


@rule("addmm")
def _addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    return _blended(input, _mm(mat1, mat2), beta, alpha)


@rule("addmv")
def _addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    return _blended(input, _mv(mat, vec), beta, alpha)


@rule("linear")
def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = input @ (transposed(weight) if is_sparse(weight) else weight.t())
    return product if bias is None else product + bias


@operator(name="sparse.mm", out=False)
def mm(sparse: Tensor, dense: Tensor, reduce: str = "sum") -> Tensor:
    """Return the product of two matrices. A sparse factor gets a sparse gradient, at its own entries.

    For a sparse matrix times a dense one, `reduce` may take the "mean", "amax" or "amin" of each row's terms.
    """
    if reduce not in ("sum", "mean", "amax", "max", "amin", "min"):
        raise ArgumentError(f"reduce must be 'sum', 'mean', 'amax' or 'amin', but is {reduce!r}")
    if reduce == "sum":
        return _mm(sparse, dense, is_masked=True) if is_sparse(sparse) or is_sparse(dense) else sparse.mm(dense)
    check_ranks(sparse=(sparse, 2), dense=(dense, 2))
    _check_factors(sparse, dense)
    pattern, values = entries(sparse)
    rows, columns = pattern.indices
    if reduce == "mean":
        counts = np.maximum(np.diff(pattern.compressed(0)[0].edges), 1)
        return mm(sparse, dense) / cast(from_array(counts[:, None]), dense.dtype)
    terms = taken(dense, columns) * reshape(values, (pattern.count, 1))
    zeros = full((sparse.size(0), dense.size(1)), 0, dense.dtype)
    return zeros.index_reduce(0, from_array(rows), terms, f"a{reduce[-3:]}", include_self=False)


@operator(name="sparse.addmm", out=False)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * sparse.mm(mat1, mat2)`."""
    return _blended(input, mm(mat1, mat2), beta, alpha)


@operator(name="sparse.sampled_addmm", out=False)
def sampled_addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat1 @ mat2)` at the entries of the sparse `input`, computing no others."""
    check_ranks(input=(input, 2), mat1=(mat1, 2), mat2=(mat2, 2))
    _check_factors(mat1, mat2)
    if input._spec.shape != (shape := (mat1.size(0), mat2.size(1))) or input.dense_dim():
        raise ShapeError(f"input must be a sparse matrix {shape}, but is {input._spec.shape}")
    pattern, values = entries(input)
    return assemble(pattern, blend(values, _sampled_product(pattern, mat1, mat2.t()), beta, alpha))


@operator(method=False, out=False, aliases=["dsmm"])
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return `mm`, under an older name."""
    return input.mm(mat2)


@operator(method=False, aliases=["hsmm"])
@rule("hspmm")
def hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """Return a sparse matrix times a dense one as a hybrid tensor, with an entry for each row that `mat1` fills."""
    return filled_rows_product(mat1, mat2)


@operator(out=False)
def smm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return a sparse matrix times a dense one as a COO matrix, whose rows are full where `input` has entries."""
    pattern, rows = entries(filled_rows_product(input, mat2))
    width = mat2.size(1)
    indices = np.stack([pattern.indices[0].repeat(width), np.tile(np.arange(width), pattern.count)])
    return assemble(Pattern((input.size(0), width), indices, is_coalesced=True), reshape(rows, (rows.numel(),)))


@operator()
@rule("sspaddmm")
def sspaddmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`."""
    stored(input)
    return _blended(input, smm(mat1, mat2), beta, alpha)


def filled_rows_product(x: Tensor, dense: Tensor) -> Tensor:
    """Do `hspmm`, in time that does not depend on the number of empty rows."""
    check_ranks(mat1=(x, 2), mat2=(dense, 2))
    _check_factors(x, dense)
    pattern, values = any_entries(x)
    rows, columns = pattern.coordinates
    filled, order, edges = Pattern(pattern.sizes[:1], (rows,)).merging
    packed = Compressed((filled.count, x.size(1)), 0, edges, columns[order].astype(np.int64), pattern.is_coalesced)
    return assemble(filled, _product(assemble(packed, taken(values, order)), dense, is_masked=True))


def _check_factors(x: Tensor, y: Tensor) -> None:
    left, right = x._spec.shape, y._spec.shape
    for factor in filter(is_sparse, (x, y)):
        if (factor.sparse_dim(), factor.ndim) != (2, 2):
            form = f"{factor._spec.shape} with {factor.sparse_dim()} sparse dimensions"
            raise ShapeError(f"a sparse factor must be a matrix with no dense dimension, but one is {form}")
    if not (left and right) or left[-1] != right[-2:][0]:
        raise ShapeError(f"cannot multiply {left} by {right}: the sizes to sum over differ")
    if x.dtype is not y.dtype:
        raise DTypeError(f"the factors must have one dtype, but are {x.dtype} and {y.dtype}")


def _blended(x: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    if not is_sparse(x):
        return blend(x, product.to_dense(), beta, alpha)
    if not is_sparse(product):
        raise UnsupportedError("input is sparse, but the product is dense; use sspaddmm, or call to_dense()")
    if x.dtype is not product.dtype:
        raise DTypeError(f"input is {x.dtype}, but the product is {product.dtype}")
    return add(x * beta, product, alpha=alpha)


def _product(x: Tensor, dense: Tensor, is_masked: bool) -> Tensor:
    """Return the sparse matrix `x` times a dense one."""
    if is_sparse(dense):
        raise UnsupportedError("the second factor must be dense, but is sparse")
    rows, order = stored(x).pattern.compressed(0)
    scales, table = widen(taken(stored(x).values, order)), widen(dense.detach() if dense.requires_grad else dense)
    result = cast(CompressedProduct()(from_array(rows.edges), from_array(rows.narrow_minor), scales, table), x.dtype)
    is_whole = not is_masked and is_open(x)

    def backward(grad: Tensor, wanted: Sequence[bool], x: Tensor, dense: Tensor) -> Gradients:
        by_x = by_dense = None
        if wanted[0] and is_whole:
            by_x = grad @ conjugate(dense).t()
        elif wanted[0]:
            pattern = stored(x).pattern.coalesced
            by_x = assemble(pattern, _sampled_product(pattern, grad, conjugate(dense)))
        if wanted[1]:
            by_dense = _product(_adjoint(x), grad, is_masked=True)
        return by_x, by_dense

    return linked(result, "SparseMm", [x, dense], backward, saves=True)


def _adjoint(x: Tensor) -> Tensor:
    return transposed(x.conj() if x.dtype.is_complex else x)


def _sampled_product(pattern: Pattern, a: Tensor, b: Tensor) -> Tensor:
    """Return `a @ b.T` at the entries of `pattern`."""
    rows, columns = map(from_array, pattern.indices)
    return cast(RowProducts()(widen(a), rows, widen(b), columns), a.dtype)


def _sparse_product(x: Tensor, y: Tensor) -> Tensor:
    with no_grad():
        left, right = (scipy_rows(each) for each in (x, y))
        if left.nnz * y.size(1) * 16 >= SMALLEST_CHECKED:  # A row has no more entries than it has terms, or columns.
            terms = np.append(0, np.cumsum(np.diff(right.indptr)[left.indices], dtype=np.int64))
            check_fits(int(np.minimum(np.diff(terms[left.indptr]), y.size(1)).sum()) * (8 + left.dtype.itemsize))
        result = coalesced(from_scipy(left @ right))
        if is_differentiating([x, y]):  # SciPy drops a sum that cancels, though it has a gradient.
            pattern = stored(from_scipy(_marks(left) @ _marks(right))).pattern.coalesced
            result = holding(pattern, sample(result, pattern))
        rows = stored(result).pattern.compressed(0)[0].widened()
        result = converted(holding(rows, stored(result).values), x.dtype)
        result = in_layout(result, sparse_coo if x.layout is sparse_coo else sparse_csr)

    def backward(grad: Tensor, wanted: Sequence[bool], x: Tensor, y: Tensor) -> Gradients:
        grad = to_sparse(grad)
        by_x = sparse_mask(matmul(grad, _adjoint(y)), coalesced(x)) if wanted[0] else None
        return by_x, sparse_mask(matmul(_adjoint(x), grad), coalesced(y)) if wanted[1] else None

    return linked(result, "SparseSparseMatmul", [x, y], backward, saves=True)


def _marks(matrix: Any) -> Any:
    return type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape)
