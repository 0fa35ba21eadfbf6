"""The nodes that symbols are made of, and a graph of them in running order. Nothing here recurses."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tenon.mx.registry import Operator, Settings, resolve
from tenon.mx.settings import as_text

SHORT_KEYS = ("ctx_group", "lr_mult", "wd_mult", "force_mirroring", "mirror_stage", "profiler_scope")
"""The attributes that users may spell without the underscores that they are stored with."""

_WEIGHTS = {"weight", "bias", "gamma", "beta", "moving_mean", "moving_var", "parameters"}


@dataclass(eq=False, repr=False)
class Node:
    """An operator applied to `inputs`, or with no operator a variable. `settings` are parsed from `attributes`."""

    name: str
    attributes: dict[str, str]
    operator: Operator | None = None
    settings: Settings = field(default_factory=dict)
    inputs: Sequence[Entry] = ()

    @functools.cached_property
    def input_names(self) -> Sequence[str]:
        """What the operator calls each input."""
        return self.operator.input_names(self.settings, len(self.inputs)) if self.operator else ()

    @functools.cached_property
    def output_names(self) -> list[str]:
        """The name of each output, as `list_outputs` gives it."""
        if self.operator is None:
            return [self.name]
        return [f"{self.name}_{output}" for output in resolve(self.operator.outputs, self.settings)]

    @functools.cached_property
    def input_keys(self) -> list[Entry | str]:
        """What each input's value is kept under."""
        return [entry.key for entry in self.inputs]

    @property
    def outputs(self) -> list[Entry]:
        """Each output."""
        return [Entry(self, position) for position in range(len(self.output_names))]

    @property
    def states(self) -> list[Entry]:
        """The inputs that the operator writes to."""
        written = resolve(self.operator.auxiliary, self.settings) if self.operator else ()
        return [entry for name, entry in zip(self.input_names, self.inputs, strict=True) if name in written]

    def __repr__(self) -> str:
        return f"{self.operator.name if self.operator else 'variable'} {self.name!r}"


class Entry(NamedTuple):
    """One output of a node."""

    node: Node
    position: int

    @property
    def name(self) -> str:
        """The name that `list_outputs` gives it."""
        return self.node.output_names[self.position]

    @property
    def key(self) -> Entry | str:
        """What its value is kept under. Variables that have one name have one value."""
        return self if self.node.operator else self.node.name


class Graph:
    """Everything that `heads` depend on, each node after its inputs, in MXNet's order."""

    def __init__(self, heads: Sequence[Entry]) -> None:
        self.heads = heads
        ordered: dict[Node, None] = {}
        pending = [(entry.node, False) for entry in reversed(heads)]
        while pending:
            node, are_inputs_done = pending.pop()
            if are_inputs_done:
                ordered[node] = None
            elif node not in ordered:
                pending += [(node, True), *((entry.node, False) for entry in reversed(node.inputs))]
        self.nodes = list(ordered)
        self.steps = [(node, node.operator) for node in self.nodes if node.operator is not None]
        self.variables = {node.name: node for node in self.nodes if node.operator is None}
        states = {entry.key for node, _ in self.steps for entry in node.states}
        self.arguments = [name for name in self.variables if name not in states]
        self.auxiliary = [name for name in self.variables if name in states]
        self.compilations = 0
        """How often it has been compiled, by all executors together."""
        self.last_dtypes: tuple[Any, dict[Any, Any]] = None, {}
        """The dtypes that inference last started from, and those that it found."""

    @functools.cached_property
    def last_readers(self) -> dict[Entry | str, Node]:
        """For each value that is not a head, the node after which it is no longer needed."""
        readers = {entry.key: node for node in self.nodes for entry in node.inputs}
        for head in self.heads:
            readers.pop(head.key, None)
        return readers

    @functools.cached_property
    def open_sources(self) -> list[Node]:
        """The operators without inputs whose `shape` has a 0, which inference must fill in: an RNN's first state."""
        return [node for node, _ in self.steps if not node.inputs and 0 in (node.settings.get("shape") or ())]

    @functools.cached_property
    def weights(self) -> list[str]:
        """The variables that serve only as layers' weights and statistics, which seldom change between calls."""
        return self._serving_only_as(lambda operator, slot: slot in _WEIGHTS)

    @functools.cached_property
    def loss_labels(self) -> list[str]:
        """The variables that serve only as the label of a layer such as `SoftmaxOutput`."""
        return self._serving_only_as(lambda operator, slot: slot == "label" and operator.name.endswith("Output"))

    def _serving_only_as(self, is_meant: Callable[[Operator, str], bool]) -> list[str]:
        others = {head.key for head in self.heads}
        for node, operator in self.steps:
            uses = zip(node.input_names, node.input_keys, strict=True)
            others.update(key for slot, key in uses if not is_meant(operator, slot))
        return [name for name in self.variables if name not in others]


def stored_key(key: str) -> str:
    """Return the key that an attribute is stored under."""
    return f"__{key}__" if key in SHORT_KEYS else key


def stored_attributes(attributes: Mapping[str, Any]) -> dict[str, str]:
    """Return `attributes` as a node holds them: as text, under their stored keys."""
    return {stored_key(key): as_text(value) for key, value in attributes.items()}


def is_annotation(key: str) -> bool:
    """Return whether the attribute stored under `key` is the user's, rather than a setting of the operator."""
    return key.startswith("__") and key.endswith("__")


def with_short_keys(attributes: Mapping[str, str]) -> dict[str, str]:
    """Return `attributes`, with those that have a short key under that one too."""
    return {**attributes, **{key: attributes[f"__{key}__"] for key in SHORT_KEYS if f"__{key}__" in attributes}}
