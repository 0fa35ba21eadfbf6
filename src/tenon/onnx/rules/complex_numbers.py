"""Complex numbers and Fourier transforms. ONNX computes with neither, but for DFT, so a last axis holds both parts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from tenon.core import dtypes
from tenon.core.node import Node
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.rules.views import reshaped, selection, slicing
from tenon.prims import pointwise as p
from tenon.prims.arithmetic import where
from tenon.prims.creation import Fill, full
from tenon.prims.fourier import CheckEnvelope, Fourier, HalfSpectrum, RealSignal
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.pointwise import Cast, cast, imag, real
from tenon.prims.reduction import Sum
from tenon.prims.reinterpret import Reinterpret
from tenon.prims.representation import pair
from tenon.prims.transcendental import atan2, hypot
from tenon.prims.views import Concat, Expand, Permute, Reshape, Select, Slice, expand, reshape, reverse

complex_rule = functools.partial(rule, is_complex=True)
complex_decomposition = functools.partial(decomposition, is_complex=True)

complex_rule(Slice)(slicing)
complex_rule(Select)(selection)


def _product(multiply: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    a, b, c, d = real(x), imag(x), real(y), imag(y)
    return pair(multiply(a, c) - multiply(b, d), multiply(a, d) + multiply(b, c))


def _scaled(z: Tensor, factor: Tensor) -> Tensor:
    return pair(real(z) * factor, imag(z) * factor)


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "neg": lambda z: pair(-real(z), -imag(z)),
    "conj": lambda z: pair(real(z), -imag(z)),
    "add": lambda x, y: pair(real(x) + real(y), imag(x) + imag(y)),
    "sub": lambda x, y: pair(real(x) - real(y), imag(x) - imag(y)),
    "mul": functools.partial(_product, p.mul),
    "MatMul": functools.partial(_product, MatMul()),
    "square": lambda z: z * z,
    "div": lambda x, y: _scaled(x * p.conj(y), 1 / (p.square(real(y)) + p.square(imag(y)))),
    "exp": lambda z: _scaled(pair(p.cos(imag(z)), p.sin(imag(z))), p.exp(real(z))),
    "abs": lambda z: hypot(real(z), imag(z)),
    "Modulus": lambda z: hypot(real(z), imag(z)),
    "angle": lambda z: atan2(imag(z), real(z)),
    "eq": lambda x, y: (real(x) == real(y)) & (imag(x) == imag(y)),
    "ne": lambda x, y: (real(x) != real(y)) | (imag(x) != imag(y)),
    "Linear": functools.partial(_product, Linear()),
    "where": lambda holds, x, y: pair(where(holds, real(x), real(y)), where(holds, imag(x), imag(y))),
}
for _name, _formula in _FORMULAS.items():
    complex_rule(_name)(lambda g, node, *inputs, formula=_formula: g.expand(formula, *inputs))


@complex_rule("real", "imag")
def part(g: Builder, node: Node, z: Node) -> Any:
    """Select along the last axis."""
    position = int(node.primitive is imag)
    if z.primitive is pair and z.inputs[position].spec == node.spec:
        return z.inputs[position]
    return g.op("Gather", z, g.constant(position), axis=-1)


@complex_rule("complex")
def from_parts(g: Builder, node: Node, *parts: Node) -> Any:
    """Join along a new last axis."""
    shape = broadcast(*(each.spec.shape for each in parts))
    return g.expand(lambda *two: Concat(len(shape))(*(reshape(expand(x, shape), (*shape, 1)) for x in two)), *parts)


@complex_decomposition(Cast)
def conversion(to: Cast, x: Tensor) -> Tensor:
    """Convert each part."""
    if not to.dtype.is_complex:
        return x != 0 if to.dtype is dtypes.bool_ else cast(real(x), to.dtype)
    parts = (real(x), imag(x)) if x.dtype.is_complex else (x, full((), 0, x.dtype))
    return pair(*(cast(each, dtypes.real_of(to.dtype)) for each in parts))


@complex_decomposition(Sum, Expand, Fill, "CumSum", "OverlapAdd", "Columns", "ColumnsGrad")
def on_each_part(primitive: Any, z: Tensor) -> Tensor:
    """They are linear, with real factors."""
    return pair(primitive(real(z)), primitive(imag(z)))


@complex_rule(Reinterpret)
def as_pairs(g: Builder, node: Node, x: Node) -> Any:
    """That is how they are held already."""
    return x if dtypes.real_of(node.spec.dtype) is dtypes.real_of(x.spec.dtype) else None


@complex_rule(Reshape)
def reshaping(g: Builder, node: Node, z: Node) -> Any:
    """The last axis stays."""
    return reshaped(g, z, (*z.spec.shape, 2), (*node.spec.shape, 2))


@complex_rule(Permute)
def permutation(g: Builder, node: Node, z: Node) -> Any:
    """The last axis stays."""
    return g.op("Transpose", z, perm=(*primitive_of(node).axes, z.spec.ndim))


@complex_rule(Fourier)
def transform(g: Builder, node: Node, x: Node) -> Any:
    """DFT along each axis in turn. Its inverse divides by the length, and it wants a batch axis first."""
    fourier = primitive_of(node)
    value = g.op("Unsqueeze", g.expand(lambda x: cast(x, node.spec.dtype), x), axes=[0])
    for axis in fourier.axes:
        along = axis + 1 if g.opset < 20 else g.constant(axis + 1)
        value = g.op("DFT", value, axis=along, inverse=int(fourier.is_inverse))
    if exponent := fourier.is_inverse - fourier.scaling / 2:
        length = g.cast(g.scalar(math.prod(x.spec.shape[axis] for axis in fourier.axes)), value.dtype)
        value = g.op("Mul", value, g.op("Pow", length, exponent))
    return g.op("Squeeze", value, axes=[0])


@complex_decomposition(HalfSpectrum)
def half_spectrum(half: HalfSpectrum, x: Tensor) -> Tensor:
    """Cut the whole spectrum."""
    axis = half.axes[-1]
    return Slice(axis, 0, x.shape[axis] // 2 + 1).cut(Fourier(half.axes, half.scaling, False)(x))


@complex_decomposition(RealSignal)
def real_signal(signal: RealSignal, z: Tensor) -> Tensor | None:
    """Restore the negative frequencies, which mirror the positive ones."""
    *others, axis = signal.axes
    if z.shape[axis] != signal.size // 2 + 1:
        return None
    if others:
        z = Fourier(tuple(others), signal.scaling, True)(z)
    negative = reverse(Slice(axis, 1, signal.size - z.shape[axis]).cut(p.conj(z)), axis)
    return real(Fourier((axis,), signal.scaling, True)(Concat(axis)(z, negative)))


@rule(CheckEnvelope)
def envelope(g: Builder, node: Node, x: Node) -> Any:
    """It only checks."""
    return x
