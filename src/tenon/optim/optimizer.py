"""`Optimizer`: groups of parameters, their settings and their state.

A step changes no Python value once each parameter has its state. That state is all tensors, written in place, and the
settings are read on each run, so one recording of a step serves every later one.
"""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from tenon.autograd.modes import call_in_mode
from tenon.autograd.mutation import assign
from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from tenon.core.hooks import Hook, Hooks, RemovableHandle, add_hook, listed
from tenon.core.state import creating_state, setting
from tenon.core.tensor import Tensor
from tenon.nn.utils.gradients import clear_gradients
from tenon.prims import creation
from tenon.prims.pointwise import cast
from tenon.prims.updates import Update
from tenon.sparse.rows import update_rows

required: Any = object()
"""The default, in a user's optimizer, of a setting that each group must then have."""

Group: TypeAlias = dict[str, Any]
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
ParamsT = Params

_REAL_PARTS = {dtypes.complex64: dtypes.float32, dtypes.complex128: dtypes.float64}
_COUNTERS = ("step", "mu_product", "eta", "mu")
"""The entries of state whose dtype does not follow the parameter's."""


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    """Return `step`, run between the optimizer's step hooks unless it was reached through `super()`."""

    @functools.wraps(step)
    def hooked(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if self._hooks is None:
            return step(self, *args, **kwargs)
        return _step_between_hooks(self, hooked, (self, *args), kwargs)

    return hooked


def _step_between_hooks(optimizer: Optimizer, hooked: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    hooks = optimizer._hooks if type(optimizer).step is hooked else None
    for hook in listed(hooks, "before step"):
        args, kwargs = hook(optimizer, args, kwargs) or (args, kwargs)
    result = hooked.__wrapped__(*args, **kwargs)
    for hook in listed(hooks, "after step"):
        hook(optimizer, args, kwargs)
    return result


class Optimizer:
    """The base of all optimizers.

    `params` holds tensors, pairs of name and tensor, or dicts with those under `"params"` and settings that replace
    the `defaults`. `param_groups` is the list of such dicts, and `state` maps each parameter to a dict of its own.

    In PyTorch, `foreach`, `fused` and `capturable` choose among implementations of the same step. Here every step is
    fused and can be compiled, so they are only kept in the groups. `differentiable=True` is refused.
    """

    _hooks: Hooks | None = None

    def __init_subclass__(cls) -> None:
        if "step" in vars(cls):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise ArgumentTypeError(f"{type(self).__name__}: params must be an iterable of tensors, but is one tensor")
        self.defaults, self._hooks = defaults, None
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
        if param_group.get("differentiable", self.defaults.get("differentiable")):
            raise UnsupportedError(f"{type(self).__name__}: a step cannot be differentiated; use autograd.grad")
        param_group["params"] = parameters
        if names:
            param_group["param_names"] = names
        for key, default in self.defaults.items():
            if param_group.setdefault(key, default) is required:
                raise ArgumentError(f"{type(self).__name__}: a group of parameters has no {key!r}, which is required")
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

    @_with_hooks
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, and its loss returned."""
        loss = None if closure is None else call_in_mode(True, closure)
        call_in_mode(False, self._update_all)
        return loss

    def _update_all(self) -> None:
        for group in self.param_groups:
            for parameter in group["params"]:
                if (grad := parameter.grad) is not None:
                    update = self._update if grad._detour is None else self._update_sparsely
                    update(parameter, grad, group)

    def _update(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def _update_sparsely(self, parameter: Tensor, grad: Tensor, group: Group) -> None:
        raise UnsupportedError(
            f"{type(self).__name__} does not support sparse gradients; use SparseAdam, Adagrad or SGD"
        )

    def _check_no_decay(self, group: Group) -> None:
        if group["weight_decay"] != 0:
            raise UnsupportedError(f"{type(self).__name__}: weight_decay is not compatible with sparse gradients")

    def _state(self, parameter: Tensor, key: str, shape: Shape, dtype: DType, start: Any = 0) -> Tensor:
        """Return a tensor of the parameter's state, which is made on first use with `start` in every real part."""
        if (tensor := self.state.get(parameter, {}).get(key)) is None:
            with creating_state(self.state):
                value = float(start) * (1 + 1j if dtype.is_complex else 1)
                tensor = self.state[parameter][key] = creation.full(shape, value, dtype)
        return tensor

    def _moments(self, parameter: Tensor, *keys: str) -> list[Tensor]:
        """Return tensors of state that are like the parameter, and start at zero."""
        return [self._state(parameter, key, *parameter._spec) for key in keys]

    def _count_step(self, parameter: Tensor) -> Tensor:
        """Count this step, and return its number from 1. That is float64: in float32, 1 - 0.999 keeps four digits."""
        step = self._state(parameter, "step", (), dtypes.float32)
        count = cast(step, dtypes.float64) + 1
        assign(step, count)
        return count

    def _apply(
        self,
        kind: type[Update],
        parameter: Tensor,
        grad: Tensor,
        group: Group,
        numbers: Sequence[Any],
        state: Sequence[Tensor],
        *flags: bool,
    ) -> None:
        """Run one update, with the group's `maximize` and weight decay, and store its results.

        A sparse gradient reaches only the rows that it names.
        """
        decay = setting(group, "weight_decay") if "weight_decay" in group else 0
        is_decoupled = group.get("decoupled_weight_decay", False)
        update = kind(group["maximize"], bool(decay != 0), is_decoupled, *flags)
        numbers = (1 - setting(group, "lr") * decay if is_decoupled else decay, *numbers)
        dtype = _REAL_PARTS.get(parameter.dtype) or dtypes.widened(parameter.dtype)
        numbers = [cast(number, dtype) for number in numbers]
        if grad._detour is not None:
            update_rows(grad, (parameter, *state), lambda values, rows, *rest: update(rows, values, *numbers, *rest))
            return
        results = update(parameter, grad, *numbers, *state)
        for target, result in zip((parameter, *state), results, strict=True):
            assign(target, result)

    def _check_not_negative(self, **settings: float | Tensor) -> None:
        for name, value in settings.items():
            if not value >= 0:
                raise ArgumentError(f"{type(self).__name__}: {name} must not be negative, but got {value}")

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return add_hook(self, "before step", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return add_hook(self, "after step", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return add_hook(self, "before saving", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`. It may return a dict to give instead."""
        return add_hook(self, "after saving", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before `load_state_dict`. It may return a dict to load instead."""
        return add_hook(self, "before loading", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return add_hook(self, "after loading", hook, prepend)

    def _notify(self, kind: str) -> None:
        for hook in listed(self._hooks, kind):
            hook(self)

    def _revised(self, kind: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in listed(self._hooks, kind):
            state_dict = hook(self, state_dict) or state_dict
        return state_dict

    def state_dict(self) -> dict[str, Any]:
        """Return `"state"` and `"param_groups"`, with each parameter's position in its place. Tensors are shared."""
        self._notify("before saving")
        numbers = {parameter: number for number, parameter in enumerate(self._parameters())}
        state_dict = {
            "state": {
                numbers[parameter]: dict(state) for parameter, state in self.state.items() if parameter in numbers
            },
            "param_groups": [
                {key: value for key, value in group.items() if key != "params"}
                | {"params": [numbers[parameter] for parameter in group["params"]]}
                for group in self.param_groups
            ],
        }
        return self._revised("after saving", state_dict)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the settings, and a copy of the state, from a result of `state_dict`. A refused call changes nothing."""
        state_dict = self._revised("before loading", dict(state_dict))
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
        self._notify("after loading")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hooks": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])


def _adopted(key: str, value: Any, parameter: Tensor) -> Any:
    """Return a copy of one entry of saved state. A float tensor other than a counter takes the parameter's dtype."""
    if not isinstance(value, Tensor):
        return copy.deepcopy(value)
    follows_parameter = key not in _COUNTERS and value.dtype.is_floating_point and parameter.dtype.is_floating_point
    return creation.copy(cast(value.detach(), parameter.dtype if follows_parameter else value.dtype))


def settings(group: Group, *keys: str) -> list[Any]:
    """Return these settings of `group`. A compiled step reads them afresh on each call."""
    return [setting(group, key) for key in keys]


def arguments(scope: dict[str, Any]) -> dict[str, Any]:
    """Return an optimizer's defaults, which are its constructor's arguments, from that constructor's `locals()`."""
    named = {name: value for name, value in scope.items() if name not in ("self", "params", "__class__")}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in named.items()}
