"""Finds a transform from unconstrained numbers onto a constraint's set, so that an optimizer cannot leave it."""

from __future__ import annotations

from typing import Any

from tenon.core.errors import UnsupportedError
from tenon.distributions import constraints
from tenon.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, SigmoidTransform, Transform

__all__ = ["biject_to", "transform_to"]


def biject_to(constraint: constraints.Constraint) -> Transform:
    """Return an invertible transform onto the real line, a half-line or an interval."""
    bounds: list[Any] = [getattr(constraint, name, None) for name in ("lower_bound", "upper_bound")]
    low, high = bounds
    if constraint is constraints.real:
        return ComposeTransform([])
    if constraint.is_discrete or constraint.event_dim or (low is None and high is None):
        raise UnsupportedError(f"transforms lead onto the real line, a half-line or an interval, not {constraint!r}")
    if high is None:
        return ComposeTransform([ExpTransform(), AffineTransform(low, 1)])
    if low is None:
        return ComposeTransform([ExpTransform(), AffineTransform(high, -1)])
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


transform_to = biject_to
