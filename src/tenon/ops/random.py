"""Random numbers, which differ from PyTorch's for the same seed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.dims import Shape, require
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, ShapeError, UnsupportedError
from tenon.core.limits import finfo, iinfo
from tenon.core.promotion import Operand
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Placement, as_dtype, as_int, as_shape, fits, owned, placed
from tenon.ops.generator import Generator, default_generator
from tenon.ops.layouts import MemoryFormat, laid_out, order_of
from tenon.ops.ordering import argmax, topk
from tenon.ops.registry import operator
from tenon.prims import pointwise
from tenon.prims.arithmetic import binary, where, widen
from tenon.prims.checks import verify
from tenon.prims.creation import Iota
from tenon.prims.pointwise import cast
from tenon.prims.random import RandomBits
from tenon.prims.ranking import ArgSort
from tenon.prims.reduction import Min, Sum
from tenon.prims.sampling import JoinWords, Normal, Uniform
from tenon.prims.scans import CumSum
from tenon.prims.search import CountBelow
from tenon.prims.views import Slice, reshape


@operator(method=False)
def rand(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return numbers drawn uniformly from `[0, 1)`."""
    return placed(draw_uniform(as_shape(sizes, size), as_dtype(dtype), generator), **placement)


@operator(method=False)
def randn(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return numbers drawn from the normal distribution of mean 0 and variance 1."""
    dtype = as_dtype(dtype)
    return placed(cast(draw_normal(as_shape(sizes, size), dtype, generator), dtype), **placement)


@operator(method=False)
def randint(
    low: Any = None,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return integers drawn uniformly from `[low, high)`. `randint(high, size)` starts from 0."""
    if size is None:
        low, high, size = None, low, high
    elif high is None:
        low, high = None, low
    if not isinstance(size, tuple | list):
        raise ArgumentTypeError(f"size must be a tuple of ints, but got {type(size).__name__}")
    low, high = 0 if low is None else as_int(low, "low"), as_int(high, "high")
    drawn = _draw_integers(as_shape([size]), low, high, as_dtype(dtype, dtypes.int64), generator)
    return placed(drawn, **placement)


@operator(method=False, out=False)
def rand_like(input: Tensor, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """Return `rand` with the shape of `input`, and by default its dtype."""
    return _like(input, rand, dtype, **options)


@operator(method=False, out=False)
def randn_like(input: Tensor, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """Return `randn` with the shape of `input`, and by default its dtype."""
    return _like(input, randn, dtype, **options)


@operator(method=False, out=False)
def randint_like(
    input: Tensor, low: int | None = None, high: int | None = None, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    """Return `randint` with the shape of `input`, and by default its dtype."""
    return _like(input, functools.partial(randint, low, high), dtype, **options)


@operator(method=False)
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return the integers from 0 to `n - 1` in a random order."""
    shape, dtype = as_shape([as_int(n, "n")]), as_dtype(dtype, dtypes.int64)
    if dtype is not dtypes.int64 and n > 0 and not fits(n - 1, dtype):
        raise OperationError(f"n is {n}, but {dtype} cannot hold {n - 1}")
    return placed(cast(ArgSort(0, descending=False)(_draw_longs(shape, generator)), dtype), **placement)


@operator(method=False)
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Return normal draws: one for each element of the tensors `mean` and `std`, or `size` of them for two numbers."""
    tensors = [each for each in (mean, std) if isinstance(each, Tensor)]
    if bool(tensors) == (size is not None):
        raise ArgumentTypeError("size must be given if mean and std are both numbers, and only then")
    shape = broadcast(*(each._spec.shape for each in tensors)) if tensors else as_shape([size])
    dtype = as_dtype(dtype, tensors[0].dtype if tensors else None)
    mean = mean.detach() if isinstance(mean, Tensor) else mean
    if isinstance(std, Tensor):
        verify((std := std.detach()) >= 0, "std cannot be negative")
    return placed(_scaled_normal(shape, dtype, mean, std, generator), **placement)


@operator()
def bernoulli(input: Tensor, p: float | Tensor | None = None, *, generator: Generator | None = None) -> Tensor:
    """Return 1 with the probability in each element of `input`, or with probability `p`, and otherwise 0."""
    return cast(_draw_coins(input._spec.shape, input if p is None else p, generator), input.dtype)


@operator(out="exact")
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw `num_samples` positions from each row of `input`, in proportion to the weights there."""
    shape, count = input._spec.shape, as_int(num_samples, "num_samples")
    if len(shape) not in (1, 2):
        raise ShapeError(f"input must be a vector or a matrix of weights, but is {shape}")
    if not input.dtype.is_floating_point:
        raise DTypeError(f"the weights must be floating-point, but are {input.dtype}")
    if count <= 0 or shape[-1] == 0:
        raise OperationError(f"cannot draw {count} samples from {shape[-1]} categories")
    require(replacement or count <= shape[-1], lambda: f"cannot draw {count} of {shape[-1]} without replacement")

    weights = reshape(cast(input.detach(), dtypes.float64), (math.prod(shape[:-1]), shape[-1]))
    total = Sum((1,))(weights)
    is_valid = (Min((1,))(weights) >= 0) & (total > 0) & (total < math.inf)
    verify(is_valid, "the weights must be finite and not negative, and not all zero in a row")
    if replacement and count > 1:
        edges = CumSum(1)(weights)
        shares = 1 - draw_uniform((weights.size(0), count), dtypes.float64, generator)
        drawn = CountBelow()(edges, shares * Slice(1, shape[-1] - 1, 1).cut(edges))
    else:
        # A race: each category arrives after an exponential wait at its own rate, and the earliest are drawn.
        waits = -pointwise.log(draw_uniform(weights._spec.shape, dtypes.float64, generator))
        drawn = argmax(weights / waits, 1, True) if count == 1 else topk(weights / waits, count).indices
    return owned(reshape(drawn, (*shape[:-1], count)))


@operator(function=False, out=False)
def uniform_(
    input: Tensor, low: float = 0.0, to: float = 1.0, *, generator: Generator | None = None, **keywords: float
) -> Tensor:
    """Overwrite this tensor with numbers drawn uniformly from `[low, to)`. PyTorch's keyword `from` also sets `low`."""
    low = keywords.pop("from", low)
    if keywords:
        raise ArgumentTypeError(f"there is no argument {next(iter(keywords))!r}")
    if not -math.inf < low <= to < math.inf:
        raise OperationError(f"expected finite bounds in rising order, but got {low} and {to}")
    drawn = widen(draw_uniform(input._spec.shape, input.dtype, generator)) * (to - low) + low
    if input.dtype.is_complex:
        return assign(input, drawn + 1j * low)
    drawn = cast(drawn, input.dtype)
    return assign(input, where(drawn == to, low, drawn))  # Rounding may have reached the open end.


@operator(function=False, out=False)
def normal_(input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Overwrite this tensor with numbers drawn from a normal distribution."""
    return assign(input, _scaled_normal(input._spec.shape, input.dtype, mean, std, generator))


@operator(function=False, out=False)
def bernoulli_(input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Overwrite each element with 1 with probability `p`, and otherwise with 0."""
    return assign(input, _draw_coins(input._spec.shape, p, generator))


@operator(function=False, out=False)
def random_(input: Tensor, *bounds: int | None, generator: Generator | None = None, **keywords: int | None) -> Tensor:
    """Overwrite this tensor with integers drawn uniformly from `[from, to)`. A lone bound is `to`.

    Without `to`, they go as high as the dtype holds every integer.
    """
    given = dict(zip(["from", "to"] if len(bounds) == 2 or "to" in keywords else ["to"], bounds, strict=False))
    if len(bounds) > 2 or keywords.keys() - ({"from", "to"} - given.keys()):
        raise ArgumentTypeError("the bounds are from and to")
    low, high, dtype = (given | keywords).get("from") or 0, (given | keywords).get("to"), input.dtype
    if high is None and dtype._kind >= Kind.FLOAT:
        high = round(2 / finfo(dtype).eps) + 1
    elif high is None:
        high = 2 if dtype is dtypes.bool_ else iinfo(dtype).max + 1
    return assign(input, randint(low, high, input._spec.shape, generator=generator, dtype=dtype))


def draw_bits(shape: Shape, generator: Generator | None = None) -> Tensor:
    """Return uniform uint32 words, and move the generator past them."""
    if generator is None:
        generator = default_generator
    elif not isinstance(generator, Generator):
        raise ArgumentTypeError(f"generator must be a tenon.Generator, but got {type(generator).__name__}")
    draw, state = RandomBits(tuple(shape)), generator._state
    bits = draw(state)
    assign(state, state + Iota(2)() * draw.counters_used)
    return bits


def draw_uniform(shape: Shape, dtype: DType, generator: Generator | None = None) -> Tensor:
    """Return numbers from `[0, 1)`, with as many random bits as `dtype` holds exactly."""
    if dtype.is_complex:
        part = dtypes.real_of(dtype)
        return draw_uniform(shape, part, generator) + 1j * draw_uniform(shape, part, generator)
    if not dtype.is_floating_point:
        raise UnsupportedError(f"not defined for {dtype}; randint() draws integers")
    return Uniform(dtype)(_draw_words(shape, dtype, generator))


def draw_normal(shape: Shape, dtype: DType, generator: Generator | None = None) -> Tensor:
    """Return standard normal numbers, in `dtype` or, if that has fewer than 32 bits, in float32."""
    if dtype._kind < Kind.FLOAT:
        raise UnsupportedError(f"not defined for {dtype}; randint() draws integers")
    dtype = dtypes.widened(dtype)
    return Normal(dtype)(*(_draw_words(shape, dtypes.real_of(dtype), generator) for _ in range(2)))


def _like(
    x: Tensor,
    draw: Callable[..., Tensor],
    dtype: DType | None,
    generator: Generator | None = None,
    memory_format: MemoryFormat | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Draw in row-major order, so that the numbers do not depend on the layout, and then lay them out."""
    shape = x._spec.shape
    drawn, order = draw(shape, dtype=as_dtype(dtype, x.dtype), generator=generator), order_of(memory_format, shape, x)
    return placed(drawn if order in (None, tuple(range(x.ndim))) else laid_out(drawn, shape, order), **placement)


def _draw_words(shape: Shape, dtype: DType, generator: Generator | None) -> Tensor:
    return _draw_longs(shape, generator) if dtype is dtypes.float64 else draw_bits(shape, generator)


def _draw_longs(shape: Shape, generator: Generator | None) -> Tensor:
    return JoinWords()(draw_bits(shape, generator), draw_bits(shape, generator))


def _scaled_normal(shape: Shape, dtype: DType, mean: Operand, std: Any, generator: Generator | None) -> Tensor:
    if not isinstance(std, Tensor) and not std >= 0:
        raise OperationError(f"std cannot be negative, but is {std}")
    return cast(draw_normal(shape, dtype, generator) * std + mean, dtype)


def _draw_integers(shape: Shape, low: int, high: int, dtype: DType, generator: Generator | None) -> Tensor:
    if low >= high:
        raise OperationError(f"low must be less than high, but they are {low} and {high}")
    is_signed = dtype.is_signed or low >= 0
    if not (is_signed and fits(low, dtype) and fits(high - 1, dtype)) or (dtype._kind is Kind.BOOL and high > 2):
        raise OperationError(f"{dtype} cannot hold every integer from {low} to {high - 1}")
    # With 64 bits, the bias of a remainder is far below what any sample could show.
    words = _draw_longs(shape, generator)
    offsets = words if high - low == 2**64 else binary(pointwise.remainder, words, high - low)
    return cast(cast(offsets, dtypes.int64) + low, dtype)


def _draw_coins(shape: Shape, p: float | Tensor, generator: Generator | None) -> Tensor:
    if isinstance(p, Tensor):
        if not p.dtype.is_floating_point:
            raise UnsupportedError(f"probabilities must be floating-point, but are {p.dtype}")
        p = widen(p.detach())
        verify((p >= 0) & (p <= 1), "every probability must lie between 0 and 1")
    elif not 0 <= p <= 1:
        raise OperationError(f"p must lie between 0 and 1, but is {p}")
    return draw_uniform(shape, p.dtype if isinstance(p, Tensor) else dtypes.float32, generator) < p
