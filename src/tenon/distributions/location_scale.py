"""Distributions that are a fixed shape, moved and stretched."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.distribution import Distribution
from tenon.ops.sampling import standard_gamma
from tenon.prims.arithmetic import where

EULER = 0.5772156649015329
LOG_ROOT_TAU = math.log(math.tau) / 2


class _LocationScale(Distribution):
    """`loc + scale * z`. A subclass describes `z`."""

    has_rsample = True
    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    loc: Tensor
    scale: Tensor
    _standard_mean: Operand = 0.0
    _standard_variance: Operand
    _standard_entropy: Operand

    def __init__(self, loc: Operand, scale: Operand, validate_args: bool | None = None) -> None:
        self._bind(validate_args, loc=loc, scale=scale)

    @property
    def mean(self) -> Tensor:
        offset = self._standard_mean
        return self.loc if isinstance(offset, float) and offset == 0 else self.loc + self.scale * offset

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale**2 * self._standard_variance

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self.scale * self._draw(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_density((self._validate_sample(value) - self.loc) / self.scale) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._cdf((self._validate_sample(value) - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._quantile(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + self._standard_entropy

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self._quantile(self._uniform(sample_shape, self.loc))

    def _log_density(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _cdf(self, z: Tensor) -> Tensor:
        return Distribution.cdf(self, z)

    def _quantile(self, share: Tensor) -> Tensor:
        return Distribution.icdf(self, share)


class Normal(_LocationScale):
    """The Gaussian distribution of mean `loc` and standard deviation `scale`."""

    _standard_variance, _standard_entropy = 1.0, 0.5 + LOG_ROOT_TAU

    @property
    def stddev(self) -> Tensor:
        return self.scale

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        return self._normal(sample_shape, self.loc)

    def _log_density(self, z: Tensor) -> Tensor:
        return z * z * -0.5 - LOG_ROOT_TAU

    def _cdf(self, z: Tensor) -> Tensor:
        return (z * -math.sqrt(0.5)).erfc() / 2

    def _quantile(self, share: Tensor) -> Tensor:
        return (2 * share - 1).erfinv() * math.sqrt(2)


class Laplace(_LocationScale):
    """The density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    _standard_variance, _standard_entropy = 2.0, 1 + math.log(2)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _cdf(self, z: Tensor) -> Tensor:
        tail = (-z.abs()).exp() / 2
        return where(z < 0, tail, 1 - tail)

    def _quantile(self, share: Tensor) -> Tensor:
        return where(share < 0.5, 1, -1) * (2 * share.minimum(1 - share)).log()


class Cauchy(_LocationScale):
    """The ratio of two normal draws, with quartiles at `loc ± scale`. It has no mean."""

    _standard_mean, _standard_variance, _standard_entropy = math.nan, math.inf, math.log(4 * math.pi)

    def _log_density(self, z: Tensor) -> Tensor:
        return -(z * z).log1p() - math.log(math.pi)

    def _cdf(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _quantile(self, share: Tensor) -> Tensor:
        return ((share - 0.5) * math.pi).tan()


class Gumbel(_LocationScale):
    """The limit of the largest of many draws: `cdf` is `exp(-exp((loc - x) / scale))`."""

    _standard_mean, _standard_variance, _standard_entropy = EULER, math.pi**2 / 6, 1 + EULER

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - (-z).exp()

    def _cdf(self, z: Tensor) -> Tensor:
        return (-(-z).exp()).exp()

    def _quantile(self, share: Tensor) -> Tensor:
        return -(-share.log()).log()


class StudentT(_LocationScale):
    """Student's distribution with `df` degrees of freedom."""

    arg_constraints = {"df": constraints.positive, **_LocationScale.arg_constraints}
    df: Tensor

    def __init__(
        self, df: Operand, loc: Operand = 0.0, scale: Operand = 1.0, validate_args: bool | None = None
    ) -> None:
        self._bind(validate_args, df=df, loc=loc, scale=scale)

    @property
    def mean(self) -> Tensor:
        return where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale**2 * self.df / where(self.df > 2, self.df - 2, 1)
        return where(self.df > 2, finite, where(self.df > 1, math.inf, math.nan))

    def entropy(self) -> Tensor:
        half = self.df / 2
        return self.scale.log() + (half + 0.5) * ((half + 0.5).digamma() - half.digamma()) + self._log_total()

    def _draw(self, sample_shape: Sequence[int]) -> Tensor:
        half = (self.df / 2).expand(self._extended_shape(sample_shape))
        return self._normal(sample_shape, self.df) * (half / standard_gamma(half)).sqrt()

    def _log_density(self, z: Tensor) -> Tensor:
        return (self.df + 1) / -2 * (z * z / self.df).log1p() - self._log_total()

    def _log_total(self) -> Tensor:
        return (self.df * math.pi).log() / 2 + (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()


class Uniform(Distribution):
    """An even density on `[low, high)`."""

    has_rsample = True
    low: Tensor
    high: Tensor

    def __init__(self, low: Operand, high: Operand, validate_args: bool | None = None) -> None:
        self._bind(validate_args, low=low, high=high)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @property
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.low * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self._uniform(sample_shape, self.low))

    def log_prob(self, value: Tensor) -> Tensor:
        is_inside = (self._validate_sample(value) >= self.low) & (value < self.high)
        return is_inside.to(self.low.dtype).log() - self.entropy()

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._validate_sample(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
