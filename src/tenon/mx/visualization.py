"""`mx.viz`: a symbol as a table of its layers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.mx.base import MXNetError
from tenon.mx.symbol import Symbol
from tenon.mx.symbol.evaluation import weights_of
from tenon.mx.symbol.inference import infer_specs

__all__ = ["plot_network", "print_summary"]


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
    weights = {name: math.prod(shapes.get(name, (0,))) for name in weights_of(graph) if name in graph.arguments}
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


def plot_network(symbol: Symbol, *args: Any, **kwargs: Any) -> Any:
    """Refuse: Tenon draws no graphs."""
    raise MXNetError("plot_network is not supported; print_summary lists the layers")
