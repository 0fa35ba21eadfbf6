"""The `_backward_*` operators. Each takes the output's gradient, and calls the gradient of its forward operator."""

from __future__ import annotations

from collections.abc import Callable

from tenon.core.dispatch import Call, Primitive
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, ops
from tenon.mx.base import MXNetError
from tenon.mx.operators.elementwise import UNARY
from tenon.mx.registry import all_operators, mxnet_operator
from tenon.ops.backward_passes import gradient_from, gradients_of
from tenon.prims import mxnet, pointwise, transcendental
from tenon.prims.pointwise import cast
from tenon.prims.softmax import LogSoftmax, Softmax

_FROM_OUTPUT = {
    "cbrt": mxnet.cbrt,
    "sigmoid": pointwise.sigmoid,
    "sqrt": pointwise.sqrt,
    "tan": transcendental.tan,
    "tanh": pointwise.tanh,
}
_FROM_INPUT = """
    abs arccos arccosh arcsin arcsinh arctan arctanh cos cosh degrees expm1 gamma gammaln log log10 log1p log2 radians
    rcbrt reciprocal relu rsqrt sign sin sinh square
"""


def _by_input(forward: Callable[[Tensor], Tensor], head: Tensor, x: Tensor) -> Tensor:
    head, x = expect_same_shape(lhs=head, rhs=x)
    return gradients_of(forward, head.detach(), x)[0]


def _by_output(forward: Primitive, head: Tensor, output: Tensor) -> Tensor:
    return gradient_from(forward, *expect_same_shape(lhs=head, rhs=output))


def _register_unary(name: str) -> None:
    @mxnet_operator(f"_backward_{name}", keeps_shape=True)
    def body(lhs: Tensor, rhs: Tensor) -> Tensor:
        """Return the input's gradient from the output's, `lhs`, and the value `rhs` that the forward pass keeps."""
        return _by_output(_FROM_OUTPUT[name], lhs, rhs) if name in _FROM_OUTPUT else _by_input(UNARY[name], lhs, rhs)


def _register_scalar(name: str) -> None:
    @mxnet_operator(f"_backward_{name}_scalar", keeps_shape=True)
    def body(lhs: Tensor, rhs: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
        """Return the input's gradient from the output's, `lhs`, and the input `rhs`."""
        return _by_input(lambda x: all_operators()[f"_{name}_scalar"].body(x, scalar=scalar, is_int=is_int), lhs, rhs)


def _register_softmax(name: str, kind: Callable[[int], Primitive]) -> None:
    @mxnet_operator(f"_backward_{name}", keeps_shape=True)
    def body(*args: Tensor, axis: int = -1, temperature: float | None = None) -> Tensor:
        """Return the input's gradient from the output's and the output."""
        if len(args) != 2 or not -args[0].ndim <= axis < args[0].ndim:
            raise MXNetError(f"expected a gradient and an output that have an axis {axis}")
        gradient = _by_output(kind(axis % args[0].ndim), *args)
        return gradient if temperature is None else gradient / temperature


for _name in (*_FROM_OUTPUT, *_FROM_INPUT.split()):
    _register_unary(_name)
for _name in ("hypot", "maximum", "minimum", "mod", "power", "rdiv", "rmod"):
    _register_scalar(_name)
_register_softmax("softmax", Softmax)
_register_softmax("log_softmax", LogSoftmax)


@mxnet_operator("_backward_mul_scalar", keeps_shape=True)
def backward_mul_scalar(data: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
    """Return the input's gradient from the output's."""
    return _by_input(lambda x: ops.mul(x, scalar), data, data)


@mxnet_operator("_backward_rpower_scalar", keeps_shape=True)
def backward_rpower_scalar(lhs: Tensor, rhs: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
    """Return the exponent's gradient from the output's, `lhs`, and the output `rhs`."""
    head, output = expect_same_shape(lhs=lhs, rhs=rhs)
    # The output stands in for the exponent, of which the rule reads only the sign, and only if the base is 0.
    _, gradient = pointwise.power.gradient(head, Call([cast(scalar, head.dtype), output], output, [False, True]))
    assert gradient is not None
    return gradient


@mxnet_operator("_backward_smooth_l1", keeps_shape=True)
def backward_smooth_l1(lhs: Tensor, rhs: Tensor, *, scalar: float = 1) -> Tensor:
    """Return the input's gradient from the output's, `lhs`, and the input `rhs`."""
    return _by_input(lambda x: all_operators()["smooth_l1"].body(x, scalar=scalar), lhs, rhs)
