"""`Symbol`: some outputs of a graph."""

from __future__ import annotations

import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tenon.core.tensor import Tensor
from tenon.formats.mxnet_params import DTYPE_NUMBERS
from tenon.mx.attribute import AttrScope
from tenon.mx.base import MXNetError, as_dtype, blaming
from tenon.mx.context import Context
from tenon.mx.export import to_module
from tenon.mx.fluent import Fluent
from tenon.mx.ndarray.files import read_file, write_file
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import STYPES, checked_stype
from tenon.mx.symbol.binding import Executor, allocate, bind
from tenon.mx.symbol.evaluation import evaluate
from tenon.mx.symbol.graph import Entry, Graph, Node, is_annotation, stored_attributes, stored_key, with_short_keys
from tenon.mx.symbol.inference import infer_dtypes, infer_specs
from tenon.mx.symbol.serialization import from_json, to_json


class Symbol(Fluent):
    """One or more outputs of a graph of operators. Start one with `mx.sym.Variable`, or `mx.sym.load` a file."""

    _home = "tenon.mx.symbol"

    def __init__(self, heads: Sequence[Entry]) -> None:
        self._heads = tuple(heads)

    @functools.cached_property
    def _graph(self) -> Graph:
        return Graph(self._heads)

    @property
    def _node(self) -> Node | None:
        nodes = {head.node for head in self._heads}
        return nodes.pop() if len(nodes) == 1 else None

    @property
    def name(self) -> str | None:
        """The name of the node, or None for a group of several."""
        return self._node.name if self._node else None

    def list_arguments(self) -> list[str]:
        """Return the names of the variables, other than the auxiliary states."""
        return list(self._graph.arguments)

    def list_auxiliary_states(self) -> list[str]:
        """Return the names of the variables that operators write to, such as `BatchNorm`'s moving averages."""
        return list(self._graph.auxiliary)

    def list_inputs(self) -> list[str]:
        """Return the names of all the variables."""
        return list(self._graph.variables)

    def list_outputs(self) -> list[str]:
        """Return the names of the outputs."""
        return [head.name for head in self._heads]

    def get_internals(self) -> Symbol:
        """Return a group of every variable and every operator's outputs. Index it by name to cut a graph short."""
        return Symbol([entry for node in self._graph.nodes for entry in node.outputs])

    def get_children(self) -> Symbol | None:
        """Return a group of the direct inputs, or None if there are none."""
        inputs = [entry for node in dict.fromkeys(head.node for head in self._heads) for entry in node.inputs]
        return Symbol(inputs) if inputs else None

    def attr(self, key: str) -> str | None:
        """Return the node's attribute `key`, or None."""
        return self._node.attributes.get(stored_key(key)) if self._node else None

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """Return the node's attributes."""
        if recursive:
            raise MXNetError("list_attr: for the attributes of the whole graph, use attr_dict")
        return with_short_keys(self._heads[0].node.attributes)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """Return the attributes of every node in the graph that has any, by the node's name."""
        return {node.name: with_short_keys(node.attributes) for node in self._graph.nodes if node.attributes}

    def _set_attr(self, **attributes: str) -> None:
        if self._node is None or not all(isinstance(value, str) for value in attributes.values()):
            raise MXNetError("attributes must be strings, and cannot be set on a group")
        self._node.attributes.update({stored_key(key): value for key, value in attributes.items()})

    def infer_shape(self, *args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        """Return the shapes of the arguments, outputs and auxiliary states, from those of some arguments.

        If they do not all follow, this warns and returns three Nones.
        """
        return self._if_complete("shape", self.infer_shape_partial(*args, **kwargs), lambda x: x and 0 not in x)

    def infer_shape_partial(self, *args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        """Do `infer_shape`, with `()` for a shape and 0 for a size that does not follow."""
        with blaming("infer_shape"):
            specs = infer_specs(self._graph, self._by_name(args, kwargs), {})
        return self._listed({key: spec.shape for key, spec in specs.items()}, ())

    def infer_type(self, *args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        """Do `infer_shape` for dtypes."""
        return self._if_complete("dtype", self.infer_type_partial(*args, **kwargs), bool)

    def infer_type_partial(self, *args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        """Do `infer_type`, with None for a dtype that does not follow."""
        with blaming("infer_type"):
            given = {name: as_dtype(dtype) for name, dtype in self._by_name(args, kwargs).items()}
            found = infer_dtypes(self._graph, given)
        return self._listed({key: dtype._numpy.type for key, dtype in found.items()}, None)

    def bind(
        self,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Any = None,
        shared_exec: Executor | None = None,
    ) -> Executor:
        """Return an executor on these arrays, each given in a list or a dict. Every group of `group2ctx` is the CPU."""
        with blaming("bind"):
            return bind(self, ctx, args, args_grad, grad_req, aux_states, shared_exec)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Any = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: Executor | None = None,
        shared_buffer: dict[str, NDArray] | None = None,
        **shapes: Any,
    ) -> Executor:
        """Return an executor on new arrays of zeros, sized from the `shapes` of some arguments.

        The arguments in `shared_arg_names`, and the auxiliary states, are those of `shared_exec`. Others come from
        `shared_buffer` where it has one that fits, and are added to it. Shapes that the graph has no use for, such as
        the label's once the loss is cut off, are passed over.
        """
        with blaming("simple_bind"):
            types = {name: as_dtype(dtype) for name, dtype in (type_dict or {}).items()}
            shapes = {name: shape for name, shape in shapes.items() if name in self._graph.variables}
            specs = infer_specs(self._graph, self._by_name((), shapes), types)
            return allocate(
                self, ctx, specs, grad_req, shared_exec, shared_arg_names or (), shared_buffer, stype_dict or {}
            )

    def eval(self, ctx: Context | None = None, **kwargs: NDArray) -> list[NDArray]:
        """Return the outputs for an array for each variable. Nothing is compiled, so `bind` for repeated use."""
        with blaming("eval"):
            return bind(self, ctx, kwargs, None, "null", kwargs, None).run_once()

    def astype(self, dtype: Any) -> Symbol:
        """Return this cast to `dtype`."""
        return self._through("cast", dtype=dtype)

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """Return the graph as JSON, with `remove_amp_cast` less the casts that mixed precision put in."""
        if remove_amp_cast and any(operator.name in _AMP_CASTS for _, operator in self._graph.steps):
            return to_json(self._rebuilt({}, skipped=_AMP_CASTS)._graph)
        return to_json(self._graph)

    def save(self, fname: str | os.PathLike[str], remove_amp_cast: bool = True) -> None:
        """Write `tojson` to a file."""
        with blaming(f"cannot save {os.fspath(fname)}"):
            write_file(fname, self.tojson(remove_amp_cast).encode())

    def debug_str(self) -> str:
        """Return a line for each node."""
        return "\n".join(f"{node}({', '.join(entry.name for entry in node.inputs)})" for node in self._graph.nodes)

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Symbol:
        """Return a copy of the graph in which these symbols stand for its variables, and the last node has `name`."""
        with blaming("compose"):
            given = self._by_name(args, kwargs)
            result = self._rebuilt({key: only_head(key, symbol) for key, symbol in given.items()})
        if name and result._node and result._node.operator:
            renamed = dataclasses.replace(result._node, name=name)
            return Symbol([Entry(renamed, head.position) for head in result._heads])
        return result

    def __getitem__(self, index: int | str | slice) -> Symbol:
        if isinstance(index, str):
            matches = [head for head in self._heads if head.name == index]
            if len(matches) != 1:
                hint = f"; did you mean '{index}_output'?" if f"{index}_output" in self.list_outputs() else ""
                raise ValueError(f"{len(matches) or 'no'} outputs are called {index!r}{hint}")
            return Symbol(matches)
        return Symbol(self._heads[index] if isinstance(index, slice) else [self._heads[index]])

    def __iter__(self) -> Iterator[Symbol]:
        return (Symbol([head]) for head in self._heads)

    def __len__(self) -> int:
        return len(self._heads)

    def __bool__(self) -> bool:
        raise MXNetError("a symbol has no value, so it is neither true nor false")

    def __hash__(self) -> int:
        return id(self)

    def __copy__(self) -> Symbol:
        return self._rebuilt({})

    def _to_module(self, arg_params: Any, aux_params: Any = None) -> Any:
        return to_module(self, arg_params, aux_params)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_json, (self.tojson(remove_amp_cast=False),)

    def __repr__(self) -> str:
        return f"<Symbol {self.name or 'group [' + ', '.join(head.node.name for head in self._heads) + ']'}>"

    def _evaluate(self, inputs: Mapping[str, Any], is_training: bool) -> list[Tensor]:
        return evaluate(self._graph, inputs, is_training)

    def _by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        graph = self._graph
        if (args and kwargs) or len(args) > len(graph.arguments):
            raise MXNetError(f"give up to {len(graph.arguments)} arguments, all by position or all by name")
        if unknown := [name for name in kwargs if name not in graph.variables]:
            raise MXNetError(f"there is no argument {unknown[0]}; the arguments are {', '.join(graph.arguments)}")
        given = dict(zip(graph.arguments, args, strict=False)) | dict(kwargs)
        return {name: value for name, value in given.items() if value is not None}

    def _listed(self, found: Mapping[Any, Any], default: Any) -> Any:
        groups = self._graph.arguments, [head.key for head in self._heads], self._graph.auxiliary
        return tuple([found.get(key, default) for key in keys] for keys in groups)

    def _if_complete(self, what: str, lists: Any, is_known: Any) -> Any:
        names = (*self.list_arguments(), *self.list_outputs(), *self.list_auxiliary_states())
        values = (value for group in lists for value in group)
        if unknown := [name for name, value in zip(names, values, strict=True) if not is_known(value)]:
            warnings.warn(f"cannot infer the {what} of {', '.join(unknown[:10])}; give more of them", stacklevel=3)
            return None, None, None
        return lists

    def _rebuilt(self, substitutes: Mapping[str, Entry], skipped: Sequence[str] = ()) -> Symbol:
        copies: dict[Entry, Entry] = {}
        for node in self._graph.nodes:
            inputs = [copies[entry] for entry in node.inputs]
            if node.operator is None and node.name in substitutes:
                outputs = [substitutes[node.name]]
            elif node.operator is not None and node.operator.name in skipped:
                outputs = inputs
            else:
                outputs = dataclasses.replace(node, attributes=dict(node.attributes), inputs=inputs).outputs
            copies.update(zip(node.outputs, outputs, strict=True))
        return Symbol([copies[head] for head in self._heads])


_AMP_CASTS = ("amp_cast", "amp_multicast")


def var(
    name: str,
    attr: dict[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Symbol:
    """Return a variable. The other arguments become its attributes; further ones must be spelled `__like_this__`."""
    if not isinstance(name, str):
        raise TypeError(f"Variable: name must be a string, but got {type(name).__name__}")
    if bare := [key for key in kwargs if not is_annotation(key)]:
        raise ValueError(f"Variable: an attribute of your own must be spelled __{bare[0]}__, not {bare[0]}")
    known = {
        "__shape__": shape,
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": None if dtype is None else DTYPE_NUMBERS[as_dtype(dtype)._numpy],
        "__storage_type__": None if stype is None else STYPES.index(checked_stype(stype)),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
    }
    given = {key: value for key, value in known.items() if value is not None}
    return Symbol(Node(name, stored_attributes(AttrScope.innermost().get(attr) | given | kwargs)).outputs)


Variable = var


def Group(symbols: Iterable[Symbol]) -> Symbol:
    """Return one symbol that has the outputs of all of `symbols`."""
    members = list(symbols)
    if not members or not all(isinstance(member, Symbol) for member in members):
        raise TypeError("Group: expected a list of one or more symbols")
    return Symbol([head for member in members for head in member._heads])


def load(fname: str | os.PathLike[str]) -> Symbol:
    """Return the symbol in a JSON file that any version of MXNet wrote."""
    with blaming(f"cannot load {os.fspath(fname)}"):
        return Symbol(from_json(read_file(fname)))


def load_json(json_str: str) -> Symbol:
    """Do `load` on the text of a file."""
    with blaming("cannot load the symbol"):
        return Symbol(from_json(json_str))


fromjson = load_json


def only_head(name: str, symbol: Any) -> Entry:
    """Return the one output of `symbol`, which was given as the input `name`."""
    if not isinstance(symbol, Symbol) or len(symbol) != 1:
        raise MXNetError(f"{name} must be a symbol with one output, but is {symbol!r}")
    return symbol._heads[0]
