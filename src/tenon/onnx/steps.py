"""ONNX operators and their values, checked against the schemas of one opset as they are added.

The schemas also settle what moved between opsets: `axes=` is an attribute or an input, whichever that one wants.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from tenon.core.dtypes import DType
from tenon.onnx.errors import Inexpressible
from tenon.tracing.constants import is_symbolic


@dataclass(eq=False)
class Value:
    """A tensor of the ONNX graph: an input, the result of a step, a constant, or one that could not be expressed."""

    dtype: DType
    name: str | None = None
    """What to call it, if that name is free."""
    array: Callable[[], np.ndarray] | None = None
    """Computes a constant. Only those that the graph ends up reading are asked for."""
    refusal: str | None = None


@dataclass(eq=False)
class Step:
    """One ONNX node."""

    operator: str
    inputs: list[Value | None]
    outputs: list[Value]
    attributes: dict[str, Any] = field(default_factory=dict)
    scope: str = ""


def element_type(dtype: DType) -> int:
    """Return ONNX's number for `dtype`."""
    return onnx.helper.np_dtype_to_tensor_dtype(dtype._numpy)


@functools.cache
def schema_of(operator: str, opset: int) -> Any:
    """Return the definition that `operator` has in `opset`."""
    if not onnx.defs.has(operator, opset):
        raise Inexpressible(f"{operator} needs a later opset_version than {opset}")
    return onnx.defs.get_schema(operator, opset)


def check_step(step: Step, opset: int) -> None:
    """Raise unless the schema admits the dtypes of the step's inputs, and its attributes are numbers."""
    schema = schema_of(step.operator, opset)
    for position, value in enumerate(step.inputs):
        formal = schema.inputs[min(position, len(schema.inputs) - 1)]
        if value is not None and _type_name(value.dtype) not in formal.types:
            raise Inexpressible(f"{step.operator} takes no {value.dtype} in opset {opset}")
    for name, attribute in step.attributes.items():
        if is_symbolic(tuple(attribute) if isinstance(attribute, list) else attribute):
            raise Inexpressible(f"{step.operator} needs numbers for {name}, but {attribute} is dynamic")


def needed_by(outputs: Sequence[Value], steps: Sequence[Step]) -> tuple[list[Step], list[Value]]:
    """Return the steps that `outputs` depend on, and the values that are read but that no step makes."""
    wanted, kept = set(outputs), []
    for step in reversed(steps):
        if not wanted.isdisjoint(step.outputs):
            kept.append(step)
            wanted.update(filter(None, step.inputs))
    kept.reverse()
    made = {value for step in kept for value in step.outputs}
    read = [value for step in kept for value in step.inputs if value is not None]
    return kept, [value for value in dict.fromkeys([*read, *outputs]) if value not in made]


def _type_name(dtype: DType) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})"
