"""Declares the passes of `tenon.thnn`: each reads its arguments, calls a body, and writes what that returns.

A body names only what it needs: arguments, the tuples of `per_axis_groups`, and `rank`, the number of spatial axes.
It returns a value for each `>` and `+` argument in order, or None to leave one as it is.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core.errors import ArgumentTypeError, TenonError
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.ops.arithmetic import add
from tenon.ops.rebinding import set_
from tenon.ops.registry import named, write_out
from tenon.thnn.arguments import Argument, check_target, expect, per_axis_groups, read_arguments

PASSES: dict[str, Callable[..., None]] = {}
"""Every name in `tenon.thnn`."""

_RANKS = {"Temporal": 1, "Spatial": 2, "Volumetric": 3}
_ROLES = {">": "Resizes and writes", "+": "Adds `scale` times its gradient to", "=": "Updates", "~": "Leaves alone"}
_SUMMARIES = {
    "updateOutput": "Compute {}.",
    "updateGradInput": "Compute the input's gradient.",
    "accGradParameters": "Accumulate the parameters' gradients.",
    "backward": "Compute the input's gradient, and accumulate the parameters'.",
    "legacyUpdateOutput": "Do `updateOutput` for `(batch, entries, 2)` pairs of feature and value.",
    "legacyAccGradParameters": "Do `accGradParameters` for `(batch, entries, 2)` pairs of feature and value.",
    "zeroGradParameters": "Zero the gradients that `lastInput` reached.",
    "updateParameters": "Take a step of gradient descent on the parameters that `lastInput` reached.",
}


def kernel(name: str, result: str, settings: str = "", **passes: tuple[str, Callable[..., Any]]) -> None:
    """Declare the `passes` of a kernel that computes `result`: each is its arguments and its body.

    Arguments are in the notation of `arguments`, where `...` stands for the `settings`.
    """
    rank = next((rank for prefix, rank in _RANKS.items() if name.startswith(prefix)), 0)
    for title, (notation, body) in passes.items():
        arguments = [Argument.parse(word) for word in notation.replace("...", settings).split()]
        function = PASSES[f"{name}_{title}"] = _pass(f"{name}_{title}", arguments, body, rank)
        function.__doc__ = _docstring(_SUMMARIES[title].format(result), arguments)


def _pass(name: str, arguments: Sequence[Argument], body: Callable[..., Any], rank: int) -> Callable[..., None]:
    names = [argument.name for argument in arguments]
    signature = inspect.Signature([inspect.Parameter(each, inspect.Parameter.POSITIONAL_OR_KEYWORD) for each in names])
    groups, outputs = per_axis_groups(names), [each for each in arguments if each.role in (">", "+")]
    wanted = inspect.signature(body).parameters.keys() & {*names, *groups, "rank"}

    def run(*args: Any, **kwargs: Any) -> None:
        values = read_arguments(arguments, args if len(args) == len(names) and not kwargs else bind(args, kwargs))
        values |= {group: tuple(values[each] for each in members) for group, members in groups.items()}
        values["rank"] = rank
        try:
            with no_grad():
                results = body(**{each: values[each] for each in wanted})
                _deliver(outputs, (results,) if isinstance(results, Tensor) else results or (), values)
        except TenonError as error:
            error.args = (_respelled(error.args[0], groups),)
            raise

    def bind(args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        try:
            return signature.bind(*args, **kwargs).args
        except TypeError as error:
            raise ArgumentTypeError(f"{error}; the arguments are {signature}") from None

    function: Any = named(f"thnn.{name}", run)
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__signature__ = "tenon.thnn", signature
    return function


def _deliver(outputs: Sequence[Argument], results: Sequence[Tensor | None], values: dict[str, Any]) -> None:
    """Write the `results`, after checking all of them."""
    writes = [
        (name, role, values[name], result)
        for (name, role, *_), result in zip(outputs, results, strict=True)
        if result is not None and values[name] is not None
    ]
    for name, role, target, result in writes:
        if role == "+":
            expect(result._spec.shape, **{name: target})
    if values.get("inplace"):
        (_, _, target, result), *writes = writes
        source = "gradOutput" if "gradOutput" in values else "input"
        check_target(source, values[source])
        _share(target, assign(values[source], result))
    for _, role, target, result in writes:
        write_out(target, add(target, result, alpha=values["scale"]) if role == "+" else result)


def _share(target: Tensor, source: Tensor) -> None:
    """Make `target` a view of `source`. A compiled function cannot move an outside tensor, and so copies."""
    if target is source:
        return
    if thread.interpreter is None:
        set_(target, source)
    else:
        write_out(target, source)


def _respelled(message: str, groups: Any) -> str:
    """Return a message from `ops` with THNN's names for the arguments."""
    for group, members in groups.items():
        message = re.sub(rf"\b{group}(?= \(| must)", f"({', '.join(members)})", message)
    return message.replace("grad_output", "gradOutput")


def _docstring(summary: str, arguments: Sequence[Argument]) -> str:
    kinds = {verb: [each.name for each in arguments if each.role == role] for role, verb in _ROLES.items()}
    kinds["Takes None for"] = [each.name for each in arguments if each.is_optional]
    notes = (f"{verb} {', '.join(f'`{name}`' for name in names)}." for verb, names in kinds.items() if names)
    return "\n".join([summary, "", *notes])
