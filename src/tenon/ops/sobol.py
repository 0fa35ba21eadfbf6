"""Sobol's low-discrepancy sequence, as integers of 30 bits. Each dimension has a direction number for each bit."""

from __future__ import annotations

import functools

import numpy as np

from tenon.core import dtypes
from tenon.core.errors import OperationError, ShapeError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.prims.reduction import Total
from tenon.prims.tabulated import Tabulated

BITS = 30
_MOST_DIMENSIONS = 21201


def directions(dimension: int) -> Tensor:
    """Return Joe and Kuo's direction numbers, `(dimension, 30)`."""
    if not 1 <= dimension <= _MOST_DIMENSIONS:
        raise OperationError(f"dimension must lie between 1 and {_MOST_DIMENSIONS}, but is {dimension}")
    return Tabulated(Spec((dimension, BITS), dtypes.int64), _from_scipy, (dimension,))()


def scrambled(numbers: Tensor, matrices: Tensor) -> Tensor:
    """Return the direction `numbers` with their bits multiplied, modulo 2, by lower triangles with unit diagonals."""
    if matrices._spec != ((len(_checked(numbers)), BITS, BITS), dtypes.int64):
        raise ShapeError(f"expected a {BITS} by {BITS} int64 matrix for each dimension, but got {matrices._spec.shape}")
    places = from_array(np.arange(BITS - 1, -1, -1))
    triangles = matrices.tril(-1) + from_array(np.eye(BITS, dtype=np.int64))
    bits = ((numbers[..., None] >> places) & 1) @ triangles.mT
    return Total((2,))((bits & 1) << places)


def advanced(point: Tensor, numbers: Tensor, position: int, count: int) -> Tensor:
    """Return the point `count` steps after `point`, at `position`. Their Gray codes say which numbers differ."""
    if min(position, count) < 0 or position + count >= 1 << BITS:
        raise OperationError(f"the sequence has 2**{BITS} points, so it cannot go {count} steps on from {position}")
    changed = position ^ position >> 1 ^ (end := position + count) ^ end >> 1
    columns = (_checked(numbers)[:, bit] for bit in range(BITS) if changed >> bit & 1)
    return functools.reduce(Tensor.bitwise_xor, columns, point.clone())


def _from_scipy(dimension: int) -> np.ndarray:
    from scipy.stats import qmc

    # SciPy's public way to the last of them would be to draw a billion points.
    return qmc.Sobol(dimension, scramble=False, bits=BITS)._sv


def _checked(numbers: Tensor) -> Tensor:
    if numbers._spec.shape[1:] != (BITS,) or numbers.dtype is not dtypes.int64:
        raise ShapeError(f"the state must be (dimension, {BITS}) int64, not {numbers._spec.shape} of {numbers.dtype}")
    return numbers
