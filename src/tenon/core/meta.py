"""Runs the operators that concern the "meta" device on their shape rules alone."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.abstract import ShapesOnly
from tenon.core.detours import flat
from tenon.core.device import CPU, Device, get_default_device
from tenon.core.errors import OperationError
from tenon.core.spec import Spec
from tenon.core.state import MetaData, Placeholder, interpreting, thread
from tenon.core.tensor import Tensor, wrap


class _OnMeta(ShapesOnly):
    def __init__(self, arguments: Sequence[Tensor]) -> None:
        self._real = [tensor._storage for tensor in arguments if type(tensor._data) is not MetaData]

    def output(self, spec: Spec) -> Tensor:
        return wrap(MetaData(), spec)

    def write(self, target: Tensor, value: Tensor) -> None:
        if target._storage in self._real:
            self.interrupt("a write to a tensor on 'cpu' needs values")

    def interrupt(self, reason: str) -> None:
        raise OperationError(f"{reason}, and a tensor on 'meta' has none")


def call_on_device(body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call an operator on the device that it is asked for, or else on that of its tensors, or else on the default."""
    if thread.interpreter is not None:
        return body(*args, **kwargs)
    arguments = list(flat((*args, *kwargs.values())))
    tensors = [each for each in arguments if isinstance(each, Tensor)]
    named = (each for each in arguments if isinstance(each, Device) or (type(each) is str and each in ("cpu", "meta")))
    device = next(map(Device, named), None)
    if device is None and not tensors and get_default_device() != CPU and _is_factory(body):
        device = get_default_device()

    if device == CPU or (device is None and all(type(tensor._data) is not MetaData for tensor in tensors)):
        with CPU:  # For what the operator makes on the way.
            result = body(*args, **kwargs)
        if device is not None and isinstance(result, Tensor) and type(result._data) is MetaData:
            raise OperationError("a tensor on 'meta' has no values to move to 'cpu'; a module takes to_empty()")
        return result
    with interpreting(_OnMeta(tensors)):
        result = body(*args, **kwargs)
    return on_meta(result) if device is not None and isinstance(result, Tensor) else result


def on_meta(x: Tensor) -> Tensor:
    """Return a tensor like `x` on "meta". One that has no values already is returned as it is."""
    if isinstance(x._data, Placeholder):
        return x
    return wrap(MetaData(), x._spec).requires_grad_(x.requires_grad)


def _is_factory(body: Callable[..., Any]) -> bool:
    return not {"device", "placement"}.isdisjoint(inspect.signature(body).parameters)
