"""Functions on the gradients of many parameters at once."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core.dtypes import get_default_dtype
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import promote, where, widen
from tenon.prims.creation import full
from tenon.prims.pointwise import absolute, cast, maximum, sqrt
from tenon.sparse.stored import is_sparse

Tensors = Tensor | Iterable[Tensor]


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients in place so that their norm, as one vector, is at most `max_norm`. Return it as it was.

    No value is read unless `error_if_nonfinite` is set, so it can be part of a compiled step. Here and in its kin,
    `foreach` chooses among PyTorch's implementations, and changes nothing.
    """
    parameters = _listed(parameters)
    norm = get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, norm)
    return norm


clip_grad_norm = clip_grad_norm_


def get_total_norm(
    tensors: Tensors, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """Return the norm of all of `tensors` as one vector, with no history."""
    order = float(norm_type)
    if not order > 0:
        raise OperationError(f"norm_type must be positive, but got {norm_type}")
    with no_grad():
        norm = _total_norm([each for each in map(_elements, _listed(tensors)) if each.numel() != 0], order)
    if error_if_nonfinite and not math.isfinite(norm.item()):
        raise OperationError(f"the norm of the gradients is {norm.item()}, which cannot be clipped")
    return norm


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients in place by `max_norm / total_norm`, if that is below 1."""
    with no_grad():
        ratio = max_norm / (total_norm + 1e-6)
        factor = where(ratio > 1, 1, ratio)
        for grad in _gradients(parameters):
            assign(grad, grad * factor)


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Hold every element of the gradients between `-clip_value` and `clip_value`, in place."""
    with no_grad():
        for grad in _gradients(parameters):
            if is_sparse(grad):
                grad.copy_(grad.coalesce())  # The limit is on the sum of the entries in each place.
            _elements(grad).clamp_(-clip_value, clip_value)


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each parameter's gradient, or fill it with zeros: the body of `zero_grad`."""
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (grad := parameter.grad) is not None:
            if grad.requires_grad:
                grad = parameter.grad = grad.detach()
            grad.zero_()


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _elements(x: Tensor) -> Tensor:
    """Return a dense tensor with all the elements of `x` that are not zero."""
    return x.coalesce().values() if is_sparse(x) else x


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [grad for parameter in _listed(parameters) if (grad := parameter.grad) is not None]


def _total_norm(grads: list[Tensor], order: float) -> Tensor:
    if not grads:
        return full((), 0, get_default_dtype())
    if order == math.inf:
        return functools.reduce(maximum, promote(*(absolute(grad).max() for grad in grads)))
    sizes = (widen(absolute(grad) if order != 2 or grad.dtype.is_complex else grad) for grad in grads)
    total = functools.reduce(Tensor.__add__, ((size * size if order == 2 else size**order).sum() for size in sizes))
    norm = sqrt(total) if order == 2 else total ** (1 / order)
    dtypes = {grad.dtype for grad in grads}
    return cast(norm, *dtypes) if len(dtypes) == 1 and grads[0].dtype.is_floating_point else norm
