"""The questions that scripts ask before they choose a device. Tenon has no CUDA devices."""

from typing import NoReturn

from tenon.core.errors import OperationError
from tenon.core.lazy import lazy_submodules

__all__ = [
    "current_device",
    "device_count",
    "empty_cache",
    "get_device_name",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "set_device",
    "synchronize",
]


def is_available() -> bool:
    """Return False."""
    return False


def device_count() -> int:
    """Return 0."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the current CUDA device. There is none, so as in PyTorch without CUDA, nothing happens."""


def manual_seed_all(seed: int) -> None:
    """Seed every CUDA device. There are none, so as in PyTorch without CUDA, nothing happens."""


def is_initialized() -> bool:
    """Return False."""
    return False


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Return False, as there is no CUDA device to support it. The CPU has `bfloat16`."""
    return False


def synchronize(device: object = None) -> None:
    """Wait for queued work. There is none, since every operation has finished when it returns."""


def empty_cache() -> None:
    """Release the memory cached on CUDA devices, of which there is none."""


def memory_allocated(device: object = None) -> int:
    """Return 0, the number of bytes on CUDA devices now and at any time."""
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated


def current_device() -> NoReturn:
    """Raise, since there is no CUDA device."""
    raise OperationError("there is no CUDA device: Tenon runs on 'cpu'; ask cuda.is_available() first")


def set_device(device: object) -> None:
    """Raise, unless `device` is a negative number, which asks for none."""
    if not (isinstance(device, int) and device < 0):
        current_device()


def get_device_name(device: object = None) -> NoReturn:
    """Raise, since there is no CUDA device."""
    current_device()


__getattr__ = lazy_submodules(__name__, "amp")
