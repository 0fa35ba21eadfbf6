"""Loops and branches over arrays, for `nd.contrib`. States and outputs are arrays, or nested lists of them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenon.mx.base import listed
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.ndarray import NDArray


def _across(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` to the arrays that have the same place in each of `trees`."""
    if isinstance(trees[0], list | tuple):
        return [_across(function, *branches) for branches in zip(*trees, strict=True)]
    if not all(isinstance(each, NDArray) for each in trees):
        raise TypeError(f"expected an NDArray or nested lists of them, but got {type(trees[0]).__name__}")
    return function(*trees)


def _stacked(steps: Sequence[Any], length: int) -> Any:
    """Join the outputs of `steps` along a new first axis, which zeros fill up to `length`."""

    def join(*arrays: NDArray) -> NDArray:
        return call("stack", *arrays, *[arrays[0].zeros_like()] * (length - len(arrays)))

    return _across(join, *steps) if steps else []


def foreach(body: Callable[..., Any], data: Any, init_states: Any) -> tuple[Any, Any]:
    """Call `outputs, states = body(row, states)` on each row of `data`. Return the stacked outputs and last states."""
    lengths: list[int] = []
    _across(lambda array: lengths.append(len(array)), data)
    if len(set(lengths)) != 1:
        raise ValueError(f"foreach: the arrays in data must have one length, but have {lengths}")
    steps, states = [], init_states
    for position in range(lengths[0]):
        outputs, states = body(_across(operator.itemgetter(position), data), states)
        steps.append(outputs)
    return _stacked(steps, len(steps)), states


def while_loop(
    cond: Callable[..., Any], func: Callable[..., Any], loop_vars: Any, max_iterations: Any = None
) -> tuple[Any, Any]:
    """Call `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)`, at most `max_iterations` times.

    Return the outputs, stacked and filled up with zeros to `max_iterations` rows, and the last variables.
    """
    if max_iterations is None:
        raise ValueError("while_loop: max_iterations must be given")
    limit = int(max_iterations.asscalar() if isinstance(max_iterations, NDArray) else max_iterations)
    steps: list[Any] = []
    while len(steps) < limit and cond(*listed(loop_vars)):
        outputs, loop_vars = func(*listed(loop_vars))
        steps.append([] if outputs is None else outputs)
    return _stacked(steps, limit), _across(lambda array: array, loop_vars)


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    """Return `then_func()` if the one element of `pred` is not 0, and otherwise `else_func()`."""
    return then_func() if pred else else_func()
