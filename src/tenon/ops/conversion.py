"""Changes of dtype and of memory layout, and the way out to Python's numbers and lists."""

from __future__ import annotations

import enum
from typing import Any

from tenon.core import dtypes
from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError, ShapeError
from tenon.core.spec import Size
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place, as_dtype, owned
from tenon.ops.creation import zeros
from tenon.ops.from_data import tensor
from tenon.ops.registry import attach, attach_property, operator
from tenon.prims.creation import copy
from tenon.prims.pointwise import Cast, cast
from tenon.prims.views import permute

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "channels_last",
    "contiguous_format",
    "is_complex",
    "is_floating_point",
    "is_tensor",
    "numel",
    "preserve_format",
]


class MemoryFormat(enum.Enum):
    """The order in which a tensor's elements lie in memory."""

    contiguous_format = enum.auto()
    channels_last = enum.auto()
    preserve_format = enum.auto()

    def __repr__(self) -> str:
        return f"tenon.{self.name}"

    __str__ = __repr__


contiguous_format = MemoryFormat.contiguous_format
channels_last = MemoryFormat.channels_last
preserve_format = MemoryFormat.preserve_format


class TensorType:
    """One of the older constructors that fix a dtype, such as `tenon.LongTensor`. `isinstance` accepts it too."""

    def __init__(self, name: str, dtype: DType) -> None:
        self.dtype = dtype
        self._name = name
        _TENSOR_TYPES[name] = self

    def __call__(self, *data: Any) -> Tensor:
        """Return a tensor from its sizes, as in `LongTensor(2, 3)`, or from its values, as in `LongTensor([2, 3])`."""
        if len(data) == 1 and not isinstance(data[0], int | Size):
            return tensor(data[0], dtype=self.dtype)
        return zeros(*data or [0], dtype=self.dtype)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is self.dtype

    def __repr__(self) -> str:
        return f"tenon.{self._name}"


_TENSOR_TYPES: dict[str, TensorType] = {}

BoolTensor = TensorType("BoolTensor", dtypes.bool_)
ByteTensor = TensorType("ByteTensor", dtypes.uint8)
CharTensor = TensorType("CharTensor", dtypes.int8)
ShortTensor = TensorType("ShortTensor", dtypes.int16)
IntTensor = TensorType("IntTensor", dtypes.int32)
LongTensor = TensorType("LongTensor", dtypes.int64)
HalfTensor = TensorType("HalfTensor", dtypes.float16)
BFloat16Tensor = TensorType("BFloat16Tensor", dtypes.bfloat16)
FloatTensor = TensorType("FloatTensor", dtypes.float32)
DoubleTensor = TensorType("DoubleTensor", dtypes.float64)


@operator(function=False, out=False)
def to(
    input: Tensor,
    *targets: Any,
    dtype: DType | None = None,
    device: Place = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: MemoryFormat = preserve_format,
) -> Tensor:
    """Return this tensor with a dtype, on a device, or like another tensor: itself if it is so already, unless `copy`.

    The CPU never blocks, whatever `non_blocking` says.
    """
    flags = []
    for target in targets:
        if isinstance(target, bool):
            flags.append(target)
        elif isinstance(target, str | Device):
            device = target
        elif target is not None:
            dtype = target.dtype if isinstance(target, Tensor) else target
    if device is not None:
        Device(device)
    result = cast(input, as_dtype(dtype, input._spec.dtype))
    if memory_format is not preserve_format:
        result = contiguous(result, memory_format=memory_format)
    return clone(input) if result is input and (copy or flags[1:] == [True]) else result


@operator(function=False, out=False)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `to(other.dtype)`."""
    return cast(input, other._spec.dtype)


@operator(function=False, out=False, name="type")
def to_type(input: Tensor, dtype: DType | TensorType | str | None = None) -> Any:
    """Return `to(dtype)`, where `dtype` may also be a tensor type or its name; with no argument, that name."""
    if dtype is None:
        names = (repr(kind) for kind in _TENSOR_TYPES.values() if kind.dtype is input.dtype)
        return next(names, "tenon.Tensor")
    if isinstance(dtype, str):
        name = dtype.removeprefix("tenon.").removeprefix("torch.")
        if name not in _TENSOR_TYPES:
            raise ArgumentError(f"there is no tensor type {dtype!r}")
        dtype = _TENSOR_TYPES[name]
    return cast(input, dtype.dtype if isinstance(dtype, TensorType) else as_dtype(dtype))


def _register_cast(name: str, dtype: DType) -> None:
    def convert(input: Tensor) -> Tensor:
        return cast(input, dtype)

    convert.__doc__ = f"Return `to({dtype})`."
    operator(function=False, out=False, name=name)(convert)


for _kind in _TENSOR_TYPES.values():
    _register_cast(_kind._name.removesuffix("Tensor").lower(), _kind.dtype)
_register_cast("cfloat", dtypes.complex64)
_register_cast("cdouble", dtypes.complex128)


@operator(function=False, out=False)
def cpu(input: Tensor) -> Tensor:
    """Return this tensor, which is on the CPU already."""
    return input


@operator(function=False, out=False)
def contiguous(input: Tensor, *, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """Return this tensor with no gaps and in the order of `memory_format`: itself if it is so already, or a copy."""
    if memory_format is contiguous_format:
        return input if input.is_contiguous() else copy(input)
    return input if _channels_moved_last(input, memory_format).is_contiguous() else _copy_as(input, memory_format)


@operator(out=False)
def clone(input: Tensor, *, memory_format: MemoryFormat = preserve_format) -> Tensor:
    """Return a copy that keeps the history. By default its dimensions lie in memory in the order of the input's."""
    if memory_format is preserve_format:
        return Cast(input._spec.dtype)(input)
    return copy(input) if memory_format is contiguous_format else _copy_as(input, memory_format)


@operator(function=False, out=False)
def item(input: Tensor) -> Any:
    """Return the only element as a Python number."""
    if input.numel() != 1:
        raise ShapeError(f"input {input._spec.shape} has {input.numel()} elements, not one; use tolist()")
    return input._array("item()").item()


@operator(function=False, out=False)
def tolist(input: Tensor) -> Any:
    """Return the elements as nested lists of Python numbers, or one number for a 0-dim tensor."""
    return input._array("tolist()").tolist()


def is_tensor(obj: object) -> bool:
    """Return whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return input.numel()


@attach
def is_floating_point(input: Tensor) -> bool:
    """Return whether the elements are real floating-point numbers."""
    return input.dtype.is_floating_point


@attach
def is_complex(input: Tensor) -> bool:
    """Return whether the elements are complex numbers."""
    return input.dtype.is_complex


@attach
def data_ptr(input: Tensor) -> int:
    """Return the address of the first element, to tell whether two tensors start at the same place."""
    return input._array("data_ptr()").ctypes.data


@attach
def element_size(input: Tensor) -> int:
    """Return the number of bytes in one element."""
    return input.dtype.itemsize


@attach
def nelement(input: Tensor) -> int:
    """Return `numel()`."""
    return input.numel()


@attach
def ndimension(input: Tensor) -> int:
    """Return `dim()`."""
    return input.ndim


@attach_property
def is_cuda(input: Tensor) -> bool:
    """False, since every tensor is on the CPU."""
    return input.device.type == "cuda"


def _channels_moved_last(x: Tensor, memory_format: MemoryFormat) -> Tensor:
    if memory_format is not channels_last:
        raise ArgumentTypeError(f"memory_format must be contiguous_format or channels_last, not {memory_format!r}")
    if x.ndim != 4:
        raise ShapeError(f"channels_last needs 4 dimensions, but input is {x._spec.shape}")
    return permute(x, (0, 2, 3, 1))


def _copy_as(x: Tensor, memory_format: MemoryFormat) -> Tensor:
    return owned(permute(copy(_channels_moved_last(x, memory_format)), (0, 3, 1, 2)))
