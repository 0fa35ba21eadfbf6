"""Named distributions that are a simple function of another's draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.categories import _Categories
from tenon.distributions.compound import TransformedDistribution
from tenon.distributions.distribution import Distribution
from tenon.distributions.location_scale import Cauchy, Normal
from tenon.distributions.transforms import ExpTransform, SigmoidTransform
from tenon.distributions.trials import _Trials
from tenon.ops.activation import logsigmoid
from tenon.prims.arithmetic import where


class LogNormal(TransformedDistribution):
    """`exp` of a draw from `Normal(loc, scale)`."""

    base_dist: Normal

    def __init__(self, loc: Operand, scale: Operand, validate_args: bool | None = None) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the logarithm."""
        return self.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the logarithm."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale**2 / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale**2).exp()

    @property
    def variance(self) -> Tensor:
        return (self.scale**2).expm1() * self.mean**2

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class _Half(Distribution):
    """The magnitude of a draw from a distribution that is symmetric about 0."""

    has_rsample = True
    support = constraints.nonnegative
    _bound = ("base_dist",)
    _whole: type[Normal | Cauchy]
    _moments: tuple[float, float]

    def __init__(self, scale: Operand, validate_args: bool | None = None) -> None:
        self.base_dist = self._whole(0, scale, validate_args)
        super().__init__(self.base_dist.batch_shape, (), validate_args)

    @property
    def scale(self) -> Tensor:
        """The scale of the whole distribution."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return self.scale * self._moments[0]

    @property
    def mode(self) -> Tensor:
        return self.base_dist.loc

    @property
    def variance(self) -> Tensor:
        return self.scale**2 * self._moments[1]

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).abs()

    def log_prob(self, value: Tensor) -> Tensor:
        return where(self._validate_sample(value) >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return 2 * self.base_dist.cdf(self._validate_sample(value)) - 1

    def icdf(self, value: Tensor) -> Tensor:
        return self.base_dist.icdf((value + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)


class HalfNormal(_Half):
    """The magnitude of a draw from `Normal(0, scale)`."""

    _whole, _moments = Normal, (math.sqrt(2 / math.pi), 1 - 2 / math.pi)


class HalfCauchy(_Half):
    """The magnitude of a draw from `Cauchy(0, scale)`."""

    _whole, _moments = Cauchy, (math.inf, math.inf)


class RelaxedBernoulli(_Trials):
    """A smooth `Bernoulli` on `(0, 1)`, which tends to it as `temperature` falls."""

    has_rsample = True
    support = constraints.unit_interval

    def __init__(
        self, temperature: Any, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = temperature

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return SigmoidTransform()((self.logits + self._uniform(sample_shape, self.logits).logit()) / self.temperature)

    def log_prob(self, value: Tensor) -> Tensor:
        x = SigmoidTransform().inv(self._validate_sample(value))
        noise = x * self.temperature - self.logits
        return _log(self.temperature) + logsigmoid(noise) + logsigmoid(-noise) - logsigmoid(x) - logsigmoid(-x)


class RelaxedOneHotCategorical(_Categories):
    """The Gumbel-softmax distribution: shares that tend to a `OneHotCategorical` as `temperature` falls."""

    has_rsample = True
    support = constraints.simplex

    def __init__(
        self, temperature: Any, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(probs, logits, validate_args)
        self.temperature = temperature

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ((self.logits - (-self._uniform(sample_shape, self.logits).log()).log()) / self.temperature).softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        logs = self._validate_sample(value).log()
        scores = (self.logits - logs * self.temperature).log_softmax(-1)
        return math.lgamma(self._num_events) + (self._num_events - 1) * _log(self.temperature) + (scores - logs).sum(-1)


def _log(temperature: Tensor | float) -> Any:
    return temperature.log() if isinstance(temperature, Tensor) else math.log(temperature)
