"""The switches of PyTorch's vendor libraries. Tenon uses none of those, so setting one changes nothing."""

from tenon.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
