"""Draw the layers of an MXNet symbol through Graphviz.

The suffix of the output chooses its format, such as .svg, .png, .pdf or .dot. With --shape, each edge shows its own.
"""

from __future__ import annotations

import argparse

from tenon.cli.checkpoint import add_shape_argument, by_name, parse_sizes
from tenon.formats.source import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon draw`."""
    parser.add_argument("model", metavar="MODEL", help="an MXNet symbol's .json file, or a checkpoint's prefix")
    parser.add_argument("-o", "--output", metavar="FILE", help="the file to write (default: print Graphviz's source)")
    add_shape_argument(parser)
    parser.add_argument("--weights", action="store_true", help="draw the weights too")


def run(options: argparse.Namespace) -> int:
    """Draw the model."""
    from tenon.drawing import dot
    from tenon.mx import checkpoints, symbol, visualization

    path = checkpoints.find_symbol(options.model)
    loaded = symbol.load(str(path))
    given = by_name(options.shape, visualization.likely_inputs(loaded), "shape")
    shapes = {name: parse_sizes(sizes) for name, sizes in given.items()}
    graph = visualization.plot_network(loaded, path.stem, shape=shapes, hide_weights=not options.weights)
    if options.output is None:
        print(graph.source, end="")
    else:
        dot.write(graph, options.output)
        print(f"{printable(options.output)}: {len(loaded._graph.steps)} layers")
    return 0
