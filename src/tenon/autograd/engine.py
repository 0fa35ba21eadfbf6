"""Runs the tape backwards.

Nodes run in the reverse of the order in which they were made, which is a topological order and the same on every run.
Nothing recurses, so the depth of a history is no limit.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenon.autograd import hooks, rehearsal
from tenon.autograd.anomaly import anomaly, checked_backward
from tenon.autograd.listeners import Audience, listening
from tenon.autograd.modes import call_in_mode
from tenon.autograd.tape import Node, PrimitiveNode, fitted
from tenon.core.dispatch import Gradients
from tenon.core.errors import ArgumentError, ArgumentTypeError, CompileError, GradientError
from tenon.core.observing import seam
from tenon.core.state import rewiring, thread
from tenon.core.tensor import Edge, Tensor, from_array, wrap
from tenon.prims.creation import copy, full
from tenon.prims.pointwise import cast
from tenon.prims.views import Concat, reshape
from tenon.prims.writes import store

Tensors = Tensor | Sequence[Tensor]
Seeds = Tensor | Sequence[Tensor | None] | None


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to the `grad` of every leaf that they depend on, or of `inputs` alone.

    `grad_tensors` weights the elements of `tensors`, and may be left out for a scalar. The values that the history
    saved are freed unless `retain_graph` is set. `create_graph` records the backward pass, to differentiate it again.
    """
    targets = None if inputs is None else _as_list("backward", "inputs", inputs)
    roots = _seeded("backward", tensors, grad_tensors)
    keep = create_graph if retain_graph is None else retain_graph
    call_in_mode(bool(create_graph), _fill_grads, roots, targets, keep)


def _fill_grads(roots: list[tuple[Edge, Tensor]], targets: list[Tensor] | None, keep: bool) -> None:
    edges = _edges("backward", targets)
    audience = Audience(history([edge for edge, _ in roots], 0), edges, _deliver) if listening else None
    found = propagate(roots, edges, keep, audience=audience)
    hooks.run_on_leaves(found)
    if targets is not None:
        found = {tensor: found[key] for tensor in targets if (key := edge_of(tensor)) in found}
    for tensor in list(found):
        _accumulate(tensor, found.pop(tensor))
    if audience is not None:
        audience.finish()


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """Return the gradient of `outputs` for each of `inputs`, and leave every `grad` alone.

    An input that the outputs do not depend on is an error, unless `allow_unused` asks for None in its place or
    `materialize_grads` for zeros. With `is_grads_batched`, the first axis of `grad_outputs` and of the results runs
    over separate backward passes. The other arguments are those of `backward`.
    """
    if not only_inputs:
        raise ArgumentError("grad: only_inputs cannot be False; use backward() to fill the other leaves' grad")
    if materialize_grads and allow_unused is False:
        raise ArgumentError("grad: materialize_grads=True allows unused inputs, so allow_unused cannot be False")
    targets = _as_list("grad", "inputs", inputs)
    keep = create_graph if retain_graph is None else retain_graph
    if is_grads_batched:
        batches = _as_list("grad", "batched grad_outputs", () if grad_outputs is None else grad_outputs)
        if len({seeds.shape[:1] for seeds in batches}) != 1 or not batches[0].ndim or not len(batches[0]):
            raise GradientError("grad: batched grad_outputs must share a first axis that is not empty")
        options = {"allow_unused": allow_unused, "materialize_grads": materialize_grads}
        passes = [
            grad(outputs, targets, seeds, keep or number < len(batches[0]), create_graph, **options)  # type: ignore[arg-type]
            for number, seeds in enumerate(zip(*batches, strict=True), 1)
        ]
        return tuple(None if each[0] is None else _stacked(each) for each in zip(*passes, strict=True))

    roots = _seeded("grad", outputs, grad_outputs)

    def run() -> dict[Any, Tensor]:
        hooks.run_on_leaves(found := propagate(roots, _edges("grad", targets), keep))
        return found

    found = call_in_mode(bool(create_graph), run)
    results = [found.get(edge_of(tensor)) for tensor in targets]
    for position, tensor in enumerate(targets):
        if results[position] is None and materialize_grads:
            results[position] = full(tensor.shape, 0, tensor.dtype).requires_grad_(create_graph)
        elif results[position] is None and not allow_unused:
            raise GradientError(f"grad: input {position} was not used in the graph; pass allow_unused=True for a None")
    return tuple(results)


def retain_grad(tensor: Tensor) -> None:
    """Have `backward` fill the `grad` of this tensor, though it is not a leaf."""
    if not tensor.requires_grad:
        raise GradientError("retain_grad: this tensor does not require grad")
    if isinstance(tensor._edge, tuple):
        rewiring(tensor, "retain_grad() changes")
        node, slot = tensor._edge
        node.check_observable(slot)
        others = [entry for entry in node.retained or () if entry[1]() is not tensor]
        node.retained = [*others, (slot, weakref.ref(tensor))]


def edge_of(tensor: Tensor) -> Edge:
    """Return where the gradient of `tensor`, which requires one, goes."""
    return tensor if tensor._edge is None else tensor._edge


def propagate(
    roots: Sequence[tuple[Edge, Tensor]],
    targets: set[Edge] | None,
    keep: bool,
    since: int = 0,
    is_ahead: bool = False,
    audience: Audience | None = None,
) -> dict[Any, Tensor]:
    """Return the gradient that reaches each of `targets` from `roots`: by default each leaf and retaining tensor.

    Nodes with a sequence number below `since` are treated as leaves. `is_ahead` says that the pass is only being
    recorded, for a `backward` that may come later. The hooks of leaves are the caller's to run. The gradients that
    an `audience` takes on the way are left out.
    """
    nodes = history([edge for edge, _ in roots], since)
    useful = None if targets is None else _leading_to(targets, nodes)
    if thread.interpreter is not None and (running := nodes if useful is None else useful):
        thread.interpreter.enter_tape(min(node.sequence for node in running))

    arrived: dict[Any, Tensor] = {}
    found: dict[Any, Tensor] = {}
    observer = seam.observer
    is_plain = not thread.grad_enabled and thread.interpreter is None and thread.detour is None

    def send(edge: Edge, gradient: Tensor) -> None:
        if gradient._detour is not None and type(edge) is tuple and not edge[0].takes_sparse:
            gradient = gradient.to_dense()
        earlier = arrived.get(edge)
        arrived[edge] = gradient if earlier is None else _total(earlier, gradient)

    for edge, seed in roots:
        send(edge, seed)
    while nodes:
        node = nodes.pop()
        if audience is not None:
            audience.before(node.sequence, arrived)
        grads = [arrived.pop((node, 0), None)]
        if node.output_count > 1:
            grads += [arrived.pop((node, slot), None) for slot in range(1, node.output_count)]
        if is_ahead and (node._hooks or node.retained):
            raise CompileError("it returns a result whose history has hooks or retains a gradient")
        if node._hooks is not None:
            grads = hooks.run_on_outputs(node, grads)
        if targets is not None or node.retained:
            found.update(_asked_for(node, grads, targets))
        if (useful is not None and node not in useful) or (grads[0] is None and all(x is None for x in grads)):
            continue

        if useful is None:
            wanted = [edge is not None for edge in node.edges]
        else:
            wanted = [edge is not None and _is_wanted(edge, targets, useful) for edge in node.edges]
        if observer is not None:
            results = observer.backward(node, hooks.run_around, node, grads, wanted, checked_backward)
        elif node._hooks is not None or anomaly.is_enabled:
            results = hooks.run_around(node, grads, wanted, checked_backward)
        elif is_plain and type(node) is PrimitiveNode:
            results = rehearsal.backward(node, grads, wanted)
        else:
            results = node.backward(grads, wanted)
        if not keep:
            node.release()
        for target, spec, result, is_wanted in zip(node.edges, node.specs, results, wanted, strict=True):
            if is_wanted and target is not None and result is not None:
                send(target, result if result._spec == spec else fitted(result, spec))
    return found | arrived


def history(edges: list[Any], since: int) -> list[Node]:
    """Return every node behind `edges`, oldest first."""
    by_sequence: dict[int, Node] = {}
    pending = list(edges)
    for edge in pending:
        if type(edge) is tuple and (sequence := (node := edge[0]).sequence) not in by_sequence and sequence >= since:
            by_sequence[sequence] = node
            pending += node.edges
    return list(map(by_sequence.__getitem__, sorted(by_sequence)))


def _asked_for(node: Node, grads: Gradients, targets: set[Edge] | None) -> Iterator[tuple[Any, Tensor]]:
    """Yield those of `grads` that are among the `targets`, or without any, that a tensor retains."""
    for slot, gradient in enumerate(grads):
        if gradient is None:
            continue
        if targets is None:
            holders = (holder() for held, holder in node.retained or () if held == slot)
            yield from ((tensor, gradient) for tensor in holders if tensor is not None)
        elif (node, slot) in targets:
            yield (node, slot), gradient


def _leading_to(targets: set[Edge], nodes: list[Node]) -> set[Node]:
    useful: set[Node] = set()
    for node in nodes:
        if any(edge is not None and _is_wanted(edge, targets, useful) for edge in node.edges):
            useful.add(node)
    return useful


def _is_wanted(edge: Edge, targets: set[Edge] | None, useful: set[Node] | None) -> bool:
    if targets is None or useful is None:
        return True
    return edge in targets or (type(edge) is tuple and edge[0] in useful)


def _deliver(leaf: Tensor, gradient: Tensor) -> None:
    hooks.run_on_leaves(found := {leaf: gradient})
    _accumulate(leaf, found[leaf])


def _accumulate(tensor: Tensor, gradient: Tensor) -> None:
    if not tensor._requires_grad:
        return
    earlier = tensor.grad
    if earlier is None and _is_laid_out_as_a_copy(gradient, tensor):
        gradient = wrap(gradient._data, gradient._spec, gradient._storage)  # So that the one given may die.
        tensor.grad = gradient if _sharers(gradient) == _WHEN_ALONE else copy(gradient)
    elif earlier is None:  # The same gradient may have reached other tensors, or be the caller's own.
        tensor.grad = copy(gradient) if gradient._detour is None else gradient.clone()
    elif thread.grad_enabled or (earlier._detour is not None and gradient._detour is None):
        tensor.grad = _total(earlier, gradient)
    else:
        store(earlier, earlier + gradient)
    hooks.run_after_accumulating(tensor)


def _is_laid_out_as_a_copy(gradient: Tensor, tensor: Tensor) -> bool:
    """Return whether `gradient` could serve as the `grad` of `tensor`, if nothing else had its memory."""
    data = gradient._data
    if type(data) is not np.ndarray or thread.grad_enabled or thread.interpreter is not None:
        return False
    return data.flags.carray and data.strides == tensor._data.strides and not gradient._storage.outsiders


def _sharers(tensor: Tensor) -> int:
    """Every alias, view and saved value of a tensor refers to its storage."""
    return sys.getrefcount(tensor._storage)


def _total(earlier: Tensor, later: Tensor) -> Tensor:
    """Add two gradients. A sparse one can be added to a dense one, but not the other way round."""
    return earlier + later if earlier._detour is None or later._detour is not None else later + earlier


def _stacked(tensors: Sequence[Tensor]) -> Tensor:
    return Concat(0)(*(reshape(tensor, (1, *tensor._spec.shape)) for tensor in tensors))


def _as_list(caller: str, argument: str, tensors: Any) -> list[Any]:
    listed = [tensors] if isinstance(tensors, Tensor) else list(tensors)
    if not listed:
        raise GradientError(f"{caller}: {argument} is empty")
    for tensor in listed:
        if not isinstance(tensor, Tensor):
            raise ArgumentTypeError(f"{caller}: {argument} must hold tensors, but holds {type(tensor).__name__}")
    return listed


def _edges(caller: str, targets: list[Tensor] | None) -> set[Edge] | None:
    if targets is None:
        return None
    for position, tensor in enumerate(targets):
        if not tensor.requires_grad:
            raise GradientError(f"{caller}: input {position} does not require grad")
    return set(map(edge_of, targets))


def _seeded(caller: str, tensors: Tensors, seeds: Seeds) -> list[tuple[Edge, Tensor]]:
    """Pair each output's edge with the gradient that starts from it."""
    outputs = _as_list(caller, "the outputs", tensors)
    given = [None] * len(outputs) if seeds is None else [seeds] if isinstance(seeds, Tensor) else list(seeds)
    if len(given) != len(outputs):
        raise GradientError(f"{caller}: got {len(given)} gradients for {len(outputs)} outputs")
    roots = []
    for position, (output, seed) in enumerate(zip(outputs, given, strict=True)):
        shape = output._spec.shape
        if not output.requires_grad:
            raise GradientError(f"{caller}: output {position} does not require grad and has no grad_fn")
        if seed is None:
            if output.numel() != 1 or output.dtype.is_complex:
                raise GradientError(
                    f"{caller}: the gradient can be left out only for real scalar outputs, "
                    f"but output {position} is {shape} of {output.dtype}"
                )
            seed = full(shape, 1, output.dtype)
        elif not isinstance(seed, Tensor):
            raise ArgumentTypeError(f"{caller}: a gradient must be a tensor or None, but got {type(seed).__name__}")
        elif seed._spec.shape != shape or seed.dtype.is_complex != output.dtype.is_complex:
            raise GradientError(
                f"{caller}: gradient {position} is {seed._spec.shape} of {seed.dtype}, "
                f"but its output is {shape} of {output.dtype}"
            )
        roots.append((edge_of(output), cast(seed, output.dtype)))
    return roots


_WHEN_ALONE = _sharers(from_array(np.empty(0)))
