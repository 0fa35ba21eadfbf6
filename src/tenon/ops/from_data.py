"""Tensors made from Python numbers, nested sequences and NumPy arrays."""

from __future__ import annotations

import array as typed_arrays
import functools
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from tenon.core import dlpack, dtypes
from tenon.core.dims import Symbolic
from tenon.core.dispatch import run_quietly
from tenon.core.dtypes import DType, Kind, default_of, from_numpy_dtype, promote_types
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError
from tenon.core.promotion import LateFloat, kind_of, result_type
from tenon.core.tensor import Tensor, from_array
from tenon.kernels.memory import make_room
from tenon.ops.arguments import Place, Placement, as_dtype, as_int, fits, placed
from tenon.ops.registry import operator
from tenon.prims.creation import copy, full
from tenon.prims.pointwise import Cast, cast
from tenon.prims.views import Concat, reshape

_PYTHON_NUMBERS = {bool: Kind.BOOL, int: Kind.INTEGER, float: Kind.FLOAT, complex: Kind.COMPLEX}
_MAX_DEPTH = 64
_RAGGED = "data is ragged: the sequences at one depth must all have the same length"


@operator(method=False, out=False)
def tensor(data: Any, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return a copy of `data`: a number, a NumPy array, a tensor, nested sequences of these, or a DLPack exporter.

    Python floats take the default dtype and Python ints `int64`; arrays and tensors keep theirs.
    """
    survey = _Survey(data := from_dlpack(data) if _is_foreign(data) else data)
    dtype = survey.dtype() if dtype is None else as_dtype(dtype)
    return placed(_stacked(data, dtype) if survey.has_tensors else _converted(data, dtype), **placement)


@operator(method=False, out=False)
def as_tensor(data: Any, dtype: DType | None = None, device: Place = None) -> Tensor:
    """Return `data` as a tensor. Unlike `tensor`, it shares memory and keeps history where it can."""
    if not isinstance(data := _shared(data), Tensor):
        return tensor(data, dtype=dtype, device=device)
    return placed(cast(data, as_dtype(dtype, data.dtype)), device)


@operator(method=False, out=False)
def from_numpy(array: np.ndarray) -> Tensor:
    """Return a tensor on the memory of `array`. Strides may be negative; a read-only array refuses writes."""
    if not isinstance(array, np.ndarray):
        raise ArgumentTypeError(f"expected a NumPy array, but got {type(array).__name__}")
    if not array.dtype.isnative:
        raise ArgumentError("the array is not in this machine's byte order; convert it with astype()")
    itemsize = from_numpy_dtype(array.dtype).itemsize
    if any(stride % itemsize for stride in array.strides):
        raise ArgumentError(f"strides {array.strides} are not multiples of the element size {itemsize}; copy() it")
    if not array.flags.aligned:
        raise ArgumentError(f"the array's address is not aligned for {array.dtype}; copy() it")
    return from_array(array, is_shared=True)


@operator(method=False, out=False)
def frombuffer(buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False) -> Tensor:
    """Return a vector on the memory of a Python buffer: `count` elements, or all, from `offset` bytes in."""
    dtype, count, offset = as_dtype(dtype), as_int(count, "count"), as_int(offset, "offset")
    try:
        raw = np.frombuffer(buffer, np.uint8)
    except (TypeError, ValueError, BufferError):
        raise ArgumentError(f"buffer must be contiguous memory, but got {type(buffer).__name__}") from None
    length = raw.size - offset if count < 0 else count * dtype.itemsize
    if offset < 0 or length <= 0 or length % dtype.itemsize or offset + length > raw.size:
        wanted = f"{count} elements" if count >= 0 else "a whole number of elements"
        raise ArgumentError(f"a buffer of {raw.size} bytes does not hold {wanted} of {dtype} from offset {offset}")
    return placed(from_numpy(raw[offset : offset + length].view(dtype._numpy)), None, requires_grad)


@operator(method=False, out=False)
def from_dlpack(ext_tensor: Any, *, device: Place = None, copy: bool | None = None) -> Tensor:
    """Return a tensor on the memory of another library's array or of a DLPack capsule, or with `copy` on a copy.

    A read-only array, such as any of JAX's, gives a tensor that refuses writes.
    """
    result = ext_tensor.detach() if isinstance(ext_tensor, Tensor) else from_numpy(dlpack.to_array(ext_tensor))
    return placed(Cast(result.dtype)(result) if copy else result, device)


@operator(method=False, out=False)
def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Place = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Return `as_tensor`, which also reads Python buffers. `copy` True always copies, and False refuses to."""
    if isinstance(obj := _shared(obj), bytes | bytearray | memoryview | typed_arrays.array):
        obj = frombuffer(obj, dtype=as_dtype(dtype))
    result = as_tensor(obj, dtype, device)
    if result is not obj and copy is False:
        raise ArgumentError(f"copy is False, but this {type(obj).__name__} cannot be shared as {result.dtype}")
    if result is obj and copy:
        result = Cast(result.dtype)(result)
    return (
        result.detach()
        if requires_grad is False and result.requires_grad
        else placed(result, None, bool(requires_grad))
    )


@operator(function=False, out=False)
def new_tensor(input: Tensor, data: Any, *, dtype: DType | None = None, **placement: Unpack[Placement]) -> Tensor:
    """Return `tensor(data)`, by default in this tensor's dtype."""
    return tensor(data, dtype=as_dtype(dtype, input.dtype), **placement)


def _shared(data: Any) -> Any:
    """Return any library's array as a tensor on its memory, and anything else as it is."""
    if isinstance(data, np.ndarray):
        return from_numpy(data)
    return from_dlpack(data) if _is_foreign(data) else data


def _is_foreign(data: Any) -> bool:
    return not isinstance(data, Tensor | np.ndarray) and (hasattr(data, "__dlpack__") or dlpack.is_capsule(data))


class _Survey:
    """What lies at the leaves of nested data."""

    def __init__(self, data: Any) -> None:
        self.dtypes: set[DType] = set()
        self.has_tensors = False
        self._visit(data, 0)

    def dtype(self) -> DType:
        return functools.reduce(promote_types, self.dtypes) if self.dtypes else dtypes.get_default_dtype()

    def _visit(self, data: Any, depth: int) -> None:
        if isinstance(data, Tensor | LateFloat | Symbolic):
            self.has_tensors = True
            self.dtypes.add(result_type(data))  # type: ignore[arg-type]
        elif isinstance(data, np.ndarray | np.generic):
            self.dtypes.add(from_numpy_dtype(data.dtype.newbyteorder("=")))
        elif (kind := kind_of(data)) is not None:
            self.dtypes.add(default_of(kind))
        elif isinstance(data, str | bytes):
            raise (ArgumentError if depth else ArgumentTypeError)("data must hold numbers, but holds a string")
        elif not isinstance(data, Sequence):
            raise OperationError(f"data must hold numbers, arrays or tensors, but holds {type(data).__name__}")
        elif depth == _MAX_DEPTH:
            raise ArgumentError(f"data is nested more than {_MAX_DEPTH} deep")
        elif (types := set(map(type, data))) <= _PYTHON_NUMBERS.keys():
            self.dtypes.update(default_of(_PYTHON_NUMBERS[each]) for each in types)
        else:
            for item in data:
                self._visit(item, depth + 1)


def _converted(data: Any, dtype: DType) -> Tensor:
    try:
        array = np.asarray(data)
    except ValueError:
        raise ArgumentError(_RAGGED) from None
    is_array = isinstance(data, np.ndarray)
    if array.dtype.kind == "c" and not dtype.is_complex:
        if not is_array:
            raise ArgumentTypeError(f"data holds complex numbers, which {dtype} cannot")
        array = array.real
    if dtype._kind is Kind.INTEGER and array.size and not is_array:
        if array.dtype.kind == "f" and np.abs(array).max() >= 2**53:
            array = np.array(data, object)  # NumPy has made floats of large ints, and lost their low bits.
        for number in np.array([array.min(), array.max()], array.dtype).tolist():
            if not fits(number, dtype) or (number < 0 and dtype is dtypes.uint64):
                raise OperationError(f"the value {number} cannot be converted to {dtype} without overflow")
    make_room(array.size * dtype.itemsize)
    return from_array(run_quietly(array.astype, dtype._numpy, "C"))


def _stacked(data: Any, dtype: DType) -> Tensor:
    """Join data that holds tensors with primitives, which need not know the values."""
    if isinstance(data, Tensor):
        return copy(cast(data.detach(), dtype))
    if isinstance(data, LateFloat | Symbolic):
        return full((), data, dtype)  # type: ignore[arg-type]
    if not (isinstance(data, Sequence) and data):
        return _converted(data, dtype)
    parts = [_stacked(_as_number(item) if isinstance(item, Tensor) else item, dtype) for item in data]
    if any(part.shape != parts[0].shape for part in parts):
        raise ArgumentError(_RAGGED)
    return Concat(0)(*(reshape(part, (1, *part.shape)) for part in parts))


def _as_number(x: Tensor) -> Tensor:
    if x.numel() != 1:
        raise ArgumentError(f"a tensor inside data must have one element, but one is {x._spec.shape}; use stack()")
    return reshape(x, ())
