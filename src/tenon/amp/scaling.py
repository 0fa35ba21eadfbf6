"""The arithmetic of loss scaling. It never reads a value, so it compiles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import assign, check_writable
from tenon.core.dtypes import DType, float32, float64, int32
from tenon.core.errors import DTypeError, ShapeError, UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import absolute, cast
from tenon.prims.reduction import Max
from tenon.prims.views import reshape


@with_settings
class _Unscale(Composite):
    """`x * factor`, and whether any element of `x` is infinite or NaN, in one pass."""

    def composite(self, x: Tensor, factor: Tensor) -> tuple[Tensor, Tensor]:
        wide = widen(x)
        faults = where(_is_finite(wide), cast(0, float32), cast(1, float32))
        return cast(wide * cast(factor, wide.dtype), x.dtype), Max(tuple(range(x.ndim)))(faults) if x.ndim else faults


def check_and_unscale(grads: Sequence[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    """Multiply each of `grads` by `inv_scale` in place, and set `found_inf` to 1 if one held an infinity or a NaN."""
    _check_numbers(found_inf=(found_inf, float32), inv_scale=(inv_scale, float32))
    for grad in grads:
        if not grad.dtype.is_floating_point:
            raise UnsupportedError(f"not defined for {grad.dtype}")
        check_writable(grad)
    with no_grad():
        found, factor = reshape(found_inf, ()), reshape(inv_scale, ())
        for grad in grads:
            if grad.numel():
                unscaled, is_faulty = _Unscale()(grad, factor)
                assign(grad, unscaled)
                found = where(reshape(is_faulty, ()) != 0, 1, found)
        assign(found_inf, found)


def update_scale(
    scale: Tensor, growth_tracker: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    """Multiply `scale` by `backoff` if `found_inf`, and by `growth` once `growth_tracker` counts `interval` good steps.

    Both are written in place. The scale never grows to infinity.
    """
    _check_numbers(scale=(scale, float32), growth_tracker=(growth_tracker, int32), found_inf=(found_inf, float32))
    with no_grad():
        now, count, has_failed = reshape(scale, ()), reshape(growth_tracker, ()) + 1, reshape(found_inf, ()) != 0
        grown, shrunk = (cast(cast(now, float64) * factor, float32) for factor in (growth, backoff))
        is_due = count == interval
        assign(growth_tracker, where(has_failed | is_due, 0, count))
        return assign(scale, where(has_failed, shrunk, where(is_due & _is_finite(grown), grown, now)))


def step_unless(found_inf: Tensor, optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call an optimizer's `step` unless `found_inf`.

    A recording cannot branch, so there the step is always taken, and its writes keep the old values if need be. That is
    the same only for Tenon's own optimizers, whose state is all in tensors. If the step would run any of the user's
    code, as a hook or a closure is, `found_inf` is read.
    """
    recorder, step = thread.interpreter, optimizer.step
    is_own = str(getattr(step, "__module__", "")).startswith("tenon.optim.") and not (optimizer._hooks or args)
    if recorder is None or not is_own:
        return None if found_inf.item() else step(*args, **kwargs)
    recorder.veto = found_inf != 0
    try:
        return step(*args, **kwargs)
    finally:
        recorder.veto = None


def _is_finite(x: Tensor) -> Tensor:
    return absolute(x) < math.inf


def _check_numbers(**operands: tuple[Tensor, DType]) -> None:
    for argument, (operand, dtype) in operands.items():
        if operand.numel() != 1:
            raise ShapeError(f"{argument} must have one element, but is {operand._spec.shape}")
        if operand.dtype is not dtype:
            raise DTypeError(f"{argument} must be {dtype}, but is {operand.dtype}")
