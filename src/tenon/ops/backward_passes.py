"""Gradients on request, for the vocabularies that name a backward pass. Each is what autograd would give."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.engine import grad as differentiate
from tenon.autograd.modes import enable_grad
from tenon.core.dispatch import Call, Primitive
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops.windows import check_gradient
from tenon.prims.arithmetic import widen
from tenon.prims.piecewise import prelu
from tenon.prims.reduction import sum_to
from tenon.prims.softmax import LogSoftmax, Softmax
from tenon.prims.views import reshape


def gradients_of(function: Callable[..., Tensor], grad: Tensor, *inputs: Tensor) -> Sequence[Any]:
    """Return the gradient of `function(*inputs)` by each input, from that of its result."""
    with enable_grad():
        leaves = [x.detach().requires_grad_() for x in inputs]
        result = function(*leaves)
    check_gradient(grad, result._spec.shape)
    return differentiate(result, leaves, grad)


def gradient_from(primitive: Primitive, grad: Tensor, saved: Tensor) -> Tensor:
    """Return the gradient of a `primitive` of one input, from the one tensor that it saves: that, or its result."""
    (gradient,) = primitive.gradient(grad, Call((saved,), saved, (True,)))
    assert gradient is not None
    return gradient


def softmax_gradient(kind: type[Softmax | LogSoftmax], grad: Tensor, output: Tensor, dim: int) -> Tensor:
    """Return the gradient of a softmax from its `output`, widened. If that is empty, it is `grad` itself."""
    primitive, shape = kind(resolve_axis(dim, output.ndim)), output._spec.shape
    if 0 in shape:
        return grad
    return reshape(gradient_from(primitive, *(reshape(widen(x), shape or (1,)) for x in (grad, output))), shape)


def prelu_input_gradient(grad: Tensor, input: Tensor, slopes: Tensor) -> Any:
    """Return the gradient of `prelu` by its input."""
    return prelu.gradient(grad, Call((input, slopes), None, (True, False)))[0]


def prelu_slope_gradient(grad: Tensor, input: Tensor, slopes: Tensor) -> Tensor:
    """Return the gradient of `prelu` by its `slopes`, widened."""
    by_element: Any = prelu.gradient(grad, Call((input, slopes), None, (False, True)))[1]
    return sum_to(widen(by_element), slopes._spec.shape)
