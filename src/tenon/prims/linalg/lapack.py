"""What the LAPACK primitives share: their checks, their one thread, and the ways through a batch.

SciPy's routines take one matrix at a time, and a call costs more than a small matrix does. So small matrices go to
NumPy's routines, which loop in C, or where it has none, to a kernel, whose reference is vectorised along the batch.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dispatch import Primitive
from tenon.core.errors import DTypeError, ShapeError, TenonError, UnsupportedError
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.prims.matmul import one_blas_thread

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)
_SMALL_SIDE = 32
_SWARM_SIDE = 12
_KERNEL_SIDE = 64
_KERNEL_COUNT = 16  # So many matrices past `_SWARM_SIDE` are work enough for a kernel.


class LinAlgError(TenonError, RuntimeError):
    """A matrix is singular or not positive definite, or an iteration did not converge."""


class Lapack(Primitive):
    """A primitive that calls BLAS or LAPACK, on one thread so that the bits never depend on their number."""

    def compute(self, *inputs: Any, **unused: Any) -> Any:
        """Return the outputs' elements, in any precision and layout. At least one output is not empty."""
        raise NotImplementedError

    def reference(self, *inputs: np.ndarray) -> Any:
        output = self.shape(*(Spec(x.shape, dtypes.from_numpy_dtype(x.dtype)) for x in inputs))
        specs = [output] if isinstance(output, Spec) else output
        if any(spec.numel() for spec in specs):
            with one_blas_thread("scipy.linalg"):
                try:
                    results = self.compute(*inputs)
                except np.linalg.LinAlgError as error:
                    raise LinAlgError(f"the algorithm failed: {error}") from None
            pairs = zip([results] if isinstance(output, Spec) else results, specs, strict=True)
            arrays = [np.asarray(result, spec.dtype._numpy, order="C").reshape(spec.shape) for result, spec in pairs]
        else:
            arrays = [np.empty(spec.shape, spec.dtype._numpy) for spec in specs]
        return arrays[0] if isinstance(output, Spec) else arrays


def check_matrices(x: Spec | Tensor, argument: str = "the input", is_square: bool = False) -> None:
    """Raise unless `x` is a matrix or a batch of them."""
    if x.ndim < 2 or (is_square and x.shape[-1] != x.shape[-2]):
        kind = "a square matrix" if is_square else "a matrix"
        raise ShapeError(f"{argument} must be {kind} or a batch of them, but is {tuple(x.shape)}")


def check_operand(x: Spec | Tensor, argument: str = "the input", is_square: bool = False) -> None:
    """Raise unless `x` holds matrices of a dtype that LAPACK has."""
    check_matrices(x, argument, is_square)
    if x.dtype not in _DTYPES:
        raise UnsupportedError(f"{argument} must be float32, float64 or complex, but is {x.dtype}")


def solution_of(a: Spec | Tensor, b: Spec | Tensor, is_square: bool = True) -> Spec:
    """Return what `x` is in `a @ x = b`, and raise if the two do not fit."""
    check_operand(a, "the matrix", is_square)
    check_matrices(b, "the right-hand side")
    if a.dtype is not b.dtype:
        raise DTypeError(f"the matrix is {a.dtype}, but the right-hand side is {b.dtype}")
    if a.shape[-2] != b.shape[-2]:
        raise ShapeError(
            f"the matrix {tuple(a.shape)} has {a.shape[-2]} equations, but the right-hand side has {b.shape[-2]}"
        )
    return Spec((*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-1], b.shape[-1]), a.dtype)


def status_of(a: Spec) -> Spec:
    """Return the spec of LAPACK's `info`: for each matrix 0, or the step at which it failed."""
    return Spec(a.shape[:-2], dtypes.int32)


def raise_first(info: np.ndarray, cause: str, error: type[TenonError] = LinAlgError) -> None:
    """Raise for the first matrix whose `info` is not 0. `cause` may use `{step}`."""
    if info.any():
        position = int(np.flatnonzero(info)[0])
        raise error(cause.format(step=info.flat[position]) + (f" (batch element {position})" if info.ndim else ""))


@functools.cache
def routine(name: str, dtype: np.dtype[Any]) -> Any:
    """Return SciPy's wrapper of a LAPACK routine, or of BLAS's `trsm`."""
    import scipy.linalg

    return (scipy.linalg.get_blas_funcs if name == "trsm" else scipy.linalg.get_lapack_funcs)(name, dtype=dtype)


def each(function: Callable[..., Any], batch: Shape, *arrays: np.ndarray) -> list[np.ndarray]:
    """Call `function` at each position of `batch`, which all `arrays` start with, and stack each of its results."""
    if not batch:
        return [np.asarray(result) for result in function(*arrays)]
    results = [function(*[array[position] for array in arrays]) for position in np.ndindex(batch)]
    return [np.array(parts).reshape(*batch, *np.shape(parts[0])) for parts in zip(*results, strict=True)]


def spread(matrices: np.ndarray, batch: Shape) -> np.ndarray:
    """Return a view of `matrices` broadcast to `batch`."""
    return matrices if matrices.shape[:-2] == batch else np.broadcast_to(matrices, (*batch, *matrices.shape[-2:]))


def is_small(a: np.ndarray) -> bool:
    """Return whether NumPy's routines suit `a`. They work in double precision, which is slower on a large matrix."""
    return max(a.shape[-2:]) <= _SMALL_SIDE or not a.size


def is_swarm(batch: Shape, side: int, dtype: np.dtype[Any]) -> bool:
    """Return whether the matrices are so small and so many that one pass through them all beats a call for each."""
    if side <= _SWARM_SIDE:
        return math.prod(batch) > 4 * side
    return side <= _KERNEL_SIDE and math.prod(batch) >= _KERNEL_COUNT and dtype.kind == "f"


def stacked(matrices: np.ndarray) -> np.ndarray:
    """Return `(count, rows, columns)`."""
    return matrices.reshape(-1, *matrices.shape[-2:])


def batch_last(matrices: np.ndarray) -> np.ndarray:
    """Return a copy `(rows, columns, count)`, in which one element of all the matrices is a run of memory."""
    return matrices.transpose(1, 2, 0).copy()


def batch_first(elements: np.ndarray) -> np.ndarray:
    """Undo `batch_last`."""
    return elements.transpose(2, 0, 1).copy()
