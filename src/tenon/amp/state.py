"""Each thread's autocast settings, and the functions that read and change them one at a time.

Every kind of device has settings, so that a program written for several runs. Only those of "cpu" have an effect.
"""

from __future__ import annotations

import dataclasses
import threading
from typing import Any

from tenon.amp.policy import Casting
from tenon.core.detours import Detour
from tenon.core.dtypes import DType, bfloat16, float16
from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.state import set_autocast, thread
from tenon.core.tensor import Tensor

_USUAL_DTYPES = {
    **dict.fromkeys(("cpu", "hpu", "maia", "xla"), bfloat16),
    **dict.fromkeys(("cuda", "ipu", "mps", "mtia", "xpu"), float16),
}
DEVICE_TYPES = tuple(_USUAL_DTYPES)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The kinds of device that autocast is on for, and a dtype for each of `DEVICE_TYPES`."""

    enabled: frozenset[str] = frozenset()
    dtypes: tuple[DType, ...] = tuple(_USUAL_DTYPES.values())
    is_caching: bool = True

    def detour(self) -> Detour | None:
        """Return what takes over a thread's operators under these settings."""
        if "cpu" not in self.enabled:
            return None
        return Casting(self.dtypes[DEVICE_TYPES.index("cpu")], _blocks.cache if self.is_caching else None)


class _Blocks(threading.local):
    """The settings from before each `autocast` block that a thread is in, and the weights cast since the outermost."""

    def __init__(self) -> None:
        self.earlier: list[Any] = []
        self.cache: dict[Tensor, Any] = {}


_blocks, _USUAL = _Blocks(), Settings()


def enter_block(device_type: str, dtype: DType, enabled: bool, cache_enabled: bool) -> None:
    """Change the settings until `leave_block`."""
    switched, dtypes = _switched(device_type, enabled), _with_dtype(device_type, dtype)
    _blocks.earlier.append(thread.autocast)
    _change(enabled=switched, dtypes=dtypes, is_caching=cache_enabled)


def leave_block() -> None:
    """Restore the settings from before the innermost block."""
    set_autocast(_blocks.earlier.pop())
    if not _blocks.earlier:
        clear_autocast_cache()


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Return whether this thread autocasts on `device_type`. As in PyTorch, that is "cuda" unless it is given."""
    return _checked(device_type) in _current().enabled


def set_autocast_enabled(device_type: str | bool, enabled: bool | None = None, /) -> None:
    """Turn autocast on or off for `device_type`. As in PyTorch, a lone flag is for "cuda"."""
    device_type, enabled = ("cuda", device_type) if enabled is None else (device_type, enabled)  # type: ignore[assignment]
    _change(enabled=_switched(device_type, enabled))


def get_autocast_dtype(device_type: str) -> DType:
    """Return the dtype that products on `device_type` run in while autocast is on."""
    return _current().dtypes[DEVICE_TYPES.index(_checked(device_type))]


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Choose the dtype that products on `device_type` run in while autocast is on."""
    _change(dtypes=_with_dtype(device_type, dtype))


def is_autocast_cache_enabled() -> bool:
    """Return whether an `autocast` block keeps the weights that it has cast."""
    return _current().is_caching


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Choose whether an `autocast` block keeps the weights that it has cast."""
    _change(is_caching=_flag(enabled))


def clear_autocast_cache() -> None:
    """Drop the weights that this thread has cast."""
    _blocks.cache.clear()


def is_autocast_cpu_enabled() -> bool:
    """Return `is_autocast_enabled("cpu")`."""
    return is_autocast_enabled("cpu")


def set_autocast_cpu_enabled(enabled: bool) -> None:
    """Do `set_autocast_enabled("cpu", enabled)`."""
    set_autocast_enabled("cpu", _flag(enabled))


def get_autocast_cpu_dtype() -> DType:
    """Return `get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def set_autocast_cpu_dtype(dtype: DType) -> None:
    """Do `set_autocast_dtype("cpu", dtype)`."""
    set_autocast_dtype("cpu", dtype)


def get_autocast_gpu_dtype() -> DType:
    """Return `get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


def set_autocast_gpu_dtype(dtype: DType) -> None:
    """Do `set_autocast_dtype("cuda", dtype)`."""
    set_autocast_dtype("cuda", dtype)


def _current() -> Settings:
    return thread.autocast or _USUAL


def _change(**changes: Any) -> None:
    settings = dataclasses.replace(_current(), **changes)
    set_autocast(None if settings == _USUAL else settings)  # One form for each state, which compiled functions compare.
    if "cpu" not in settings.enabled and not _blocks.earlier:
        clear_autocast_cache()


def _switched(device_type: Any, enabled: Any) -> frozenset[str]:
    named = {_checked(device_type)}
    return _current().enabled | named if _flag(enabled) else _current().enabled - named


def _with_dtype(device_type: str, dtype: DType) -> tuple[DType, ...]:
    if not isinstance(dtype, DType):
        raise ArgumentTypeError(f"autocast: dtype must be a tenon.dtype, but got {dtype!r}")
    position, dtypes = DEVICE_TYPES.index(_checked(device_type)), _current().dtypes
    return *dtypes[:position], dtype, *dtypes[position + 1 :]


def _checked(device_type: Any) -> str:
    if not isinstance(device_type, str):
        raise ArgumentTypeError(f"autocast: device_type must be a string such as 'cpu', but got {device_type!r}")
    if (kind := device_type.partition(":")[0]) not in DEVICE_TYPES:
        raise OperationError(f"autocast: device_type must be one of {DEVICE_TYPES}, but got {device_type!r}")
    return kind


def _flag(enabled: Any) -> bool:
    if not isinstance(enabled, bool):
        raise ArgumentTypeError(f"autocast: enabled must be True or False, but got {enabled!r}")
    return enabled
