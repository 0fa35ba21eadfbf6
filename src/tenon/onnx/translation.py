"""From a model and its example to an assembled graph: trace, open the dynamic axes, translate, guard."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tenon.core.dims import Condition, Dim, NotProvableError, Symbolic, collecting_conditions, evaluate, names_in
from tenon.core.errors import ArgumentError, RangeError, ShapeError, TenonError
from tenon.core.node import Node
from tenon.core.spec import Spec
from tenon.onnx import rules  # noqa: F401  (Importing them registers them.)
from tenon.onnx.builder import Builder
from tenon.onnx.dynamic import Needs, trace_dynamically
from tenon.onnx.errors import OnnxExporterError
from tenon.onnx.guards import guarded
from tenon.onnx.model import Assembly, Port
from tenon.onnx.naming import named_axes, opened, renamed
from tenon.onnx.steps import Value
from tenon.shapes.conditions import tidied
from tenon.shapes.divisibility import plain
from tenon.shapes.reports import located, user_place
from tenon.tracing.constants import Constants
from tenon.tracing.subjects import Subject, Trace


class Settings(NamedTuple):
    """The arguments of `export` that shape the graph."""

    input_names: Sequence[str]
    output_names: Sequence[str] | None
    dynamic_axes: Any
    opset: int
    is_training: bool | None = False
    folds: bool = True
    holds_weights: bool = True
    narrows: bool = False
    """Whether an axis stays dynamic though only a few sizes fit, as before a fully connected layer."""


def translate(subject: Subject, settings: Settings) -> Assembly:
    """Return the graph of `subject`."""
    inputs = dict(zip(settings.input_names, (x._spec for x in subject.inputs.values()), strict=True))
    traced, needs = _trace_example(subject, list(inputs.values()), settings.is_training)
    names = renamed("output_names", settings.output_names, _apart(traced.outputs, inputs))
    outputs = dict(zip(names, (node.spec for node in traced.outputs.values()), strict=True))
    everything = [*settings.input_names, *names]
    if repeated := [name for name in everything if everything.count(name) > 1]:
        raise ArgumentError(f"two inputs or outputs are called {repeated[0]!r}")
    if complex_ones := [name for name, spec in (inputs | outputs).items() if spec.dtype.is_complex]:
        raise OnnxExporterError(f"{complex_ones[0]!r} is complex, which runtimes do not take; use view_as_real")

    axes = named_axes(settings.dynamic_axes, inputs | outputs)
    specs, examples = opened(inputs, axes)
    if examples:
        traced, needs = trace_dynamically(subject, specs, examples, settings.is_training, settings.narrows)
        _check_same_shapes(traced, outputs, examples)

    weights = {} if settings.holds_weights else traced.weight_names
    fed = dict(zip(traced.inputs, inputs, strict=True)) | weights
    given = {node: Value(node.spec.dtype) for node in fed}
    constants = Constants({node: x for node, x in traced.tracer.constants.weights.items() if node not in weights})
    g = Builder(traced, given, constants, settings.opset, settings.folds)
    with collecting_conditions(needs):
        results = list(map(g.value, traced.outputs.values()))
    conditions = _conditions(needs)
    results = guarded(g, results, conditions)

    made = {value for step in g.steps for value in step.outputs}
    ports = []
    for name, value, node in zip(names, results, traced.outputs.values(), strict=True):
        value = value if value in made else g.op("Identity", value)  # An output needs a name of its own.
        made.discard(value)
        ports.append(_port(name, value, node, axes))
    return Assembly(g.steps, [_port(fed[x], given[x], x, {}) for x in fed], ports, settings.opset, conditions)


def _trace_example(subject: Subject, specs: Sequence[Spec], is_training: bool | None) -> tuple[Trace, Needs]:
    """Trace with the example's own sizes. An error that has nothing to do with exporting passes as it is."""
    try:
        with collecting_conditions(needs := Needs({})):
            return subject.trace(specs, {}, is_training), needs
    except TenonError as error:
        if _is_unprovable(error):
            summary = "ONNX cannot express the model"
        elif needs.has_guessed and isinstance(error, ShapeError | RangeError):
            summary = "a size that depends on data cannot be matched with another"
        else:
            raise
        raise OnnxExporterError(f"{summary}: {located(error, user_place(sys._getframe()))}") from error


def _is_unprovable(error: BaseException | None) -> bool:
    """A vocabulary may have raised its own kind of error in place of the tracer's."""
    return isinstance(error, NotProvableError) or (isinstance(error, TenonError) and _is_unprovable(error.__context__))


def _apart(outputs: Mapping[str, Node], inputs: Mapping[str, Spec]) -> list[str]:
    return [f"{name}_output" if name in inputs else name for name in outputs]


def _check_same_shapes(traced: Trace, outputs: Mapping[str, Spec], examples: Mapping[str, int]) -> None:
    """Refuse a trace that went another way than the example does, as `squeeze()` does on a batch of 1."""
    if len(traced.outputs) != len(outputs):
        raise OnnxExporterError("the number of outputs depends on a dynamic axis")
    for (name, real), node in zip(outputs.items(), traced.outputs.values(), strict=True):
        shape = node.spec.shape
        if len(shape) != real.ndim or any(
            set(names_in(plain(size))) <= set(examples) and evaluate(size, examples) != other
            for size, other in zip(shape, real.shape, strict=True)
        ):
            raise OnnxExporterError(
                f"{name!r} is {real.shape} for the example, but {shape} for other sizes; "
                "use an example whose dynamic axes are longer than 1"
            )


def _conditions(needs: Needs) -> list[Condition]:
    for condition, place in needs.places.items():
        if needs.holds(condition) is False:
            raise OnnxExporterError(f"with dynamic axes, {place} needs {condition}, which the example does not meet")
    equalities = [condition for condition in needs.places if condition.relation == "=="]
    return [*tidied({each: place for each, place in needs.places.items() if each.relation != "=="}), *equalities]


def _port(name: str, value: Value, node: Node, axes: Mapping[str, Mapping[int, str]]) -> Port:
    def spelled(axis: int, size: Dim) -> int | str:
        if not isinstance(size, Symbolic):
            return size
        return str(size) if names_in(plain(size)) == [str(size)] else axes.get(name, {}).get(axis, str(size))

    return Port(name, value, [spelled(axis, size) for axis, size in enumerate(node.spec.shape)])
