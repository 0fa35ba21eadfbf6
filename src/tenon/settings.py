"""Process-wide settings that scripts make. Most permit or demand something that Tenon's behaviour already meets."""

from __future__ import annotations

from typing import Any

from tenon.core.dispatch import flush_denormals
from tenon.core.dtypes import DType, set_default_dtype
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError
from tenon.ops.creation import zeros

_settings: dict[str, Any] = {
    "is_deterministic": False,
    "warns_only": False,
    "matmul_precision": "highest",
    "interop": 1,
}


def set_default_tensor_type(t: Any) -> None:
    """Do `set_default_dtype` with the dtype of a tensor type, such as `tenon.DoubleTensor`, or of its name."""
    dtype = zeros(0).type(t).dtype if isinstance(t, str) else getattr(t, "dtype", None)
    if not isinstance(dtype, DType):
        raise ArgumentTypeError(f"set_default_tensor_type: expected a tensor type or its name, but got {t!r}")
    set_default_dtype(dtype)


def set_flush_denormal(mode: bool, /) -> bool:
    """Have arithmetic on tensors take subnormal numbers for zero, or not, on every thread. Return True: it can.

    Some processors are many times slower on such numbers. Python's floats and your own NumPy code are not affected.
    """
    if not isinstance(mode, bool):
        raise OperationError(f"set_flush_denormal: expected a bool, but got {type(mode).__name__}")
    flush_denormals(mode)
    return True


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Note the demand for repeatable results. Every operator gives them in either mode, on any number of threads."""
    _settings.update(is_deterministic=bool(mode), warns_only=bool(warn_only))


def are_deterministic_algorithms_enabled() -> bool:
    """Return the last `mode` of `use_deterministic_algorithms`."""
    return _settings["is_deterministic"]


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Return the last `warn_only` of `use_deterministic_algorithms`."""
    return _settings["warns_only"]


def set_num_interop_threads(threads: int) -> None:
    """Note the most operators that may run side by side. Tenon runs one at a time, each on all its threads."""
    if not isinstance(threads, int) or threads < 1:
        raise ArgumentError(f"set_num_interop_threads: expected a positive int, but got {threads!r}")
    _settings["interop"] = threads


def get_num_interop_threads() -> int:
    """Return the last argument of `set_num_interop_threads`."""
    return _settings["interop"]


def set_float32_matmul_precision(precision: str) -> None:
    """Note the least precision that float32 products may have. Tenon's always have the highest."""
    if precision not in ("highest", "high", "medium"):
        raise ArgumentError(f"precision must be 'highest', 'high' or 'medium', but got {precision!r}")
    _settings["matmul_precision"] = precision


def get_float32_matmul_precision() -> str:
    """Return the last argument of `set_float32_matmul_precision`."""
    return _settings["matmul_precision"]
