"""The seam by which a profiler sees eager work. While there is none, no call pays for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol


class Observer(Protocol):
    """Runs work on behalf of any thread, and takes note of it."""

    def operator(self, name: str, operands: Sequence[Any], call: Callable[..., Any], *arguments: Any) -> Any:
        """Return `call(*arguments)`, which is the operator `name` on `operands`."""

    def backward(self, step: Any, call: Callable[..., Any], *arguments: Any) -> Any:
        """Return `call(*arguments)`, which is the backward pass of one `step` of the tape."""

    def runner(self, primitive: Any, run: Callable[..., Any], inputs: Any, output: Any) -> Callable[..., Any]:
        """Return the function to call in place of `run`, which computes `primitive` for this signature."""


class _Seam:
    observer: Observer | None = None


seam = _Seam()
