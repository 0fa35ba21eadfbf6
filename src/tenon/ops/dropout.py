"""Dropout, of elements or of whole channels."""

from __future__ import annotations

from tenon.autograd.mutation import update
from tenon.core import dtypes
from tenon.core.errors import ArgumentError, OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.random import draw_bits
from tenon.ops.registry import functional
from tenon.prims.creation import copy, full
from tenon.prims.dropout import AlphaDrop, Drop


class _ProbabilityError(ArgumentError, OperationError):
    """PyTorch raises the first from `nn.functional`, and the second from ATen."""


@functional()
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    Unless `training`, or if `p` is 0, the result is `input` itself.
    """
    return _drop(Drop, input, input.ndim, p, training, inplace)


@functional()
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Do `dropout` with one draw for each channel of `(batch, channels, length)` or `(channels, length)`."""
    if input.ndim not in (2, 3):
        raise ShapeError(f"input must be (batch, channels, length) or (channels, length), but is {input._spec.shape}")
    return _drop(Drop, input, input.ndim - 1, p, training, inplace)


@functional()
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Do `dropout` with one draw for each channel of each sample of `(batch, channels, ...)`."""
    return _drop(Drop, input, 2, p, training, inplace)


@functional()
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Do `dropout` with one draw for each channel of `(batch, channels, depth, height, width)`, or of one sample."""
    return _drop(Drop, input, 2 if input.ndim == 5 else 1, p, training, inplace)


@functional()
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Do the dropout that goes with `selu`: it keeps a mean of 0 and a variance of 1 as they are."""
    return _drop(AlphaDrop, input, input.ndim, p, training, inplace)


@functional()
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Do `alpha_dropout` with one draw for each channel of each sample of `(batch, channels, ...)`."""
    return _drop(AlphaDrop, input, 2, p, training, inplace)


def dropout_with_mask(input: Tensor, p: float, training: bool) -> tuple[Tensor, Tensor]:
    """Return `dropout` of `input` in a new tensor, and where it kept an element."""
    shape = input._spec.shape
    if not _is_active(input, p, training):
        return copy(input), full(shape, True, dtypes.bool_)
    if p == 1:
        return input * 0, full(shape, False, dtypes.bool_)
    drop, bits = Drop(float(p)), draw_bits(shape)
    return drop(input, bits), drop.keeps(bits)


def _drop(kind: type[Drop], input: Tensor, rank: int, p: float, training: bool, inplace: bool) -> Tensor:
    """Draw once for each position along the first `rank` axes."""
    if not _is_active(input, p, training):
        return input
    shape = input._spec.shape
    if len(shape) < rank:
        raise ShapeError(f"input must be (batch, channels, ...), but is {shape}")
    draws = (*shape[:rank], *[1] * (len(shape) - rank))

    def compute() -> Tensor:
        return input * 0 if p == 1 else kind(float(p))(input, draw_bits(draws))

    return update(input, compute) if inplace else compute()


def _is_active(input: Tensor, p: float, training: bool) -> bool:
    if not 0 <= p <= 1:
        raise _ProbabilityError(f"p must be between 0 and 1, but got {p}")
    if not training or p == 0 or input.numel() == 0:
        return False
    if not input.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {input.dtype}")
    return True
