"""Moves arithmetic out of the dtypes that runtimes store but seldom compute in. The results are the same."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, primitive_of, rule, specs_of
from tenon.prims.pointwise import Pointwise, cast

_CARRIERS = {
    **dict.fromkeys((dtypes.bool_, dtypes.int8, dtypes.uint8, dtypes.int16, dtypes.uint16), dtypes.int32),
    dtypes.uint32: dtypes.int64,
    dtypes.bfloat16: dtypes.float32,
}
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}


@rule(*_LOGIC)
def logic(g: Builder, node: Node, *inputs: Node) -> Any:
    """Booleans have operators of their own."""
    name = _LOGIC[primitive_of(node).name]
    return g.op(name if node.spec.dtype is dtypes.bool_ else f"Bitwise{name}", *inputs)


@rule(Pointwise, "where", "sum", "prod", "max", "min", "MatMul", "Linear", "Convolution", "ConvolutionInputGrad")
@rule("CumSum", "ArgExtreme", "ArgSort", "Scatter")
def widened(g: Builder, node: Node, *inputs: Node) -> Any:
    """Compute in a wider dtype, and narrow the result, which wraps around as it would have."""
    kept = int(getattr(node.primitive, "name", None) == "where")  # Its condition.
    if not any(x.spec.dtype in _CARRIERS for x in inputs[kept:]):
        return None

    def compute(*tensors: Tensor) -> Tensor:
        wide = (cast(x, _CARRIERS.get(x.dtype, x.dtype)) for x in tensors[kept:])
        return cast(node.primitive(*tensors[:kept], *wide), specs_of(node)[0].dtype)

    return g.expand(compute, *inputs)


def is_single_or_half(node: Node) -> bool:
    """Return whether `node` is of a dtype in which runtimes have every layer."""
    return specs_of(node)[0].dtype in (dtypes.float32, dtypes.float16)
