"""Makes a module's tensor a function of other tensors, which are trained in its place."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn.containers import ModuleDict, ModuleList
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter
from tenon.nn.utils.computed import plain_class, rule_for, set_rule, stored_tensor

__all__ = [
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_local = threading.local()


def register_parametrization(module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False) -> Any:
    """Make `module.<tensor_name>` the result of `parametrization`, after any earlier ones, and return `module`.

    Its input is kept in `module.parametrizations[tensor_name].original`. If it has a `right_inverse`, that gives the
    first value, or several as `original0`, `original1` and so on, and lets the tensor be assigned to. Unless `unsafe`,
    it must keep the shape and dtype.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            with no_grad():
                _check_like(parametrization(tensor := getattr(module, tensor_name)), tensor)
        module.parametrizations[tensor_name].append(parametrization)
        return module
    chain = _ParametrizationList(parametrization, stored_tensor(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    set_rule(module, tensor_name, _Parametrized(tensor_name))
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Return whether the tensor with this name has a parametrization, or without a name, whether any has."""
    if tensor_name is None:
        return "parametrizations" in module._modules
    return isinstance(rule_for(module, tensor_name), _Parametrized)


def remove_parametrizations(module: Module, tensor_name: str, leave_parametrized: bool = True) -> Any:
    """Make the tensor an ordinary one again, with the value that it has now or with its `original`. Return `module`."""
    if not is_parametrized(module, tensor_name):
        raise ArgumentError(f"{tensor_name!r} of this {type(module).__name__} has no parametrization")
    chain = module.parametrizations[tensor_name]
    tensor, *others = chain.originals()
    if others and not leave_parametrized:
        raise ArgumentError(f"{tensor_name!r} is made from several tensors, so leave_parametrized cannot be False")
    if others:
        tensor = _kept_like(tensor, chain().detach())
    elif leave_parametrized:
        tensor.data = chain().detach()

    del module.parametrizations[tensor_name]
    if not module.parametrizations:
        del module.parametrizations
    set_rule(module, tensor_name, None)
    _register(module, tensor_name, tensor)
    return module


def type_before_parametrizations(module: Module) -> type:
    """Return the class that `module` was made with."""
    return plain_class(module)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor at most once inside the block."""
    earlier = vars(_local).get("cache")
    _local.cache = {} if earlier is None else earlier
    try:
        yield
    finally:
        _local.cache = earlier


@dataclass
class _Parametrized:
    name: str

    def read(self, module: Module) -> Tensor:
        chain, cache = module.parametrizations[self.name], getattr(_local, "cache", None)
        if cache is None:
            return chain()
        if chain not in cache:
            cache[chain] = chain()
        return cache[chain]

    def write(self, module: Module, value: Tensor) -> None:
        module.parametrizations[self.name].right_inverse(value)


class _ParametrizationList(ModuleList):
    """The parametrizations of one tensor, in order, and the tensors that they start from."""

    def __init__(self, first: Module, tensor: Tensor, unsafe: bool) -> None:
        super().__init__([first])
        with no_grad():
            starts = tensor.detach()
            with contextlib.suppress(NotImplementedError):
                starts = getattr(first, "right_inverse", lambda value: value)(starts)
            if not unsafe:
                _check_like(first(starts) if isinstance(starts, Tensor) else first(*starts), tensor)
        if isinstance(starts, Tensor):
            tensor.data = starts  # The same object, so that an optimizer still holds it.
            originals = {"original": tensor}
        else:
            originals = {f"original{number}": _kept_like(tensor, start) for number, start in enumerate(starts)}
        self._original_names = tuple(originals)
        for name, original in originals.items():
            _register(self, name, original)

    def originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._original_names]

    def forward(self) -> Tensor:
        values = self.originals()
        for parametrization in self:
            values = [parametrization(*values)]
        return values[0]

    def right_inverse(self, value: Any) -> None:
        """Set the originals so that `forward` gives `value`."""
        with no_grad():
            for parametrization in list(self)[::-1]:
                if not hasattr(parametrization, "right_inverse"):
                    raise RuntimeError(
                        f"cannot assign through {type(parametrization).__name__}: it has no right_inverse"
                    )
                value = parametrization.right_inverse(value)
            for original, start in zip(self.originals(), [value] if isinstance(value, Tensor) else value, strict=True):
                original.copy_(start)


def _check_like(result: Tensor, tensor: Tensor) -> None:
    if result._spec != tensor._spec:
        raise ArgumentError(
            f"a parametrization turns {tuple(tensor.shape)} of {tensor.dtype} into {tuple(result.shape)} of "
            f"{result.dtype}; pass unsafe=True if that is meant"
        )


def _kept_like(model: Tensor, value: Tensor) -> Tensor:
    return Parameter(value, model.requires_grad) if isinstance(model, Parameter) else value


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)
