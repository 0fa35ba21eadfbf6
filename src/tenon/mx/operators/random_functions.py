"""The functions of `nd.random` and `sym.random`, which choose an operator by whether the parameters are numbers.

After its parameters, each takes `shape`, `dtype`, `ctx` and `out`. Arrays of parameters get `shape` draws per element.
"""

from __future__ import annotations

import math
from typing import Any

from tenon.mx.base import numeric_types
from tenon.mx.registry import front_end

_OPTIONS = ("shape", "dtype", "ctx", "out")


def _options(rest: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    if len(rest) > len(_OPTIONS):
        raise TypeError(f"the last positional arguments are {', '.join(_OPTIONS)}, but {len(rest)} were given")
    options = dict(**dict(zip(_OPTIONS, rest, strict=False)), **keywords)
    return {key: value for key, value in options.items() if value is not None}


def _draw(F: Any, name: str, parameters: list[Any], rest: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    options, are_numbers = _options(rest, keywords), [isinstance(each, numeric_types) for each in parameters]
    if all(are_numbers):
        return getattr(F._internal, f"_random_{name}")(*parameters, **options)
    if any(are_numbers):
        raise ValueError(f"{name}: the parameters must be all numbers or all arrays")
    options.pop("ctx", None)  # The draws go where the parameters are.
    return getattr(F._internal, f"_sample_{name}")(*parameters, **options)


@front_end("random.uniform")
def uniform(F: Any, low: Any = 0, high: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw uniformly from `[low, high)`."""
    return _draw(F, "uniform", [low, high], rest, keywords)


@front_end("random.normal")
def normal(F: Any, loc: Any = 0, scale: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw from the normal distribution of mean `loc` and standard deviation `scale`."""
    return _draw(F, "normal", [loc, scale], rest, keywords)


@front_end("random.randn")
def randn(F: Any, *shape: int, **keywords: Any) -> Any:
    """Return `normal`, with the sizes as separate arguments."""
    return normal(F, shape=shape, **keywords)


@front_end("random.gamma")
def gamma(F: Any, alpha: Any = 1, beta: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw from the gamma distribution of shape `alpha` and scale `beta`."""
    return _draw(F, "gamma", [alpha, beta], rest, keywords)


@front_end("random.exponential")
def exponential(F: Any, scale: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw from the exponential distribution of mean `scale`."""
    return _draw(F, "exponential", [1 / scale], rest, keywords)


@front_end("random.poisson")
def poisson(F: Any, lam: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw from the Poisson distribution of mean `lam`."""
    return _draw(F, "poisson", [lam], rest, keywords)


@front_end("random.negative_binomial")
def negative_binomial(F: Any, k: Any = 1, p: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw how many trials fail before `k` succeed, each with probability `p`."""
    return _draw(F, "negative_binomial", [k, p], rest, keywords)


@front_end("random.generalized_negative_binomial")
def generalized_negative_binomial(F: Any, mu: Any = 1, alpha: Any = 1, *rest: Any, **keywords: Any) -> Any:
    """Draw counts of mean `mu` and variance `mu + alpha * mu ** 2`."""
    return _draw(F, "generalized_negative_binomial", [mu, alpha], rest, keywords)


@front_end("random.randint")
def randint(F: Any, low: int, high: int, *rest: Any, **keywords: Any) -> Any:
    """Draw integers from `[low, high)`."""
    return F._internal._random_randint(low, high, **_options(rest, keywords))


@front_end("random.multinomial")
def multinomial(F: Any, data: Any, shape: Any = (), get_prob: bool | None = None, *rest: Any, **keywords: Any) -> Any:
    """Draw from each row of probabilities. `get_prob` adds the log-probabilities, and is the default for symbols."""
    is_symbolic = hasattr(F, "Symbol")
    keywords |= dict(zip(["dtype"] if is_symbolic else ["out", "dtype"], rest, strict=False))
    return F._internal._sample_multinomial(data, shape, is_symbolic if get_prob is None else get_prob, **keywords)


@front_end("random.shuffle")
def shuffle(F: Any, data: Any, **keywords: Any) -> Any:
    """Return the slices along the first axis in a random order."""
    return F._internal._shuffle(data, **keywords)


@front_end("contrib.rand_zipfian")
def rand_zipfian(F: Any, true_classes: Any, num_sampled: int, range_max: int, ctx: Any = None) -> tuple[Any, Any, Any]:
    """Draw classes below `range_max`, each `k` in proportion to `log((k + 2) / (k + 1))`.

    Return them, how many draws of each of `true_classes` are expected, and the same for each that was drawn.
    """
    total = math.log(range_max + 1)

    def expected(classes: Any) -> Any:
        return F.log1p(1 / (classes.astype("float64") + 1)) * (num_sampled / total)

    drawn = F.expm1(uniform(F, 0, total, num_sampled, "float64", ctx)).astype("int64") % range_max
    return drawn, expected(true_classes), expected(drawn)
