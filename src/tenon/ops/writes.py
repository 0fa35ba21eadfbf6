"""Operators that overwrite a whole tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon.autograd.mutation import assign, check_no_partial_overlap
from tenon.core.errors import ArgumentTypeError, GradientError
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element
from tenon.ops.from_data import tensor as from_data
from tenon.ops.registry import operator
from tenon.prims.views import Slice, expand, reshape


@operator(function=False, out=False)
def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite this tensor with `src`, cast and broadcast. The CPU never blocks, whatever `non_blocking` says."""
    if not isinstance(src, Tensor):
        return fill_(input, src)
    check_no_partial_overlap(input, src)
    return assign(input, src)


@operator(out=False)
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Overwrite every element with `value`."""
    element = as_element(value, input._spec.dtype)
    target, layout = input, None if input.is_contiguous() else input._layout()
    if layout is not None and layout.is_broadcast:  # Elements that share memory all get one value, so write each once.
        for axis, stride in enumerate(layout.strides):
            if stride == 0:
                target = Slice(axis, 0, 1).cut(target)
    assign(target, element)
    return input


@operator(out=False)
def zero_(input: Tensor) -> Tensor:
    """Overwrite every element with zero."""
    return fill_(input, 0)


@operator(function=False, out=False)
def apply_(input: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Overwrite each element `x` with `callable(x)`. It calls Python for each, so it is slow."""
    return _mapped(callable, input)


@operator(function=False, out=False)
def map_(input: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
    """Overwrite each element `x` with `callable(x, y)`, where `y` is its partner in `tensor`, broadcast."""
    return _mapped(callable, input, tensor)


@operator(function=False, out=False)
def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
    """Return `map_` with two other tensors."""
    return _mapped(callable, input, x, y)


def _mapped(function: Callable[..., Any], target: Tensor, *others: Tensor) -> Tensor:
    if any(each.requires_grad for each in (target, *others)):
        raise GradientError("autograd cannot follow a Python function of elements; detach() the tensors first")
    if any(other.dtype is not target.dtype for other in others):
        raise ArgumentTypeError(f"the other tensors must be {target.dtype} like this one")
    shape = target._spec.shape
    elements = (
        expand(each, shape)._array("a Python function of elements").ravel().tolist() for each in (target, *others)
    )
    return assign(target, reshape(from_data(list(map(function, *elements)), dtype=target.dtype), shape))
