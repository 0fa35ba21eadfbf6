"""The exact products of quantized layers. Both operands become uint8, since with int8 a runtime's sums may saturate."""

from __future__ import annotations

from typing import Any

from tenon.core.dtypes import int8, int32, uint8
from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.rules.windows import geometry
from tenon.prims.creation import full
from tenon.prims.integer import ByteMaxPool, IntegerConvolution, IntegerLinear
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Total
from tenon.prims.views import transposed


def _offset(x: Node) -> int:
    return 128 if x.spec.dtype is int8 else 0


def _unsigned(x: Tensor) -> Tensor:
    return cast(cast(x, int32) + 128, uint8) if x.dtype is int8 else x


@rule(IntegerLinear)
def linear(g: Builder, node: Node, x: Node, weight: Node, zero_point: Node) -> Any:
    """MatMulInteger. The zero point, which may differ from row to row, is taken off afterwards."""
    operands = g.expand(lambda x, weight: [_unsigned(x), _unsigned(transposed(weight))], x, weight)
    excess = g.expand(lambda weight, zero: zero * Total((1,))(cast(weight, int32)), weight, zero_point)
    return g.op("Sub", g.op("MatMulInteger", *operands, _offset(x), 128, gives=int32), excess)


@rule(IntegerConvolution)
def convolution(g: Builder, node: Node, x: Node, weight: Node, zero_point: Node) -> Any:
    """ConvInteger, which takes one zero point. One for each sample is taken off afterwards."""
    forward, filters = primitive_of(node).convolution, g.expand(_unsigned, weight)
    settings = geometry(forward.window, weight.spec.shape[2:])
    settings |= {"dilations": forward.window.dilation, "group": forward.groups, "gives": int32}
    if not zero_point.spec.shape:
        zero = g.expand(lambda zero: cast(zero + _offset(x), uint8), zero_point)
        return g.op("ConvInteger", g.expand(_unsigned, x), filters, zero, 128, **settings)
    sums = g.op("ConvInteger", g.expand(_unsigned, x), filters, _offset(x), 128, **settings)
    ones = g.expand(lambda: full((1, *x.spec.shape[1:]), 1, uint8))
    return g.op("Sub", sums, g.op("Mul", g.op("ConvInteger", ones, filters, 0, 128, **settings), zero_point))


@decomposition(ByteMaxPool)
def max_pool(primitive: ByteMaxPool, x: Tensor) -> Tensor:
    """It is the usual pooling."""
    return primitive.pool(x)[0]
