"""Products of vectors and matrices."""

from __future__ import annotations

import functools

from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.promotion import LateFloat, Number, kind_of
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element, owned
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where
from tenon.prims.biased import Biased
from tenon.prims.matmul import MatMul
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.views import Expand, permute, reshape

_multiply = MatMul()
_KINDS = {1: "a vector", 2: "a matrix", 3: "a batch of matrices"}


@operator(out="exact")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return `input @ other`. Leading dimensions broadcast; a vector is a row on the left and a column on the right."""
    left, right = input._spec.shape, other._spec.shape
    if len(left) > 1 and len(right) > 1:
        return _multiply(input, other)
    if not (left and right):
        raise ShapeError(f"cannot multiply {left} by {right}: use * for a 0-dim tensor")
    depth = right[0] if len(right) == 1 else right[-2]
    if left[-1] != depth:
        raise ShapeError(f"cannot multiply {left} by {right}: the sizes to sum over are {left[-1]} and {depth}")
    rows = input if len(left) > 1 else reshape(input, (1, depth))
    product = _multiply(rows, other if len(right) > 1 else reshape(other, (depth, 1)))
    return owned(reshape(product, (*product._spec.shape[:-2], *left[-2:-1], *right[1:][-1:])))


@operator(name="linalg.matmul", out="exact")
def linalg_matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return `matmul`."""
    return matmul(input, other)


@operator(out="exact")
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    check_ranks(input=(input, 2), mat2=(mat2, 2))
    return _multiply(input, mat2)


@operator(out="exact")
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two equally long batches of matrices."""
    check_ranks(input=(input, 3), mat2=(mat2, 3))
    if input._spec.shape[0] != mat2._spec.shape[0]:
        raise ShapeError(f"the batches {input._spec.shape} and {mat2._spec.shape} must be equally long")
    return _multiply(input, mat2)


@operator(out="exact")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    check_ranks(input=(input, 2), vec=(vec, 1))
    return matmul(input, vec)


@operator(out="exact")
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Return the sum of the products of two vectors' elements."""
    check_ranks(input=(input, 1), tensor=(tensor, 1))
    return matmul(input, tensor)


@operator(out="exact")
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return `dot` of the conjugate of `input` with `other`."""
    check_ranks(input=(input, 1), other=(other, 1))
    return matmul(conjugate(input), other)


@operator(aliases=["ger"])
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of every element of one vector times every element of another."""
    check_ranks(input=(input, 1), vec2=(vec2, 1))
    return reshape(input, (input.size(0), 1)) * vec2


@operator(in_place=True, out="exact")
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat1 @ mat2)`. With `beta` 0, even a NaN in `input` is left out."""
    check_ranks(mat1=(mat1, 2), mat2=(mat2, 2))
    if input.dtype in dtypes.HALF_DTYPES and not isinstance(alpha, LateFloat) and alpha == beta == 1:
        return Biased(_multiply)(mat1, mat2, input)
    return blend(input, _multiply(mat1, mat2), beta, alpha)


@operator(in_place=True, out="exact")
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`. With `beta` 0, even a NaN in `input` is left out."""
    check_ranks(batch1=(batch1, 3), batch2=(batch2, 3))
    return blend(input, bmm(batch1, batch2), beta, alpha)


@operator(in_place=True, out="exact")
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`. With `beta` 0, even a NaN in `input` is left out."""
    check_ranks(batch1=(batch1, 3), batch2=(batch2, 3))
    (count, height, depth), width = batch1._spec.shape, batch2._spec.shape[2]
    if batch2._spec.shape[:2] != (count, depth):
        raise ShapeError(f"cannot multiply the batches {batch1._spec.shape} and {batch2._spec.shape}")
    side_by_side = reshape(permute(batch1, (1, 0, 2)), (height, count * depth))  # So one product also sums the batch.
    return blend(input, _multiply(side_by_side, reshape(batch2, (count * depth, width))), beta, alpha)


@operator(in_place=True, out="exact")
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * (mat @ vec)`. With `beta` 0, even a NaN in `input` is left out."""
    check_ranks(mat=(mat, 2), vec=(vec, 1))
    return blend(input, matmul(mat, vec), beta, alpha)


@operator(in_place=True)
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * outer(vec1, vec2)`, in their common dtype. With `beta` 0, `input` is left out."""
    check_ranks(vec1=(vec1, 1), vec2=(vec2, 1))
    dtype = functools.reduce(dtypes.promote_types, (input.dtype, vec1.dtype, vec2.dtype))
    for argument, scale in {"beta": beta, "alpha": alpha}.items():
        kind = kind_of(scale)
        if (kind is Kind.BOOL and dtype._kind is not kind) or (kind is Kind.FLOAT and dtype._kind < kind):
            raise DTypeError(f"{argument} {scale} cannot scale a result of {dtype}")
    return blend(cast(input, dtype), outer(cast(vec1, dtype), cast(vec2, dtype)), beta, alpha)


def blend(x: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    """Return `beta * x + alpha * product`. With `beta` 0, `x` is left out."""
    if x.dtype is not product.dtype:
        raise DTypeError(f"input is {x.dtype}, but the product is {product.dtype}")
    Expand(product._spec.shape).shape(x._spec)
    if isinstance(alpha, LateFloat) or alpha != 1:
        product = product * as_element(alpha, x.dtype, "alpha")
    if beta == 0:
        return where(cast(True, dtypes.bool_), product, x) if x.requires_grad else product  # Its gradient is zeros.
    return product + (x if beta == 1 else x * as_element(beta, x.dtype, "beta"))


def check_ranks(**operands: tuple[Tensor, int]) -> None:
    """Raise unless each named operand has the number of dimensions that comes with it."""
    for argument, (operand, ndim) in operands.items():
        if len(operand._spec.shape) != ndim:
            raise ShapeError(f"{argument} must be {_KINDS[ndim]}, but is {operand._spec.shape}; matmul takes any rank")
