"""Makes the exported graph fail, rather than give wrong numbers, for sizes that it was not traced for."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core import dtypes
from tenon.core.dims import Condition
from tenon.onnx.builder import Builder
from tenon.onnx.steps import Value

_VIOLATIONS = {">=": "Less", "<=": "Greater", "!=": "Equal"}


def guarded(g: Builder, outputs: Sequence[Value], conditions: Sequence[Condition]) -> list[Value]:
    """Return `outputs`, made to depend on a check of each condition.

    ONNX has no assertion, so a violation is an index outside a table of one zero. Runtimes report the failing node by
    its name, which states the condition.
    """
    zero = g.constant([0])
    for condition in conditions:
        left, right = g.sizes([condition.left]), g.sizes([condition.right])
        if condition.relation == "divisible by":
            index = g.op("Mod", left, right)
        elif condition.relation == "==":
            index = g.op("Abs", g.op("Sub", left, right))
        else:
            index = g.cast(g.op(_VIOLATIONS[condition.relation], left, right), dtypes.int64)
        zero = g.op("Gather", zero, index)
        g.steps[-1].scope = f"the model needs {condition}"
    if not conditions:
        return list(outputs)
    zero = g.op("Squeeze", zero, axes=[0])
    return [g.op("Reshape", x, g.op("Add", g.op("Shape", x, gives=dtypes.int64), zero)) for x in outputs]
