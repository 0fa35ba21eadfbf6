"""Arrays to and from DLPack capsules. NumPy does the work, and this adds bfloat16, which it passes off as uint16."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from tenon.core.dtypes import bfloat16
from tenon.core.errors import OperationError

CPU_DEVICE = (1, 0)

_UNSIGNED, _BFLOAT = 1, 4

# Where the `DLTensor` starts in what a capsule of each name points to. A capsule that has been used has another name.
_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 16 + 2 * ctypes.sizeof(ctypes.c_void_p)}

_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Header(ctypes.Structure):
    """A `DLTensor`, as far as its dtype."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _Exporter:
    """A capsule, as the object that NumPy expects to get one from."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self._capsule


class _Writable:
    """The memory of an array that NumPy made read-only, since a capsule without a version does not say."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__ | {"data": (array.ctypes.data, False)}


def is_capsule(value: object) -> bool:
    """Return whether `value` is one of Python's capsules, used or not."""
    return type(value).__name__ == "PyCapsule"


def to_capsule(array: np.ndarray, **options: Any) -> Any:
    """Return a capsule on the memory of `array`, for the arguments of `__dlpack__`.

    PyTorch writes to memory that is marked read-only, and ends the process on a negative stride. So such memory is
    shared only with a consumer that states both a `max_version` and its wish about `copy`, as NumPy does.
    """
    is_delicate = not array.flags.writeable or min(array.strides, default=0) < 0
    is_careful = "copy" in options and (options.get("max_version") or (0,))[0] >= 1
    if is_delicate and not is_careful and options.get("copy") is None:
        array = array.copy()
    if array.dtype != bfloat16._numpy:
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _header(capsule).code = _BFLOAT
    return capsule


def to_array(source: Any) -> np.ndarray:
    """Return an array on the memory of an exporter or a capsule.

    It is read-only if the source says so, and if the source is an exporter too old to say, as JAX's arrays are.
    """
    capsule = source if is_capsule(source) else _exported(source)
    header = _header(capsule)
    is_writable = capsule is source and _is_named(capsule, b"dltensor")
    if is_bfloat := (header.code, header.bits) == (_BFLOAT, 16):
        header.code = _UNSIGNED
    try:
        array = np.from_dlpack(_Exporter(capsule))
    except (RuntimeError, BufferError) as error:
        raise BufferError(f"from_dlpack: the array must be on the CPU, in a dtype that Tenon has ({error})") from None
    if is_writable:
        array = np.asarray(_Writable(array))
    return array.view(bfloat16._numpy) if is_bfloat else array


def _exported(source: Any) -> Any:
    if not hasattr(source, "__dlpack__"):
        raise OperationError(f"{type(source).__name__} does not support the DLPack protocol")
    try:
        return source.__dlpack__(max_version=(1, 0), copy=None)
    except TypeError:
        return source.__dlpack__()


def _header(capsule: Any) -> _Header:
    for name, offset in _OFFSETS.items():
        if _is_named(capsule, name):
            address = _pointer(capsule, name)
            if offset and (major := ctypes.c_uint32.from_address(address).value) != 1:
                raise OperationError(f"the capsule is of DLPack {major}, but only version 1 can be read")
            return _Header.from_address(address + offset)
    raise OperationError("this is no DLPack capsule, or it has been used already: each can be used once")
