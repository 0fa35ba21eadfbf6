"""Mixed precision: `autocast` runs products in 16-bit floats, and `GradScaler` keeps float16 gradients in range."""

from tenon.amp.autocast_mode import autocast, custom_bwd, custom_fwd, is_autocast_available
from tenon.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
