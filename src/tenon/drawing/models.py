"""`tenon.draw`: a box for each operator that a model calls, inside a frame for each of its layers."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tenon.core.errors import ArgumentTypeError, TenonError
from tenon.core.node import Given, Node, ancestry
from tenon.core.spec import Spec
from tenon.drawing import dot
from tenon.tracing.models import is_mxnets, subject_of
from tenon.tracing.subjects import Trace


@dataclass(eq=False)
class _Box:
    name: str
    operator: str
    layers: tuple[str, ...]
    weights: dict[str, None] = field(default_factory=dict)


def draw(model: Any, args: Any = (), path: Any = None, *, kwargs: Mapping[str, Any] | None = None) -> Any:
    """Return a `graphviz.Digraph` of what `model` does with these arguments, and write it to `path` if there is one.

    The model and the arguments are as for `tenon.onnx.export`: the call is traced without data, and changes nothing.
    An MXNet symbol or checkpoint needs no arguments. The suffix of `path` chooses the format, such as `.svg`.
    """
    if path is None and isinstance(args, str | os.PathLike):
        args, path = (), args
    try:
        if not isinstance(path, str | os.PathLike | None):
            raise ArgumentTypeError(
                f"path must be a path, but got {type(path).__name__}; several arguments go in one tuple"
            )
        graph = None
        if is_mxnets(model):
            from tenon.mx.visualization import draw_symbol

            graph = draw_symbol(model, args, kwargs or {})
        if graph is None:
            subject = subject_of(model, args, kwargs)
            traced = subject.trace([x._spec for x in subject.inputs.values()], {}, None)
            graph = _drawn(traced, list(subject.inputs), getattr(model, "__name__", type(model).__name__))
        if path is not None:
            dot.write(graph, path)
    except TenonError as error:
        error.operator = error.operator or "draw"
        raise
    return graph


def _drawn(traced: Trace, input_names: list[str], title: str) -> Any:
    graph = dot.new_graph(title, format="svg")
    ends = {node: f"input{number}" for number, node in enumerate(traced.inputs)}
    for node, name in zip(traced.inputs, input_names, strict=True):
        graph.node(ends[node], dot.text([name]), shape="oval", fillcolor=dot.INPUT_COLOR)

    boxes: dict[object, _Box] = {}
    weights: dict[Node, dict[str, None]] = {}  # Work on weights alone gets no box; its reader lists them.
    edges: dict[tuple[str, str, str], None] = {}
    for node in ancestry(list(traced.outputs.values())):
        if node in ends:
            continue
        read = {name: None for source in node.inputs for name in weights.get(source, ())}
        if (
            traced.tracer.constants.is_fixed(node)
            or isinstance(node.primitive, Given)
            or node not in traced.tracer.origins
        ):
            named = traced.weight_names.get(node)
            weights[node] = {f"{named.rpartition('.')[2]} {dot.spelled(node.spec.shape)}": None} if named else read
            continue
        origin = traced.tracer.origins[node]
        box = boxes.setdefault(origin.call, _Box(f"step{len(boxes)}", origin.operator, origin.layers))
        box.weights |= read
        ends[node] = box.name
        sources = (source for source in node.inputs if ends.get(source, box.name) != box.name)
        edges |= {(ends[source], box.name, _shape(source)): None for source in sources}

    _place(graph, list(boxes.values()), 0)
    for number, (name, node) in enumerate(traced.outputs.items()):
        graph.node(f"output{number}", dot.text([name]), shape="oval", fillcolor=dot.INPUT_COLOR)
        if node in ends:
            edges[ends[node], f"output{number}", _shape(node)] = None
    for tail, head, shape in edges:
        graph.edge(tail, head, dot.text([f" {shape}"]))
    return graph


def _place(graph: Any, boxes: list[_Box], depth: int) -> None:
    """Add boxes that share their first `depth` layers. A layer of one box is named in that box, and has no frame."""
    groups: dict[object, list[_Box]] = {}
    for box in boxes:
        groups.setdefault(box.layers[depth] if len(box.layers) > depth else box, []).append(box)
    for layer, (first, *others) in groups.items():
        if others:
            with graph.subgraph(name=f"cluster_{first.name}_{depth}") as frame:
                frame.attr(label=dot.text([layer]), labeljust="l", color="gray60", style="rounded")
                _place(frame, [first, *others], depth + 1)
        else:
            lines = [*first.layers[depth:][-1:], first.operator, *first.weights]
            graph.node(first.name, dot.text(lines), fillcolor=dot.color_of(first.operator))


def _shape(node: Node) -> str:
    return dot.spelled(node.spec.shape) if isinstance(node.spec, Spec) else ""
