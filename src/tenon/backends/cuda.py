"""The switches of CUDA's matrix products. As in PyTorch on a CPU, they change nothing."""

from types import SimpleNamespace

from tenon.cuda import is_available as is_built

__all__ = ["is_built", "matmul"]

matmul = SimpleNamespace(allow_tf32=False)
