"""The standard's array, which wraps a tensor, and the decorator that makes a function of tensors one of arrays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from tenon.array_api.indexing import read, write
from tenon.core.device import CPU, Device, cpu_only
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.ops.registry import named

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


class Array:
    """An array of the Python array API standard. Its `tensor` holds the memory and the history; `asarray` makes one."""

    __slots__ = ("tensor",)
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 1000  # So that `ndarray + array` reaches `__radd__`.

    def __init__(self, tensor: Tensor) -> None:
        if not isinstance(tensor, Tensor):
            raise ArgumentTypeError(f"Array: expected a tensor, but got {type(tensor).__name__}; use asarray")
        self.tensor = tensor

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self.tensor.dtype

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self.tensor.device

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self.tensor.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.tensor.numel()

    @property
    def T(self) -> Array:
        """The transpose of a matrix."""
        if self.ndim != 2:
            raise ArgumentError(f"T: the array must be a matrix, but is {self.shape}; mT transposes a stack")
        return self.mT

    @property
    def mT(self) -> Array:
        """The transpose of each matrix in the last two dimensions."""
        return self.__array_namespace__().matrix_transpose(self)

    def to_device(self, device: Device | str, /, *, stream: Any = None) -> Array:
        """Return this array, since the one device is the CPU."""
        check_device(device)
        if stream is not None:
            raise ArgumentError(f"to_device: the CPU has no streams, but got {stream!r}")
        return self

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *VERSIONS):
            raise ArgumentError(f"api_version must be one of {', '.join(VERSIONS)}, but got {api_version!r}")
        return sys.modules[__name__.rpartition(".")[0]]

    def __getitem__(self, key: Any, /) -> Array:
        return Array(read(self.tensor, unwrapped(key)))

    def __setitem__(self, key: Any, value: Any, /) -> None:
        write(self.tensor, unwrapped(key), unwrapped(value))

    def __len__(self) -> int:
        return len(self.tensor)

    def __iter__(self) -> Iterator[Array]:
        return map(Array, self.tensor)

    def __bool__(self) -> bool:
        return bool(self._number("bool"))

    def __int__(self) -> int:
        return int(self._number("int"))

    def __float__(self) -> float:
        return float(self._number("float"))

    def __complex__(self) -> complex:
        return complex(self._number("complex"))

    def __index__(self) -> int:
        if type(number := self._number("index")) is not int:
            raise ArgumentTypeError(f"only an integer can be an index, not an array of {self.dtype}")
        return number

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.tensor.__array__(dtype, copy)

    def __dlpack__(self, /, **options: Any) -> Any:
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.tensor.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self.tensor,)

    def __repr__(self) -> str:
        return f"Array({self.tensor!r})".replace("\n", "\n" + " " * len("Array("))

    def _number(self, kind: str) -> Any:
        if self.ndim:
            raise ArgumentTypeError(f"only a 0-dim array converts to {kind}, but this one is {self.shape}")
        return self.tensor.item()


def check_device(device: Device | str | None) -> None:
    """Refuse any device but the CPU."""
    if device is not None and device != CPU:
        try:
            cpu_only(device)
        except (RuntimeError, TypeError):
            raise ArgumentError(f"device must be the CPU, but got {device!r}") from None


def standard(body: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    """Return a function of tensors as one of arrays. A `device` argument is checked here."""
    call = named(name or body.__name__, body)

    @functools.wraps(call)
    def function(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            check_device(kwargs.get("device"))
            kwargs = {key: unwrapped(value) for key, value in kwargs.items()}
        return _wrapped(call(*map(unwrapped, args), **kwargs))

    return function


def unwrapped(value: Any) -> Any:
    """Return an array's tensor, or a list or tuple with its arrays replaced so. Anything else is returned as it is."""
    if isinstance(value, Array):
        return value.tensor
    if type(value) in (tuple, list) and {Array, tuple, list}.intersection(map(type, value)):
        return type(value)(map(unwrapped, value))
    return value


def _wrapped(value: Any) -> Any:
    if isinstance(value, Tensor):
        return Array(value)
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(_wrapped, value))
    return value
