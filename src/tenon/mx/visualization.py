"""`mx.viz`: a symbol as a table of its layers, or as a drawing."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.drawing import dot
from tenon.mx.base import as_dtype
from tenon.mx.checkpoints import find_symbol
from tenon.mx.symbol import Symbol, load
from tenon.mx.symbol.graph import Node
from tenon.mx.symbol.inference import infer_dtypes, infer_specs

__all__ = ["plot_network", "print_summary"]

_WEIGHTS = ("_weight", "_bias", "_beta", "_gamma", "_moving_var", "_moving_mean", "_running_var", "_running_mean")


def print_summary(
    symbol: Symbol,
    shape: Mapping[str, Any] | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with its output's shape, its number of weights and its inputs, for inputs of these shapes.

    `positions` are where the columns end, in characters or as shares of `line_length`. What the shapes given do not
    decide is left blank, or counts as 0.
    """
    if not isinstance(symbol, Symbol):
        raise TypeError(f"print_summary: symbol must be a Symbol, but is of type {type(symbol).__name__}")
    graph = symbol._graph
    shapes = {key: spec.shape for key, spec in infer_specs(graph, shape or {}, {}).items()}
    weights = {name: math.prod(shapes.get(name, (0,))) for name in graph.weights if name in graph.arguments}
    ends = [int(end * line_length if positions[-1] <= 1 else end) for end in positions]

    def row(*cells: Any) -> str:
        line = ""
        for cell, end in zip(cells, ends, strict=True):
            line = f"{line}{cell}"[:end].ljust(end)
        return line

    first, blocks = graph.nodes[0], []
    for node in graph.nodes:
        if node.operator is not None or node is first:
            title = f"{node.name}({node.operator.name if node.operator else 'null'})"
            size = "x".join(map(str, shapes.get(node.outputs[0].key, ())[1:]))
            count = sum(weights.get(entry.node.name, 0) for entry in node.inputs if entry.node.operator is None)
            sources = [entry.node.name for entry in node.inputs if entry.node.operator or entry.node is first] or [""]
            blocks.append("\n".join([row(title, size, count, sources[0]), *(row("", "", "", x) for x in sources[1:])]))
    thin, thick = "_" * line_length, "=" * line_length
    header, total = row("Layer (type)", "Output Shape", "Param #", "Previous Layer"), sum(weights.values())
    print(thin, header, thick, f"\n{thin}\n".join(blocks), thick, f"Total params: {total}", thin, sep="\n")


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Mapping[str, Any] | None = None,
    dtype: Mapping[str, Any] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """Return a `graphviz.Digraph` with a box for each layer, which `render` writes in `save_format`.

    Given the inputs' `shape`, each edge shows its own without the batch; given their `dtype`, its own too.
    `node_attrs` are Graphviz's attributes for every box.
    """
    if not isinstance(symbol, Symbol):
        raise TypeError(f"plot_network: symbol must be a Symbol, but is of type {type(symbol).__name__}")
    graph, picture = symbol._graph, dot.new_graph(title, format=save_format)
    types = {name: as_dtype(each) for name, each in (dtype or {}).items()}
    specs = infer_specs(graph, shape or {}, types) if shape else {}
    dtypes = infer_dtypes(graph, types) if types else {}
    shown = set(likely_inputs(symbol) if hide_weights else graph.variables)
    taken: set[str] = set()
    ids: dict[Node, str] = {}
    for number, node in enumerate(graph.nodes):
        if node.operator is None and node.name not in shown:
            continue
        # A name is the box's id where it can be, as in MXNet. In an edge, a colon would mean a port.
        is_plain = re.fullmatch(r"[\w.-]{1,200}", node.name) and node.name not in taken
        taken.add(ids.setdefault(node, node.name if is_plain else f"node {number}"))
        color = dot.color_of(node.operator.name) if node.operator else dot.INPUT_COLOR
        look = {"fillcolor": color} if node.operator else {"fillcolor": color, "shape": "oval"}
        picture.node(ids[node], dot.text(_caption(node)), **look | dict(node_attrs or {}))
        for entry in (entry for entry in node.inputs if entry.node in ids):
            size = dot.spelled(each or "?" for each in specs[entry.key].shape[1:]) if entry.key in specs else ""
            kind = f"({dtypes[entry.key]._numpy})" if dtypes.get(entry.key) else ""
            picture.edge(ids[entry.node], ids[node], dot.text([size + kind]) if size or kind else None)
    return picture


def draw_symbol(model: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
    """Return `plot_network` of a model that has a symbol, with the shapes of any examples. None for any other."""
    if isinstance(model, str | os.PathLike):
        model = load(str(find_symbol(model)))
    symbol = model[0] if isinstance(model, tuple | list) else getattr(model, "symbol", model)
    if not isinstance(symbol, Symbol):
        return None
    given: Sequence[Any] = args if isinstance(args, tuple) else (args,)
    match given:
        case [Mapping() as named]:
            given, kwargs = (), {**named, **kwargs}
    examples = dict(zip(likely_inputs(symbol), given, strict=False)) | dict(kwargs)
    return plot_network(symbol, save_format="svg", shape={name: getattr(x, "shape", x) for name, x in examples.items()})


def likely_inputs(symbol: Symbol) -> list[str]:
    """Return the variables that neither serve as weights nor are named as weights are."""
    weights = set(symbol._graph.weights)
    return [name for name in symbol.list_inputs() if name not in weights and not name.endswith(_WEIGHTS)]


def _caption(node: Node) -> list[str]:
    """Return a variable's name, or a layer's name, its operator, and the settings that tell its kind and size."""
    if node.operator is None:
        return [node.name]
    settings = node.settings
    window = "/".join(dot.spelled(settings[key]) for key in ("kernel", "stride") if settings.get(key))
    parts = [settings.get("act_type"), settings.get("pool_type"), "global" if settings.get("global_pool") else window]
    parts += [settings.get(key) for key in ("num_filter", "num_hidden", "op_type")]
    return [line for line in (node.name, node.operator.name, ", ".join(str(x) for x in parts if x)) if line]
