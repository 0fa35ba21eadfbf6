"""What a sparse tensor holds, and the table of the operators that accept one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tenon.core.errors import UnsupportedError
from tenon.core.spec import Spec
from tenon.core.state import Encoded, needs_data
from tenon.core.tensor import Tensor, wrap
from tenon.prims.creation import copy
from tenon.prims.writes import store
from tenon.sparse.pattern import Pattern

_Rule = TypeVar("_Rule", bound=Callable[..., Any])

READING = "a sparse operation reads a tensor's values"

RULES: dict[str, Callable[..., Any] | None] = {}
"""For each operator that accepts sparse tensors, its form for them: None if its own body is that."""


class DenseOnlyError(UnsupportedError, TypeError):
    """A sparse tensor reached what needs a dense one. PyTorch raises each of these types, depending on the caller."""

    def __init__(self, cause: str = "this needs a dense tensor, but got a sparse one") -> None:
        super().__init__(cause if "to_dense()" in cause else f"{cause}; call to_dense() if a dense copy will fit")


class Stored(Encoded):
    """A `pattern`, and `values` with no history, whose first axis runs over its entries and whose others are dense."""

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        super().__init__()
        self.pattern, self.values, self.strides = pattern, values, pattern.layout

    def __reduce__(self) -> tuple[Any, ...]:
        return Stored, (self.pattern, self.values)

    @staticmethod
    def detour(name: str, body: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if "self" in kwargs and not args:  # ATen's word.
            kwargs = dict(kwargs)
            args = (kwargs.pop("self"),)
        key = name.removeprefix("aten.").removesuffix("_out")
        if key not in RULES and not key.startswith("is_"):
            raise DenseOnlyError("it is not defined for sparse tensors")
        if (function := RULES.get(key)) is None:
            return body(*args, **kwargs)
        return function(*args, **kwargs) if "out" not in kwargs else RULES["out="](function, *args, **kwargs)  # type: ignore[misc]

    def describe(self, x: Tensor) -> str:
        return self.detour("__repr__", None, (x,), {})

    def refusal(self) -> Exception:
        return DenseOnlyError()

    def overwrite(self, value: Tensor) -> None:
        if not is_sparse(value) or value._data.strides is not self.strides:
            raise UnsupportedError(f"a tensor of {value.layout} cannot be written to one of {self.strides}")
        source = stored(value)
        if source.pattern is self.pattern and self.values.is_contiguous() and self.values._data.flags.writeable:
            store(self.values.data, source.values)
        else:
            values = copy(source.values)
            self.pattern, self.values = source.pattern, wrap(values._data, values._spec, self.values._storage)


def is_sparse(x: object) -> bool:
    """Return whether `x` is a tensor of any sparse layout."""
    return isinstance(x, Tensor) and type(x._data) is Stored


def stored(x: Tensor) -> Stored:
    """Return what the sparse tensor `x` holds."""
    if type(x._data) is not Stored:
        raise UnsupportedError(f"expected a sparse tensor, but got one of {x.layout}; convert it with to_sparse()")
    needs_data(READING)
    return x._data


def holding(pattern: Pattern, values: Tensor) -> Tensor:
    """Return a sparse tensor with no history, on the memory of `values`."""
    values._array("a sparse operation")
    values = wrap(values._data, values._spec, values._storage)
    spec = Spec((*pattern.sizes, *values._spec.shape[1:]), values.dtype)
    return wrap(Stored(pattern, values), spec, values._storage)


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    """Declare a function as the form of the operators `names` for sparse arguments."""

    def declare(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return declare


def rule_for_each(names: Iterable[str], function: Callable[..., Any]) -> None:
    """Declare `function`, given the name first, as the form of each of `names`."""
    RULES.update({name: functools.partial(function, name) for name in names})


def accepting(*names: str) -> None:
    """Declare operators whose own bodies cope with sparse arguments."""
    RULES.update(dict.fromkeys(names))
