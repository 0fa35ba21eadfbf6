"""Primitive calls as data: the nodes of a graph, and an interpreter that makes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.algebra.varying import Varying, fixed, size_rule
from tenon.core.dims import Dim
from tenon.core.dispatch import Primitive, Uninterned, View
from tenon.core.dtypes import DType, from_numpy_dtype
from tenon.core.promotion import SizeLiteral, literal
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.state import Interpreter, Placeholder, interpreting
from tenon.core.tensor import Tensor, wrap


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """The result of `primitive` on `inputs`. If it has several, `spec` is a list, and `Pick` nodes name them."""

    primitive: Primitive
    inputs: tuple[Node, ...]
    spec: Any
    operator: str | None = None
    """The operator that the user called."""


@dataclass(frozen=True, eq=False)
class Given(Primitive, metaclass=Uninterned):
    """A value that comes from outside the graph."""

    spec: Spec

    def shape(self) -> Spec:
        """Return the value's shape and dtype."""
        return self.spec


@with_settings
class Constant(Primitive, metaclass=Uninterned):
    """An array that is part of the graph. It is held as bytes, which compare and hash exactly."""

    spec: Spec
    content: Any
    """Bytes, which are `Varying` if the constant is a number that follows from a size."""

    @staticmethod
    def of(array: np.ndarray) -> Constant:
        """Return the constant that holds a copy of `array`."""
        return Constant(Spec(array.shape, from_numpy_dtype(array.dtype)), array.tobytes())

    @staticmethod
    def holding(number: Varying, dtype: DType) -> Constant:
        """Return the 0-dim constant of `number`."""
        return Constant(Spec((), dtype), _bytes_of(number, dtype))

    @property
    def varies(self) -> bool:
        """Whether the values follow from a size."""
        return type(self.content) is Varying

    def to_array(self) -> np.ndarray:
        """Return the array on memory of its own, which unlike bytes is aligned."""
        return self.reference().copy()

    def shape(self) -> Spec:
        """Return the array's shape and dtype."""
        return self.spec

    def reference(self) -> np.ndarray:
        """Return the array, read-only."""
        content = fixed(self.content) if self.varies else self.content
        return np.frombuffer(content, self.spec.dtype._numpy).reshape(self.spec.shape)


@with_settings
class SizeOf(Primitive):
    """A symbolic size, as a 0-dim tensor."""

    size: Dim
    spec: Spec

    def shape(self) -> Spec:
        """Return the tensor's shape and dtype."""
        return self.spec


@with_settings
class Pick(Primitive):
    """One of the results of a primitive that has several."""

    position: int

    def shape(self, results: list[Spec]) -> Spec:
        """Return that result's shape and dtype."""
        return results[self.position]


def make_node(primitive: Primitive, *inputs: Node) -> Node:
    """Return a new node, with its spec from the shape rule."""
    return Node(primitive, inputs, primitive.shape(*[node.spec for node in inputs]))


def trace(function: Callable[..., Any], inputs: Sequence[Node], make: Callable[..., Node] = make_node) -> list[Node]:
    """Return the nodes for the results of `function`, which must write to no tensor, on the values of `inputs`."""
    with interpreting(_Tracer(make), grad_enabled=False):
        result = function(*map(_holding, inputs))
    return [_node_of(tensor, make) for tensor in ([result] if isinstance(result, Tensor) else result)]


def ancestry(roots: Sequence[Node], is_leaf: Callable[[Node], bool] = lambda node: False) -> list[Node]:
    """Return `roots` and all that they depend on, each after its inputs. The search stops at a node that `is_leaf`."""
    ordered: dict[Node, None] = {}
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        node, are_inputs_done = pending.pop()
        if are_inputs_done or is_leaf(node):
            ordered[node] = None
        elif node not in ordered:
            pending += [(node, True), *[(source, False) for source in reversed(node.inputs)]]
    return list(ordered)


def source_of(node: Node) -> Node:
    """Return the node whose memory `node` is a view of: itself, if it is no view."""
    while isinstance(node.primitive, View):
        (node,) = node.inputs
    return node


@size_rule
def _bytes_of(number: Any, dtype: DType) -> bytes:
    return literal(number, dtype)._data.tobytes()


class _Held(Placeholder):
    node: Node


class _Tracer(Interpreter):
    def __init__(self, make: Callable[..., Node]) -> None:
        self._make = make

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        node = self._make(primitive, *(_node_of(tensor, self._make) for tensor in inputs))
        if isinstance(node.spec, Spec):
            return _holding(node)
        return tuple(_holding(self._make(Pick(position), node)) for position in range(len(node.spec)))

    def write(self, target: Tensor, value: Tensor) -> None:
        self.interrupt("it writes to a tensor")


def _holding(node: Node) -> Tensor:
    held = _Held()
    held.node = node
    return wrap(held, node.spec)


def _node_of(tensor: Tensor, make: Callable[..., Node]) -> Node:
    if isinstance(tensor._data, SizeLiteral):
        size = tensor._data.size
        return make(Constant.holding(size, tensor.dtype) if type(size) is Varying else SizeOf(size, tensor._spec))
    return tensor._data.node if isinstance(tensor._data, _Held) else make(Constant.of(tensor._data))
