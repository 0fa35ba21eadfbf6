"""The operators behind `GradScaler`."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.amp.scaling import check_and_unscale, update_scale
from tenon.aten.vocabulary import aten
from tenon.core.tensor import Tensor


@aten(exposed=True)
def _amp_non_finite_check_and_unscale_(self: Tensor, found_inf: Tensor, inv_scale: Tensor) -> None:
    """Multiply `self` by `inv_scale` in place, and set `found_inf` to 1 if it held an infinity or a NaN."""
    check_and_unscale([self], found_inf, inv_scale)


@aten(exposed=True)
def _amp_foreach_non_finite_check_and_unscale_(self: Sequence[Tensor], found_inf: Tensor, inv_scale: Tensor) -> None:
    """Do `_amp_non_finite_check_and_unscale_` on each of `self`."""
    check_and_unscale(self, found_inf, inv_scale)


@aten(exposed=True)
def _amp_update_scale_(
    self: Tensor,
    growth_tracker: Tensor,
    found_inf: Tensor,
    scale_growth_factor: float,
    scale_backoff_factor: float,
    growth_interval: int,
) -> Tensor:
    """Shrink the scale `self` if `found_inf`, and grow it once `growth_tracker` counts `growth_interval` good steps."""
    return update_scale(self, growth_tracker, found_inf, scale_growth_factor, scale_backoff_factor, growth_interval)
