"""The diagonal of a matrix, and the matrix of a vector's powers."""

from __future__ import annotations

from tenon.core.dims import require
from tenon.core.dtypes import HALF_DTYPES
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.diagonals import diagonal
from tenon.ops.registry import operator
from tenon.ops.scans import cumprod
from tenon.prims.arithmetic import where
from tenon.prims.creation import Iota
from tenon.prims.views import reshape


@operator(name="linalg.diagonal", out=False)
def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return `diagonal`, by default over the last two dimensions."""
    return diagonal(A, offset, dim1, dim2)


@operator(name="linalg.vander", out=False)
def linalg_vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """Return the powers 0 to `N - 1` of each element, along a new last dimension. By default the result is square."""
    if x.dtype in HALF_DTYPES:
        raise UnsupportedError(f"not defined for {x.dtype}")
    shape = x._spec.shape or (1,)
    count = shape[-1] if N is None else as_int(N, "N")
    require(count > 1, lambda: f"N must be at least 2, but is {count}", OperationError)
    return cumprod(where(Iota(count)() == 0, 1, reshape(x, (*shape, 1))), -1)
