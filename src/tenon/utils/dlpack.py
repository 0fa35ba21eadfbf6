"""Tensors to and from DLPack capsules, under PyTorch's names."""

from tenon.ops.from_data import from_dlpack
from tenon.ops.protocols import to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
