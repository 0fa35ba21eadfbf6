"""Products, normalisations, softmax and attention, as the whole operators that runtimes optimise."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.core.dims import Shape
from tenon.core.dtypes import float16
from tenon.core.node import Node, Pick
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.rules.dtypes import is_single_or_half
from tenon.prims import pointwise
from tenon.prims.attention import Attention, scores_of
from tenon.prims.biased import Biased
from tenon.prims.creation import full
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.normalization import Affine, NeighbourSum, Standardize
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.prims.views import Concat, Slice, reshape, transposed

_EPSILON = 2.0**-16
"""Exact in float32 beside 1, and above the least that some runtimes take."""


def per_channel(g: Builder, x: Node, shape: Shape, axis: int = 1) -> Node | None:
    """Return `x` as a vector, if against `shape` it holds one value for each position along `axis`."""
    if len(shape) <= axis or x.spec.ndim > len(shape):
        return None
    wanted = tuple(size if other == axis else 1 for other, size in enumerate(shape))
    fits = (*[1] * (len(shape) - x.spec.ndim), *x.spec.shape) == wanted
    return g.expand(lambda x: reshape(x, (shape[axis],)), x) if fits else None


@rule("add")
def dense_layer(g: Builder, node: Node, product: Node, bias: Node) -> Any:
    """A product of matrices plus a bias is Gemm."""
    if not isinstance(product.primitive, Linear | MatMul) or not is_single_or_half(node):
        return None
    if product.spec != node.spec or any(x.spec.ndim != 2 for x in product.inputs) or not g.is_private(product):
        return None
    return g.op("Gemm", *product.inputs, bias, transB=int(isinstance(product.primitive, Linear)))


@decomposition(Biased)
def biased(layer: Biased, a: Tensor, b: Tensor, bias: Tensor) -> Tensor | None:
    """A runtime's layers take float16 as it is, so the weights stay that small."""
    return layer.product(a, b) + bias if a.dtype is float16 else None


@rule(Linear)
def linear(g: Builder, node: Node, x: Node, weight: Node) -> Any:
    """MatMul. A weight that is shared is stored once, and the runtime transposes it as it loads."""
    is_shared = not g.is_private(weight)
    return g.op("MatMul", x, g.op("Transpose", weight, perm=(1, 0)) if is_shared else g.expand(transposed, weight))


@rule(MatMul)
def product(g: Builder, node: Node, a: Node, b: Node) -> Any:
    """MatMul."""
    return g.op("MatMul", a, b)


@rule("add")
def scaled_and_shifted(g: Builder, node: Node, scaled: Node, shift: Node) -> Any:
    """`x * scale + shift` is `Affine`."""
    is_affine = scaled.primitive is pointwise.mul and g.is_private(scaled)
    return affine(g, node, *scaled.inputs, shift) if is_affine else None


@rule(Affine)
def affine(g: Builder, node: Node, x: Node, scale: Node, shift: Node) -> Any:
    """After `Standardize` it completes a normalisation. With fixed values for each channel it is one by itself."""
    if x.spec != node.spec or not is_single_or_half(node):
        return None
    shape = x.spec.shape
    vectors = [per_channel(g, each, shape) for each in (scale, shift)]
    match x:
        case Node(Pick(0), [Node(Standardize(axes, eps), [source])]) if axes == _last(len(axes), len(shape)):
            sizes = shape[axes[0] :]
            if all(
                each.spec.shape[-len(axes) :] == sizes and each.spec.numel() == math.prod(sizes)
                for each in (scale, shift)
            ):
                weights = g.expand(lambda *pair: [reshape(each, sizes) for each in pair], scale, shift)
                return g.op("LayerNormalization", source, *weights, axis=-len(axes), epsilon=eps)
            if axes[0] == 2 and None not in vectors:
                return g.op("InstanceNormalization", source, *vectors, epsilon=eps)
    if None in vectors or not (g.constants.is_fixed(scale) and g.constants.is_fixed(shift)):
        return None
    mean, variance = (g.constant(np.full(shape[1], each), node.spec.dtype) for each in (0, 1 - _EPSILON))
    return g.op("BatchNormalization", x, *vectors, mean, variance, epsilon=_EPSILON)


@rule(Pick)
def standardized(g: Builder, node: Node, results: Node) -> Any:
    """Without weights, it is a normalisation by ones."""
    match node:
        case Node(Pick(0), [Node(Standardize(axes, eps), [x])]) if axes and is_single_or_half(node):
            shape, dtype = x.spec
            if axes != _last(len(axes), len(shape)):
                return None
            if axes[0] == 2 and len(axes) > 1:
                weights = g.expand(lambda: [full(shape[1:2], each, dtype) for each in (1, 0)])
                return g.op("InstanceNormalization", x, *weights, epsilon=eps)
            ones = g.expand(lambda: full(shape[axes[0] :], 1, dtype))
            return g.op("LayerNormalization", x, ones, axis=-len(axes), epsilon=eps)
    return None


def _last(count: int, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim - count, ndim))


@decomposition(NeighbourSum)
def neighbour_sum(primitive: NeighbourSum, x: Tensor) -> Tensor:
    """Add shifted copies of the channels."""
    before, after = (
        full((x.shape[0], width, *x.shape[2:]), 0, x.dtype) for width in (primitive.before, primitive.after)
    )
    padded = Concat(1)(before, x, after)
    first, *others = (
        Slice(1, start, x.shape[1]).cut(padded) for start in range(primitive.before + primitive.after + 1)
    )
    return sum(others, first)


@rule(Softmax, LogSoftmax)
def softmax(g: Builder, node: Node, x: Node) -> Any:
    """Softmax or LogSoftmax. Before opset 13 they run over all the axes from `axis` on."""
    primitive = primitive_of(node)
    if g.opset < 13 and primitive.axis != x.spec.ndim - 1:
        return None
    result = g.op(type(primitive).__name__, x, axis=primitive.axis)
    if not getattr(primitive, "masked", False):
        return result
    is_hidden = g.op("Equal", g.op("ReduceMax", x, axes=[primitive.axis]), -math.inf)
    return g.op("Where", is_hidden, g.constant(0, x.spec.dtype), result, gives=x.spec.dtype)


@rule(Attention)
def attention(g: Builder, node: Node, query: Node, key: Node, value: Node, scale: Node, *mask: Node) -> Any:
    """Without a mask every query sees a key, so the softmax is the plain one. Opset 23 has the whole operator."""
    primitive = primitive_of(node)
    if mask or primitive.is_differentiable:
        return None
    factor = g.array(scale)
    if g.opset >= 23 and query.spec.ndim == 4 and is_single_or_half(node) and factor is not None and factor > 0:
        return g.op("Attention", query, key, value, scale=float(factor), is_causal=int(primitive.is_causal))

    def attend(query: Tensor, key: Tensor, value: Tensor, scale: Tensor) -> Tensor:
        return MatMul()(Softmax(query.ndim - 1)(scores_of(query, key, scale, primitive.is_causal)), value)

    return g.expand(attend, query, key, value, scale)
