"""The QR decomposition, and products of Householder reflections."""

from __future__ import annotations

from typing import NamedTuple

from tenon.core.dims import require
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.ops.registry import operator
from tenon.prims.linalg.lapack import check_matrices, check_operand
from tenon.prims.linalg.matrices import adjoint, identity, shorter_side
from tenon.prims.linalg.qr import QR, Reflections, reflect

_MODES = ("reduced", "complete", "r")


class QAndR(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class PackedQR(NamedTuple):
    """`R` with the vector of a reflection below each diagonal element, and the scale of each reflection."""

    a: Tensor
    tau: Tensor


@operator(name="linalg.qr", out="exact")
def linalg_qr(A: Tensor, mode: str = "reduced") -> QAndR:
    """Return `Q` and `R` with `Q @ R == A`. In `mode` "complete" `Q` is square, and in "r" it is left empty."""
    if mode not in _MODES:
        raise OperationError(f"mode must be one of {_MODES}, but is {mode!r}")
    q, r = QR(mode)(A)
    return QAndR(q, r)


@operator(out="exact")
def qr(input: Tensor, some: bool = True) -> QAndR:
    """Return `linalg.qr`: reduced if `some`, and otherwise complete."""
    return linalg_qr(input, "reduced" if some else "complete")


@operator()
def geqrf(input: Tensor) -> PackedQR:
    """Return the QR decomposition as LAPACK packs it, for `orgqr` and `ormqr`. It has no gradient."""
    return PackedQR(*Reflections()(input))


@operator(name="linalg.householder_product")
def householder_product(input: Tensor, tau: Tensor) -> Tensor:
    """Return the first columns of the product of the reflections that `geqrf` gave as `input` and `tau`."""
    _check_reflections(input, tau)
    height, width = input.shape[-2:]
    require(height >= width, lambda: f"input {input._spec.shape} must have at least as many rows as columns")
    return reflect(input, tau, identity(height, width, input.dtype))


@operator()
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """Return `linalg.householder_product`."""
    return householder_product(input, input2)


@operator(out="exact")
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Return `Q @ input3`, or unless `left` `input3 @ Q`, for the square `Q` that `geqrf` gave as the first two.

    With `transpose`, `Q.mH` takes the place of `Q`.
    """
    _check_reflections(input, input2)
    check_matrices(input3, "input3")
    if input3.shape[:-2] != input.shape[:-2] or input3.shape[-2 if left else -1] != input.shape[-2]:
        raise ShapeError(f"the reflections {input._spec.shape} cannot multiply input3 {input3._spec.shape}")
    if input2.shape[-1] != shorter_side(input):
        raise ShapeError(f"input2 {input2._spec.shape} must scale every reflection of input {input._spec.shape}")
    if left:
        return reflect(input, input2, input3, transpose)
    return owned(adjoint(reflect(input, input2, adjoint(input3), not transpose)))


def _check_reflections(packed: Tensor, scales: Tensor) -> None:
    check_operand(packed)
    if scales.dtype is not packed.dtype:
        raise DTypeError(f"tau is {scales.dtype}, but input is {packed.dtype}")
    if scales.ndim != packed.ndim - 1 or scales.shape[:-1] != packed.shape[:-2]:
        raise ShapeError(f"tau must hold a vector for each matrix of {packed._spec.shape}, but is {scales._spec.shape}")
    require(
        scales.shape[-1] <= shorter_side(packed),
        lambda: f"tau {scales._spec.shape} has more reflections than input {packed._spec.shape} holds",
    )
