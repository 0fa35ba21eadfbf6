"""Turns the nodes of a traced graph into ONNX steps, by the first rule that fits each.

Every node is translated, even those that a later rule looks past to make one larger operator. What is not read in the
end is dropped, and only then does a node that could not be expressed become an error.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tenon.algebra.polynomials import Quotient
from tenon.core import dtypes
from tenon.core.dims import Dim, NotProvableError, Symbolic, known, size_of, terms_of
from tenon.core.dtypes import DType
from tenon.core.node import Constant, Node, Pick, ancestry, trace
from tenon.core.spec import Spec
from tenon.onnx.errors import Inexpressible
from tenon.onnx.steps import Step, Value, check_step, element_type, schema_of
from tenon.shapes.divisibility import plain
from tenon.tracing.constants import Constants
from tenon.tracing.origins import name_of
from tenon.tracing.subjects import Trace

Rule = Callable[..., Any]
"""Takes the builder, the node and its inputs. Returns a value or a node, a list of those, or None to decline."""

_RULES: dict[tuple[Hashable, bool], list[Rule]] = collections.defaultdict(list)
_SMALL = 1024
"""So many elements are always worth storing as a constant."""
_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def rule(*kinds: type | str, is_complex: bool = False) -> Callable[[Rule], Rule]:
    """Register a rule for the primitives of these classes or names: for real numbers, or else for complex ones."""

    def register(function: Rule) -> Rule:
        for kind in kinds:
            _RULES[kind, is_complex].append(function)
        return function

    return register


def decomposition(*kinds: type | str, is_complex: bool = False) -> Callable[[Rule], Rule]:
    """Register, as a rule, a function of the primitive and its input tensors that computes it from other primitives."""

    def register(function: Rule) -> Rule:
        rule(*kinds, is_complex=is_complex)(
            lambda g, node, *inputs: g.expand(functools.partial(function, node.primitive), *inputs)
        )
        return function

    return register


def primitive_of(node: Node) -> Any:
    """Return the primitive of `node`, whose class a rule knows."""
    return node.primitive


def specs_of(node: Node) -> list[Spec]:
    """Return the spec of each result of `node`."""
    return [node.spec] if isinstance(node.spec, Spec) else node.spec


class Builder:
    """The steps for `traced`. `given` holds the graph's inputs. With `folds`, work on constants is done now."""

    def __init__(self, traced: Trace, given: dict[Node, Value], constants: Constants, opset: int, folds: bool) -> None:
        self.opset, self.constants = opset, constants
        self.steps: list[Step] = []
        self._tracer, self._folds = traced.tracer, folds
        self._values: dict[Node, Any] = dict(given)
        self._names = dict(traced.weight_names)
        self._folded: set[Node] = set()
        self._memo: dict[Hashable, Any] = {}
        self._origin: Any = None
        self._axes = [(plain(size), given[x], axis) for x in traced.inputs for axis, size in enumerate(x.spec.shape)]
        outputs = list(traced.outputs.values())
        self._uses = collections.Counter([*outputs, *(x for node in ancestry(outputs) for x in node.inputs)])

    def value(self, node: Node) -> Any:
        """Return the value of `node`, or a list if it has several."""
        for each in ancestry([node], self._values.__contains__):
            if each not in self._values:
                outer, self._origin = self._origin, self._tracer.origins.get(each, self._origin)
                self._values[each] = self._translate(each)
                self._origin = outer
        return self._values[node]

    def op(self, operator: str, *inputs: Any, gives: DType | Sequence[DType] | None = None, **settings: Any) -> Any:
        """Add a step, and return its result: by default one, in the dtype of its first input.

        An input is a node, a value, None or a number. `settings` are attributes, or further inputs by their names.
        """
        schema = schema_of(operator, self.opset)
        values = [self.value(x) if isinstance(x, Node) else x for x in inputs]
        dtype = next(x.dtype for x in values if isinstance(x, Value))
        values = [x if isinstance(x, Value | None) else self.constant(x, dtype) for x in values]
        if operator == "Div" and _is_integer_one(one := values[0]):  # ONNX Runtime would take 1 / x * y for y / x.
            return self.op("Neg", self.op("Div", self.constant(-one.array(), dtype), values[1]))
        attributes, slots = {}, [formal.name for formal in schema.inputs]
        for name, setting in settings.items():
            if setting is None:
                continue
            if name in schema.attributes:
                attributes[name] = element_type(setting) if isinstance(setting, DType) else setting
            elif name in slots:
                values += [None] * (slots.index(name) + 1 - len(values))
                values[slots.index(name)] = setting if isinstance(setting, Value) else self.sizes(setting)
            else:
                raise Inexpressible(f"{operator} with {name} needs a later opset_version than {self.opset}")
        while values[-1] is None:
            values.pop()
        gives = gives or (dtypes.bool_ if operator in _PREDICATES else dtype)
        outputs = [Value(each) for each in ([gives] if isinstance(gives, DType) else gives)]
        scope = self._origin.layers[-1] if self._origin and self._origin.layers else ""
        check_step(step := Step(operator, values, outputs, attributes, scope), self.opset)
        key = operator, *values, repr(attributes), len(outputs)
        if key not in self._memo or operator.startswith(("Random", "Identity")):
            self._memo[key] = outputs
            self.steps.append(step)
        return self._memo[key][0] if isinstance(gives, DType) else self._memo[key]

    def cast(self, x: Node | Value, dtype: DType) -> Value:
        """Return `x` as `dtype`."""
        value = self.value(x) if isinstance(x, Node) else x
        return value if value.dtype is dtype else self.op("Cast", value, to=dtype, gives=dtype)

    def expand(self, function: Callable[..., Any], *inputs: Node) -> Any:
        """Return the node, or the list of them, for what a function of tensors gives. None if it gives None."""
        results: list[Any] = []

        def call(*tensors: Any) -> Any:
            results.append(function(*tensors))
            return () if results[0] is None else results[0]

        nodes = trace(call, inputs, self._tracer.graph.add)
        return None if not nodes else nodes if isinstance(results[0], tuple | list) else nodes[0]

    def is_private(self, node: Node) -> bool:
        """Return whether `node` has one reader, so that a larger operator can take it in without repeating it."""
        return self._uses[node] <= 1

    def array(self, node: Node) -> np.ndarray | None:
        """Return the values of `node`, if they are the same on every run."""
        return self.constants.value(node) if self.constants.is_fixed(node) else None

    def constant(self, values: Any, dtype: DType = dtypes.int64) -> Value:
        """Return a constant. Equal small ones are shared."""
        array = np.asarray(values).astype(dtype._numpy)
        value = Value(dtype, array=lambda: array)
        return value if array.size > _SMALL else self._memo.setdefault((dtype, array.shape, array.tobytes()), value)

    def sizes(self, sizes: Iterable[Dim]) -> Value:
        """Return an int64 vector. Symbolic sizes are computed from the shapes of the graph's inputs."""
        sizes = tuple(map(plain, sizes))
        if not any(isinstance(size, Symbolic) for size in sizes):
            return self.constant(sizes)
        if (key := tuple(str(terms_of(size)) for size in sizes)) not in self._memo:
            parts = [self.sizes([size]) for size in sizes] if len(sizes) > 1 else []
            self._memo[key] = self.op("Concat", *parts, axis=0) if parts else self._polynomial(sizes[0])
        return self._memo[key]

    def scalar(self, size: Dim) -> Value:
        """Return a size as a 0-dim int64."""
        return self.op("Squeeze", self.sizes([size]), axes=[0]) if isinstance(size, Symbolic) else self.constant(size)

    def _polynomial(self, size: Symbolic) -> Value:
        for other, value, axis in self._axes:
            if terms_of(other) == terms_of(size):
                return self.op("Gather", self.op("Shape", value, gives=dtypes.int64), self.constant([axis]))
        (atoms, factor), *others = terms_of(size).items()
        if others:
            return self.op("Add", self.sizes([size_of(dict(others))]), self.sizes([size_of({atoms: factor})]))
        if factor != 1 or len(atoms) > 1:
            return self.op("Mul", self.sizes([size_of({atoms[:1]: 1})]), self.sizes([size_of({atoms[1:]: factor})]))
        if not isinstance(atom := atoms[0], Quotient):
            return self.op("Reshape", self._tracer.counts[atom], shape=[1])
        dividend, divisor = (self.sizes([size_of(terms)]) for terms in (atom.dividend, atom.divisor))
        if not known(size_of(atom.dividend) >= 0):  # Div rounds towards zero.
            dividend = self.op("Sub", dividend, self.op("Mod", dividend, divisor))
        return self.op("Div", dividend, divisor)

    def _translate(self, node: Node) -> Any:
        is_fixed, reason = self.constants.is_fixed(node), ""
        if isinstance(node.spec, Spec) and any(type(size) is int and size == 0 for size in node.spec.shape):
            return self._empty(node.spec)
        if is_fixed and self._is_worth_folding(node):
            return self._fold(node)
        for each in self._rules_for(node):
            try:
                result = each(self, node, *node.inputs)
            except (Inexpressible, NotProvableError) as error:
                reason = reason or str(error)
                continue
            if result is not None:
                values = [self.value(x) if isinstance(x, Node) else x for x in _listed(result)]
                return values[0] if isinstance(node.spec, Spec) else values
        if is_fixed:
            return self._fold(node)
        refused = [self.refusal(node, spec.dtype, reason) for spec in specs_of(node)]
        return refused[0] if isinstance(node.spec, Spec) else refused

    def _empty(self, spec: Spec) -> Value:
        """Many operators refuse an empty result, or read a size of 0 as something else."""
        zero = self.constant(0, dtypes.real_of(spec.dtype))
        return self.op("Expand", zero, shape=(*spec.shape, *[2] * spec.dtype.is_complex))

    def refusal(self, node: Node, dtype: DType, reason: str = "") -> Value:
        """Return a result of `node` that stops the export if it is needed."""
        step, origin = name_of(node.primitive), self._origin
        cause = reason or f"it has no counterpart of the step {step}" + " on complex numbers" * _is_complex(node)
        layer = f" in the layer {origin.layers[-1]!r}" if origin and origin.layers else ""
        place = f"{origin.operator}{layer} at {origin.line}" if origin else step
        return Value(dtypes.real_of(dtype), refusal=f"ONNX cannot express {place}: {cause}")

    def _rules_for(self, node: Node) -> Iterator[Rule]:
        is_complex = _is_complex(node) and not isinstance(node.primitive, Pick)
        for kind in (name_of(node.primitive), *type(node.primitive).__mro__):
            yield from _RULES.get((kind, is_complex), ())

    def _is_worth_folding(self, node: Node) -> bool:
        """A constant is stored, unless it is far larger than what it is made from."""
        if node in self.constants.weights or isinstance(node.primitive, Constant):
            return True
        sources = sum(spec.numel() for x in node.inputs if x in self._folded for spec in specs_of(x))
        return self._folds and sum(spec.numel() for spec in specs_of(node)) <= max(sources, _SMALL)

    def _fold(self, node: Node) -> Any:
        self._folded.add(node)
        if node not in self._names and (source := next(filter(self._names.__contains__, node.inputs), None)):
            self._names[node] = self._names[source].removesuffix(".folded") + ".folded"

        def array(position: int) -> np.ndarray:
            values = np.asarray(_listed(self.constants.value(node))[position])
            return np.stack([values.real, values.imag], -1) if values.dtype.kind == "c" else values

        name, specs = self._names.get(node), enumerate(specs_of(node))
        values = [Value(dtypes.real_of(spec.dtype), name, functools.partial(array, n)) for n, spec in specs]
        return values[0] if isinstance(node.spec, Spec) else values


def _listed(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def _is_integer_one(value: Any) -> bool:
    is_constant = value.dtype in (dtypes.int32, dtypes.int64) and value.array is not None
    return is_constant and value.array().size == 1 and value.array().item() == 1


def _is_complex(node: Node) -> bool:
    return any(spec.dtype.is_complex for each in (node, *node.inputs) for spec in specs_of(each))
