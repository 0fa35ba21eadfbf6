"""Questions about a tensor that compute nothing: what it holds, and where."""

from __future__ import annotations

from typing import Any

from tenon.core.device import cpu_only
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place
from tenon.ops.conversion import clone
from tenon.ops.registry import attach, attach_property, operator

__all__ = [
    "get_device",
    "is_complex",
    "is_floating_point",
    "is_nonzero",
    "is_same_size",
    "is_signed",
    "is_tensor",
    "numel",
    "typename",
]


def is_tensor(obj: object) -> bool:
    """Return whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def typename(obj: object) -> str:
    """Return a tensor's `type()`, such as "tenon.FloatTensor", or the qualified name of another object's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    named: Any = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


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
    if input.is_quantized:
        input = input._data.integers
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


@attach
def is_signed(input: Tensor) -> bool:
    """Return whether the elements can be negative."""
    return input.dtype.is_signed


@attach
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Return whether the two have one shape."""
    return input._spec.shape == other._spec.shape


@attach
def is_nonzero(input: Tensor) -> bool:
    """Return whether the only element is not zero."""
    return bool(input)


@attach_property
def itemsize(input: Tensor) -> int:
    """The number of bytes in one element."""
    return input.dtype.itemsize


@attach_property
def nbytes(input: Tensor) -> int:
    """The number of bytes in all the elements."""
    return input.numel() * input.dtype.itemsize


@attach
def get_device(input: Tensor) -> int:
    """Return the number of the accelerator that holds the elements: -1, for the CPU."""
    return -1


@attach
def cuda(input: Tensor, device: int | Place = None, non_blocking: bool = False) -> Tensor:
    """Raise, since Tenon runs on the CPU."""
    raise OperationError("cuda: there is no such device; Tenon runs on 'cpu'")


@operator(function=False, out=False)
def pin_memory(input: Tensor, device: Place = None) -> Tensor:
    """Return a copy in ordinary memory. Pinning speeds up transfers to an accelerator, and there is none."""
    if device is not None:
        cpu_only(device)
    return clone(input)


@attach
def is_pinned(input: Tensor) -> bool:
    """Return False: see `pin_memory`."""
    return False


def _attach_test(kind: str) -> None:
    def test(input: Tensor) -> bool:
        return kind in (input.device.type, input.layout.name.removesuffix("_coo"))

    test.__name__, test.__doc__ = f"is_{kind}", f"Whether this is a {kind.replace('_', ' ')} tensor."
    attach_property(test)


for _kind in ("cpu", "cuda", "meta", "mps", "xpu", "xla", "mkldnn", "nested", "sparse", "sparse_csr"):
    _attach_test(_kind)
