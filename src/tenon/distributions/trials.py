"""Distributions of counts: of trials that succeed or fail, and of events that come at a rate."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.limits import finfo
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.chances import Chances
from tenon.distributions.distribution import Distribution
from tenon.ops.activation import logsigmoid
from tenon.ops.arithmetic import xlogy
from tenon.ops.creation import arange
from tenon.ops.sampling import binomial, poisson, standard_gamma
from tenon.prims.arithmetic import where


class _Trials(Chances):
    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    _is_binary = True

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        self._bind(validate_args, **self._either(probs, logits))

    def _log_chance(self, successes: Operand, failures: Operand) -> Tensor:
        """Return the log probability of one order of these outcomes. An impossible outcome may occur no times."""
        logits = self.logits.clamp(-finfo(self.logits.dtype).max, finfo(self.logits.dtype).max)
        return successes * logsigmoid(logits) + failures * logsigmoid(-logits)


class Bernoulli(_Trials):
    """1 with probability `probs`, and otherwise 0."""

    support = constraints.boolean
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return where(self.probs == 0.5, math.nan, (self.probs > 0.5).to(self.probs.dtype))

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._validate_sample(value), 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs)

    def _values(self) -> Tensor:
        return arange(2, dtype=self.probs.dtype)


class Geometric(_Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require(constraints.positive, self._probs, "probs")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return self.probs.new_zeros(self.batch_shape)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach()
        return (self._uniform(sample_shape, probs).log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs.log() + self._validate_sample(value) * (-where(value == 0, 0, self.probs)).log1p()

    def entropy(self) -> Tensor:
        return -self._log_chance(1, self.mean)


class Binomial(_Trials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints.nonnegative_integer, **_Trials.arg_constraints}
    has_enumerate_support = True
    total_count: Tensor

    def __init__(
        self, total_count: Operand = 1, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._bind(validate_args, **self._either(probs, logits), total_count=total_count)
        self.total_count = self.total_count.to(self.probs.dtype)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return binomial(self.total_count.expand(self._extended_shape(sample_shape)), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - self._validate_sample(value)
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        logs = self.log_prob(self.enumerate_support(expand=False))
        return -(logs.exp() * logs).sum(0)

    def _values(self) -> Tensor:
        if self.total_count.min() != self.total_count.max():
            raise NotImplementedError("the support can be listed only if every total_count is the same")
        return arange(int(self.total_count.max()) + 1, dtype=self.probs.dtype)


class NegativeBinomial(_Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer
    total_count: Tensor

    def __init__(
        self, total_count: Operand, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        self._bind(validate_args, **self._either(probs, logits), total_count=total_count)
        self.total_count = self.total_count.to(self.probs.dtype)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return poisson(standard_gamma(self.total_count.expand(self._extended_shape(sample_shape))) * self.logits.exp())

    def log_prob(self, value: Tensor) -> Tensor:
        trials = self.total_count + self._validate_sample(value)
        orders = trials.lgamma() - (value + 1).lgamma() - self.total_count.lgamma()
        return where(trials == 0, 0, orders) + self._log_chance(value, self.total_count)


class Poisson(Distribution):
    """The number of events in a unit of time, if they come at `rate`."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer
    rate: Tensor

    def __init__(self, rate: Operand, validate_args: bool | None = None) -> None:
        self._bind(validate_args, rate=rate)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        return xlogy(self._validate_sample(value), self.rate) - self.rate - (value + 1).lgamma()
