"""The base of the distributions that are given either by `probs` or by `logits`."""

from __future__ import annotations

from typing import Any

from tenon.core.errors import ArgumentError
from tenon.core.spec import Size
from tenon.core.tensor import Tensor
from tenon.distributions.distribution import Distribution
from tenon.distributions.utils import logits_to_probs, probs_to_logits


class Chances(Distribution):
    """Keeps the form that it was given, and derives the other. Either may be assigned, as policies with masks do."""

    _is_binary: bool
    _probs: Any = None
    _logits: Any = None

    @property
    def probs(self) -> Tensor:
        """The chance of each category, or that a trial succeeds."""
        return logits_to_probs(self._logits, self._is_binary) if self._probs is None else self._probs

    @probs.setter
    def probs(self, value: Tensor) -> None:
        self._keep("_probs", value)

    @property
    def logits(self) -> Tensor:
        """The logarithm of the chance of each category, or of the odds that a trial succeeds."""
        return probs_to_logits(self._probs, self._is_binary) if self._logits is None else self._logits

    @logits.setter
    def logits(self, value: Tensor) -> None:
        self._keep("_logits", value)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return (self._logits if self._probs is None else self._probs).shape

    def _either(self, probs: Any, logits: Any) -> dict[str, Any]:
        """Return whichever of the two was given, under the attribute that keeps it."""
        if (probs is None) == (logits is None):
            raise ArgumentError("give either probs or logits, and not both")
        self._probs = self._logits = None  # A subclass may call `__init__` again, with the other form.
        return {"_logits": logits} if probs is None else {"_probs": probs}

    def _keep(self, name: str, value: Tensor) -> None:
        setattr(self, name, value)
        if name not in self._bound:
            self._bound = (*self._bound, name)
