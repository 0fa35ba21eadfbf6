"""The sets that a distribution's parameters and values must lie in."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tenon.core.tensor import Tensor

__all__ = [
    "Constraint", "boolean", "greater_than", "greater_than_eq", "half_open_interval", "independent", "integer_interval",
    "interval", "less_than", "lower_cholesky", "nonnegative", "nonnegative_integer", "one_hot", "positive",
    "positive_integer", "real", "real_vector", "simplex", "symmetric", "unit_interval",
]  # fmt: skip


class Constraint:
    """A set of values, each of which takes the last `event_dim` dimensions of a tensor. A subclass defines `check`."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Return whether each value is in the set."""
        raise NotImplementedError


class _Rule(Constraint):
    _recipe: Any

    def __init__(self, text: str, holds: Callable[[Tensor], Tensor], **traits: Any) -> None:
        self._text, self._holds = text, holds
        vars(self).update(traits)

    def check(self, value: Tensor) -> Tensor:
        return self._holds(value)

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> Any:
        return next((name for name in __all__ if globals()[name] is self), None) or self._recipe


def _picklable(factory: Callable[..., Constraint]) -> Callable[..., Constraint]:
    """Have a rule remember the call that made it, since the function that it holds cannot be pickled."""

    @functools.wraps(factory)
    def make(*args: Any, **kwargs: Any) -> Constraint:
        rule = factory(*args, **kwargs)
        vars(rule)["_recipe"] = functools.partial(make, **kwargs) if kwargs else make, args
        return rule

    return make


@_picklable
def greater_than(lower_bound: Any) -> Constraint:
    """Return the numbers above a bound."""
    return _Rule(f"above {_shown(lower_bound)}", lambda x: x > lower_bound, lower_bound=lower_bound)


@_picklable
def greater_than_eq(lower_bound: Any) -> Constraint:
    """Return the numbers from a bound up."""
    return _Rule(f"at least {_shown(lower_bound)}", lambda x: x >= lower_bound, lower_bound=lower_bound)


@_picklable
def less_than(upper_bound: Any) -> Constraint:
    """Return the numbers below a bound."""
    return _Rule(f"below {_shown(upper_bound)}", lambda x: x < upper_bound, upper_bound=upper_bound)


@_picklable
def interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """Return the numbers between two bounds, with both."""
    return _between("from", lower_bound, "to", upper_bound, lambda x: x <= upper_bound)


@_picklable
def half_open_interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """Return the numbers between two bounds, without the upper."""
    return _between("at least", lower_bound, "and below", upper_bound, lambda x: x < upper_bound)


@_picklable
def integer_interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    """Return the whole numbers between two bounds, with both."""
    result = _between("whole, from", lower_bound, "to", upper_bound, lambda x: (x <= upper_bound) & _is_whole(x))
    result.is_discrete = True
    return result


@_picklable
def independent(base_constraint: Constraint, reinterpreted_batch_ndims: int) -> Constraint:
    """Return the arrays of this many more dimensions whose every element is in `base_constraint`."""
    return _Rule(
        repr(base_constraint),
        lambda x: base_constraint.check(x).all(list(range(-reinterpreted_batch_ndims, 0))),
        event_dim=base_constraint.event_dim + reinterpreted_batch_ndims,
        is_discrete=base_constraint.is_discrete,
    )


def _between(start: str, low: Any, end: str, high: Any, holds: Callable[[Tensor], Tensor]) -> Constraint:
    text = f"{start} {_shown(low)} {end} {_shown(high)}"
    return _Rule(text, lambda x: (x >= low) & holds(x), lower_bound=low, upper_bound=high)


def _shown(bound: Any) -> Any:
    return "its bound" if isinstance(bound, Tensor) else bound  # Printing it would read values.


def _is_whole(x: Tensor) -> Tensor:
    return x % 1 == 0


def _is_cholesky(x: Tensor) -> Tensor:
    return (x == x.tril()).all((-2, -1)) & (x.diagonal(0, -2, -1) > 0).all(-1)


real = _Rule("a number", lambda x: x == x)
real_vector = independent(real, 1)
positive, nonnegative, unit_interval = greater_than(0.0), greater_than_eq(0.0), interval(0.0, 1.0)
boolean = _Rule("0 or 1", lambda x: (x == 0) | (x == 1), is_discrete=True)
nonnegative_integer = _Rule("whole, from 0", lambda x: (x >= 0) & _is_whole(x), is_discrete=True, lower_bound=0)
positive_integer = _Rule("whole, from 1", lambda x: (x >= 1) & _is_whole(x), is_discrete=True, lower_bound=1)
simplex = _Rule("shares that sum to 1", lambda x: (x >= 0).all(-1) & (abs(x.sum(-1) - 1) < 1e-6), event_dim=1)
one_hot = _Rule(
    "one 1 among zeros", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), event_dim=1, is_discrete=True
)
symmetric = _Rule("symmetric", lambda x: x.isclose(x.mT, atol=1e-6).all((-2, -1)), event_dim=2)
lower_cholesky = _Rule("lower triangular with a positive diagonal", _is_cholesky, event_dim=2)
