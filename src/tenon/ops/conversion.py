"""Changes of dtype and of memory layout, and the way out to Python's numbers and lists."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.device import META, Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ArgumentTypeError, ShapeError
from tenon.core.meta import on_meta
from tenon.core.promotion import kind_of
from tenon.core.spec import Size
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place, as_dtype, placed
from tenon.ops.creation import zeros
from tenon.ops.from_data import as_tensor
from tenon.ops.layouts import MemoryFormat, contiguous_format, is_contiguous, laid_out, order_of, preserve_format
from tenon.ops.registry import attach, operator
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
]


class TensorType:
    """One of the older constructors that fix a dtype, such as `tenon.LongTensor`. `isinstance` accepts it too."""

    def __init__(self, name: str, dtype: DType) -> None:
        self.dtype = dtype
        self._name = name
        _TENSOR_TYPES[name] = self

    def __call__(self, *data: Any, device: Place = None) -> Tensor:
        """Return a tensor from its sizes, as in `LongTensor(2, 3)`, or from its values, as in `LongTensor([2, 3])`."""
        return _constructed(data, self.dtype, device)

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


@attach
def __init__(self: Tensor, *data: Any, device: Place = None) -> None:
    is_alias = len(data) == 1 and isinstance(data[0], Tensor)
    source = _constructed(data, data[0].dtype if is_alias else dtypes.get_default_dtype(), device)
    self._point_at(source)
    self._requires_grad, self._edge, self._cut = source.requires_grad, source._edge, source._cut


@operator(function=False, out=False)
def new(input: Tensor, *data: Any, device: Place = None) -> Tensor:
    """Return a tensor of this one's dtype from its sizes, as in `x.new(2, 3)`, or its values, as in `x.new([2, 3])`."""
    return _constructed(data, input.dtype, device)


def _constructed(data: tuple[Any, ...], dtype: DType, device: Place) -> Tensor:
    if len(data) != 1 or isinstance(data[0], Size) or kind_of(data[0]) is not None:
        return zeros(*data or [0], dtype=dtype, device=device)
    (values,) = data
    if not isinstance(values, Tensor):
        return as_tensor(values, dtype, device)
    if values.dtype is not dtype:
        raise ArgumentTypeError(f"expected a tensor of {dtype}, but got one of {values.dtype}; convert it with to()")
    return placed(permute(values, range(values.ndim)), device)


@operator(function=False, out=False)
def to(
    input: Tensor,
    *targets: Any,
    dtype: DType | None = None,
    device: Place = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: MemoryFormat | None = None,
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
        elif isinstance(target, MemoryFormat):
            memory_format = target
        elif target is not None:
            dtype = target.dtype if isinstance(target, Tensor) else target
    if device is not None and Device(device) == META:
        input = on_meta(input)
    result = cast(input, as_dtype(dtype, input._spec.dtype))
    if memory_format not in (None, preserve_format):
        result = contiguous(result, memory_format=memory_format)
    return clone(input) if result is input and (copy or flags[1:] == [True]) else result


@operator(function=False, out=False)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Return `to(other.dtype)`."""
    return cast(input, other._spec.dtype)


@operator(function=False, out=False, name="type")
def to_type(input: Tensor, dtype: DType | TensorType | str | None = None, non_blocking: bool = False) -> Any:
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
    def convert(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
        return cast(input, dtype) if memory_format is None else to(input, dtype, memory_format=memory_format)

    convert.__doc__ = f"Return `to({dtype})`."
    operator(function=False, out=False, name=name)(convert)


for _kind in _TENSOR_TYPES.values():
    _register_cast(_kind._name.removesuffix("Tensor").lower(), _kind.dtype)
_register_cast("cfloat", dtypes.complex64)
_register_cast("cdouble", dtypes.complex128)


@operator(function=False, out=False)
def cpu(input: Tensor, memory_format: MemoryFormat = preserve_format) -> Tensor:
    """Return this tensor, which is on the CPU already, in `memory_format`."""
    return to(input, memory_format=memory_format)


@operator(function=False, out=False)
def contiguous(input: Tensor, *, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """Return this tensor with no gaps and in the order of `memory_format`: itself if it is so already, or a copy."""
    if memory_format is contiguous_format:
        return input if input.is_contiguous() else copy(input)
    order = order_of(memory_format, input._spec.shape)
    return input if is_contiguous(input, memory_format) else laid_out(input, input._spec.shape, order)


@operator(out=False)
def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """Return a copy that keeps the history. By default its dimensions lie in memory in the order of the input's."""
    if memory_format is None or memory_format is preserve_format:
        return Cast(input._spec.dtype)(input)
    return laid_out(input, input._spec.shape, order_of(memory_format, input._spec.shape))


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
