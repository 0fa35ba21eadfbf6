"""The standard's promotion, its functions of dtypes, and its inspection API.

Unlike PyTorch's promotion, it takes no notice of an array's rank, and it mixes signed and unsigned integers of any
width. Where the standard says nothing, as between integers and floats, PyTorch's rules hold.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from tenon.array_api.array import check_device, standard
from tenon.core import dtypes, limits
from tenon.core.device import CPU, Device
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.promotion import kind_of
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_dtype
from tenon.prims.pointwise import Cast, cast

DEFAULTS = {
    Kind.BOOL: dtypes.bool_,
    Kind.INTEGER: dtypes.int64,
    Kind.FLOAT: dtypes.float64,
    Kind.COMPLEX: dtypes.complex128,
}

# Each kind's letters in NumPy. bfloat16 has "V".
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}
_STANDARD = [dtype for dtype in dtypes.ALL_DTYPES if dtype not in dtypes.HALF_DTYPES]


def common_dtype(*operands: Any) -> DType:
    """Return the dtype in which tensors, dtypes and Python numbers meet."""
    fixed: list[Any] = [getattr(each, "dtype", each) for each in operands if isinstance(each, Tensor | DType)]
    if not fixed:
        raise ArgumentTypeError("at least one argument must be an array")
    dtype: DType = functools.reduce(_promote, fixed)
    for number in (each for each in operands if not isinstance(each, Tensor | DType)):
        if (kind := kind_of(number)) is None:
            raise ArgumentTypeError(f"expected an array or a Python number, but got {type(number).__name__}")
        if kind > dtype._kind:
            dtype = dtypes.complex_of(dtype) if dtype.is_floating_point else DEFAULTS[kind]
    return dtype


def promoted(*operands: Any) -> list[Tensor]:
    """Return tensors and Python numbers as tensors of their common dtype."""
    dtype = common_dtype(*operands)
    return [cast(each, dtype) if isinstance(each, Tensor) else _number(each, dtype) for each in operands]


def floating(x: Tensor) -> Tensor:
    """Return `x`, in the default floating-point dtype if it holds integers."""
    return x if x.dtype._kind >= Kind.FLOAT else cast(x, DEFAULTS[Kind.FLOAT])


def _promote(first: DType, second: DType) -> DType:
    if first is second or max(first._kind, second._kind) >= Kind.FLOAT:
        return dtypes.promote_types(first, second)
    common = np.promote_types(first._numpy, second._numpy)
    if common.kind == "f":
        raise ArgumentTypeError(f"no integer dtype holds both {first} and {second}")
    return dtypes.from_numpy_dtype(common)


def _number(number: Any, dtype: DType) -> Tensor:
    if dtype._kind is Kind.INTEGER and not limits.iinfo(dtype).min <= number <= limits.iinfo(dtype).max:
        raise OverflowError(f"the Python integer {number} is outside the range of {dtype}")
    return cast(number, dtype)


@standard
def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that an operation on these arrays, dtypes and Python numbers has."""
    return common_dtype(*arrays_and_dtypes)


@standard
def astype(x: Tensor, dtype: DType, /, *, copy: bool = True, device: Device | None = None) -> Tensor:
    """Return `x` in `dtype`: a copy, unless it has that dtype and `copy` is False."""
    if x.dtype.is_complex and Kind.BOOL < as_dtype(dtype)._kind < Kind.COMPLEX:
        raise ArgumentTypeError(f"a cast from {x.dtype} to {dtype} would drop the imaginary part; use real()")
    return Cast(as_dtype(dtype))(x) if copy else cast(x, as_dtype(dtype))


@standard
def can_cast(from_: DType | Tensor, to: DType, /) -> bool:
    """Return whether the standard's promotion leads from `from_` to `to`."""
    source = from_.dtype if isinstance(from_, Tensor) else from_
    if min(source._kind, Kind.FLOAT) is not min(to._kind, Kind.FLOAT):
        return False
    return bool(np.can_cast(source._numpy, to._numpy))


@standard
def finfo(type: DType | Tensor, /) -> Any:
    """Return the `bits`, `eps`, `min`, `max`, `smallest_normal` and `dtype` of floats or of complex parts."""
    dtype: Any = dtypes.real_of(common_dtype(type))
    return dataclasses.replace(limits.finfo(dtype), dtype=dtype)


@standard
def iinfo(type: DType | Tensor, /) -> Any:
    """Return the `bits`, `min`, `max` and `dtype` of integers."""
    dtype: Any = common_dtype(type)
    return dataclasses.replace(limits.iinfo(dtype), dtype=dtype)


@standard
def isdtype(dtype: DType, kind: Any) -> bool:
    """Return whether `dtype` is of `kind`: a dtype, a name such as "integral", or a tuple of these."""
    if not isinstance(dtype, DType):
        raise ArgumentTypeError(f"dtype must be a dtype, but got {dtype!r}")
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])  # noqa: C419  (Each is checked.)
    if isinstance(kind, DType):
        return dtype is kind
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ArgumentError(f"kind must be a dtype or one of {', '.join(map(repr, _KINDS))}, but got {kind!r}")
    return dtype._numpy.kind in _KINDS[kind]


class Info:
    """What `__array_namespace_info__()` returns: the namespace's capabilities, devices and dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Return which optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> Device:
        """Return the CPU."""
        return CPU

    def devices(self) -> list[Device]:
        """Return a list of the CPU."""
        return [CPU]

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        """Return the dtypes that Python's numbers and positions take."""
        check_device(device)
        kinds = {"real floating": Kind.FLOAT, "complex floating": Kind.COMPLEX, "integral": Kind.INTEGER}
        return {name: DEFAULTS[kind] for name, kind in kinds.items()} | {"indexing": dtypes.int64}

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, DType]:
        """Return the standard's dtypes by name, or those of a `kind` as `isdtype` reads it."""
        check_device(device)
        return {dtype._name: dtype for dtype in _STANDARD if kind is None or isdtype(dtype, kind)}
