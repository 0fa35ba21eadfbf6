"""The standard's functions that make arrays."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from tenon.array_api.array import standard
from tenon.array_api.data_types import DEFAULTS, promoted
from tenon.core.device import Device
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.promotion import Number, kind_of
from tenon.core.tensor import Tensor
from tenon.ops import creation, from_data, rearranging, views
from tenon.ops.arguments import as_dtype
from tenon.prims.pointwise import cast

Shape: TypeAlias = int | tuple[int, ...]

_REAL = DEFAULTS[Kind.FLOAT]


def _dtype_for(*numbers: Any, least: Kind = Kind.BOOL) -> DType:
    kinds = [number.dtype._kind if isinstance(number, Tensor) else kind_of(number) for number in numbers]
    if None in kinds:
        raise ArgumentTypeError(f"expected Python numbers, but got {', '.join(type(x).__name__ for x in numbers)}")
    return DEFAULTS[max(least, *kinds)]  # type: ignore[type-var, index]


def _sizes(shape: Shape) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, tuple | list) else (shape,)


@standard
def asarray(
    obj: Any, /, *, dtype: DType | None = None, device: Device | None = None, copy: bool | None = None
) -> Tensor:
    """Return `obj` as an array: on the same memory if it is a tensor, another library's array or a buffer.

    `copy` True always copies, and False refuses to.
    """
    if isinstance(obj, list | tuple) and obj and all(isinstance(item, Tensor) for item in obj) and copy is not False:
        obj, copy = rearranging.stack(promoted(*obj)), None
    if not isinstance(obj, Tensor) and not hasattr(obj, "__dlpack__"):
        try:
            obj = obj if isinstance(obj, np.generic) else np.asarray(memoryview(obj))
        except TypeError:
            dtype = dtype or _inferred(obj)
    return from_data.asarray(obj, dtype=dtype, copy=copy)


def _inferred(data: Any) -> DType | None:
    """Return the dtype for nested Python numbers. Arrays among them decide for themselves."""
    kinds, pending = set(), [data]
    while pending:
        item = pending.pop()
        if isinstance(item, list | tuple | range):
            pending += item
        elif type(item) in (bool, int, float, complex):
            kinds.add(kind_of(item) or Kind.BOOL)
        else:
            return None
    return DEFAULTS[max(kinds, default=Kind.FLOAT)]


@standard
def from_dlpack(x: Any, /, *, device: Device | None = None, copy: bool | None = None) -> Tensor:
    """Return an array on the memory of another library's array, or with `copy` on a copy of it."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: {type(x).__name__} has no __dlpack__")
    return from_data.from_dlpack(x, copy=copy)


@standard
def arange(
    start: float, /, stop: float | None = None, step: float = 1, *, dtype: DType | None = None,
    device: Device | None = None,
) -> Tensor:  # fmt: skip
    """Return the numbers from `start`, or 0, up to but not including `stop`, in steps of `step`."""
    start, stop = (0, start) if stop is None else (start, stop)
    exact = _dtype_for(start, stop, step, least=Kind.INTEGER)
    is_empty = stop < start if step > 0 else stop > start
    return cast(creation.arange(start, start if is_empty else stop, step, dtype=exact), as_dtype(dtype, exact))


@standard
def linspace(
    start: Number, stop: Number, /, num: int, *, dtype: DType | None = None, device: Device | None = None,
    endpoint: bool = True,
) -> Tensor:  # fmt: skip
    """Return `num` evenly spaced numbers from `start` to `stop`, or without `endpoint` to one step before it."""
    dtype = as_dtype(dtype, _dtype_for(start, stop, least=Kind.FLOAT))
    if num < 0:
        raise ArgumentError(f"num must not be negative, but is {num}")
    return creation.linspace(start, stop, num + (not endpoint), dtype=dtype)[:num]


@standard
def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: DType | None = None, device: Device | None = None
) -> Tensor:
    """Return the matrix with ones on the diagonal `k` above the main one, and zeros elsewhere."""
    result = creation.zeros(n_rows, n_rows if n_cols is None else n_cols, dtype=dtype or _REAL)
    result.diagonal(k).fill_(1)
    return result


@standard
def full(shape: Shape, fill_value: Number, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return an array of `shape` that holds `fill_value` throughout."""
    return creation.full(_sizes(shape), fill_value, dtype=dtype or _dtype_for(fill_value))


@standard
def full_like(x: Tensor, /, fill_value: Number, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return an array like `x` that holds `fill_value` throughout."""
    return creation.full_like(x, fill_value, dtype=dtype)


def _factories(name: str, contents: str) -> tuple[Any, Any]:
    def make(shape: Shape, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
        return getattr(creation, name)(_sizes(shape), dtype=dtype or _REAL)

    def make_like(x: Tensor, /, *, dtype: DType | None = None, device: Device | None = None) -> Tensor:
        return getattr(creation, f"{name}_like")(x, dtype=dtype)

    make.__doc__ = f"Return an array of `shape` that holds {contents}."
    make_like.__doc__ = f"Return an array like `x` that holds {contents}."
    return standard(make, name), standard(make_like, f"{name}_like")


empty, empty_like = _factories("empty", "values that mean nothing")
zeros, zeros_like = _factories("zeros", "zeros")
ones, ones_like = _factories("ones", "ones")


@standard
def meshgrid(*arrays: Tensor, indexing: str = "xy") -> list[Tensor]:
    """Return each vector spread over the grid of them all. With "xy" the first two axes change places."""
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"indexing must be 'xy' or 'ij', but got {indexing!r}")
    return [grid.clone() for grid in views.meshgrid(*promoted(*arrays), indexing=indexing)] if arrays else []


@standard
def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return each matrix with zeros above its diagonal `k`."""
    return x.tril(k)


@standard
def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Return each matrix with zeros below its diagonal `k`."""
    return x.triu(k)
