"""List the tensors in a file, or the inputs and operators of a graph.

It takes any file that tenon.load reads, a model's folder, an MXNet symbol, an ONNX model or a RecordIO file. Nothing in
the file is run, and the tensors' values are not read.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import reprlib
from typing import Any

from tenon.cli import graphs
from tenon.cli.console import counted, print_table, size_text
from tenon.cli.contents import Path, dotted, entries, is_array, leaves, stored_bytes
from tenon.formats import recordio
from tenon.formats.reading import TITLES, Reader
from tenon.formats.signatures import HEAD_SIZE
from tenon.formats.source import printable

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon inspect`."""
    parser.add_argument("file", metavar="FILE", help="weights, a checkpoint or a graph")
    parser.add_argument("--json", action="store_true", help="print JSON, for another program")


def run(options: argparse.Namespace) -> int:
    """Describe the file."""
    report = _report(options.file)
    if options.json:
        print(json.dumps(report, indent=2))
        return 0
    print(f"{printable(options.file)}: {report['format']}\n")
    if "operators" in report:
        graphs.show(report)
    elif "records" in report:
        print(counted(report["records"], "record"))
    else:
        _show_tensors(report)
    return 0


def _report(path: str) -> dict[str, Any]:
    if os.path.isfile(path):  # A pipe can be read only once.
        with open(path, "rb") as file:
            head = file.read(HEAD_SIZE)
        if recordio.is_start(head):
            return {"format": "RecordIO", "records": sum(1 for _ in recordio.RecordFile(path).offsets())}
        if graph := graphs.report(path, head):
            return graph
    value, format = Reader(mmap=True).path(path)
    tensors = [_described(place, leaf) for place, leaf in leaves(value) if is_array(leaf)]
    return {"format": TITLES[format], "tensors": tensors, "values": dict(_others(value, ()))}


def _described(path: Path, array: Any) -> dict[str, Any]:
    dtype = str(array.dtype).removeprefix("tenon.")
    return {"name": dotted(path), "shape": list(array.shape), "dtype": dtype, "bytes": stored_bytes(array)}


def _others(value: Any, path: Path) -> list[tuple[str, str]]:
    """Return the names and short forms of the values that are not tensors. A list of plain values counts as one."""
    parts = entries(value)
    if not parts or (isinstance(value, list | tuple) and not any(is_array(x) or entries(x) for x in value)):
        return [] if is_array(value) or not (path or value) else [(dotted(path), _BRIEF.repr(value))]
    return [other for key, item in parts.items() for other in _others(item, (*path, key))]


def _show_tensors(report: dict[str, Any]) -> None:
    if tensors := report["tensors"]:
        rows = [(x["name"] or "-", tuple(x["shape"]), x["dtype"], size_text(x["bytes"])) for x in tensors]
        print_table([("Name", "Shape", "Dtype", "Size"), *rows], numeric=[3])
        print()
    if report["values"]:
        print_table([("Name", "Value"), *report["values"].items()])
        print()
    elements, nbytes = sum(math.prod(x["shape"]) for x in tensors), sum(x["bytes"] for x in tensors)
    print(f"{counted(len(tensors), 'tensor')}, {counted(elements, 'element')}, {size_text(nbytes)}")
