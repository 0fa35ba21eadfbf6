"""Turns random bits into draws from a distribution."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.dtypes import DType
from tenon.core.limits import finfo
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.prims import pointwise
from tenon.prims.arithmetic import binary
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast

_LARGEST_EXACT_RATE = 1e18  # NumPy counts in int64.


class JoinWords(Composite):
    """A uint64 from two uint32."""

    def composite(self, high: Tensor, low: Tensor) -> Tensor:
        return binary(pointwise.shift_left, cast(high, dtypes.uint64), 32) | cast(low, dtypes.uint64)


@with_settings
class Uniform(Composite):
    """Numbers in `[0, 1)` from unsigned words, with as many random bits as `dtype` holds exactly."""

    dtype: DType

    def composite(self, words: Tensor) -> Tensor:
        digits = 1 - round(math.log2(finfo(self.dtype).eps))
        top = binary(pointwise.shift_right, words, 8 * words.dtype.itemsize - digits)
        # Vector units convert only signed integers to floats.
        signed = cast(top, dtypes.int64 if digits > 31 else dtypes.int32)
        return cast(cast(signed, dtypes.widened(self.dtype)) * 2.0**-digits, self.dtype)


@with_settings
class Normal(Composite):
    """Box and Muller's method: from two words, a point at a Rayleigh distance and a uniform angle."""

    dtype: DType

    def composite(self, first: Tensor, second: Tensor) -> Tensor:
        uniform = Uniform(dtypes.real_of(self.dtype)).composite
        energy, angle = -pointwise.log(1 - uniform(first)), uniform(second) * math.tau
        if self.dtype.is_complex:
            return pointwise.sqrt(energy) * (pointwise.cos(angle) + 1j * pointwise.sin(angle))
        return pointwise.sqrt(2 * energy) * pointwise.cos(angle)


class Sampler(Primitive):
    """A draw for each element of the parameters, by one of NumPy's rejection methods, seeded by the words `key`."""

    def shape(self, key: Spec, *parameters: Spec) -> Spec:
        return Spec(broadcast(*(each.shape for each in parameters)), parameters[0].dtype)

    def reference(self, key: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        source = np.random.Generator(np.random.PCG64(key.tolist()))
        drawn = self.draw(source, *(each.astype(np.float64) for each in parameters))
        return np.asarray(drawn, np.float64).astype(parameters[0].dtype, order="C")

    def draw(self, source: Any, *parameters: Any, **unused: Any) -> Any:
        """Return the draws from NumPy's generator `source`."""
        raise NotImplementedError


class Poisson(Sampler):
    """Counts of events at these rates, which are not negative."""

    def draw(self, source: Any, rate: np.ndarray) -> Any:
        is_huge = rate > _LARGEST_EXACT_RATE
        return np.where(is_huge, rate, source.poisson(np.where(is_huge, 0, rate)))


class Binomial(Sampler):
    """Counts of successes in `count` trials. A count or chance out of range is taken at its nearest end."""

    def draw(self, source: Any, count: np.ndarray, chance: np.ndarray) -> Any:
        trials = np.nan_to_num(count).clip(0, _LARGEST_EXACT_RATE).astype(np.int64)
        return np.where(np.isnan(count + chance), np.nan, source.binomial(trials, np.nan_to_num(chance).clip(0, 1)))


class Gamma(Sampler):
    """Draws from gamma distributions of these shapes and scale 1. They move smoothly with the shape."""

    saves = (1, OUTPUT)

    def reference(self, key: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
        drawn = super().reference(key, *parameters)  # A small shape underflows, and the density needs a logarithm.
        return np.maximum(drawn, drawn.dtype.type(finfo(dtypes.from_numpy_dtype(drawn.dtype)).tiny))

    def draw(self, source: Any, shape: np.ndarray) -> Any:
        return source.standard_gamma(np.where(shape >= 0, np.abs(shape), np.nan))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return None, grad * GammaSlope()(call.inputs[1], call.output)


class GammaSlope(Primitive):
    """How fast a gamma draw `x` moves with the `shape`, at a fixed quantile."""

    def shape(self, shape: Spec, x: Spec) -> Spec:
        return Spec(broadcast(shape.shape, x.shape), x.dtype)

    def reference(self, shape: np.ndarray, x: np.ndarray) -> np.ndarray:
        from scipy import special

        a, y = shape.astype(np.float64), x.astype(np.float64)
        step, is_low = 1e-5 * np.minimum(a, np.sqrt(a)), y < a

        def log_tail(a: np.ndarray) -> np.ndarray:  # The nearer tail, which keeps its digits.
            return np.log(np.where(is_low, special.gammainc(a, y), special.gammaincc(a, y)))

        log_density = (a - 1) * np.log(y) - y - special.gammaln(a)
        change = (log_tail(a + step) - log_tail(a - step)) / (2 * step)
        return np.asarray(np.abs(change) * np.exp(log_tail(a) - log_density)).astype(x.dtype)
