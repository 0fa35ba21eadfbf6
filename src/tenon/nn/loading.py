"""The body of `Module.load_state_dict`, which checks every entry before it writes any."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.hooks import listed
from tenon.core.tensor import Tensor
from tenon.nn.parameter import Parameter

EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` found only in the module, and only in the dict."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def load(root: Any, state_dict: Mapping[str, Any], strict: bool, is_assigned: bool) -> IncompatibleKeys:
    """Load `state_dict` into the module `root`."""
    if not isinstance(state_dict, Mapping):
        raise ArgumentTypeError(f"load_state_dict: expected a dict, but got {type(state_dict).__name__}")
    state, keys = OrderedDict(state_dict), IncompatibleKeys([], [])
    faults: list[str] = []
    places, modules = {}, []
    for path, module in root.named_modules(remove_duplicate=False):
        prefix = path and f"{path}."
        module._load_from_state_dict(state, prefix, {}, True, *keys, faults)
        names = [*module._own_state(), *[EXTRA_STATE] * module._overrides("set_extra_state")]
        places.update({prefix + name: (module, name) for name in names})
        modules.append(module)

    absent = (key for key, (module, name) in places.items() if key not in state and name not in module._optional)
    keys.missing_keys.extend(absent)
    keys.unexpected_keys.extend(key for key in state if key not in places)
    loads = [(key, module, name) for key, (module, name) in places.items() if key in state]
    faults += [
        _fault(key, getattr(module, name), state[key], is_assigned)
        for key, module, name in loads
        if name != EXTRA_STATE
    ]
    afterwards = [(hook, module) for module in reversed(modules) for hook in listed(module._hooks, "after loading")]
    _check(root, keys, strict and not afterwards, faults)  # Those hooks may yet forgive a key.

    with no_grad():
        for key, module, name in loads:
            if name == EXTRA_STATE:
                module.set_extra_state(state[key])
            elif not is_assigned:
                assign(getattr(module, name), state[key])
            elif name in module._parameters:
                setattr(module, name, Parameter(state[key], getattr(module, name).requires_grad))
            else:
                setattr(module, name, state[key])
    for hook, module in afterwards:
        hook(module, keys)
    _check(root, keys, strict, [])
    return keys


def _check(root: Any, keys: IncompatibleKeys, strict: bool, faults: list[str]) -> None:
    if strict:
        kinds = zip(("Missing", "Unexpected"), keys, strict=True)
        faults = [f"{kind} keys: {', '.join(map(repr, found))}" for kind, found in kinds if found] + faults
    if any(faults):
        details = "".join(f"\n  {fault}" for fault in faults if fault)
        raise OperationError(f"load_state_dict: the dict does not fit this {type(root).__name__}:{details}")


def _fault(key: str, target: Tensor, value: object, is_assigned: bool) -> str:
    """Return why `value` cannot be loaded into `target`, or nothing if it can."""
    if not isinstance(value, Tensor):
        return f"{key!r} must be a tensor, but is {type(value).__name__}"
    if value.shape != target.shape:
        return f"size mismatch for {key!r}: the dict has {tuple(value.shape)}, but the module has {tuple(target.shape)}"
    if is_assigned and target.requires_grad and value.dtype._kind < Kind.FLOAT:
        return f"{key!r} requires grad, so it cannot become {value.dtype}"
    return ""
