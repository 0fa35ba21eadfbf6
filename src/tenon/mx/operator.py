"""`mx.operator`: operators written in Python, which `nd.Custom` and `sym.Custom` run by their registered names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.mx.base import MXNetError

__all__ = ["CustomOp", "CustomOpProp", "get_all_registered_operators", "register"]

_REGISTERED: dict[str, type[CustomOpProp]] = {}


class CustomOp:
    """The computation of an operator. Its methods get lists of arrays, and write their results with `assign`."""

    def forward(self, is_train: bool, req: list[str], in_data: list[Any], out_data: list[Any], aux: list[Any]) -> None:
        """Fill `out_data` from `in_data`. The auxiliary states `aux` may be changed in place."""

    def backward(
        self,
        req: list[str],
        out_grad: list[Any],
        in_data: list[Any],
        out_data: list[Any],
        in_grad: list[Any],
        aux: list[Any],
    ) -> None:
        """Fill `in_grad`, which starts as zeros, from `out_grad`."""

    def assign(self, dst: Any, req: str, src: Any) -> None:
        """Write `src` to `dst`, add it, or for the request "null" do nothing."""
        if req == "add":
            dst[:] += src
        elif req != "null":
            dst[:] = src


class CustomOpProp:
    """Describes an operator: its names, shapes and dtypes. A subclass is made with the call's settings, as strings.

    A loss, whose gradient does not depend on the one that reaches it, says `need_top_grad=False`.
    """

    def __init__(self, need_top_grad: bool = True) -> None:
        self.need_top_grad_ = need_top_grad

    def list_arguments(self) -> list[str]:
        """Return the names of the inputs."""
        return ["data"]

    def list_outputs(self) -> list[str]:
        """Return the names of the outputs."""
        return ["output"]

    def list_auxiliary_states(self) -> list[str]:
        """Return the names of the states, which follow the inputs in a call."""
        return []

    def infer_shape(self, in_shape: list[Any]) -> tuple[Sequence[Any], ...]:
        """Return the shapes of the inputs, outputs and states. An input whose shape is not yet known comes as `[]`."""
        return in_shape, [in_shape[0]] * len(self.list_outputs()), []

    def infer_type(self, in_type: list[Any]) -> tuple[Sequence[Any], ...]:
        """Return the dtypes of the inputs, outputs and states."""
        return in_type, in_type[:1] * len(self.list_outputs()), in_type[:1] * len(self.list_auxiliary_states())

    def create_operator(self, ctx: Any, in_shapes: list[Any], in_dtypes: list[Any]) -> CustomOp:
        """Return the computation for inputs like these. An executor asks once, and `nd.Custom` on each call."""
        return CustomOp()


def register(reg_name: str) -> Callable[[type[CustomOpProp]], type[CustomOpProp]]:
    """Return a decorator that makes a `CustomOpProp` available as `Custom(..., op_type=reg_name)`."""

    def add(description: type[CustomOpProp]) -> type[CustomOpProp]:
        _REGISTERED[reg_name] = description
        return description

    return add


def get_all_registered_operators() -> list[str]:
    """Return every name of a built-in operator."""
    from tenon.mx.registry import all_operators

    return list(all_operators())


def description_named(op_type: str) -> type[CustomOpProp]:
    """Return the class that was registered as `op_type`."""
    if op_type not in _REGISTERED:
        raise MXNetError(f"no operator is registered as {op_type!r}; import the module that defines it first")
    return _REGISTERED[op_type]
