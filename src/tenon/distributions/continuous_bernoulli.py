"""The continuous Bernoulli distribution, whose density on `[0, 1]` is `exp(t * x - A(t))` for logits `t`.

The formulas for `A` and its derivatives cancel near `t = 0`, so they are taken in float64, and there from their series.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.tensor import Tensor
from tenon.distributions import constraints
from tenon.distributions.kl import register_kl
from tenon.distributions.trials import _Trials
from tenon.prims.arithmetic import where

_SERIES_REACH = 0.05


class ContinuousBernoulli(_Trials):
    """A number in `[0, 1]` whose density is in proportion to `probs**x * (1 - probs)**(1 - x)`.

    `lims` tells PyTorch where its formulas are unstable. These are accurate everywhere, so it changes nothing.
    """

    has_rsample = True
    support = constraints.unit_interval

    def __init__(
        self,
        probs: Any = None,
        logits: Any = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)

    @property
    def mean(self) -> Tensor:
        return _piecewise(
            self.logits,
            lambda t: 1 / 2 + t / 12 - t**3 / 720 + t**5 / 30240 - t**7 / 1209600,
            lambda t: 1 / 2 + 1 / (2 * (t / 2).tanh()) - 1 / t,
        )

    @property
    def variance(self) -> Tensor:
        return _piecewise(
            self.logits,
            lambda t: 1 / 12 - t**2 / 240 + t**4 / 6048 - t**6 / 172800,
            lambda t: 1 / t**2 - (-t.abs()).exp() / (-t.abs()).expm1() ** 2,
        )

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self._uniform(sample_shape, self.logits))

    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits * self._validate_sample(value) - _log_normalizer(self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        x = self._validate_sample(value).clamp(0, 1)
        return x * (_log_normalizer(self.logits * x) - _log_normalizer(self.logits)).exp()

    def icdf(self, value: Tensor) -> Tensor:
        t, u = self.logits.double(), value.double()
        is_flat = t.abs() < 1e-7
        # A rising density is the mirror image of a falling one, whose exponential cannot overflow.
        slope = -where(is_flat, 1, t).abs()
        falling = ((where(t > 0, 1 - u, u) * slope.expm1()).log1p() / slope).clamp(max=1)
        return where(is_flat, u + t * u * (1 - u) / 2, where(t > 0, 1 - falling, falling)).to(self.logits.dtype)

    def entropy(self) -> Tensor:
        return _log_normalizer(self.logits) - self.logits * self.mean


@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _divergence(p: ContinuousBernoulli, q: ContinuousBernoulli) -> Tensor:
    return _log_normalizer(q.logits) - q.logits * p.mean - p.entropy()


def _log_normalizer(logits: Tensor) -> Tensor:
    """Return `A(t) = log((exp(t) - 1) / t)`."""
    return _piecewise(
        logits,
        lambda t: t / 2 + t**2 / 24 - t**4 / 2880 + t**6 / 181440 - t**8 / 9676800,
        lambda t: t.clamp(min=0) + (-(-t.abs()).expm1() / t.abs()).log(),
    )


def _piecewise(logits: Tensor, series: Callable[[Tensor], Tensor], formula: Callable[[Tensor], Tensor]) -> Tensor:
    t = logits.double()
    is_near = t.abs() < _SERIES_REACH
    return where(is_near, series(where(is_near, t, 0)), formula(where(is_near, 1, t))).to(logits.dtype)
