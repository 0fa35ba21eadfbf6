"""Operators that overwrite a whole tensor."""

from __future__ import annotations

from tenon.autograd.mutation import assign, check_no_partial_overlap
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element
from tenon.ops.registry import operator
from tenon.prims.views import Slice


@operator(function=False, out=False)
def copy_(input: Tensor, other: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite this tensor with `other`, cast and broadcast. The CPU never blocks, whatever `non_blocking` says."""
    if not isinstance(other, Tensor):
        return fill_(input, other)
    check_no_partial_overlap(input, other)
    return assign(input, other)


@operator(function=False, out=False)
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


@operator(function=False, out=False)
def zero_(input: Tensor) -> Tensor:
    """Overwrite every element with zero."""
    return fill_(input, 0)
