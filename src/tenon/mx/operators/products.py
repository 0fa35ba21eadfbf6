"""Products of matrices."""

from __future__ import annotations

import functools
from typing import Literal

from tenon.core.dims import require
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.registry import mxnet_operator, registered
from tenon.prims.views import transposed

_Storage = Literal["csr", "default", "row_sparse"] | None


def oriented(matrices: Tensor, transpose: bool) -> Tensor:
    """Return a batch of matrices, each transposed if `transpose`."""
    if matrices.ndim < 2:
        raise MXNetError(f"expected matrices, but got an array {tuple(matrices.shape)}")
    return transposed(matrices) if transpose else matrices


def scaled(x: Tensor, factor: float) -> Tensor:
    """Return `factor * x`, at no cost if that is `x`."""
    return x if factor == 1 else x * factor


def product(a: Tensor, b: Tensor) -> Tensor:
    """Return the products of two equal batches of matrices."""
    return ops.matmul(a, expect_shape("the second factor", b, (*a.shape[:-2], a.shape[-1], b.shape[-1])))


@mxnet_operator("dot")
def dot(
    lhs: Tensor, rhs: Tensor, *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: _Storage = None
) -> Tensor:
    """Sum the products along the last axis of `lhs` and the first of `rhs`. A transpose takes the other end."""
    left, right = ops.movedim(lhs, 0, -1) if transpose_a else lhs, ops.movedim(rhs, -1, 0) if transpose_b else rhs
    ends = left.shape[-1], right.shape[0]
    require(ends[0] == ends[1], lambda: f"lhs {tuple(lhs.shape)} and rhs {tuple(rhs.shape)} meet with sizes {ends}")
    result = ops.matmul(left, right) if right.ndim <= 2 else ops.tensordot(left, right, 1)
    return _stored_as(result, forward_stype)


def _stored_as(result: Tensor, stype: str | None) -> Tensor:
    return result if stype is None else registered("cast_storage").body(result, stype=stype)


@mxnet_operator("batch_dot")
def batch_dot(
    lhs: Tensor, rhs: Tensor, *, transpose_a: bool = False, transpose_b: bool = False, forward_stype: _Storage = None
) -> Tensor:
    """Multiply the matrices in the last two axes."""
    if lhs.ndim < 3:
        raise MXNetError(f"lhs must be a batch of matrices, but is {tuple(lhs.shape)}")
    return _stored_as(product(oriented(lhs, transpose_a), oriented(rhs, transpose_b)), forward_stype)


@mxnet_operator("_linalg_gemm2", "linalg_gemm2")
def gemm2(
    A: Tensor, B: Tensor, *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1, axis: int = -2
) -> Tensor:
    """Return `alpha * A @ B` for the matrices whose rows run along `axis`, and whose columns along the last."""
    if resolve_axis(axis, A.ndim, "axis") == A.ndim - 1:
        raise MXNetError(f"axis cannot be the last of A {tuple(A.shape)}")
    a, b = oriented(ops.movedim(A, axis, -2), transpose_a), oriented(ops.movedim(B, axis, -2), transpose_b)
    return ops.movedim(scaled(product(a, b), alpha), -2, axis)


@mxnet_operator("_linalg_gemm", "linalg_gemm")
def gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
) -> Tensor:
    """Return `gemm2` plus `beta * C`."""
    result = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    C = expect_shape("C", C, result.shape)
    return ops.add(result, C, alpha=beta) if beta else result


@mxnet_operator("_linalg_syrk", "linalg_syrk")
def syrk(A: Tensor, *, transpose: bool = False, alpha: float = 1) -> Tensor:
    """Return `alpha * A @ A.T`, or with `transpose`, `alpha * A.T @ A`."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@mxnet_operator("khatri_rao")
def khatri_rao(*args: Tensor) -> Tensor:
    """Return the Kronecker product of each column of the matrices."""

    def combine(a: Tensor, b: Tensor) -> Tensor:
        return ops.flatten(ops.unsqueeze(a, 1) * b, 0, 1)

    columns = args[0].shape[-1]
    return functools.reduce(combine, (expect_shape(f"arg{n}", x, (x.shape[0], columns)) for n, x in enumerate(args)))
