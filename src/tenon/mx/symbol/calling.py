"""The call of an operator on symbols, which adds a node to their graph."""

from __future__ import annotations

from typing import Any

from tenon.mx.attribute import AttrScope
from tenon.mx.base import blaming
from tenon.mx.name import NameManager
from tenon.mx.namespaces import operator_named, sort_arguments
from tenon.mx.registry import Operator
from tenon.mx.symbol.graph import Entry, Node, is_annotation, stored_attributes, stored_key
from tenon.mx.symbol.symbol import Symbol, only_head


def call(name: str, /, *args: Any, **kwargs: Any) -> Symbol:
    """Add the operator that is called `name` to a graph."""
    return apply(operator_named(name), name, args, kwargs)


def apply(operator: Operator, spelling: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Symbol:
    """Return the symbol for a call of `mx.sym.<spelling>`. Inputs that are left out become variables."""
    name = NameManager.innermost().get(kwargs.pop("name", None), spelling.lower())
    kwargs.pop("out", None)
    kwargs = AttrScope.innermost().get(kwargs.pop("attr", None)) | kwargs
    annotations = {key: kwargs.pop(key) for key in list(kwargs) if is_annotation(stored_key(key))}
    with blaming(f"{spelling} {name!r}"):
        symbols, given, settings = sort_arguments(operator, Symbol, args, kwargs)
        # A None that means the default is left out, since MXNet could not read it back for most types.
        spelled = {key: value for key, value in given.items() if value is not None or operator.means_none(key)}
        attributes = stored_attributes(spelled | annotations)
        inputs = []
        for slot, symbol in symbols.items():
            entry = Entry(Node(f"{name}_{slot}", dict(attributes)), 0) if symbol is None else only_head(slot, symbol)
            if slot in operator.initializers and entry.node.operator is None:
                entry.node.attributes.setdefault("__init__", operator.initializers[slot])
            inputs.append(entry)
        return Symbol(Node(name, attributes, operator, settings, inputs).outputs)
