"""What every drawing shares: its look, the escaping that keeps a name plain text, and its file."""

from __future__ import annotations

import importlib
import os
import re
import subprocess
from collections.abc import Iterable
from typing import Any

from tenon.core.errors import ArgumentError, OperationError
from tenon.formats.atomic import replace_file

INPUT_COLOR, _OTHER_COLOR = "#cdeee6", "#e8e8e8"
_COLORS = {
    "#f9c4bd": "conv|linear|fullyconnected|matmul|dot|mm$|embedding|lstm|gru|rnn|attention",
    "#d9d6ee": "norm|lrn",
    "#fbf6c0": "activation|elu|silu|sigmoid|tanh|mish|swish",
    "#c3dcee": "pool|interpolate|upsampl",
    "#fddcb5": "cat|flatten|reshape|view|split|slice|transpose|permute",
    "#d6edb0": "softmax|output|loss",
}
_LONGEST_LINE = 200


def new_graph(title: str, **options: Any) -> Any:
    """Return an empty `graphviz.Digraph`."""
    try:
        graphviz = importlib.import_module("graphviz")
    except ImportError:
        raise ImportError("drawing needs the graphviz package: pip install 'tenon-ml[draw]'") from None
    font = {"fontname": "Helvetica", "fontsize": "11"}
    nodes = {"shape": "box", "style": "filled,rounded", **font}
    return graphviz.Digraph(text([title]), node_attr=nodes, edge_attr=font, graph_attr=font, **options)


def text(lines: Iterable[object]) -> Any:
    """Return a label that shows `lines` as they are: Graphviz would read escapes, entities and HTML in it."""
    shown = ("".join(x if x.isprintable() else repr(x)[1:-1] for x in str(line)) for line in lines)
    clipped = (line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..." for line in shown)
    label = "\\n".join(line.replace("\\", "\\\\").replace("&", "&amp;") for line in clipped)
    return importlib.import_module("graphviz").nohtml(label)


def color_of(operator: str) -> str:
    """Return the colour of an operator's family."""
    return next((color for color, names in _COLORS.items() if re.search(names, operator.lower())), _OTHER_COLOR)


def spelled(shape: Iterable[object]) -> str:
    """Return a shape as "3x224x224"."""
    return "x".join(map(str, shape))


def write(graph: Any, path: str | os.PathLike[str]) -> None:
    """Write `graph` in the format that the suffix of `path` names. `.dot` and `.gv` need no program."""
    graphviz, suffix = importlib.import_module("graphviz"), os.path.splitext(path)[1][1:].lower()
    if suffix in ("dot", "gv"):
        replace_file(path, graph.source.encode())
        return
    if suffix not in graphviz.FORMATS:
        raise ArgumentError(
            f"cannot write {os.fspath(path)}: its suffix must name a format, such as .svg, .png or .dot"
        )
    try:
        picture = graph.pipe(format=suffix, quiet=True)
    except graphviz.ExecutableNotFound:
        raise OperationError(f"writing .{suffix} needs Graphviz's dot program; install it, or write a .dot") from None
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.decode(errors="replace").split())[:_LONGEST_LINE]
        raise OperationError(f"Graphviz cannot write {os.fspath(path)}: {cause}") from None
    replace_file(path, picture)
