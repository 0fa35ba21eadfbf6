"""Finds the shapes and dtypes in a graph from those that are given.

Shapes come from running each operator without data. A size of 0 is unknown, and runs as a symbolic size: when
`expect_shape` later equates it with a number, it is known everywhere that it reached, upstream too.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from tenon.core import dtypes
from tenon.core.abstract import ShapesOnly, hollow
from tenon.core.dims import Dim, Shape, Symbolic, names_in, symbol, terms_of
from tenon.core.dtypes import DType
from tenon.core.errors import CompileError, TenonError
from tenon.core.spec import Spec
from tenon.core.state import interpreting
from tenon.formats.mxnet_params import DTYPES
from tenon.mx.adapting import Open, Undetermined, equating
from tenon.mx.base import MXNetError, as_dtype, blame
from tenon.mx.modes import switched
from tenon.mx.registry import Operator, resolve
from tenon.mx.settings import parser_for
from tenon.mx.symbol.graph import Entry, Graph, Node

Key: TypeAlias = Entry | str

_parse_shape, _ = parser_for(tuple[int, ...])


def infer_dtypes(graph: Graph, given: Mapping[str, DType], default: DType | None = None) -> dict[Key, DType]:
    """Return the dtypes that follow from those `given`. With a `default`, variables that are left open take it."""
    found: dict[Any, DType] = {}
    for name, node in graph.variables.items():
        number = node.attributes.get("__dtype__", "")
        if number.isdecimal() and int(number) in DTYPES:
            found[name] = as_dtype(DTYPES[int(number)])
    found |= given
    _spread_all(graph, found)
    for node, operator in graph.steps:  # Inputs that nothing has decided are filled in as they are met.
        shared = _spread(node, operator, found)
        for entry in node.inputs:
            if entry.key not in found and (guess := _usual_companion(shared) or default):
                found[entry.key] = guess
                shared = _spread(node, operator, found)
    return dict.fromkeys(graph.variables if default else (), default) | found  # type: ignore[return-value]


def _usual_companion(dtype: DType | None) -> DType | None:
    """Return the dtype of labels and statistics beside data of `dtype`."""
    return dtype and (dtypes.float64 if dtype is dtypes.float64 else dtypes.float32)


def _spread_all(graph: Graph, found: dict[Key, DType]) -> None:
    count = -1
    while count != len(found):
        count = len(found)
        for node, operator in (*graph.steps, *reversed(graph.steps)):
            _spread(node, operator, found)


def _spread(node: Node, operator: Operator, found: dict[Key, DType]) -> DType | None:
    """Pass a dtype among the inputs and outputs of `node` that share one, and return it."""
    free = resolve(operator.own_dtype, node.settings)
    sharing = [entry.key for name, entry in zip(node.input_names, node.inputs, strict=True) if name not in free]
    gives = resolve(operator.gives, node.settings) or node.settings.get("dtype")
    for entry, dtype in zip(node.outputs, gives if isinstance(gives, list) else itertools.repeat(gives), strict=False):
        if dtype is None and sharing:
            sharing.append(entry)
        else:
            found.setdefault(entry, dtype or dtypes.float32)
    known = list(dict.fromkeys(found[key] for key in sharing if key in found))
    if len(known) > 1:
        raise MXNetError(f"{node}: the inputs must have one dtype, but are {known[0]._numpy} and {known[1]._numpy}")
    if known:
        found.update(dict.fromkeys(sharing, known[0]))
    return known[0] if known else None


def infer_specs(graph: Graph, shapes: Mapping[str, Any], types: Mapping[str, DType]) -> dict[Key, Spec]:
    """Return the shapes and dtypes that follow from those given, which may be symbolic. An unknown size is 0."""
    return _Inference(graph, shapes, types).solve()


def _attempt(
    operator: Operator, settings: tuple[tuple[str, Any], ...], inputs: tuple[Spec | DType, ...], is_partial: bool
) -> tuple[list[Spec], list[Shape | None]]:
    """Return the outputs, if they follow, and the shape that is expected of each input that has only a dtype."""
    tensors = [hollow(each) if isinstance(each, Spec) else Open(each) for each in inputs]
    try:
        outputs = operator.run(tensors, dict(settings))
    except (Undetermined, CompileError):  # The second is from a shape that depends on values.
        outputs = []
    except (TenonError, TypeError):
        if not is_partial:
            raise
        outputs = []
    return [x._spec for x in outputs], [x.expected if isinstance(x, Open) else None for x in tensors]


_remembered_attempt = functools.lru_cache(maxsize=1 << 14)(_attempt)
"""Networks repeat their layers, and programs their input sizes."""


class _Unknown(str):
    """The name of a size that inference is to find. Any other name is the caller's, and counts as known."""


def _is_unknown(size: Dim) -> bool:
    return isinstance(size, Symbolic) and _Unknown in map(type, names_in(size))


class _Inference:
    def __init__(self, graph: Graph, shapes: Mapping[str, Any], types: Mapping[str, DType]) -> None:
        self._graph = graph
        question = dict(types), [node.attributes.get("__dtype__") for node in graph.variables.values()]
        if (last := graph.last_dtypes)[0] != question:
            last = graph.last_dtypes = question, infer_dtypes(graph, types, dtypes.float32)
        self._dtypes: dict[Key, DType] = dict(last[1])
        self._shapes: dict[Key, Shape] = {}
        self._solved: dict[Any, Dim] = {}
        self._unknowns = (symbol(_Unknown(f"size{number}")) for number in itertools.count())
        self._finished: set[Node] = set()
        for name, node in graph.variables.items():
            shape = shapes.get(name)
            shape = node.attributes.get("__shape__", ()) if shape is None else shape
            try:
                sizes = shape if isinstance(shape, tuple) and Symbolic in map(type, shape) else _parse_shape(shape)
            except (ValueError, TypeError):
                raise MXNetError(f"the shape of {name} must be a tuple of integers, but is {shape!r}") from None
            if sizes:
                self._shapes[name] = self._opened(sizes)
        self._sources = {node: self._opened(node.settings["shape"]) for node in graph.open_sources}

    def solve(self) -> dict[Key, Spec]:
        token = equating.set(self._equate)
        try:
            with interpreting(ShapesOnly(), grad_enabled=False), switched(recording=False, training=False):
                progress = None
                while progress != (progress := (len(self._shapes), len(self._solved), len(self._finished))):
                    for node, operator in self._graph.steps:
                        if node not in self._finished:
                            self._visit(node, operator)
                    if len(self._finished) == len(self._graph.steps):
                        break
                    for node, operator in reversed(self._graph.steps):
                        if operator.keeps_shape and Entry(node, 0) in self._shapes:
                            self._shapes.setdefault(node.inputs[0].key, self._shapes[Entry(node, 0)])
        finally:
            equating.reset(token)
        sizes = {key: [0 if _is_unknown(size) else size for size in self._shape(key)] for key in self._shapes}
        return {key: Spec(tuple(shape), self._dtypes[key]) for key, shape in sizes.items()}

    def _visit(self, node: Node, operator: Operator) -> None:
        if node in self._sources:
            self._shapes[Entry(node, 0)] = self._sources[node]
            return
        keys, types = node.input_keys, self._dtypes
        inputs = tuple(Spec(self._shape(key), types[key]) if key in self._shapes else types[key] for key in keys)
        is_partial = any(Symbolic in map(type, each.shape) for each in inputs if isinstance(each, Spec))
        attempt = _attempt if is_partial or operator.runs_python else _remembered_attempt
        try:
            outputs, expected = attempt(operator, tuple(node.settings.items()), inputs, is_partial)
        except TenonError as error:
            raise blame(error, str(node)) from None
        self._shapes.update((key, shape) for key, shape in zip(keys, expected, strict=True) if shape is not None)
        for entry, spec in zip(node.outputs, outputs, strict=False):
            self._settle(entry, spec)
        if outputs and not is_partial and all(key in self._shapes for key in keys):
            self._finished.add(node)

    def _settle(self, entry: Entry, spec: Spec) -> None:
        if entry in self._shapes:
            expected = self._shape(entry)
            pairs = list(zip(expected, spec.shape, strict=False))
            if len(expected) != spec.ndim or any(x != y and Symbolic not in (type(x), type(y)) for x, y in pairs):
                raise MXNetError(f"{entry.node}: its output is {spec.shape}, but is used as {expected}")
            for pair in pairs:
                self._equate(*pair)
        self._shapes[entry], self._dtypes[entry] = spec

    def _opened(self, shape: Shape) -> Shape:
        return tuple(size if size > 0 else next(self._unknowns) for size in shape)

    def _shape(self, key: Key) -> Shape:
        return tuple(map(self._substituted, self._shapes[key])) if self._solved else self._shapes[key]

    def _substituted(self, size: Dim) -> Dim:
        if not isinstance(size, Symbolic) or not any(atom in self._solved for term in size._terms for atom in term):
            return size

        def value(atom: Any) -> Dim:
            return self._substituted(self._solved[atom]) if atom in self._solved else Symbolic({(atom,): 1})

        return sum(factor * math.prod(map(value, term)) for term, factor in size._terms.items())

    def _equate(self, left: Dim, right: Dim) -> None:
        """Solve for one unknown, if the equation is linear."""
        gap = self._substituted(left) - self._substituted(right)
        terms = {term: factor for term, factor in terms_of(gap).items() if _is_unknown(Symbolic({term: 1}))}
        if terms and all(len(term) == 1 and type(term[0]) is _Unknown for term in terms):
            (name,), factor = max(terms.items())
            rest = gap - factor * symbol(name)
            if rest % factor == 0 and (isinstance(solution := -rest // factor, Symbolic) or solution > 0):
                self._solved[name] = solution
