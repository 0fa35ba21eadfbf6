"""Ranks, pseudo-inverses and least squares: the operators that must decide which singular values count as zero."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from tenon.core import dtypes
from tenon.core.dims import known, require
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, ShapeError
from tenon.core.limits import finfo
from tenon.core.tensor import Tensor
from tenon.ops import reduction
from tenon.ops.arguments import owned
from tenon.ops.linalg.solvers import are_vectors
from tenon.ops.linalg.spectra import eigvalsh, svdvals
from tenon.ops.registry import operator
from tenon.prims.arithmetic import where
from tenon.prims.creation import full
from tenon.prims.linalg.lapack import check_operand
from tenon.prims.linalg.least_squares import LeastSquares, are_significant, pseudo_inverse, usual_tolerance
from tenon.prims.linalg.matrices import as_column, product, real_part
from tenon.prims.pointwise import cast, conjugate
from tenon.prims.views import reshape

Tolerance: TypeAlias = float | Tensor | None

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


class Fit(NamedTuple):
    """A least-squares solution, its squared misfits, and the matrix's rank and singular values."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


@operator(name="linalg.matrix_rank")
def matrix_rank(
    input: Tensor, tol: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """Return how many singular values exceed both `atol` and `rtol` times the largest. `tol` is `atol`'s older name.

    Unless `atol` is positive, `rtol` defaults to the dtype's epsilon times the longer side.
    """
    if tol is not None:
        _check_alone("tol", atol, rtol)
        atol, rtol = tol, 0.0
    tolerances = _tolerances(input, atol, rtol)
    values = (eigvalsh if hermitian else svdvals)(input.detach())
    return reduction.sum(are_significant(values, *tolerances), -1)


@operator(name="linalg.pinv")
def pinv(
    input: Tensor, rcond: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """Return the pseudo-inverse, from the singular values that `matrix_rank` counts. `rcond` is `rtol`'s older name."""
    if rcond is not None:
        _check_alone("rcond", atol, rtol)
        rtol = rcond
    return pseudo_inverse(input, *_tolerances(input, atol, rtol), hermitian)


@operator(out=False)
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """Return `linalg.pinv`, with a default tolerance that is the same for every dtype."""
    return pinv(input, rcond)


@operator(name="linalg.lstsq")
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Fit:
    """Return the shortest `x` that minimises `norm(input @ x - b)`, and what the LAPACK `driver` learns on the way.

    "gelsy", the default, gives the rank. "gels" needs full rank, and gives the residuals of a tall matrix. "gelsd" and
    "gelss" give the rank and singular values, and residuals if every matrix is tall and of full rank, which makes the
    result's shape depend on values. What is not given is empty.
    """
    check_operand(input)
    method = "gelsy" if driver is None else str(driver).lower()
    if method not in _DRIVERS:
        raise OperationError(f"driver must be one of {_DRIVERS}, but is {driver!r}")
    if input.ndim - b.ndim not in (0, 1):
        raise ShapeError(f"b {b._spec.shape} must have as many dimensions as input {input._spec.shape}, or one fewer")
    (height, width), real, has_vectors = input.shape[-2:], dtypes.real_of(input.dtype), are_vectors(input, b)
    sides = as_column(b) if has_vectors else b
    if rcond is not None and rcond < 0:  # LAPACK reads that as the rounding error of one operation.
        rcond = finfo(real).eps / 2
    rtol = 0.0 if method == "gels" else usual_tolerance(input) if rcond is None else rcond
    x, rank = LeastSquares(method)(input, sides, cast(rtol, real))

    residuals = full((0,), 0, real)
    if method != "gelsy" and not known(height > width):
        require(height <= width, lambda: "only a tall matrix has residuals")
    elif method != "gelsy" and (method == "gels" or reduction.all(rank == width).item()):
        misfit = product(input, x) - sides
        residuals = reduction.sum(real_part(misfit * conjugate(misfit)), -2)
    return Fit(
        owned(reshape(x, x.shape[:-1])) if has_vectors else x,
        residuals,
        full((0,), 0, dtypes.int64) if method == "gels" else rank,
        full((0,), 0, real) if method in ("gels", "gelsy") else svdvals(input.detach()),
    )


def _check_alone(older_name: str, atol: Tolerance, rtol: Tolerance) -> None:
    if atol is not None or rtol is not None:
        raise ArgumentTypeError(f"give either {older_name}, or atol and rtol")


def _tolerances(x: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    check_operand(x)
    if any(isinstance(each, Tensor) and each.dtype.is_complex for each in (atol, rtol)):
        raise DTypeError("a tolerance cannot be complex")
    real = dtypes.real_of(x.dtype)
    absolute = cast(0.0 if atol is None else atol, real).detach()
    return absolute, where(absolute > 0, 0, usual_tolerance(x)) if rtol is None else cast(rtol, real).detach()
