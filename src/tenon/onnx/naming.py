"""Reads the names that the user gives to inputs, outputs and dynamic axes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tenon.core.dims import symbol
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.spec import Spec


def renamed(argument: str, names: Sequence[str] | None, defaults: Iterable[str]) -> list[str]:
    """Return `names`, followed by the defaults of any tensors that they do not reach."""
    defaults, listed = list(defaults), [] if names is None else names
    if not isinstance(listed, list | tuple) or not all(isinstance(name, str) and name for name in listed):
        raise ArgumentTypeError(f"{argument} must be a list of names, but got {names!r}")
    if len(listed) > len(defaults):
        raise ArgumentError(f"{argument} has {len(listed)} names for {len(defaults)} tensors: {', '.join(defaults)}")
    return [*listed, *defaults[len(listed) :]]


def named_axes(dynamic_axes: Any, specs: Mapping[str, Spec]) -> dict[str, dict[int, str]]:
    """Return, for each tensor among `specs` that has any, a name for each dynamic axis."""
    if not isinstance(dynamic_axes, Mapping):
        raise ArgumentTypeError(f"dynamic_axes must be a dict by the tensors' names, but got {dynamic_axes!r}")
    found = {}
    for tensor, axes in dynamic_axes.items():
        if tensor not in specs:
            raise ArgumentError(f"dynamic_axes names {tensor!r}, but the tensors are {', '.join(map(repr, specs))}")
        if isinstance(axes, list | tuple):
            axes = {axis: f"{tensor}_dynamic_axes_{number}" for number, axis in enumerate(axes, 1)}
        if not isinstance(axes, Mapping) or not all(
            type(k) is int and isinstance(v, str) and v for k, v in axes.items()
        ):
            raise ArgumentTypeError(f"dynamic_axes[{tensor!r}] must list axes or map them to names, but is {axes!r}")
        ndim = specs[tensor].ndim
        if outside := [axis for axis in axes if not -ndim <= axis < ndim]:
            raise ArgumentError(f"dynamic_axes names axis {outside[0]} of {tensor!r}, which has {ndim} axes")
        found[tensor] = {axis % ndim: name for axis, name in axes.items()}
    return found


def as_dynamic_axes(dynamic_shapes: Any, defaults: Sequence[str], names: Sequence[str]) -> dict[str, dict[int, str]]:
    """Return `dynamic_shapes`, which has an entry for each input or is keyed by their `defaults`, as `dynamic_axes`."""
    if isinstance(dynamic_shapes, Mapping):
        given = dict(zip(defaults, names, strict=True))
        entries: list[tuple[Any, Any]] = [(given.get(key, key), axes) for key, axes in dynamic_shapes.items()]
    elif isinstance(dynamic_shapes, list | tuple) and len(dynamic_shapes) == len(names):
        entries = list(zip(names, dynamic_shapes, strict=True))
    else:
        raise ArgumentError(f"dynamic_shapes must have an entry for each of {', '.join(defaults)}")
    listed = ((name, dict(enumerate(axes)) if isinstance(axes, list | tuple) else axes or {}) for name, axes in entries)
    return {name: {axis: size for axis, size in axes.items() if size is not None} for name, axes in listed}


def opened(specs: Mapping[str, Spec], axes: Mapping[str, Mapping[int, str]]) -> tuple[list[Spec], dict[str, int]]:
    """Return `specs` with a symbol for each dynamic axis, and the size that each symbol has in the example."""
    symbolic, examples = [], dict[str, int]()
    for tensor, (shape, dtype) in specs.items():
        names = axes.get(tensor, {})
        for axis, name in names.items():
            if shape[axis] == 0:
                raise ArgumentError(f"the dynamic axis {name} of {tensor!r} is empty in the example; give it a size")
            if examples.setdefault(name, shape[axis]) != shape[axis]:
                raise ArgumentError(
                    f"the axis {name} is {shape[axis]} in {tensor!r} but {examples[name]} before; "
                    "axes of one name have one size"
                )
        symbolic.append(Spec(tuple(symbol(names[n]) if n in names else size for n, size in enumerate(shape)), dtype))
    return symbolic, examples
