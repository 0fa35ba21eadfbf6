"""`Module`: a tree of layers that knows its parameters and buffers.

A parameter, buffer or child is an ordinary attribute, so reading one costs nothing and a compiled function guards it
like any other value. Three dicts beside the attributes remember which is which, in the order of registration.
"""

from __future__ import annotations

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.hooks import listed
from tenon.core.tensor import Tensor
from tenon.graph.compiled import compile
from tenon.nn.conversion import Convertible
from tenon.nn.hooks import HasHooks, call_with_hooks
from tenon.nn.loading import EXTRA_STATE, IncompatibleKeys, load
from tenon.nn.parameter import Buffer, Parameter
from tenon.nn.utils.gradients import clear_gradients

_REGISTRIES = ("_parameters", "_buffers", "_modules")


class Module(HasHooks, Convertible):
    """The base of all layers and models. A subclass assigns its parameters and children, and defines `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _transient: set[str]
    """The buffers that `state_dict` leaves out."""
    _optional: tuple[str, ...] = ()
    """The entries that `load_state_dict` can do without."""

    def __init__(self) -> None:
        vars(self).update(training=True, _parameters={}, _buffers={}, _modules={}, _transient=set(), _hooks=None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and any hooks."""
        if self._hooks is None:
            return self.forward(*args, **kwargs)
        return call_with_hooks(self, args, kwargs)

    def _forward_is_missing(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    forward: Callable[..., Any] = _forward_is_missing
    """The computation. Declared as an attribute, so that type checkers let a subclass choose its arguments."""

    def compile(self, **options: Any) -> None:
        """Compile `forward` in place, with the `options` of `tenon.compile`."""
        self.forward = compile(self.forward, **options)

    # Registration

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter called `name`. None reserves the name, and is left out of `parameters()`."""
        self._register("_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is state but is not trained. It is part of `state_dict()` if it is `persistent`."""
        self._register("_buffers", name, tensor, Tensor)
        if persistent:
            self._transient.discard(name)
        else:
            self._transient.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child called `name`."""
        self._register("_modules", name, module, Module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        held_in = self._registry_of(name)
        if isinstance(value, Parameter) or held_in == "_parameters":
            self._replace("_parameters", name, value, Parameter)
        elif isinstance(value, Module) or held_in == "_modules":
            self._replace("_modules", name, value, Module)
        elif isinstance(value, Buffer) and held_in is None:
            self._replace("_buffers", name, value, Tensor)
            self.register_buffer(name, value, value.persistent)
        elif held_in == "_buffers":
            self._register("_buffers", name, value, Tensor)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        if registry := self._registry_of(name):
            del vars(self)[registry][name]
            self._transient.discard(name)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def _registry_of(self, name: str) -> str | None:
        return next((registry for registry in _REGISTRIES if name in vars(self).get(registry, ())), None)

    def _replace(self, registry: str, name: str, value: Any, kind: type) -> None:
        """Register `value`, in place of any other kind of attribute that has its name."""
        if isinstance(value, kind) and name in vars(self) and name not in vars(self).get(registry, (name,)):
            delattr(self, name)
        self._register(registry, name, value, kind)

    def _register(self, registry: str, name: str, value: Any, kind: type) -> None:
        members = vars(self).get(registry)
        if members is None:
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str):
            raise ArgumentTypeError(f"a name must be a string, but got {type(name).__name__}")
        if value is not None and not isinstance(value, kind):
            raise ArgumentTypeError(f"{name!r} must be a {kind.__name__} or None, but got {type(value).__name__}")
        if not name or "." in name:
            raise KeyError(f"a name cannot be empty or contain a dot, but got {name!r}")
        if name not in members and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")
        members[name] = vars(self)[name] = value

    # Walking the tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Yield the name and module of each direct child, once."""
        return _distinct((name, child) for name, child in self._modules.items() if child is not None)

    def children(self) -> Iterator[Module]:
        """Yield each direct child, once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """Yield the dotted name and module of this one and all below it, parents first, except those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _dotted(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """Yield this module and all below it: once each, if `remove_duplicate`."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the dotted name and value of each parameter. One that is shared comes under its first name."""
        return self._named(lambda module: module._parameters, prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Yield each parameter once: this module's, then with `recurse` those of the modules below it."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the dotted name and value of each buffer."""
        return self._named(lambda module: module._buffers, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Yield each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """Return the module with the dotted name `target`."""
        module = self
        for name in target.split(".") if target else ():
            if module._modules.get(name) is None:
                raise AttributeError(f"{type(module).__name__} has no child called {name!r}")
            module = module._modules[name]
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at the dotted name `target`, whose parent must exist. If `strict`, a module must be there."""
        if not target or not isinstance(module, Module):
            raise ArgumentError(f"set_submodule: needs a name and a module, not {target!r} and {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """Return the parameter with the dotted name `target`."""
        return self._member("_parameters", target)

    def get_buffer(self, target: str) -> Tensor:
        """Return the buffer with the dotted name `target`."""
        return self._member("_buffers", target)

    def _member(self, registry: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        if (owner := self.get_submodule(path))._registry_of(name) != registry:
            raise AttributeError(f"{type(owner).__name__} has no {registry[1:-1]} called {name!r}")
        return getattr(owner, name)

    def _named(
        self, members: Callable[[Module], Mapping[str, Any]], prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        modules = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        named = (
            (_dotted(path, name), tensor)
            for path, module in modules
            for name, tensor in members(module).items()
            if tensor is not None
        )
        return _distinct(named) if remove_duplicate else named

    # Saving and loading

    def state_dict(
        self, *, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return the parameters and persistent buffers by dotted name: on the same memory, but detached.

        `keep_vars` gives the tensors themselves. The entries go into `destination`, if there is one, after `prefix`.
        """
        state = OrderedDict() if destination is None else destination
        for hook in listed(self._hooks, "before saving"):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in listed(self._hooks, "after saving"):
            hook(self, state, prefix, {})
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy the entries of `state_dict` into the parameters and buffers, or with `assign` take them as they are.

        If `strict`, the keys must be exactly those of `state_dict()`. A refused call changes nothing.
        """
        return load(self, state_dict, strict, assign)

    def get_extra_state(self) -> Any:
        """Override this to have `state_dict` hold a value besides tensors, under `_extra_state`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_extra_state method")

    def set_extra_state(self, state: Any) -> None:
        """Override this to take in what `get_extra_state` returned, when a dict is loaded."""
        raise NotImplementedError(f"{type(self).__name__} has no set_extra_state method")

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if self._overrides("get_extra_state"):
            destination[prefix + EXTRA_STATE] = self.get_extra_state()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any) -> None:
        """Prepare for loading, which comes once every module has. Subclasses override this to rename old keys."""
        for hook in listed(self._hooks, "before loading"):
            hook(self, state_dict, prefix, *rest, *named.values())

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Module, method)

    def _own_state(self) -> dict[str, Tensor]:
        members = itertools.chain(self._parameters.items(), self._buffers.items())
        return {name: tensor for name, tensor in members if tensor is not None and name not in self._transient}

    # Changing every module or parameter

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and below. It switches dropout on, and has batch norm use the batch's statistics."""
        if not isinstance(mode, bool):
            raise ArgumentError(f"train: mode must be True or False, but got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Do `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set whether every parameter is trained."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    # Printing

    def extra_repr(self) -> str:
        """Return the settings that `repr` shows between the parentheses."""
        return ""

    def __repr__(self) -> str:
        settings, children = self.extra_repr().splitlines(), self._child_reprs()
        if not children and len(settings) <= 1:
            return f"{type(self).__name__}({''.join(settings)})"
        body = "\n".join([*settings, *children]).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def _settings(self, *names: str) -> str:
        """Return `name=value` for each of these attributes, for `extra_repr`."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


def _dotted(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _distinct(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in named:
        if member not in seen:
            seen.add(member)
            yield name, member
