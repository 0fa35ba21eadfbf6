"""Random draws. Each distribution is written once, and takes numbers, arrays of parameters, or an array to imitate."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

from tenon.core.dims import Shape
from tenon.core.dtypes import DType, float32, float64, int32, widened
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.context import Context
from tenon.mx.registry import mxnet_operator
from tenon.ops.arguments import as_shape
from tenon.ops.random import draw_normal, draw_uniform
from tenon.ops.sampling import standard_gamma
from tenon.prims.checks import verify
from tenon.prims.pointwise import cast
from tenon.prims.views import expand, reshape

_Draw = Callable[..., Tensor]
"""Takes a shape, a floating dtype, and parameters that are numbers or broadcast to that shape."""


def _demand(is_valid: Any, rule: str) -> None:
    if isinstance(is_valid, Tensor):
        verify(is_valid, rule)
    elif not is_valid:
        raise MXNetError(rule)


def _spread(shape: Shape, dtype: DType, parameter: Any) -> Tensor:
    return expand(cast(parameter, dtype), shape)


def _uniform(shape: Shape, dtype: DType, low: Any, high: Any) -> Tensor:
    _demand(isinstance(low, Tensor) or low <= high, "low cannot exceed high")
    return draw_uniform(shape, dtype) * (high - low) + low


def _normal(shape: Shape, dtype: DType, mean: Any, deviation: Any) -> Tensor:
    _demand(
        isinstance(deviation, Tensor) or deviation >= 0, "scale cannot be negative"
    )  # As in MXNet, an array may be.
    return draw_normal(shape, dtype) * deviation + mean


def _gamma(shape: Shape, dtype: DType, alpha: Any, scale: Any) -> Tensor:
    _demand((alpha > 0) & (scale > 0), "alpha and beta must be positive")
    return standard_gamma(_spread(shape, widened(dtype), alpha)) * scale


def _exponential(shape: Shape, dtype: DType, rate: Any) -> Tensor:
    _demand(rate > 0, "lam must be positive")
    return ops.log1p(-draw_uniform(shape, widened(dtype))) / -rate


def _poisson(shape: Shape, dtype: DType, rate: Any) -> Tensor:
    return ops.poisson(_spread(shape, float64, rate))


def _negative_binomial(shape: Shape, dtype: DType, k: Any, p: Any) -> Tensor:
    _demand((k > 0) & (p > 0) & (p <= 1), "k must be positive, and p above 0 and at most 1")
    return ops.poisson(_gamma(shape, float64, k, 1) * ((1 - p) / p))


def _generalized_negative_binomial(shape: Shape, dtype: DType, mu: Any, alpha: Any) -> Tensor:
    _demand((mu >= 0) & (alpha >= 0), "mu and alpha cannot be negative")
    dispersion = ops.clamp(cast(alpha, float64), min=1e-16)  # At 0 this is the Poisson distribution.
    return ops.poisson(_gamma(shape, float64, 1 / dispersion, dispersion) * mu)


def _drawn(draw: _Draw, shape: Shape, dtype: DType | None, parameters: Any) -> Tensor:
    dtype = dtype or float32
    if not dtype.is_floating_point:
        raise MXNetError(f"dtype must be floating-point, but is {dtype._numpy}")
    return cast(draw(as_shape([shape]), dtype, *parameters), dtype)


def declare(body: Any, doc: str, inputs: list[str], settings: dict[str, tuple[Any, Any]]) -> Any:
    """Give a `body(*inputs, **settings)` the signature that the registry reads: each setting's type and default."""
    positional = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
    named = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=each[1]) for key, each in settings.items()]
    body.__signature__, body.__doc__ = inspect.Signature(positional + named), doc
    body.__annotations__ = {key: kind for key, (kind, _) in settings.items()}
    return body


def _register(name: str, draw: _Draw, defaults: dict[str, float], arrays: list[str], *aliases: str) -> None:
    def of_numbers(*, shape: Shape, ctx: Any, dtype: DType | None, **parameters: float) -> Tensor:
        return _drawn(draw, shape or (1,), dtype, map(parameters.get, defaults))

    def like(data: Tensor, **parameters: float) -> Tensor:
        return _drawn(draw, data.shape, data.dtype, map(parameters.get, defaults))

    def of_arrays(*inputs: Tensor, shape: Shape, dtype: DType | None) -> Tensor:
        given = expect_same_shape(**dict(zip(arrays, inputs, strict=True)))
        precision, outer = widened(dtype or float32), given[0].shape
        columns = [reshape(cast(x.detach(), precision), (*outer, *[1] * len(shape))) for x in given]
        return _drawn(draw, (*outer, *shape), dtype, columns)

    numbers = {key: (float, default) for key, default in defaults.items()}
    shape, dtype = {"shape": (tuple[int, ...], ())}, {"dtype": (DType | None, None)}
    doc = f"Draw from the {name.replace('_', ' ')} distribution"
    declare(of_numbers, f"{doc}.", [], numbers | shape | {"ctx": (Context | None, None)} | dtype)
    declare(like, f"{doc}, in the shape and dtype of `data`.", ["data"], numbers)
    declare(of_arrays, f"{doc}: an array of `shape` for each element of the parameters.", arrays, shape | dtype)
    mxnet_operator(f"_random_{name}", f"random_{name}", *aliases)(of_numbers)
    mxnet_operator(f"_random_{name}_like", keeps_shape=True)(like)
    mxnet_operator(f"_sample_{name}", f"sample_{name}", own_dtype=arrays)(of_arrays)


_register("uniform", _uniform, {"low": 0, "high": 1}, ["low", "high"], "uniform")
_register("normal", _normal, {"loc": 0, "scale": 1}, ["mu", "sigma"], "normal")
_register("gamma", _gamma, {"alpha": 1, "beta": 1}, ["alpha", "beta"])
_register("exponential", _exponential, {"lam": 1}, ["lam"])
_register("poisson", _poisson, {"lam": 1}, ["lam"])
_register("negative_binomial", _negative_binomial, {"k": 1, "p": 1}, ["k", "p"])
_register("generalized_negative_binomial", _generalized_negative_binomial, {"mu": 1, "alpha": 1}, ["mu", "alpha"])


@mxnet_operator("_random_randint", "random_randint", gives=lambda dtype: dtype or int32)
def integers(
    *, low: int, high: int, shape: tuple[int, ...] = (), ctx: Context | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw integers from `[low, high)`, by default as int32."""
    return ops.randint(low, high, shape or (1,), dtype=dtype or int32)


@mxnet_operator(
    "_sample_multinomial",
    "sample_multinomial",
    outputs=lambda get_prob: ["output0", "output1"] if get_prob else ["output"],
    gives=lambda dtype: [dtype, None],
)
def categories(
    data: Tensor, *, shape: tuple[int, ...] = (), get_prob: bool = False, dtype: DType = int32
) -> list[Tensor]:
    """Draw an array of `shape` from each row of probabilities. `get_prob` adds the log-probability of each draw."""
    rows, whole = reshape(data, (math.prod(data.shape[:-1]), data.shape[-1])), (*data.shape[:-1], *shape)
    drawn = ops.multinomial(rows, math.prod(shape), replacement=True)
    likelihoods = [ops.log(ops.gather(rows, 1, drawn))] if get_prob else []
    return [reshape(x, whole) for x in (cast(drawn, dtype), *likelihoods)]


@mxnet_operator("_shuffle", "shuffle", keeps_shape=True)
def shuffled(data: Tensor) -> Tensor:
    """Return the slices along the first axis in a random order."""
    return ops.index_select(data, 0, ops.randperm(data.shape[0]))
