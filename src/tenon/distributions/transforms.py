"""Invertible functions that know how much they stretch space, for `TransformedDistribution`."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.core.limits import finfo
from tenon.core.promotion import Operand
from tenon.core.spec import Size, broadcast
from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.utils import broadcast_all, sum_last
from tenon.ops.activation import logsigmoid, softplus

__all__ = [
    "AffineTransform", "ComposeTransform", "ExpTransform", "PowerTransform", "SigmoidTransform", "SoftplusTransform",
    "TanhTransform", "Transform",
]  # fmt: skip

_SETTINGS = ("loc", "scale", "exponent", "parts")


class Transform:
    """An invertible function. A subclass defines `_call`, `_inverse` and `log_abs_det_jacobian`.

    With a `cache_size` of 1 it remembers its last call, so that inverting that very result loses no digits.
    """

    bijective = True
    domain: Any = constraints.real
    codomain: Any = constraints.real
    sign: Any = 1
    """Whether it rises (1) or falls (-1)."""

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ArgumentError(f"{type(self).__name__}: cache_size must be 0 or 1, but is {cache_size}")
        self._cache_size, self._last = cache_size, (None, None)

    @property
    def event_dim(self) -> int:
        """How many of the last dimensions it takes as one value."""
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse function."""
        return _Inverse(self)

    def __call__(self, x: Tensor) -> Tensor:
        """Apply the function."""
        return self._remembering(x, side=0)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the logarithm of how much space is stretched at `x`, which maps to `y`."""
        raise NotImplementedError

    def forward_shape(self, shape: Sequence[int]) -> Size:
        """Return the shape of the result, for an input of `shape`."""
        return Size(broadcast(tuple(shape), *(each.shape for each in vars(self).values() if isinstance(each, Tensor))))

    def with_cache(self, cache_size: int = 1) -> Transform:
        """Return the same function with this `cache_size`."""
        result = copy.copy(self)
        Transform.__init__(result, cache_size)
        return result

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _is_same(self, other: Transform) -> bool:
        """Return whether both are known to be one function, without reading any tensor."""
        mine, theirs = ({key: x for key, x in vars(each).items() if key in _SETTINGS} for each in (self, other))
        is_equal = (x is theirs[key] or (isinstance(x, float | int) and x == theirs[key]) for key, x in mine.items())
        return self is other or (type(self) is type(other) and type(self).__name__ in __all__ and all(is_equal))

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def _remembering(self, given: Any, side: int) -> Any:
        if given is self._last[side]:
            return self._last[1 - side]
        result: Any = self._inverse(given) if side else self._call(given)
        if self._cache_size:
            self._last = (result, given) if side else (given, result)
        return result


class _Inverse(Transform):
    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward, self.domain, self.codomain, self.sign = forward, forward.codomain, forward.domain, forward.sign

    @property
    def inv(self) -> Transform:
        return self._forward

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self._forward.forward_shape(shape)

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._remembering(x, side=1)


class ComposeTransform(Transform):
    """Each of `parts` in turn."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts, self.sign = list(parts), math.prod(part.sign for part in parts)
        if parts:
            rank, first, last = max(part.event_dim for part in parts), parts[0].domain, parts[-1].codomain
            self.domain, self.codomain = (
                constraints.independent(each, rank - each.event_dim) for each in (first, last)
            )

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total = sum_last(x.new_zeros(x.shape), self.event_dim)
        for part in self.parts:
            following = y if part is self.parts[-1] and self.parts.count(part) == 1 else part(x)
            total = total + sum_last(part.log_abs_det_jacobian(x, following), self.event_dim - part.event_dim)
            x = following
        return total

    def forward_shape(self, shape: Sequence[int]) -> Size:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return Size(shape)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for part in reversed(self.parts):
            y = part.inv(y)
        return y


class AffineTransform(Transform):
    """`loc + scale * x`."""

    def __init__(self, loc: Operand, scale: Any, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.sign = scale.detach().sign() if isinstance(scale, Tensor) else (scale > 0) - (scale < 0)
        self.domain = self.codomain = constraints.independent(constraints.real, event_dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return sum_last(broadcast_all(x, self.scale)[1].abs().log(), self.event_dim)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale


class ExpTransform(Transform):
    """`exp(x)`."""

    codomain = constraints.positive

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class PowerTransform(Transform):
    """`x ** exponent`, for positive `x`."""

    domain = codomain = constraints.positive

    def __init__(self, exponent: Operand, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)
        self.sign = self.exponent.detach().sign()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)


class SigmoidTransform(Transform):
    """`sigmoid(x)`, kept just inside `(0, 1)`."""

    codomain = constraints.unit_interval

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)

    def _call(self, x: Tensor) -> Tensor:
        return self._inside(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return self._inside(y).logit()

    @staticmethod
    def _inside(y: Tensor) -> Tensor:
        return y.clamp(finfo(y.dtype).tiny, 1 - finfo(y.dtype).eps)


class SoftplusTransform(Transform):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x)

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()


class TanhTransform(Transform):
    """`tanh(x)`. It saturates early, so give it a `cache_size` of 1."""

    codomain = constraints.interval(-1.0, 1.0)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) + logsigmoid(2 * x) + logsigmoid(-2 * x)  # As tanh(x) is 2 * sigmoid(2 * x) - 1.

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()
