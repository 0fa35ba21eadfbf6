"""`ParameterDict`: parameters by name, and their way to and from files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx import initializer
from tenon.mx import ndarray as nd
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.context import Context
from tenon.mx.gluon.parameter.single import Constant, Contexts, Parameter
from tenon.mx.ndarray.ndarray import NDArray

Path: TypeAlias = str | os.PathLike[str]


class _ExtraArrayError(ArgumentError, ExpectationError):
    """MXNet refuses an extra array with an `AssertionError` or a `ValueError`, depending on the file's age."""


class ParameterDict(Mapping[str, Parameter]):
    """Parameters by their full names. `get` makes one under `prefix`, unless `shared` has one of that name."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    @property
    def prefix(self) -> str:
        """What `get` puts before a name."""
        return self._prefix

    def get(self, name: str, **kwargs: Any) -> Parameter:  # type: ignore[override]
        """Return the parameter `prefix + name`, made from `kwargs` if it is new, and otherwise checked against them."""
        parameter = self._existing(name)
        if parameter is None:
            return self._added(Parameter(self._prefix + name, **kwargs))
        for key, wanted in kwargs.items():
            stored = getattr(parameter, key, None)
            if wanted is None or not hasattr(parameter, key):
                continue
            if key == "shape" or stored is None:
                setattr(parameter, key, wanted)
            elif _comparable(key, stored) != _comparable(key, wanted) and parameter._differentiable:
                raise ExpectationError(f"{parameter.name} exists with {key}={stored!r}, so it cannot have {wanted!r}")
        return parameter

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """Return the `Constant` `prefix + name`, made from `value` if it is new."""
        parameter = self._existing(name)
        if parameter is None:
            if value is None:
                raise KeyError(f"there is no constant {self._prefix + name}; give a value to make one")
            return self._added(Constant(self._prefix + name, value))
        if value is not None and not (
            isinstance(parameter, Constant) and np.array_equal(parameter.value, np.asarray(value, parameter.dtype))
        ):
            raise ExpectationError(f"{parameter.name} exists, and is not a constant of this value")
        return parameter

    def update(self, other: Mapping[str, Parameter]) -> None:
        """Add the parameters of `other`. No name may stand for two."""
        if clashes := [name for name, parameter in other.items() if self._params.get(name, parameter) is not parameter]:
            raise ExpectationError(f"two parameters are called {clashes[0]}; give their blocks different prefixes")
        self._params.update(other.items())

    def initialize(
        self, init: Any = None, ctx: Contexts = None, verbose: bool = False, force_reinit: bool = False
    ) -> None:
        """Initialise every parameter. Those with no initializer of their own get `init`, or `Uniform()`."""
        default = initializer.create(init or "uniform")
        if verbose:
            default.set_verbosity(verbose=True)
        for parameter in self.values():
            parameter.initialize(None, ctx, default, force_reinit)

    def zero_grad(self) -> None:
        """Set every gradient to zeros."""
        for parameter in self.values():
            parameter.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        for parameter in self.values():
            parameter.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        """Return the contexts that any parameter is on."""
        return list(dict.fromkeys(context for parameter in self.values() for context in parameter.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as `grad_req` or `lr_mult`, on every parameter."""
        for parameter in self.values():
            setattr(parameter, name, value)

    def save(self, filename: Path, strip_prefix: str = "") -> None:
        """Write the values to a file, under their names less `strip_prefix`."""
        if strays := [name for name in self if not name.startswith(strip_prefix)]:
            raise ArgumentError(f"{strays[0]} does not start with {strip_prefix!r}; was it made outside name_scope()?")
        nd.save(filename, {name.removeprefix(strip_prefix): parameter._reduce() for name, parameter in self.items()})

    def load(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Do `load_dict` on the arrays in a file."""
        arrays = named_arrays(filename)
        self.load_dict(arrays, ctx, allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: Path | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Take values by name, after dropping any `arg:` or `aux:` and adding `restore_prefix`.

        Dtypes must match, unless `cast_dtype`: then the "current" one or the "saved" one prevails.
        """
        if strays := [name for name in self if not name.startswith(restore_prefix)]:
            raise ExpectationError(f"{strays[0]} does not start with the prefix {restore_prefix!r}")
        arrays = {restore_prefix + key.removeprefix("arg:").removeprefix("aux:"): x for key, x in param_dict.items()}
        restore(self, arrays, filename, ctx, allow_missing, ignore_extra, cast_dtype, dtype_source)

    def __getitem__(self, name: str) -> Parameter:
        return self._params[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __len__(self) -> int:
        return len(self._params)

    def __repr__(self) -> str:
        lines = "\n".join(f"  {parameter}" for parameter in self.values())
        return f"{self._prefix} (\n{lines}\n)".lstrip()

    def _existing(self, name: str) -> Parameter | None:
        for holder in (self, self._shared):
            if holder and self._prefix + name in holder:
                return self._added(holder[self._prefix + name])
        return None

    def _added(self, parameter: Parameter) -> Parameter:
        self._params[parameter.name] = parameter
        return parameter


def named_arrays(filename: Path) -> dict[str, NDArray]:
    """Return the arrays in a file, which must have names for them."""
    arrays = nd.load(filename)
    if arrays and not isinstance(arrays, dict):
        raise MXNetError(f"cannot load parameters from {os.fspath(filename)}: its arrays have no names")
    return dict(arrays)


def restore(
    parameters: Mapping[str, Parameter],
    arrays: Mapping[str, NDArray],
    filename: Path | None,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
) -> None:
    """Give each parameter the array of its name, or of any of its names. If one is refused, none is changed."""
    source = "the dict" if filename is None else os.fspath(filename)
    if dtype_source not in ("current", "saved"):
        raise ExpectationError(f"dtype_source must be 'current' or 'saved', but is {dtype_source!r}")
    found = {parameter: arrays[name] for name, parameter in parameters.items() if name in arrays}
    if not allow_missing and (missing := [name for name, each in parameters.items() if each not in found]):
        raise ExpectationError(f"{source} lacks {_some(missing)}, and has {_some(arrays)}; see allow_missing")
    if not ignore_extra and (extra := [name for name in arrays if name not in parameters]):
        raise _ExtraArrayError(f"{source} has {_some(extra)}, not among {_some(parameters)}; see ignore_extra")
    contexts = None if ctx is None else {ctx} if isinstance(ctx, Context) else set(ctx)
    for parameter, array in found.items():
        parameter._merged_shape(array.shape)
        if not cast_dtype and as_dtype(array.dtype) is not as_dtype(parameter.dtype):
            types = f"{np.dtype(parameter.dtype)}, but {np.dtype(array.dtype)} in {source}"
            raise ExpectationError(f"{parameter.name} is {types}; see cast_dtype")
        if contexts and parameter._copies and contexts != set(parameter._copies):
            raise ExpectationError(f"{parameter.name} is on {parameter.list_ctx()}, so it cannot be loaded on {ctx}")
    for parameter, array in found.items():
        if dtype_source == "saved" and as_dtype(array.dtype) is not as_dtype(parameter.dtype):
            parameter.cast(array.dtype)
        parameter._load(array, ctx)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5} more" if len(listed) > 5 else "") or "nothing"


def _comparable(key: str, value: Any) -> Any:
    if key == "dtype":
        return as_dtype(value)
    return initializer.create(value) if key == "init" else value
