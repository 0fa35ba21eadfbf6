"""Presents a model and its example arguments as one function of a flat list of tensors."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.core.errors import ArgumentTypeError
from tenon.core.node import Node
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.nn.module import Module
from tenon.tracing.tracer import Tracer


class Trace(NamedTuple):
    """A recorded call. `outputs` is keyed by the names that they have unless the user gives others."""

    tracer: Tracer
    inputs: list[Node]
    outputs: dict[str, Node]
    weight_names: dict[Node, str]


class Subject:
    """A function or a module, with the arguments of one call. `inputs` holds the tensors among those, by name."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.model, self.args, self.kwargs = model, tuple(args), dict(kwargs)
        named = [*zip(self.argument_names(), args, strict=False), *kwargs.items()]
        self.inputs = dict(leaf for name, value in named for leaf in _leaves(name, value))

    def argument_names(self) -> list[str]:
        """Return a name for each positional argument."""
        try:
            parameters = list(inspect.signature(getattr(self.model, "forward", self.model)).parameters.values())
        except (TypeError, ValueError):
            parameters = []
        names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
        others = range(len(names), len(self.args))
        return names + (["input"] if len(self.args) == 1 and others else [f"input_{n}" for n in others])

    def layers(self) -> Mapping[str, Any]:
        """Return the model's layers by name."""
        return dict(self.model.named_modules()) if isinstance(self.model, Module) else {}

    def weights(self) -> Mapping[str, Tensor]:
        """Return the model's tensors by name."""
        model = self.model
        return dict([*model.named_parameters(), *model.named_buffers()]) if isinstance(model, Module) else {}

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_training: bool | None) -> Any:
        """Return the model's result. With None for `is_training`, each layer stays in the mode that it is in."""
        if isinstance(self.model, Module) and is_training is not None:
            self.model.train(is_training)
        return self.model(*args, **kwargs)

    def output_names(self, result: Any) -> list[str]:
        """Return a name for each tensor in `result`."""
        return [name for name, _ in _leaves("" if _fields(result) is not None else "output", result)]

    def stand_in(self, example: Any, tensor: Tensor) -> Any:
        """Return `tensor` as what the model takes in place of `example`."""
        return type(example)(tensor) if hasattr(example, "to_tenon") else tensor

    def trace(self, specs: Sequence[Spec], examples: Mapping[str, int], is_training: bool | None = False) -> Trace:
        """Record the call on inputs like `specs`, whose symbolic sizes are `examples` in the real ones."""
        layers = self.layers()
        tracer = Tracer(examples, {id(layer): name for name, layer in layers.items()})
        tensors = list(map(tracer.input, specs))
        inputs, remaining = list(map(tracer.node_of, tensors)), iter(tensors)
        args, kwargs = _refilled((self.args, self.kwargs), lambda example: self.stand_in(example, next(remaining)))
        with _restoring(list(layers.values())):
            result = tracer.run(lambda: self.call(args, kwargs, is_training))
        results = [tracer.node_of(tensor) for _, tensor in _leaves("output", result)]
        if not results:
            raise ArgumentTypeError(f"the model returns no tensor, but {type(result).__name__}")
        names = {node: name for name, tensor in self.weights().items() if (node := tracer.weight_of(tensor))}
        return Trace(tracer, inputs, dict(zip(self.output_names(result), results, strict=True)), names)


def _as_tensor(value: Any) -> Tensor | None:
    if isinstance(value, np.ndarray):
        return from_array(value, is_shared=True)
    return value if isinstance(value, Tensor) else value.to_tenon() if hasattr(type(value), "to_tenon") else None


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """Return the parts of a container whose parts have names."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else None


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    if (tensor := _as_tensor(value)) is not None:
        yield name, tensor
    elif (fields := _fields(value)) is not None or isinstance(value, tuple | list):
        for key, part in enumerate(value) if fields is None else fields.items():
            yield from _leaves(f"{name}_{key}" if name else str(key), part)


def _refilled(value: Any, replace: Callable[[Any], Any]) -> Any:
    """Return `value` with each of its `_leaves` replaced, in their order."""
    if _as_tensor(value) is not None:
        return replace(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_refilled(part, replace) for part in value])
    if (fields := _fields(value)) is None:
        return value
    parts = {key: _refilled(part, replace) for key, part in fields.items()}
    if not isinstance(value, Mapping):
        return dataclasses.replace(value, **parts)
    if not isinstance(value, dict):
        return parts
    (refilled := copy.copy(value)).update(parts)
    return refilled


@contextlib.contextmanager
def _restoring(layers: Sequence[Any]) -> Iterator[None]:
    """Take back what the block does to the layers' attributes, where it may have cached tensors that have no data."""
    containers = [vars(layer) for layer in layers]
    containers += [part for each in containers for part in each.values() if isinstance(part, dict | list)]
    contents = list(map(copy.copy, containers))
    try:
        yield
    finally:
        for container, content in zip(containers, contents, strict=True):
            container.clear()
            (container.update if isinstance(container, dict) else container.extend)(content)
