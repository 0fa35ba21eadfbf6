"""Graphs as JSON: reads what any version of MXNet wrote, and writes what 1.9.1 does."""

from __future__ import annotations

import graphlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

from tenon.formats.signatures import HEAD_SIZE, identify
from tenon.mx.base import MXNetError, blaming
from tenon.mx.registry import all_operators, resolve
from tenon.mx.symbol.graph import SHORT_KEYS, Entry, Graph, Node, is_annotation, stored_key

_VERSION = 10901
_UNMARKED_VERSION = 800
_FIRST_TO_LIST_STATES = 900
_FIRST_WITH_OPTIONAL_AXIS = 905


def to_json(graph: Graph) -> str:
    """Return the text of a symbol file."""
    numbers = {node: number for number, node in enumerate(graph.nodes)}

    def references(entries: Sequence[Entry], states: Sequence[Entry] = ()) -> list[list[int]]:
        return [[numbers[entry.node], entry.position, int(entry in states)] for entry in entries]

    records = []
    for node in graph.nodes:
        record = {"op": node.operator.name if node.operator else "null", "name": node.name}
        attributes = {"attrs": dict(sorted(node.attributes.items()))} if node.attributes else {}
        records.append({**record, **attributes, "inputs": references(node.inputs, node.states)})
    counts = (max(len(node.outputs), node.operator.stored_outputs if node.operator else 1) for node in graph.nodes)
    document = {
        "nodes": records,
        "arg_nodes": [numbers[node] for node in graph.nodes if node.operator is None],
        "node_row_ptr": [0, *itertools.accumulate(counts)],
        "heads": references(graph.heads),
        "attrs": {"mxnet_version": ["int", _VERSION]},
    }
    return json.dumps(document, indent=2)


def from_json(text: str | bytes) -> list[Entry]:
    """Return the heads of the graph in the text of a symbol file."""
    document = read_document(text)
    records, version = document["nodes"], _version(document)
    _check_operators(records)
    sources = {number: read_references(record.get("inputs", []), records) for number, record in enumerate(records)}
    sorter = graphlib.TopologicalSorter({number: [source for source, _ in sources[number]] for number in sources})
    try:
        order = list(sorter.static_order())
    except graphlib.CycleError as error:
        names = dict.fromkeys(records[number]["name"] for number in error.args[1][:8])
        raise MXNetError(f"the graph has a cycle, through {', '.join(names)}") from None

    nodes: dict[int, Node] = {}
    for number in order:
        record = records[number]
        with blaming(f"{record['op']} {record['name']!r}"):
            nodes[number] = _node(record, _entries(sources[number], nodes), version)
    return _entries(read_references(document["heads"], records), nodes)


def read_document(text: str | bytes) -> dict[str, Any]:
    """Return the JSON of a symbol file, whose nodes each have an operator and a name."""
    try:
        document = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError) as error:
        head = text[:HEAD_SIZE].encode(errors="replace") if isinstance(text, str) else text[:HEAD_SIZE]
        is_json = head.lstrip().startswith((b"{", b"["))
        cause = f"truncated, or not JSON: {error}" if is_json else f"not JSON, but {identify(head)}"
        raise MXNetError(f"it is {cause if text else 'empty'}") from None
    if not (isinstance(document, dict) and all(isinstance(document.get(key), list) for key in ("nodes", "heads"))):
        raise MXNetError("it is JSON, but not a symbol: it must have the lists 'nodes' and 'heads'")
    if not document["heads"]:
        raise MXNetError("the graph has no outputs")
    for number, record in enumerate(document["nodes"]):
        if not (isinstance(record, dict) and all(isinstance(record.get(key), str) for key in ("op", "name"))):
            raise MXNetError(f"node {number} must have the strings 'op' and 'name'")
    return document


def _version(document: dict[str, Any]) -> int:
    match document.get("attrs"):
        case {"mxnet_version": [_, int(version)]}:
            return version
    return _UNMARKED_VERSION


def _check_operators(records: list[dict[str, Any]]) -> None:
    unknown: dict[str, str] = {}
    for record in records:
        if record["op"] != "null" and record["op"] not in all_operators():
            unknown.setdefault(record["op"], record["name"])
    if unknown:
        listed = ", ".join(f"{operator} (node {name!r})" for operator, name in unknown.items())
        raise MXNetError(f"it uses operators that Tenon does not have: {listed}")


def read_references(references: Any, records: list[Any]) -> list[tuple[int, int]]:
    """Return the number of the node and of its output, for each reference."""
    pairs = []
    for reference in references if isinstance(references, list) else [references]:
        match reference:
            case [int(number), int(position), *_] if 0 <= number < len(records) and position >= 0:
                pairs.append((number, position))
            case _:
                raise MXNetError(f"{reference!r} does not refer to an output of one of the {len(records)} nodes")
    return pairs


def _entries(references: list[tuple[int, int]], nodes: dict[int, Node]) -> list[Entry]:
    for number, position in references:
        if position >= len(nodes[number].output_names):
            raise MXNetError(f"{nodes[number]} has no output {position}")
    return [Entry(nodes[number], position) for number, position in references]


def _attributes(record: dict[str, Any]) -> dict[str, str]:
    attributes = {}
    for section in ("param", "attr", "attrs"):
        listed = record.get(section) or {}
        if not (isinstance(listed, dict) and all(isinstance(value, str) for value in listed.values())):
            raise MXNetError(f"{section!r} must map names to strings")
        # The oldest files keep the user's attributes apart from the settings, so they may have any name.
        is_users = section == "attr" and "param" in record and record["op"] != "null"
        for key, value in listed.items():
            is_bare = is_users and not is_annotation(key) and not key.endswith(SHORT_KEYS)
            attributes[f"__{key}__" if is_bare else stored_key(key)] = value
    return attributes


def _node(record: dict[str, Any], inputs: list[Entry], version: int) -> Node:
    name, attributes = record["name"], _attributes(record)
    if record["op"] == "null":
        return Node(name, attributes)
    operator = all_operators()[record["op"]]
    for_inputs = {key: attributes.pop(key) for key in list(attributes) if key.endswith(SHORT_KEYS)}
    if version < _FIRST_WITH_OPTIONAL_AXIS and operator.name in ("argmax", "argmin") and attributes.get("axis") == "-1":
        del attributes["axis"]  # It meant all axes.
    given = {key: value for key, value in attributes.items() if not is_annotation(key)}
    if operator.is_variadic and "num_args" in operator.parsers:
        given.setdefault("num_args", str(len(inputs)))
    settings = operator.parse(given)
    slots = operator.input_names(settings, len(inputs))

    absent = slots[len(inputs) :]
    if version < _FIRST_TO_LIST_STATES or set(absent) <= set(resolve(operator.auxiliary, settings)):
        inputs += [Entry(Node(f"{name}_{slot}", {}), 0) for slot in absent]
    if len(inputs) != len(slots) or (operator.is_variadic and not (inputs or operator.inputs)):
        raise MXNetError(f"it has {len(inputs)} inputs, but takes {', '.join(slots) or 'others'}")
    for slot, entry in zip(slots, inputs, strict=True):
        for key in SHORT_KEYS if for_inputs else ():  # `weight_lr_mult` on a layer is `lr_mult` on its weight.
            if f"{slot}_{key}" in for_inputs and entry.node.operator is None:
                entry.node.attributes[stored_key(key)] = for_inputs[f"{slot}_{key}"]
    return Node(name, attributes, operator, settings, inputs)
