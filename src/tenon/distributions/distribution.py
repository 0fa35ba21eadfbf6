"""What every distribution shares: its shapes, the checks of its arguments, and expansion."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentError, ShapeError
from tenon.core.limits import finfo
from tenon.core.spec import Size, broadcast
from tenon.core.tensor import Tensor
from tenon.distributions.constraints import Constraint
from tenon.distributions.utils import broadcast_all
from tenon.ops.random import rand, randn
from tenon.prims.checks import verify


class Distribution:
    """A batch of probability distributions. A sample's shape is `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is false, parameters and values outside their sets raise `ValueError`, compiled too.
    """

    has_rsample = False
    has_enumerate_support = False
    arg_constraints: Any = {}
    support: Any = None

    _validate_args = True
    _bound: tuple[str, ...] = ()
    """The attributes, tensors or distributions, that start with the batch's dimensions."""

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            given = vars(self).get(name, vars(self).get(f"_{name}"))
            if given is not None:
                self._require(constraint, given, name)

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Say whether distributions check their arguments, where `validate_args` does not."""
        if value not in (True, False):
            raise ArgumentError(f"set_default_validate_args: expected True or False, but got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one of them."""
        return self._event_shape

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its mode")

    @property
    def variance(self) -> Tensor:
        """The expected square of the distance from the mean."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Return draws that have no history."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Return draws through which gradients flow to the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no differentiable draws; use sample()")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the probability, at `value`."""
        raise NotImplementedError

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of a draw of at most `value`."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """Return the inverse of `cdf`."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its icdf")

    def entropy(self) -> Tensor:
        """Return the expectation of `-log_prob`."""
        raise NotImplementedError(f"{type(self).__name__} has no formula for its entropy")

    def perplexity(self) -> Tensor:
        """Return `exp(entropy())`."""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every possible value, along a new first dimension, and with `expand` for each of the batch."""
        values = self._values()
        values = values.reshape(-1, *[1] * len(self.batch_shape), *self.event_shape)
        return values.expand(-1, *self.batch_shape, *self.event_shape) if expand else values

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """Return the same distributions, broadcast to a larger batch without a copy."""
        if not self._bound:
            raise NotImplementedError(f"{type(self).__name__} does not say how to expand it")
        result, rank = copy.copy(self) if _instance is None else _instance, len(self.batch_shape)
        vars(result).update(vars(self) | vars(result))
        for name in self._bound:
            part = getattr(self, name)
            own = part.shape if isinstance(part, Tensor) else part.batch_shape
            setattr(result, name, part.expand((*batch_shape, *own[rank:])))
        result._batch_shape = Size(batch_shape)
        return result

    def __repr__(self) -> str:
        names = self._bound or [name for name in self.arg_constraints if name in vars(self)]
        parts = ((name.lstrip("_"), getattr(self, name)) for name in names)
        shown = (f"{name}: {x.shape if isinstance(x, Tensor) and x.numel() != 1 else x}" for name, x in parts)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _bind(self, validate_args: bool | None, event_rank: int = 0, **parameters: Any) -> None:
        """Start from `parameters`, which broadcast together, and whose last `event_rank` dimensions are an event's."""
        tensors = broadcast_all(*parameters.values())
        vars(self).update(zip(parameters, tensors, strict=True), _bound=tuple(parameters))
        shape, batch_rank = tensors[0].shape, tensors[0].ndim - event_rank
        if batch_rank < 0:
            raise ArgumentError(f"{type(self).__name__}: {next(iter(parameters)).lstrip('_')} needs a dimension")
        Distribution.__init__(self, shape[:batch_rank], shape[batch_rank:], validate_args)

    def _get_checked_instance(self, cls: type[Self], _instance: Self | None = None) -> Self:
        """Return the blank object that the `expand` of a user's `cls` fills in."""
        if _instance is None and type(self).__init__ is not cls.__init__:
            raise NotImplementedError(f"{type(self).__name__} has its own __init__, so it needs its own expand")
        return object.__new__(type(self)) if _instance is None else _instance

    def _values(self) -> Tensor:
        raise NotImplementedError(f"the support of {type(self).__name__} cannot be listed")

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _uniform(self, sample_shape: Sequence[int], like: Tensor) -> Tensor:
        """Return uniform draws that are neither 0 nor 1."""
        return rand(self._extended_shape(sample_shape), dtype=like.dtype).clamp(min=finfo(like.dtype).eps / 4)

    def _normal(self, sample_shape: Sequence[int], like: Tensor) -> Tensor:
        return randn(self._extended_shape(sample_shape), dtype=like.dtype)

    def _validate_sample(self, value: Tensor) -> Tensor:
        """Return `value`, having checked that it could be a draw."""
        if not self._validate_args:
            return value
        name, events = type(self).__name__, self.event_shape
        if not isinstance(value, Tensor):
            raise ArgumentError(f"{name}: the value must be a tensor, but got {type(value).__name__}")
        if value.shape[value.ndim - len(events) :] != events:
            raise ArgumentError(f"{name}: the value {tuple(value.shape)} must end in the event's shape {tuple(events)}")
        try:
            broadcast(value.shape, self._extended_shape())
        except ShapeError as error:
            raise ArgumentError(f"{name}: the value does not fit the batch: {error}") from None
        if self.support is not None:
            self._require(self.support, value, "the value")
        return value

    def _require(self, constraint: Constraint, value: Tensor, what: str) -> None:
        verify(constraint.check(value.detach()), f"{type(self).__name__}: {what} must be {constraint}", ArgumentError)
