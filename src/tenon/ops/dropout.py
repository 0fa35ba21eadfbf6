"""Dropout, of elements or of whole channels."""

from __future__ import annotations

from tenon.autograd.mutation import update
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.random import draw_bits
from tenon.ops.registry import functional
from tenon.prims.dropout import Drop


@functional()
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    Unless `training`, or if `p` is 0, the result is `input` itself.
    """
    return _drop(input, input._spec.shape, p, training, inplace)


@functional()
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Do `dropout` with one draw for each channel of each sample of `(batch, channels, ...)`."""
    shape = input._spec.shape
    if len(shape) < 2:
        raise ShapeError(f"input must be (batch, channels, ...), but is {shape}")
    return _drop(input, (*shape[:2], *[1] * (len(shape) - 2)), p, training, inplace)


def _drop(input: Tensor, draws: Shape, p: float, training: bool, inplace: bool) -> Tensor:
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must be between 0 and 1, but got {p}")
    if not training or p == 0:
        return input
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")

    def compute() -> Tensor:
        return input * 0 if p == 1 else Drop(float(p))(input, draw_bits(draws))

    return update(input, compute) if inplace else compute()
