"""`autocast`, and the decorators that carry it into a custom function's two passes."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

from tenon.amp import state
from tenon.amp.policy import is_eligible
from tenon.core.dtypes import HALF_DTYPES, DType
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.prims.pointwise import cast

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]


def is_autocast_available(device_type: str) -> bool:
    """Return whether `autocast` accepts `device_type`."""
    return device_type in state.DEVICE_TYPES


class autocast:
    """A block or decorator in which this thread's products run in `dtype`, and its losses and solvers in float32.

    `dtype` is bfloat16, which is the default on "cpu", or float16. Weights and their gradients stay float32. Wrap the
    forward pass and the loss, and call `backward` outside. `enabled=False` makes a block in which nothing is cast.
    Unless `cache_enabled` is False, a weight that an eager block uses again is cast again only if it was written to.
    """

    def __init__(
        self, device_type: str, dtype: DType | None = None, enabled: bool = True, cache_enabled: bool | None = None
    ) -> None:
        _check_is_string("autocast", device_type)
        usual = state.get_autocast_dtype(device_type)
        self.device, self.fast_dtype = device_type, usual if dtype is None else dtype
        if enabled and device_type == "cuda":
            warnings.warn("autocast: CUDA is not available, so nothing is cast; Tenon runs on 'cpu'", stacklevel=2)
            enabled = False
        elif enabled and self.fast_dtype not in HALF_DTYPES:
            warnings.warn(f"autocast: dtype is {dtype}, not bfloat16 or float16, so nothing is cast", stacklevel=2)
            enabled = False
        self._enabled = enabled
        self._cache_enabled = state.is_autocast_cache_enabled() if cache_enabled is None else cache_enabled

    def __enter__(self) -> Self:
        state.enter_block(self.device, self.fast_dtype, self._enabled, self._cache_enabled)
        return self

    def __exit__(self, *exception: object) -> None:
        state.leave_block()

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """Return `func`, run inside this block."""
        if not callable(func):
            raise ArgumentTypeError(f"autocast decorates a callable, but got {type(func).__name__}; use it in `with`")

        @functools.wraps(func)
        def inside(*args: Any, **kwargs: Any) -> Any:
            with self:
                return func(*args, **kwargs)

        return inside


def custom_fwd(fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: DType | None = None) -> Any:
    """Decorate the `forward` of an `autograd.Function`, so that `custom_bwd` knows whether it ran under autocast.

    With `cast_inputs`, a call under autocast instead has its floating-point tensors cast to that, and runs without it.
    """
    _check_is_string("custom_fwd", device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_on = state.is_autocast_enabled(device_type)
        ctx._dtype, ctx._fwd_used_autocast = state.get_autocast_dtype(device_type), is_on and cast_inputs is None
        if cast_inputs is None or not is_on:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            if device_type == "cpu":
                args, kwargs = _cast_within((args, kwargs), cast_inputs)
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorate the `backward` of an `autograd.Function`, so that it autocasts as its `custom_fwd` did."""
    _check_is_string("custom_bwd", device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *grads)

    return backward


def _cast_within(value: Any, dtype: DType) -> Any:
    if isinstance(value, Mapping):
        return {key: _cast_within(item, dtype) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_cast_within(item, dtype) for item in value])
    return cast(value, dtype) if is_eligible(value) else value


def _check_is_string(name: str, device_type: object) -> None:
    if not isinstance(device_type, str):
        raise ArgumentError(f"{name}: device_type must be a string such as 'cpu', but got {device_type!r}")
