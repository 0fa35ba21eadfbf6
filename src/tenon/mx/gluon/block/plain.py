"""`Block`: a tree of layers and their parameters, with a `forward` that is ordinary Python."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tenon.core.errors import ArgumentTypeError
from tenon.mx import ndarray as nd
from tenon.mx.gluon.block.naming import BlockScope
from tenon.mx.gluon.block.summary import summarize
from tenon.mx.gluon.parameter import Parameter, ParameterDict
from tenon.mx.gluon.parameter.collection import Path, named_arrays, restore
from tenon.mx.gluon.parameter.single import Contexts
from tenon.mx.gluon.utils import HookHandle


class Block:
    """Base of all layers and networks. Assign layers and parameters as attributes, and define `forward`.

    Its parameters' names start with `prefix`, which is automatic if left out. It uses those of `params`, another
    block's, in place of new ones that would have the same name.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._scope = BlockScope.innermost().child(prefix, params, self._alias())
        self._empty_prefix = prefix == ""
        self._children: dict[str, Block] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._forward_hooks: dict[HookHandle, Callable[..., Any]] = {}

    @property
    def prefix(self) -> str:
        """What the names inside this block start with."""
        return self._scope.prefix

    @property
    def name(self) -> str:
        """The prefix without its final underscore."""
        return self.prefix.removesuffix("_")

    @property
    def params(self) -> ParameterDict:
        """This block's own parameters, without its children's."""
        return self._scope.params

    def name_scope(self) -> contextlib.AbstractContextManager[None]:
        """Put this block's prefix before the names of the blocks that are made inside the `with`."""
        return contextlib.nullcontext() if self._empty_prefix else self._scope.entered()

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Return the parameters of the whole tree, or those whose names start with a match of the pattern `select`."""
        self._warn_of_hidden_blocks()
        collected = ParameterDict(self.params.prefix)
        collected.update({name: each for name, each in self.params.items() if re.match(select or "", name)})
        for child in self._children.values():
            collected.update(child.collect_params(select))
        return collected

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialise every parameter in the tree. Those with no initializer of their own get `init`, or `Uniform()`."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def save_parameters(self, filename: Path, deduplicate: bool = False) -> None:
        """Write the parameters under their paths, such as `features.0.weight`; with `deduplicate`, shared ones once."""
        named = self._collect_params_with_prefix()
        if deduplicate:
            named = {path: parameter for parameter, path in {each: path for path, each in named.items()}.items()}
        nd.save(filename, {path: parameter._reduce() for path, parameter in named.items()})

    def load_parameters(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read a file of `save_parameters` or `save_params`. The options are those of `ParameterDict.load_dict`."""
        arrays, named = named_arrays(filename), self._collect_params_with_prefix()
        named |= {path: each for path, each in self._attribute_paths() if path in arrays}
        if arrays.keys() <= named.keys() or any("." in key for key in arrays):
            restore(named, arrays, filename, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)
        else:
            self.collect_params().load_dict(
                arrays, ctx, allow_missing, ignore_extra, self.prefix, filename, cast_dtype, dtype_source
            )

    def save_params(self, filename: Path) -> None:
        """Write the parameters in the older way: under their names, less this block's prefix."""
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_params(
        self, filename: Path, ctx: Contexts = None, allow_missing: bool = False, ignore_extra: bool = False
    ) -> None:
        """Do `load_parameters`, under its older name."""
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make `block` a child, as assigning it to an attribute does. Without a `name` it is numbered."""
        self._children[str(len(self._children)) if name is None else name] = block

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each `forward`, until the handle is detached."""
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, output)` after each `forward`, until the handle is detached."""
        return HookHandle(self._forward_hooks, hook)

    def apply(self, fn: Callable[[Block], Any]) -> Block:
        """Call `fn` on every block in the tree, children first, and return this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Do `HybridBlock.hybridize` on the children."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def cast(self, dtype: Any) -> None:
        """Convert every parameter in the tree to `dtype`."""
        for child in self._children.values():
            child.cast(dtype)
        self.params.setattr("dtype", dtype)

    def summary(self, *inputs: Any) -> None:
        """Run the block on `inputs`, and print each layer's output shape and number of parameters."""
        print(summarize(self, inputs))

    def forward(self, *args: Any) -> Any:
        """Return the output. Subclasses define this, and users call the block itself."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def __call__(self, *args: Any) -> Any:
        """Run `forward` between the hooks."""
        for hook in list(self._forward_pre_hooks.values()):
            hook(self, args)
        output = self.forward(*args)
        for hook in list(self._forward_hooks.values()):
            hook(self, args, output)
        return output

    def __setattr__(self, name: str, value: Any) -> None:
        for kind in (Block, Parameter):
            if isinstance(vars(self).get(name), kind) and not isinstance(value, kind):
                raise ArgumentTypeError(f"{name} is a {kind.__name__}, so it cannot become a {type(value).__name__}")
        if isinstance(value, Block | Parameter) and "_children" not in vars(self):
            raise AttributeError(f"call super().__init__() in {type(self).__name__} before assigning {name}")
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            self._reg_params[name] = value
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        lines = (f"  ({name}): {child!r}".replace("\n", "\n  ") for name, child in self._children.items())
        return "{}(\n{}\n)".format(type(self).__name__, "\n".join(lines))

    def _alias(self) -> str:
        """Return the word that an automatic prefix starts with."""
        return type(self).__name__.lower()

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """Return the parameters by the paths that `save_parameters` writes."""
        start = prefix and f"{prefix}."
        named = {start + name: parameter for name, parameter in self._reg_params.items()}
        for name, child in self._children.items():
            named |= child._collect_params_with_prefix(start + name)
        return named

    def _attribute_paths(self) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters by their attributes, which is how some releases of MXNet saved recurrent layers."""
        yield from self._reg_params.items()
        for name, child in self._children.items():
            yield from ((f"{name}.{path}", parameter) for path, parameter in child._attribute_paths())

    def _warn_of_hidden_blocks(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list | tuple | dict) and any(
                isinstance(item, Block) and item not in self._children.values()
                for item in (value.values() if isinstance(value, dict) else value)
            ):
                message = (
                    f"the blocks in {type(self).__name__}.{name} are not trained: use Sequential or register_child"
                )
                warnings.warn(message, stacklevel=3)
