"""Gathers a graph's nodes into units, each of which becomes one kernel.

The graph is walked backwards. An elementwise step or a row reduction joins the first loop that reads it, and is stored
only if something else reads it too; a cheap step is recomputed in every such loop instead. A matrix product or a
convolution joins the first loop that reads it, which becomes its epilogue. A node is only ever moved later, and never
past a reader, so the order stays valid. A costly value that is made again for the backward pass joins a loop that reads
its sources anyway, and the kernel that needs it waits for that. Last, reductions that sweep the same data are merged.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field

from tenon.core.dims import Shape
from tenon.core.dispatch import View
from tenon.core.node import Constant, Given, Node, Pick, source_of
from tenon.kernels.formula import is_costly
from tenon.prims.base import Native, Producer, can_lower
from tenon.prims.fusing import is_number, operation_of, reduced_axes
from tenon.prims.matmul import MatMul

_MOST_STEPS = 80  # More would spill registers.
_MOST_RECOMPUTED = 6
_LONGEST_ROW = 1 << 16  # A longer one would leave the cache between sweeps, and the other threads idle.


@dataclass(eq=False)
class Unit:
    """Nodes that run together: a loop over `shape`, a `head` with its own kernel, or a head and its epilogue."""

    position: float
    shape: Shape = ()
    axes: tuple[int, ...] = ()
    head: Node | None = None
    members: dict[Node, None] = field(default_factory=dict)
    stored: list[Node] = field(default_factory=list)

    @property
    def inputs(self) -> list[Node]:
        """What the loop reads from memory."""
        sources = (source for member in self.members for source in member.inputs)
        return list({x: None for x in sources if x not in self.members and x is not self.head and not is_number(x)})


def fuse(
    nodes: Sequence[Node], results: Collection[Node], state: Set[Node], companions: Mapping[Node, Sequence[Node]]
) -> list[Unit]:
    """Return the units for `nodes`, in order. `results` must be stored, and `state` among them is written back.

    A node that has `companions` is best made by a loop that reads one of them.
    """
    facts = _Facts(nodes, results)
    readers: defaultdict[Node, dict[Unit, None]] = defaultdict(dict)  # The loops that read a node directly.
    deadlines: dict[Node, float] = dict.fromkeys(results, math.inf)  # When anything else first needs it in memory.
    units: list[Unit] = []

    def add(unit: Unit, node: Node) -> None:
        unit.members[node] = None
        for source in node.inputs:
            readers[source][unit] = None

    def need(inputs: Sequence[Node], position: float) -> None:
        for source in inputs:
            deadlines[source] = min(deadlines.get(source, math.inf), position)

    def host_of(node: Node, start: float, stop: float) -> Unit | None:
        loops = (unit for x in (node, *companions[node]) for unit in readers[x]) if companions.get(node) else ()
        hosts = (unit for unit in loops if start < unit.position < stop and facts.can_host(node, unit))
        return min(hosts, key=lambda unit: unit.position, default=None)

    for position, node in reversed(list(enumerate(nodes))):
        loops = sorted(readers[node], key=lambda unit: unit.position)
        deadline = deadlines.get(node, math.inf)
        first = loops[0] if loops and loops[0].position < deadline else None
        is_stored = node in deadlines or len(loops) > 1
        if isinstance(node.primitive, View | Pick | Given | Constant):
            need(node.inputs, first.position if first else deadline)
        elif node not in facts.spaces:
            if first and _takes_as_head(first, node) and (_outweighs_inputs(node) or state.isdisjoint(first.stored)):
                first.head = node
                first.stored += [node] * is_stored
            else:
                awaited = map(source_of, node.inputs) if companions and isinstance(node.primitive, Native) else ()
                hosts = (host_of(x, position, (first.position if first else deadline) - 0.5) for x in awaited)
                start = max((host.position + 0.5 for host in hosts if host), default=position)
                units.append(first := Unit(start, head=node))
            need(node.inputs, first.position)
        elif node in facts.cheap and node not in deadlines and all(facts.fits(node, unit) for unit in loops):
            for unit in loops:
                add(unit, node)
        else:
            shape, axes = facts.spaces[node]
            if first is None and (first := host_of(node, position, deadline)):
                is_stored = True
            elif first is None or not facts.fits(node, first, is_stored) or (is_stored and facts.shuns(node, first)):
                units.append(first := Unit(position, shape))
                is_stored = True
            first.axes = first.axes or axes
            first.stored += [node] * is_stored
            add(first, node)
    return _merge_sweeps(sorted(units, key=lambda unit: unit.position))


class _Facts:
    """What a forward pass can tell about each node."""

    def __init__(self, nodes: Sequence[Node], results: Collection[Node]) -> None:
        self.spaces: dict[Node, tuple[Shape, tuple[int, ...]]] = {}
        """For a node that a loop can hold: the shape that the loop ranges over, and the axes that it must reduce."""
        self.cheap: dict[Node, tuple[frozenset[Node], int]] = {}
        """For a node that costs less to recompute than to store: its one full-sized source, and its depth."""
        self._fed: set[Node] = set()
        """Nodes that follow elementwise from a product that nothing else reads."""
        self._follows: dict[Node, tuple[int, ...]] = {}
        """The axes of the row reduction whose result a node spreads back over the rows."""
        self._sourceless: set[Node] = set()

        users = defaultdict(list)
        for node in nodes:
            for source in node.inputs:
                users[source].append(node)
        operations = {node: operation_of(node) for node in nodes if not isinstance(node.spec, list)}
        for node, operation in operations.items():
            if operation is None:
                continue
            if (axes := reduced_axes(node)) is not None:
                if axes:
                    self.spaces[node] = node.inputs[0].spec.shape, axes
                continue
            full = [x for x in node.inputs if x.spec.shape == node.spec.shape and not is_number(x)]
            rows = (self.spaces[x] for x in full if x in self.spaces and _is_row(*self.spaces[x]))
            self.spaces[node] = next(rows, (node.spec.shape, ()))
            if any(len(users[x]) == 1 and (x in self._fed or isinstance(x.primitive, Producer)) for x in full):
                self._fed.add(node)
            for x in node.inputs:
                shape, axes = self.spaces.get(x, ((), ()))
                if shape == node.spec.shape and (_is_row(shape, axes) or (x in self._follows and len(users[x]) == 1)):
                    self._follows[node] = axes or self._follows[x]
            is_stored = node in results or not all(map(operations.get, users[node]))
            if not (is_stored or is_costly(operation) or self.spaces[node][1]):
                self._weigh(node, full)

    def fits(self, node: Node, unit: Unit, is_stored: bool = False) -> bool:
        """Return whether `unit` can compute `node` for its own use."""
        shape, axes = self.spaces[node]
        if len(unit.members) >= _MOST_STEPS:
            return False
        if node in self._sourceless and not is_stored:
            return True
        is_sweepable = _is_row(shape, axes) and unit.axes in ((), axes) and unit.head is None
        return shape == unit.shape and (not axes or is_sweepable)

    def can_host(self, node: Node, unit: Unit) -> bool:
        """Return whether `unit` can store `node` on its way, though it may have no use for it."""
        return node in self.spaces and self.fits(node, unit, True) and (not unit.axes or _is_row(unit.shape, unit.axes))

    def shuns(self, node: Node, unit: Unit) -> bool:
        """Return whether `node`, which is stored anyway, is better made beside its inputs than in the sweep `unit`.

        There it can be a product's epilogue, or follow reductions along other axes.
        """
        return bool(unit.axes) and (node in self._fed or self._follows.get(node, unit.axes) != unit.axes)

    def _weigh(self, node: Node, full: Sequence[Node]) -> None:
        parts = [self.cheap.get(x, (frozenset([x]), 0)) for x in full]
        sources = frozenset().union(*(sources for sources, _ in parts))
        depth = 1 + sum(depth for _, depth in parts)
        if len(sources) <= 1 and depth <= _MOST_RECOMPUTED:
            self.cheap[node] = sources, depth
            if all(is_number(x) or x in self._sourceless for x in node.inputs):
                self._sourceless.add(node)


def _is_row(shape: Shape, axes: tuple[int, ...]) -> bool:
    """Return whether a reduction runs along trailing axes that are short enough to sweep several times."""
    is_trailing = bool(axes) and all(size == 1 or axis in axes for axis, size in enumerate(shape) if axis > axes[0])
    return is_trailing and math.prod(shape[axis] for axis in axes) <= _LONGEST_ROW


def _takes_as_head(unit: Unit, node: Node) -> bool:
    is_free = unit.head is None and not unit.axes and isinstance(node.primitive, Producer)
    return (
        is_free
        and unit.shape == node.spec.shape
        and can_lower(node.primitive, [x.spec for x in node.inputs], [node.spec])
    )


def _outweighs_inputs(node: Node) -> bool:
    """Return whether a weight's gradient may wait for its update, since keeping its factors costs less than it does."""
    return isinstance(node.primitive, MatMul) and sum(x.spec.numel() for x in node.inputs) <= node.spec.numel()


def _merge_sweeps(units: list[Unit]) -> list[Unit]:
    """Move each reduction up into an earlier one over the same data, if all that it reads is ready by then."""
    ready: dict[Node, float] = {}
    sweeps: defaultdict[tuple[Node, Shape, tuple[int, ...]], list[Unit]] = defaultdict(list)
    merged = []
    for unit in units:
        host = None
        if unit.axes and not _is_row(unit.shape, unit.axes):
            inputs = unit.inputs
            keys = [(x, unit.shape, unit.axes) for x in inputs if x.spec.shape == unit.shape]
            earliest = max((ready.get(_producer_of(x), -1) for x in inputs), default=-1)
            hosts = (other for key in keys for other in sweeps[key] if other.position > earliest)
            host = next((other for other in hosts if len(other.members) + len(unit.members) <= _MOST_STEPS), None)
            for key in keys:
                sweeps[key].append(host or unit)
        if host is None:
            merged.append(unit)
        else:
            host.members |= unit.members
            host.stored += unit.stored
        for node in filter(None, [*unit.stored, unit.head]):
            ready[node] = (host or unit).position
    return merged


def _producer_of(node: Node) -> Node:
    node = source_of(node)
    return node.inputs[0] if isinstance(node.primitive, Pick) else node
