"""What `tenon inspect` says of a graph: an MXNet symbol or an ONNX model."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any

from tenon.cli.console import counted, print_table
from tenon.formats import safetensors, shards
from tenon.formats.source import FileError, one_line, printable

# A symbol does not mark its inputs, so they are the variables that are not named as parameters are.
_PARAMETER = re.compile(
    r"(weight|bias|gamma|beta|alpha|(moving|running)_(mean|var|inv_var)|parameters|_const|anchor_\d*|init_scale)"
    r"(_quantize)?(_min|_max)?$"
)


def report(path: str, head: bytes) -> dict[str, Any] | None:
    """Return the description of the graph in a file that begins with `head`, or None if it holds no graph."""
    if safetensors.is_start(head):
        return None
    if re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a]", head):  # The version of the format, then another field.
        return _onnx_model(path)
    if shards.is_start(head) and b'"weight_map"' not in (text := Path(path).read_bytes()) and b'"nodes"' in text:
        return _symbol(path, text)
    return None


def show(graph: dict[str, Any]) -> None:
    """Print a description."""
    for side in ("inputs", "outputs"):
        print_table([(side.capitalize(), ""), *((f"  {each['name']}", each["shape"] or "") for each in graph[side])])
    notes = dict.fromkeys(graph.get("unsupported", ()), "not in Tenon")
    print_table([("Operators", "", ""), *((f"  {x}", n, notes.get(x, "")) for x, n in graph["operators"].items())], [1])
    nodes, parameters = sum(graph["operators"].values()), len(graph["parameters"])
    print(f"\n{counted(nodes, 'operator')}, {counted(parameters, 'parameter tensor')}")


def _symbol(path: str, text: bytes) -> dict[str, Any]:
    """Describe the JSON and not a loaded symbol, so as to serve graphs with operators that Tenon lacks too."""
    from tenon.mx.base import blaming
    from tenon.mx.registry import all_operators
    from tenon.mx.symbol.serialization import read_document, read_references

    with blaming(printable(path)):
        nodes = (document := read_document(text))["nodes"]
        heads = read_references(document["heads"], nodes)
    variables = {node["name"]: node for node in nodes if node["op"] == "null"}
    parameters = dict.fromkeys(name for name in variables if _PARAMETER.search(name))
    operators = Counter(node["op"] for node in nodes if node["op"] != "null")
    return {
        "format": "MXNet symbol",
        "inputs": [{"name": name, "shape": _declared(x)} for name, x in variables.items() if name not in parameters],
        "outputs": [{"name": nodes[node]["name"] + f"[{at}]" * (at > 0), "shape": None} for node, at in heads],
        "parameters": list(parameters),
        "operators": dict(operators.most_common()),
        "unsupported": [name for name in operators if name not in all_operators()],
    }


def _declared(variable: dict[str, Any]) -> str | None:
    match variable:
        case {"attrs": {"__shape__": str(shape)}} | {"attr": {"__shape__": str(shape)}}:
            return shape
    return None


def _onnx_model(path: str) -> dict[str, Any]:
    try:
        import onnx
    except ImportError:
        raise ImportError(f"{path} is an ONNX model, which needs the extra: pip install 'tenon-ml[onnx]'") from None
    try:
        graph = onnx.load_model(path, "protobuf", load_external_data=False).graph
    except Exception as error:  # The error of protobuf, which is not a dependency of Tenon's own.
        raise FileError(f"{printable(path)} is a truncated or damaged ONNX model: {one_line(error)}") from None

    def described(value: Any) -> dict[str, Any]:
        sizes = (str(each.dim_param or each.dim_value or "?") for each in value.type.tensor_type.shape.dim)
        return {"name": str(value.name), "shape": f"({', '.join(sizes)})"}

    parameters = dict.fromkeys(str(each.name) for each in graph.initializer)
    return {
        "format": "ONNX",
        "inputs": [described(each) for each in graph.input if each.name not in parameters],
        "outputs": [described(each) for each in graph.output],
        "parameters": list(parameters),
        "operators": dict(Counter(str(node.op_type) for node in graph.node).most_common()),
    }
