"""Blocks made of other blocks, or of a function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx import ndarray as nd
from tenon.mx.gluon.block import Block, HybridBlock


class Chain(Block):
    """Base of the blocks whose children are a sequence."""

    def add(self, *blocks: Block) -> None:
        """Append `blocks`."""
        for block in blocks:
            self.register_child(block)

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self)[key]
        if not isinstance(chosen, list):
            return chosen
        part = type(self)(prefix=self.prefix)
        part.add(*chosen)
        return part

    def __iter__(self) -> Iterator[Any]:
        return iter(self._children.values())

    def __len__(self) -> int:
        return len(self._children)


class Sequential(Chain):
    """Runs its children in order, each on the output of the one before."""

    def forward(self, x: Any) -> Any:
        for block in self:
            x = block(x)
        return x


class HybridSequential(Chain, HybridBlock):
    """A `Sequential` of hybrid blocks, which can become one graph."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        for block in self:
            x = block(x)
        return x


class _Wrapper(Block):
    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        if isinstance(function, str) and not hasattr(nd, function):
            raise ExpectationError(f"{type(self).__name__}: there is no operator {function!r}")
        if not (isinstance(function, str) or callable(function)):
            raise ArgumentError(f"{type(self).__name__}: expected a function or a name, but got {function!r}")
        super().__init__(prefix)
        self._function = function

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self._function, '__name__', self._function)})"


class Lambda(_Wrapper):
    """Applies a function of arrays, or the operator of that name."""

    def forward(self, *args: Any) -> Any:
        return (getattr(nd, self._function) if isinstance(self._function, str) else self._function)(*args)


class HybridLambda(_Wrapper, HybridBlock):
    """Applies `function(F, x, ...)`, or the operator of that name."""

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        return getattr(F, self._function)(*args) if isinstance(self._function, str) else self._function(F, *args)
