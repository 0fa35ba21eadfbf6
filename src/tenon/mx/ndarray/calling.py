"""The call of an operator on arrays: its arguments are sorted, and its results get memory of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.detours import reasons
from tenon.core.errors import TenonError
from tenon.core.state import thread
from tenon.core.storage import LITERALS
from tenon.core.tensor import Tensor
from tenon.mx import lazy
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError, blame, listed
from tenon.mx.modes import modes
from tenon.mx.namespaces import operator_named, sort_arguments
from tenon.mx.ndarray import history
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.registry import Operator, Settings
from tenon.mx.storage import copied, put
from tenon.ops.arguments import owned


def call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run the operator that is called `name`."""
    return apply(operator_named(name), name, args, kwargs)


def apply(operator: Operator, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `operator` on the arguments of a call of `mx.nd.<name>`."""
    out = kwargs.pop("out", None)
    kwargs.pop("name", None)
    if isinstance(out, NDArray) and not (operator.input_slots or operator.is_variadic):
        like = {"shape": out.shape, "dtype": out.dtype}  # What is made from nothing is made to fit `out`.
        kwargs |= {
            key: like[key] for key in [*operator.parsers][len(args) :] if key in like and _is_unset(kwargs.get(key))
        }
    try:
        inputs, _, settings = sort_arguments(operator, NDArray, args, kwargs)
        for key, array in inputs.items():
            if array is None:
                raise MXNetError(f"the input {key} is missing")
    except TenonError as error:
        raise blame(error, name) from None
    return invoke(operator, name, list(inputs.values()), settings, out)


def invoke(operator: Operator, name: str, inputs: Sequence[NDArray], settings: Settings, out: Any = None) -> Any:
    """Return the result of `operator`, or a list of them, in memory of its own or in `out`."""
    tensors = [array._tensor for array in inputs]
    is_recording = modes.is_recording
    was_enabled, thread.grad_enabled = thread.grad_enabled, is_recording
    try:
        if (
            reasons
            and out is not None
            and inputs
            and out is inputs[0]
            and lazy.run_in_place(operator, tensors, settings)
        ):
            return out
        results = operator.run(tensors, settings)
        if out is not None:
            return _write_out(out, results)
        context = inputs[0]._context if inputs else settings.get("ctx")
        taken = [LITERALS, *[tensor._storage for tensor in tensors]]
        arrays = []
        for result in results:
            is_own = result._storage not in taken and (result.is_contiguous() or result._detour is not None)
            result = owned(result) if is_own else copied(result)
            taken.append(result._storage)
            arrays.append(array := NDArray(result, context))
            if is_recording:
                array._is_recorded = True
                if not result._requires_grad:
                    history.link_without_gradient(result, tensors)
    except TenonError as error:
        raise blame(error, name) from None
    finally:
        thread.grad_enabled = was_enabled
    return arrays[0] if len(arrays) == 1 else arrays


def _is_unset(setting: Any) -> bool:
    return setting is None or (isinstance(setting, tuple) and not setting)


def _write_out(out: Any, results: list[Tensor]) -> Any:
    targets = listed(out)
    if len(targets) != len(results) or not all(isinstance(target, NDArray) for target in targets):
        raise MXNetError(f"out must be {len(results)} NDArray{'s' * (len(results) > 1)}")
    for target, result in zip(targets, results, strict=True):
        expect_shape("out", target._tensor, result._spec.shape)
        if target._tensor.dtype is not result.dtype:
            raise MXNetError(f"out is {target._tensor.dtype._numpy}, but the result is {result.dtype._numpy}")
    for target, result in zip(targets, results, strict=True):
        target._write(put, result)
    return out
