"""Distributions that are built from others."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.categories import Categorical
from tenon.distributions.distribution import Distribution
from tenon.distributions.transforms import ComposeTransform, Transform
from tenon.distributions.utils import sum_last


class Independent(Distribution):
    """`base_distribution`, with the last `reinterpreted_batch_ndims` dimensions of its batch taken as one event."""

    _bound = ("base_dist",)

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        batch, count = base_distribution.batch_shape, reinterpreted_batch_ndims
        if not 0 <= count <= len(batch):
            raise ArgumentError(f"Independent: cannot take {count} dimensions of the batch {tuple(batch)}")
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, count
        self.has_rsample, kept = base_distribution.has_rsample, len(batch) - count
        super().__init__(batch[:kept], batch[kept:] + base_distribution.event_shape, validate_args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"

    @property
    def support(self) -> constraints.Constraint:
        return constraints.independent(self.base_dist.support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)


class TransformedDistribution(Distribution):
    """The draws of `base_distribution`, passed through invertible `transforms` that keep their shape."""

    _bound = ("base_dist",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        if not all(isinstance(each, Transform) for each in self.transforms):
            raise ArgumentError("TransformedDistribution: transforms must be a Transform or a list of them")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        shape, event_rank = whole.forward_shape(base._extended_shape()), len(base.event_shape)
        if shape != base._extended_shape():
            base = base.expand(shape[: len(shape) - event_rank])
        self.base_dist = Independent(base, whole.event_dim - event_rank) if whole.event_dim > event_rank else base
        self.has_rsample = base.has_rsample
        super().__init__(self.base_dist.batch_shape, self.base_dist.event_shape, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        if not self.transforms:
            return self.base_dist.support
        codomain = self.transforms[-1].codomain
        return constraints.independent(codomain, len(self.event_shape) - codomain.event_dim)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.sample(sample_shape)).detach()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, stretch = self._validate_sample(value), value.new_zeros(())
        for transform in reversed(self.transforms):
            x = transform.inv(y)
            stretch = stretch + sum_last(
                transform.log_abs_det_jacobian(x, y), len(self.event_shape) - transform.event_dim
            )
            y = x
        return self.base_dist.log_prob(y) - stretch

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return ComposeTransform(self.transforms)(self.base_dist.icdf(self._oriented(value)))

    def _oriented(self, share: Tensor) -> Tensor:
        sign = ComposeTransform(self.transforms).sign
        return share * sign + (1 - sign) / 2


class MixtureSameFamily(Distribution):
    """A draw from the component that `mixture_distribution` picks, of those along the last dimension of a batch."""

    _bound = ("mixture_distribution", "component_distribution")

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        batch = component_distribution.batch_shape
        if not isinstance(mixture_distribution, Categorical) or mixture_distribution.probs.shape[-1:] != batch[-1:]:
            raise ArgumentError(f"MixtureSameFamily: needs a Categorical over the last dimension of {tuple(batch)}")
        self.mixture_distribution = mixture_distribution.expand(batch[:-1])
        self.component_distribution = component_distribution
        super().__init__(batch[:-1], component_distribution.event_shape, validate_args)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._average(parts.variance + (parts.mean - self.mean.unsqueeze(self._axis)) ** 2)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        picks = self.mixture_distribution.sample(sample_shape)
        index = picks[(..., *[None] * -self._axis)].expand(*picks.shape, 1, *self.event_shape)
        return self.component_distribution.sample(sample_shape).gather(self._axis, index).squeeze(self._axis)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._validate_sample(value).unsqueeze(self._axis))
        return (each + self.mixture_distribution.logits).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(value.unsqueeze(self._axis)))

    @property
    def _axis(self) -> int:
        return -1 - len(self.event_shape)

    def _average(self, each: Tensor) -> Tensor:
        return (each * self.mixture_distribution.probs[(..., *[None] * len(self.event_shape))]).sum(self._axis)
