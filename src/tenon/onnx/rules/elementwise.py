"""Elementwise primitives: those that ONNX has, and formulas for the others."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenon.core import dtypes
from tenon.core.limits import finfo
from tenon.core.node import Node, Pick, SizeOf
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, decomposition, primitive_of, rule
from tenon.onnx.rules.dtypes import is_single_or_half
from tenon.prims import activation, piecewise
from tenon.prims import pointwise as p
from tenon.prims.arithmetic import binary, where
from tenon.prims.base import Composite
from tenon.prims.mxnet import Formula, left_maximum, left_minimum
from tenon.prims.pointwise import Cast, Pointwise, Where, cast
from tenon.prims.representation import copysign, signbit
from tenon.prims.transcendental import atan

_ALIKE = "neg add sub mul div abs sign floor ceil round sqrt exp log erf sigmoid sin cos tan asin acos atan"
_OPERATORS = {name: name.title() for name in f"{_ALIKE} sinh cosh tanh asinh acosh atanh".split()} | {
    "power": "Pow", "maximum": "Max", "minimum": "Min", "eq": "Equal", "lt": "Less", "le": "LessOrEqual",
    "gt": "Greater", "ge": "GreaterOrEqual",
}  # fmt: skip


def _log1p(x: Tensor) -> Tensor:
    rounded = x + 1  # The logarithm is that of the rounded sum, scaled by what the rounding changed.
    return where((rounded == 1) | (x == math.inf), x, p.log(rounded) * (x / (rounded - 1)))


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    rest = p.fmod(x, y)
    return where((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    rest = p.fmod(x, y)
    quotient = p.round_even((x - rest) / y) - cast((rest != 0) & ((rest < 0) ^ (y < 0)), x.dtype)
    return where(y == 0, x / y, quotient)


def _atan2(y: Tensor, x: Tensor) -> Tensor:
    are_infinite = (p.absolute(x) == math.inf) & (p.absolute(y) == math.inf)
    slope = where((y == 0) & (x == 0), y, where(are_infinite, p.sign(x) * p.sign(y), y / x))
    return where(signbit(x), atan(slope) + copysign(cast(math.pi, x.dtype), y), atan(slope))


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    longer, shorter = (choose(p.absolute(x), p.absolute(y)) for choose in (p.maximum, p.minimum))
    length = longer * p.sqrt(1 + p.square(where(longer == shorter, 1, shorter / longer)))
    return where((p.absolute(x) == math.inf) | (p.absolute(y) == math.inf), math.inf, length)


def _ldexp(x: Tensor, y: Tensor) -> Tensor:
    """Scale in thirds, none of which overflows."""
    most = 3 * (int(math.log2(finfo(x.dtype).max)) - 1)
    third = p.trunc((exponent := y.clamp(-most, most)) / 3)
    return x * binary(p.power, 2, third) * binary(p.power, 2, third) * binary(p.power, 2, exponent - 2 * third)


def _shift(x: Tensor, y: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """BitShift takes no signed integers. A power of 2 that fits in int64 is exact, so shift in two halves."""
    bits = cast(y, dtypes.int64)
    bits = where((bits < 0) | (bits > 64), 64, bits)
    half = binary(p.floor_divide, bits, 2)
    first, second = (binary(p.power, 2, each) for each in (half, bits - half))
    return cast(combine(combine(cast(x, dtypes.int64), first), second), x.dtype)


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "square": lambda x: x * x,
    "relu": lambda x: binary(p.maximum, x, 0),
    "maximum": lambda x, y: where(x > y, x, y),
    "minimum": lambda x, y: where(x < y, x, y),
    "ne": lambda x, y: p.bitwise_not(x == y),
    "le": lambda x, y: (x < y) | (x == y),
    "ge": lambda x, y: (x > y) | (x == y),
    "trunc": lambda x: where(x < 0, p.ceil(x), p.floor(x)),
    "expm1": lambda x: p.tanh(x * 0.5) * (p.exp(x) + 1),
    "log1p": _log1p,
    "log2": lambda x: p.log(x) / math.log(2),
    "log10": lambda x: p.log(x) / math.log(10),
    "exp2": lambda x: binary(p.power, 2, x),
    "ldexp": _ldexp,
    "cbrt": lambda x: p.sign(x) * binary(p.power, p.absolute(x), 1 / 3),
    "erfc": lambda x: 1 - p.erf(x),
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "atan2": _atan2,
    "hypot": _hypot,
    "signbit": lambda x: (x < 0) | (1 / x < 0),
    "copysign": lambda x, y: p.absolute(x) * cast(where(signbit(y), -1, 1), x.dtype),
    "shift_left": lambda x, y: _shift(x, y, p.mul),
    "shift_right": lambda x, y: _shift(x, y, p.floor_divide),
}


@rule("add")
def adding_zero(g: Builder, node: Node, x: Node, y: Node) -> Any:
    """Leave it out. Runtimes do so too, and ONNX Runtime can break the graph in doing it."""
    return x if x.spec == node.spec and not y.spec.shape and g.array(y) == 0 else None


@rule(Pointwise)
def pointwise(g: Builder, node: Node, *inputs: Node) -> Any:
    """Use the operator of the same meaning."""
    name, is_float = primitive_of(node).name, inputs[0].spec.dtype.is_floating_point
    if name in _OPERATORS:
        return g.op(_OPERATORS[name], *inputs)
    match name, is_float:
        case "relu", True:
            return g.op("Relu", *inputs)
        case "fmod", True:
            return g.op("Mod", *inputs, fmod=1)
        case "fmod", False:
            return g.op("Sub", inputs[0], g.op("Mul", g.op("Div", *inputs), inputs[1]))
        case "remainder", False:
            return g.op("Mod", *inputs)
        case "floor_divide", False:  # Div rounds towards zero.
            return g.op("Div", g.op("Sub", inputs[0], g.op("Mod", *inputs)), inputs[1])
    return None


@decomposition(Pointwise)
def formula(primitive: Pointwise, *inputs: Tensor) -> Tensor | None:
    """Use a formula, which for 16-bit floats is computed in float32."""
    if primitive.name not in _FORMULAS:
        return None
    result = _FORMULAS[primitive.name](*(cast(x, dtypes.widened(x.dtype)) for x in inputs))
    return cast(result, primitive.shape(*(x._spec for x in inputs)).dtype)


@rule(Where)
def choice(g: Builder, node: Node, *inputs: Node) -> Any:
    """Where."""
    return g.op("Where", *inputs, gives=node.spec.dtype)


@rule(Cast)
def conversion(g: Builder, node: Node, x: Node) -> Any:
    """Cast."""
    return g.cast(x, node.spec.dtype)


@rule(SizeOf)
def size(g: Builder, node: Node) -> Any:
    """Compute the size from the inputs' shapes."""
    return g.cast(g.scalar(primitive_of(node).size), node.spec.dtype)


@rule(Pick)
def one_result(g: Builder, node: Node, source: Node) -> Any:
    """Take one of several results."""
    return g.value(source)[primitive_of(node).position]


@rule(activation.Activation)
def known_activation(g: Builder, node: Node, x: Node) -> Any:
    """Use the operator of the same meaning."""
    match node.primitive if is_single_or_half(node) else None:
        case activation.Gelu() if g.opset < 20:  # The form that runtimes recognise.
            return g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, math.sqrt(2))), 1)), 0.5)
        case activation.Gelu():
            return g.op("Gelu", x)
        case activation.TanhGelu():
            return g.op("Gelu", x, approximate="tanh")
        case activation.Softplus(1, threshold) if threshold >= 20:  # Past that, it is the identity in float32.
            return g.op("Softplus", x)
        case activation.Mish():
            return g.op("Mish", x)
        case activation.Softsign():
            return g.op("Softsign", x)
        case activation.Elu(alpha, 1, 1):
            return g.op("Elu", x, alpha=float(alpha))
        case activation.Elu(alpha, scale, 1):
            return g.op("Selu", x, alpha=float(alpha), gamma=float(scale))
        case piecewise.LeakyRelu(slope):
            return g.op("LeakyRelu", x, alpha=float(slope))
        case piecewise.Hardtanh(low, high):
            return g.op("Clip", x, low, high)
        case piecewise.Hardsigmoid():
            return g.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)
        case piecewise.Hardswish():
            return g.op("HardSwish", x)
    return None


@rule("prelu")
def prelu(g: Builder, node: Node, x: Node, slope: Node) -> Any:
    """PRelu."""
    return g.op("PRelu", x, slope) if is_single_or_half(node) and x.spec == node.spec else None


@rule("clamp")
def clamp(g: Builder, node: Node, x: Node, *bounds: Node) -> Any:
    """Clip, which takes only single numbers for bounds."""
    low, high = (None if bound.spec.shape else g.array(bound) for bound in bounds)
    is_plain = is_single_or_half(node) and low is not None and high is not None and low <= high
    return g.op("Clip", x, *bounds) if is_plain else None


@rule(Formula)
def mxnet_extreme(g: Builder, node: Node, *inputs: Node) -> Any:
    """MXNet's maximum and minimum differ from the usual ones only in their gradients."""
    usual = {left_maximum: p.maximum, left_minimum: p.minimum}.get(node.primitive)  # type: ignore[call-overload]
    return usual and g.expand(usual, *inputs)


@decomposition(Composite)
@decomposition(Composite, is_complex=True)
def definition(primitive: Composite, *inputs: Tensor) -> Any:
    """Any composite is its definition."""
    return primitive.composite(*inputs)
