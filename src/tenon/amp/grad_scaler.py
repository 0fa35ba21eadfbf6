"""`GradScaler`. An iteration changes only its tensors, so one recording of a training step serves every later one."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from typing import Any

from tenon.amp.scaling import check_and_unscale, step_unless, update_scale
from tenon.autograd.mutation import assign
from tenon.core.dtypes import float16, float32, float64, int32
from tenon.core.errors import ArgumentError, ExpectationError, OperationError
from tenon.core.state import creating_state
from tenon.core.tensor import Tensor
from tenon.prims.creation import full
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape

__all__ = ["GradScaler"]


class GradScaler:
    """Scales a loss up, so that its float16 gradients do not round to zero, and skips the steps in which they overflow.

        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    The scale shrinks by `backoff_factor` after an overflow, and grows by `growth_factor` after `growth_interval` steps
    without one. Pass `device="cpu"`: as in PyTorch without CUDA, the default warns and disables the scaler. One that is
    not `enabled` only calls the optimizer. bfloat16 has the range of float32, and needs no scaler.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cuda":
            warnings.warn("GradScaler: CUDA is not available, so it is disabled; pass device='cpu'", stacklevel=2)
            enabled = False
        if enabled and not (growth_factor > 1 > backoff_factor):
            raise ExpectationError(
                f"GradScaler: needs growth_factor > 1 > backoff_factor, but got {growth_factor} and {backoff_factor}"
            )
        self._enabled, self._init_scale, self._init_growth_tracker = enabled, init_scale, 0
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval = growth_interval
        self._state: list[Tensor] = []
        """The scale and the count of good steps, from the first call of `scale` on."""
        self._found: dict[int, Tensor | None] = {}
        """By the id of each optimizer unscaled since `update`: whether it overflowed, or None if it has no gradient."""
        self._stepped: list[int] = []
        if enabled:
            _check_scale("init_scale", init_scale)

    def scale(self, outputs: Any) -> Any:
        """Return a tensor, or each in an iterable of them, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            if not self._state:
                with creating_state(self._state):
                    self._state += full((), self._init_scale, float32), full((), self._init_growth_tracker, int32)
            return outputs * self._state[0]
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ArgumentError(f"GradScaler.scale: outputs must be tensors, but got {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, tuple | list) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale, as before clipping them. `step` then does not do so again."""
        if not self._enabled:
            return
        scale = self._scale_for("unscale_")
        if id(optimizer) in self._found:
            done = "step" if id(optimizer) in self._stepped else "unscale_"
            raise OperationError(f"GradScaler.unscale_: {done}() has already been called since the last update()")
        grads = [p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        if any(grad.dtype is float16 for grad in grads):
            raise ArgumentError("GradScaler.unscale_: cannot unscale FP16 gradients; keep the weights in float32")
        found = full((), 0, float32)
        values = [grad._values() if grad.is_sparse else grad for grad in grads]
        check_and_unscale(values, found, cast(1 / cast(scale, float64), float32))
        self._found[id(optimizer)] = found if grads else None

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients, and unless one is infinite or NaN, return `optimizer.step(*args, **kwargs)`."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise OperationError("GradScaler.step: a closure would compute gradients that nothing unscales")
        self._scale_for("step")
        if id(optimizer) in self._stepped:
            raise OperationError("GradScaler.step: step() has already been called since the last update()")
        if id(optimizer) not in self._found:
            self.unscale_(optimizer)
        if (found := self._found[id(optimizer)]) is None:
            raise ExpectationError("GradScaler.step: none of the optimizer's parameters has a gradient")
        result = step_unless(found, optimizer, args, kwargs)
        self._stepped.append(id(optimizer))
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: adjust the scale by whether any optimizer overflowed, or set it to `new_scale`."""
        if not self._enabled:
            return
        scale, found = self._scale_for("update"), [each for each in self._found.values() if each is not None]
        if isinstance(new_scale, Tensor):
            if new_scale.numel() != 1 or new_scale.requires_grad:
                raise ExpectationError("GradScaler.update: new_scale must have one element, and not require grad")
            assign(scale, reshape(new_scale, ()))
        elif new_scale is not None:
            _check_scale("new_scale", new_scale)
            assign(scale, cast(new_scale, float32))
        elif found:
            factors = self._growth_factor, self._backoff_factor, self._growth_interval
            update_scale(scale, self._state[1], sum(found[1:], found[0]), *factors)
        else:
            raise ExpectationError("GradScaler.update: no gradients were checked; call step() or unscale_() first")
        self._found.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        """Return whether this scaler does anything."""
        return self._enabled

    def get_scale(self) -> float:
        """Return the scale, which is 1 if the scaler is disabled."""
        if not self._enabled:
            return 1.0
        return self._state[0].item() if self._state else self._init_scale

    def get_growth_factor(self) -> float:
        """Return what the scale is multiplied by after `growth_interval` good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by after `growth_interval` good steps."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """Return what the scale is multiplied by after an overflow."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by after an overflow."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """Return how many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Set how many good steps in a row make the scale grow."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """Return the scale, the settings and the count of good steps, or nothing if the scaler is disabled."""
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._state[1].item() if self._state else self._init_growth_tracker,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a result of `state_dict`. A disabled scaler ignores it, and a refused call changes nothing."""
        if not self._enabled:
            return
        if not state_dict:
            raise OperationError("GradScaler.load_state_dict: the dict is empty, as that of a disabled scaler is")
        scale, growth, backoff, interval, count = [state_dict[key] for key in self.state_dict()]
        _check_scale("scale", scale)
        self._init_scale, self._init_growth_tracker = scale, count
        self._growth_factor, self._backoff_factor, self._growth_interval = growth, backoff, interval
        for tensor, number in zip(self._state, (scale, count), strict=False):
            assign(tensor, cast(number, tensor.dtype))

    def _scale_for(self, method: str) -> Tensor:
        if not self._state:
            raise ExpectationError(f"GradScaler.{method}: nothing was scaled; call scaler.scale(loss).backward() first")
        return self._state[0]


def _check_scale(argument: str, scale: float) -> None:
    if not 0 < abs(scale) < math.inf:
        raise ArgumentError(f"GradScaler: {argument} must be finite and not zero, but got {scale}")
