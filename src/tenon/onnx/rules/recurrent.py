"""Recurrent layers, as LSTM, GRU and RNN, so that the number of time steps can be dynamic.

Those project their own input, which Tenon does beforehand, so each rule looks back past that product.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.node import Node
from tenon.core.tensor import Tensor
from tenon.onnx.builder import Builder, primitive_of, rule
from tenon.onnx.rules.dtypes import is_single_or_half
from tenon.prims import pointwise
from tenon.prims.cells import GRU, LSTM, RNN_RELU
from tenon.prims.creation import Iota, full
from tenon.prims.matmul import Linear
from tenon.prims.pointwise import cast
from tenon.prims.recurrent import Recurrence
from tenon.prims.views import Concat, Expand, reshape, split

_GATE_ORDERS = {LSTM: (0, 3, 1, 2), GRU: (1, 0, 2)}
"""For each of ONNX's gates, its position among PyTorch's."""


@rule(Recurrence)
def recurrence(g: Builder, node: Node, projected: Node, h: Node, c: Node, weight: Node) -> Any:
    """One layer in one direction."""
    cell = primitive_of(node).cell
    if not is_single_or_half(node) and type(projected.spec.shape[0]) is int:
        return None  # Runtimes have no recurrent layers in this dtype, but can run the steps.
    if (feed := _gru_feed(g, projected) if cell is GRU else _feed(g, projected)) is None:
        return None
    (x, *parameters), dtype, order = feed, projected.spec.dtype, _GATE_ORDERS.get(cell, (0,))

    def arrange(weight: Tensor, input_weight: Tensor, input_bias: Tensor, bias: Tensor) -> list[Tensor]:
        biases = Concat(0)(_reordered(input_bias, order), _reordered(bias, order))
        return [_leading(each) for each in (_reordered(input_weight, order), _reordered(weight, order), biases)]

    inputs = [x, *g.expand(arrange, weight, *parameters), None, g.expand(_leading, h)]
    size = weight.spec.shape[1]
    if cell is LSTM:
        states, _, memory = g.op("LSTM", *inputs, g.expand(_leading, c), hidden_size=size, gives=[dtype] * 3)
    elif cell is GRU:
        states, memory = g.op("GRU", *inputs, hidden_size=size, linear_before_reset=1, gives=[dtype] * 2)
    else:
        activations = ["Relu" if cell is RNN_RELU else "Tanh"]
        states, memory = g.op("RNN", *inputs, hidden_size=size, activations=activations), None
    for_gradient = g.refusal(node, dtype, "its gates are not among the results of ONNX's recurrent layers")
    last = c if memory is None else g.op("Squeeze", memory, axes=[0])
    return [g.op("Squeeze", states, axes=[1]), last, for_gradient, for_gradient]


def _projection(node: Node) -> Sequence[Node] | None:
    """Return the input, the weight and the bias, if `node` is a linear layer that has all three."""
    match node:
        case Node(pointwise.add, [Node(Linear(), [x, weight]), bias]) if bias.spec.shape == weight.spec.shape[:1]:
            return x, weight, bias
    return None


def _feed(g: Builder, projected: Node) -> list[Node]:
    """Return the layer's input, its weight, and the biases that go with the input and with the hidden state."""
    width, dtype = projected.spec.shape[2], projected.spec.dtype
    zeros = g.expand(lambda: full((width,), 0, dtype))
    if parts := _projection(projected):
        return [*parts, zeros]
    if isinstance(projected.primitive, Linear):
        return [*projected.inputs, zeros, zeros]
    return [projected, g.expand(lambda: cast(Iota(width, 1)() == Iota(width)(), dtype)), zeros, zeros]


def _gru_feed(g: Builder, projected: Node) -> list[Node] | None:
    """A GRU's gates are fed by two projections, with the bias of the recalled state between them."""
    match projected:
        case Node(Concat(2), [gates, Node(Expand(), [recalled]), fresh]) if recalled.spec.ndim == 1:
            first, second = _projection(gates), _projection(fresh)
            if first is None or second is None or first[0] is not second[0]:
                return None

            def join(weight: Tensor, bias: Tensor, other: Tensor, other_bias: Tensor, recalled: Tensor) -> Any:
                zeros = full(bias.shape, 0, bias.dtype)
                return [Concat(0)(*pair) for pair in ((weight, other), (bias, other_bias), (zeros, recalled))]

            return [first[0], *g.expand(join, *first[1:], *second[1:], recalled)]
    return None


def _reordered(x: Tensor, order: Sequence[int]) -> Tensor:
    gates = split(x, 0, [x.shape[0] // len(order)] * len(order))
    return Concat(0)(*(gates[position] for position in order))


def _leading(x: Tensor) -> Tensor:
    return reshape(x, (1, *x.shape))
