"""`Optimizer`: groups of parameters, their settings and their state.

A step changes no Python value once each parameter has its state. That state is all tensors, written in place, and the
settings are read on each run, so one recording of a step serves every later one.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from tenon.autograd.modes import enable_grad, no_grad
from tenon.autograd.mutation import assign
from tenon.core.dims import Shape
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.state import creating_state
from tenon.core.tensor import Tensor
from tenon.nn.utils.gradients import clear_gradients
from tenon.prims import creation
from tenon.prims.pointwise import cast

Group: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]


class Optimizer:
    """The base of all optimizers.

    `params` holds tensors, pairs of name and tensor, or dicts with those under `"params"` and settings that replace
    the `defaults`. `param_groups` is the list of such dicts, and `state` maps each parameter to a dict of its own.
    """

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise ArgumentTypeError(f"{type(self).__name__}: params must be an iterable of tensors, but is one tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        listed: list[Any] = list(params)
        if not listed:
            raise ArgumentError(f"{type(self).__name__}: got an empty list of parameters")
        for group in listed if isinstance(listed[0], dict) else [{"params": listed}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add a dict of `"params"` and any settings that differ from the defaults."""
        if not isinstance(param_group, dict):
            raise ArgumentTypeError(f"a parameter group must be a dict, but got {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise ArgumentTypeError("params must be ordered, and a set is not; use a list")
        entries = [given] if isinstance(given, Tensor) else list(given)
        names = [entry[0] for entry in entries if isinstance(entry, tuple)]
        parameters = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
        if names and len(names) != len(entries):
            raise ArgumentError("either all of a group's parameters have names, or none has")
        self._check_parameters(parameters)
        param_group["params"] = parameters
        if names:
            param_group["param_names"] = names
        for key, default in self.defaults.items():
            param_group.setdefault(key, default)
        self.param_groups.append(param_group)

    def _check_parameters(self, parameters: list[Any]) -> None:
        held = set(self._parameters())
        for parameter in parameters:
            if not isinstance(parameter, Tensor):
                raise ArgumentTypeError(f"only tensors can be optimized, but got {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ArgumentError("only a leaf tensor can be optimized, but one has a history; detach() it first")
            if parameter in held:
                raise ArgumentError(f"a parameter {tuple(parameter.shape)} is given more than once")
            held.add(parameter)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, and its loss returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with no_grad():
            for group in self.param_groups:
                for parameter in group["params"]:
                    if (grad := parameter.grad) is not None:
                        self._update(parameter, grad, group)
        return loss

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def _state(self, parameter: Tensor, key: str, shape: Shape, dtype: DType, start: int = 0) -> Tensor:
        """Return a tensor of the parameter's state, which is made on first use and filled with `start`."""
        if self.state.get(parameter, {}).get(key) is None:
            with creating_state(self.state):
                self.state[parameter][key] = creation.full(shape, start, dtype)
        return self.state[parameter][key]

    @staticmethod
    def _store(targets: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        for target, result in zip(targets, results, strict=True):
            assign(target, result)

    def _check_not_negative(self, **settings: float | Tensor) -> None:
        for name, value in settings.items():
            if not value >= 0:
                raise ArgumentError(f"{type(self).__name__}: {name} must not be negative, but got {value}")

    def state_dict(self) -> dict[str, Any]:
        """Return `"state"` and `"param_groups"`, with each parameter's position in its place. Tensors are shared."""
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        return {
            "state": {
                numbers[parameter]: dict(state) for parameter, state in self.state.items() if parameter in numbers
            },
            "param_groups": [
                {key: value for key, value in group.items() if key != "params"}
                | {"params": [numbers[parameter] for parameter in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the settings, and a copy of the state, from a result of `state_dict`. A refused call changes nothing."""
        saved_groups = state_dict["param_groups"]
        saved_sizes, sizes = (
            [len(group["params"]) for group in groups] for groups in (saved_groups, self.param_groups)
        )
        if saved_sizes != sizes:
            raise ArgumentError(f"load_state_dict: the dict has groups of {saved_sizes} parameters, but needs {sizes}")
        numbers = (number for group in saved_groups for number in group["params"])
        state = {
            parameter: {key: _adopted(key, value, parameter) for key, value in state_dict["state"][number].items()}
            for number, parameter in zip(numbers, self._parameters(), strict=True)
            if number in state_dict["state"]
        }
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            group.update({key: copy.deepcopy(value) for key, value in saved.items() if key != "params"})
        self.state.clear()
        self.state.update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


def _adopted(key: str, value: Any, parameter: Tensor) -> Any:
    """Return a copy of one entry of saved state. A float tensor other than the step takes the parameter's dtype."""
    if not isinstance(value, Tensor):
        return copy.deepcopy(value)
    follows_parameter = key != "step" and value.dtype.is_floating_point and parameter.dtype.is_floating_point
    return creation.copy(cast(value.detach(), parameter.dtype if follows_parameter else value.dtype))
