"""Operators that read, write or build the diagonals of matrices."""

from __future__ import annotations

from tenon.core.dtypes import get_default_dtype, int64, promote_types
from tenon.core.errors import ShapeError
from tenon.core.promotion import Operand, result_type
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int, as_shape
from tenon.ops.reduction import sum as total
from tenon.ops.registry import operator
from tenon.ops.writes import fill_
from tenon.prims.creation import Iota, full
from tenon.prims.pointwise import cast, power
from tenon.prims.strided import Diagonal
from tenon.prims.views import Concat, Slice, Spread, reshape


@operator(out=False)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return the view of a diagonal over `dim1` and `dim2`, as the last dimension. A positive `offset` is above."""
    return diagonal_of(input.ndim, offset, dim1, dim2).cut(input)


@operator(out=False)
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return zeros with one more dimension, whose `diagonal(offset, dim1, dim2)` is `input`."""
    line = diagonal_of(input.ndim + 1, offset, dim1, dim2)
    *sizes, length = input._spec.shape
    for axis in sorted((line.rows, line.columns)):
        sizes.insert(axis, length + abs(line.offset))
    return Spread(line, tuple(sizes))(input)


@operator(out=False)
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return the matrix that has the flattened input on one diagonal."""
    return diag_embed(reshape(input, (input.numel(),)), offset)


@operator(method=False, out=False)
def block_diag(*tensors: Tensor) -> Tensor:
    """Return the matrix with `tensors` along its diagonal and zeros elsewhere. A vector is one row."""
    if any(tensor.ndim > 2 for tensor in tensors):
        raise ShapeError(f"each block must have at most 2 dimensions, but they are {[x._spec.shape for x in tensors]}")
    if not tensors:
        return full((1, 0), 0, get_default_dtype())
    shapes = [(1, 1, *tensor._spec.shape)[-2:] for tensor in tensors]
    dtype = result_type(*tensors)
    width, left, bands = sum(columns for _, columns in shapes), 0, []
    for tensor, (rows, columns) in zip(tensors, shapes, strict=True):
        bands.append(Spread(Slice(1, left, columns), (rows, width))(reshape(cast(tensor, dtype), (rows, columns))))
        left += columns
    return Concat(0)(*bands)


@operator(method=False, out=False)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """Return the matrix whose columns are the powers of the vector `x`, from `N - 1` down to 0, or `increasing`."""
    if x.ndim != 1:
        raise ShapeError(f"x must be a vector, but is {x._spec.shape}")
    (count,), dtype = as_shape([x.size(0) if N is None else as_int(N, "N")]), promote_types(x.dtype, int64)
    exponents = Iota(count)() if increasing else count - 1 - Iota(count)()
    return power(reshape(cast(x, dtype), (x.size(0), 1)), cast(exponents, dtype))


@operator(out=False)
def trace(input: Tensor) -> Tensor:
    """Return the sum of a matrix's main diagonal."""
    if input.ndim != 2:
        raise ShapeError(f"input must be a matrix, but is {input._spec.shape}")
    return total(diagonal(input))


@operator(function=False, out=False)
def fill_diagonal_(input: Tensor, fill_value: Operand, wrap: bool = False) -> Tensor:
    """Overwrite the elements whose indices are all equal. With `wrap`, a tall matrix skips a row and starts again."""
    shape = input._spec.shape
    if len(shape) < 2 or (len(shape) > 2 and len(set(shape)) > 1):
        raise ShapeError(f"input {shape} must be a matrix, or have more dimensions that are all of one size")
    line = input
    while line.ndim > 1:
        line = diagonal(line)
    fill_(line, fill_value)
    if wrap and len(shape) == 2:
        period = shape[1] + 1
        blocks, left = shape[0] // period, shape[0] % period
        whole = reshape(Slice(0, 0, blocks * period).cut(input), (blocks, period, shape[1]))
        fill_(diagonal(whole, 0, 1, 2), fill_value)
        fill_(diagonal(Slice(0, blocks * period, left).cut(input)), fill_value)
    return input


def diagonal_of(ndim: int, offset: int, dim1: int, dim2: int) -> Diagonal:
    """Return the view that `diagonal` cuts from a tensor of `ndim` dimensions."""
    rows, columns = resolve_axis(dim1, ndim, "dim1"), resolve_axis(dim2, ndim, "dim2")
    if rows == columns:
        raise ShapeError(f"dim1 {dim1} and dim2 {dim2} must be different dimensions")
    return Diagonal(rows, columns, as_int(offset, "offset"))
