"""Draws from the distributions beyond the uniform and the normal."""

from __future__ import annotations

import math

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.errors import DTypeError, OperationError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.generator import Generator
from tenon.ops.random import draw_bits, draw_normal, draw_uniform
from tenon.ops.registry import operator
from tenon.prims import pointwise, sampling
from tenon.prims.arithmetic import binary
from tenon.prims.checks import verify

_KEY_WORDS = (4,)


@operator(function=False, out=False)
def exponential_(input: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Overwrite this tensor with numbers drawn from the exponential distribution of rate `lambd`."""
    _check_positive("lambd", lambd)
    return assign(input, _waits(_floats(input), generator) / lambd)


@operator(function=False, out=False)
def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Overwrite each element with the number of trials, from 1, until one succeeds with probability `p`."""
    if not 0 < p < 1:
        raise OperationError(f"p must lie strictly between 0 and 1, but is {p}")
    if input.dtype.is_complex or input.dtype is dtypes.bool_:
        raise UnsupportedError(f"not defined for {input.dtype}")
    return assign(input, binary(pointwise.maximum, pointwise.ceil(_waits(input, generator) / -math.log1p(-p)), 1))


@operator(function=False, out=False)
def cauchy_(input: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Overwrite this tensor with numbers drawn from the Cauchy distribution whose quartiles are `median ± sigma`."""
    _check_positive("sigma", sigma)
    angles = (draw_uniform(_floats(input)._spec.shape, dtypes.float64, generator) - 0.5) * math.pi
    return assign(input, angles.tan() * sigma + median)


@operator(function=False, out=False)
def log_normal_(input: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: Generator | None = None) -> Tensor:
    """Overwrite this tensor with numbers whose logarithms are normal, with this `mean` and `std`."""
    _check_positive("std", std)
    return assign(input, pointwise.exp(draw_normal(*_floats(input)._spec, generator) * std + mean))


@operator(method=False, out=False)
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return counts drawn from Poisson distributions with the rates in `input`."""
    verify(_floats(input) >= 0, "the rates must not be negative or NaN")
    return sampling.Poisson()(draw_bits(_KEY_WORDS, generator), input.detach())


@operator(method=False, out=False)
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """Return how many of `count` trials succeed, each with probability `prob`."""
    if _floats(count).dtype is not prob.dtype:
        raise DTypeError(f"count and prob must have one dtype, but are {count.dtype} and {prob.dtype}")
    return sampling.Binomial()(draw_bits(_KEY_WORDS, generator), count.detach(), prob.detach())


def standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return draws from gamma distributions of scale 1 and the shapes in `input`, to which gradients flow."""
    return sampling.Gamma()(draw_bits(_KEY_WORDS, generator), _floats(input))


def _waits(like: Tensor, generator: Generator | None) -> Tensor:
    """Return standard exponential draws. With 53 bits, the tail is long and 0 as good as impossible."""
    return -pointwise.log(1 - draw_uniform(like._spec.shape, dtypes.float64, generator))


def _floats(x: Tensor) -> Tensor:
    if not x.dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {x.dtype}")
    return x


def _check_positive(name: str, value: float) -> None:
    if not value > 0:
        raise OperationError(f"{name} must be positive, but is {value}")
