"""Turns an attribute of one module into a value that is computed each time that it is read.

The module moves to a subclass that has a property of that name. Nothing is stored on a call, so it can be compiled.
"""

from __future__ import annotations

import functools
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module


def rule_for(module: Module, name: str) -> Any:
    """Return what computes the attribute `name`, or None."""
    return vars(module).get("_rules", {}).get(name)


def set_rule(module: Module, name: str, rule: Any) -> None:
    """Have `rule.read(module)` give the attribute `name`, and `rule.write(module, value)` take it. None ends that."""
    rules = {key: each for key, each in (vars(module).get("_rules", {}) | {name: rule}).items() if each is not None}
    module._rules, base = rules, plain_class(module)
    module.__class__ = _with_properties(base, tuple(rules), "parametrizations" in module._modules) if rules else base


def plain_class(module: Module) -> type:
    """Return the class that `module` has when none of its attributes is computed."""
    return vars(module.__class__).get("_recipe", [module.__class__])[0]


def stored_tensor(module: Module, name: str) -> Tensor:
    """Return the parameter or buffer called `name`."""
    if rule_for(module, name) is not None:
        raise ArgumentError(f"{name!r} of this {type(module).__name__} is computed from other tensors already")
    if not isinstance(tensor := getattr(module, name, None), Tensor):
        raise ArgumentError(f"this {type(module).__name__} has no parameter or buffer called {name!r}")
    return tensor


@functools.cache
def _with_properties(base: type, names: tuple[str, ...], is_parametrized: bool) -> Any:
    members = {
        "_recipe": (base, names, is_parametrized),
        "__reduce__": _reduce,
        **{name: _property(name) for name in names},
    }
    return type("Parametrized" * is_parametrized + base.__name__, (base,), members)


def _property(name: str) -> property:
    return property(lambda self: self._rules[name].read(self), lambda self, value: self._rules[name].write(self, value))


def _reduce(module: Any) -> tuple[Any, ...]:
    return _blank, module._recipe, vars(module)  # Pickle could not find the subclass by its name.


def _blank(*recipe: Any) -> Any:
    return object.__new__(_with_properties(*recipe))
