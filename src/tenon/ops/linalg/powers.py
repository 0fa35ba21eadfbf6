"""Powers and exponentials of square matrices, and products of many matrices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.dims import Dim, known
from tenon.core.errors import ArgumentTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, owned
from tenon.ops.linalg.solvers import inv
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import copy
from tenon.prims.linalg.exponential import MatrixExp
from tenon.prims.linalg.lapack import check_matrices
from tenon.prims.linalg.matrices import as_column, as_row, identity, product
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


@operator(name="linalg.matrix_power", out="exact")
def linalg_matrix_power(input: Tensor, n: int) -> Tensor:
    """Return the product of `n` copies of a square matrix, or for negative `n` of its inverse."""
    check_matrices(input, is_square=True)
    n = as_int(n, "n")
    if n == 0:  # Its gradient is zeros.
        return where(cast(True, dtypes.bool_), identity(input.shape[-2], input.shape[-1], input.dtype), input)
    result = base = inv(input) if n < 0 else input
    for bit in f"{abs(n):b}"[1:]:
        result = product(result, result, base) if bit == "1" else product(result, result)
    return copy(result) if result is input else result


@operator(out="exact")
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Return `linalg.matrix_power`."""
    return linalg_matrix_power(input, n)


@operator(name="linalg.matrix_exp", out=False)
def linalg_matrix_exp(input: Tensor) -> Tensor:
    """Return the sum of `matrix_power(input, k) / k!` over all `k`."""
    return cast(MatrixExp()(widen(input)), input.dtype)


@operator(out=False)
def matrix_exp(input: Tensor) -> Tensor:
    """Return `linalg.matrix_exp`."""
    return linalg_matrix_exp(input)


@operator(name="linalg.multi_dot", out="exact")
def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Return the product of two or more matrices, in the cheapest order. The first and last may be vectors."""
    _check_chain(tensors, least=2)
    first, *middle, last = tensors
    chain = [as_row(first) if first.ndim == 1 else first, *middle, as_column(last) if last.ndim == 1 else last]
    return owned(reshape(_cheapest_product(chain), (*first.shape[:-1], *last.shape[1:])))


@operator(method=False, out="exact")
def chain_matmul(*matrices: Any) -> Tensor:
    """Return the product of one or more matrices, in the cheapest order."""
    chain = matrices[0] if len(matrices) == 1 and isinstance(matrices[0], tuple | list) else matrices
    _check_chain(chain, least=1)
    result = _cheapest_product(chain)
    return copy(result) if len(chain) == 1 else result


def _check_chain(chain: Sequence[Tensor], least: int) -> None:
    if not isinstance(chain, tuple | list) or not all(isinstance(each, Tensor) for each in chain):
        raise ArgumentTypeError("the factors must be a list of tensors")
    if len(chain) < least:
        raise OperationError(f"a product needs {least} or more factors, but got {len(chain)}")


def _cheapest_product(chain: Sequence[Tensor]) -> Tensor:
    for position, factor in enumerate(chain):
        if factor.ndim != 2:
            raise ShapeError(f"factor {position} must be a matrix, but is {factor._spec.shape}")
    sides = [*(factor.shape[0] for factor in chain), chain[-1].shape[1]]

    @functools.cache
    def plan(start: int, stop: int) -> tuple[Dim, int]:
        """Return the multiplications that this stretch takes, and where its last product divides it."""
        best = 0, start
        for cut in range(start + 1, stop):
            cost = plan(start, cut)[0] + plan(cut, stop)[0] + sides[start] * sides[cut] * sides[stop]
            if cut == start + 1 or known(cost < best[0]):
                best = cost, cut
        return best

    def multiply(start: int, stop: int) -> Tensor:
        cut = plan(start, stop)[1]
        return chain[start] if stop == start + 1 else product(multiply(start, cut), multiply(cut, stop))

    return multiply(0, len(chain))
