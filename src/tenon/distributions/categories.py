"""Distributions over a fixed set of categories, whose chances are the last dimension of `probs` or `logits`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.core.limits import finfo
from tenon.core.spec import Size, broadcast
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.chances import Chances
from tenon.distributions.trials import Binomial
from tenon.ops.creation import arange, eye
from tenon.ops.embedding import one_hot
from tenon.prims.arithmetic import where


class _Categories(Chances):
    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        ((name, given),) = self._either(probs, logits).items()
        if not isinstance(given, Tensor) or not given.ndim:
            raise ArgumentError(f"{type(self).__name__}: {name[1:]} must be a tensor with a dimension of categories")
        normalised = given.log_softmax(-1) if probs is None else given / given.sum(-1, keepdim=True)
        self._bind(validate_args, event_rank=1, **{name: normalised})
        self._num_events = given.shape[-1]

    def _choose(self, sample_shape: Sequence[int]) -> Tensor:
        drawn = self.probs.reshape(-1, self._num_events).multinomial(math.prod(sample_shape), replacement=True)
        return drawn.t().reshape((*sample_shape, *self.batch_shape))

    def _log_chance(self, category: Tensor) -> Tensor:
        shape = broadcast(category.shape, self.batch_shape)
        return self.logits.expand(*shape, -1).gather(-1, category.long().expand(shape)[..., None])[..., 0]

    def _entropy_of_one(self) -> Tensor:
        return -(self.probs * self.logits.clamp(min=finfo(self.logits.dtype).min)).sum(-1)


class Categorical(_Categories):
    """The number of one category. `probs` need not sum to 1, and `logits` may have any offset."""

    has_enumerate_support = True

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: bool | None = None) -> None:
        super().__init__(probs, logits, validate_args)
        self._event_shape, self.support = Size(), constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self.probs.new_full(self.batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._choose(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._validate_sample(value))

    def entropy(self) -> Tensor:
        return self._entropy_of_one()

    def _values(self) -> Tensor:
        return arange(self._num_events)


class OneHotCategorical(_Categories):
    """A `Categorical` whose values are vectors with a 1 at the category."""

    support = constraints.one_hot
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return one_hot(self.probs.argmax(-1), self._num_events).to(self.probs.dtype)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return one_hot(self._choose(sample_shape), self._num_events).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._validate_sample(value).argmax(-1))

    def entropy(self) -> Tensor:
        return self._entropy_of_one()

    def _values(self) -> Tensor:
        return eye(self._num_events, dtype=self.probs.dtype)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """A `OneHotCategorical` whose `rsample` has the gradient of `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(_Categories):
    """How often each category comes up in `total_count` draws."""

    support = constraints.independent(constraints.nonnegative, 1)

    def __init__(
        self, total_count: int = 1, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("Multinomial: total_count must be one int for the whole batch")
        super().__init__(probs, logits, validate_args)
        self.total_count = total_count

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        drawn = self._choose((self.total_count, *sample_shape)).movedim(0, -1)
        counts = self.probs.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, drawn, counts.new_ones(()).expand(drawn.shape))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._validate_sample(value)
        if self._validate_args:
            self._require(constraints.interval(0, self.total_count), value.sum(-1), "the value's sum")
        orders = (value.sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return orders + (value * where((value == 0) & (self.logits == -math.inf), 0, self.logits)).sum(-1)

    def entropy(self) -> Tensor:
        each = Binomial(self.total_count, self.probs, validate_args=False)
        counts = each.enumerate_support(expand=False)
        mean_log_factorials = (each.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._entropy_of_one() - math.lgamma(self.total_count + 1) + mean_log_factorials
