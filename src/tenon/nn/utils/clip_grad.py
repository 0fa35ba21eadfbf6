"""The path that PyTorch keeps gradient clipping at."""

from tenon.nn.utils.gradients import clip_grad_norm_, clip_grad_value_

__all__ = ["clip_grad_norm_", "clip_grad_value_"]
