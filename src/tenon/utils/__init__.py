"""Helpers around training."""

from tenon.utils import checkpoint, data, dlpack, hooks
from tenon.utils.resuming import TrainingState

__all__ = ["TrainingState", "checkpoint", "data", "dlpack", "hooks"]
