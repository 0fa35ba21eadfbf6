"""The switches of cuDNN. They concern CUDA devices alone, so as in PyTorch on a CPU, they change nothing."""

from tenon.cuda import is_available

__all__ = ["allow_tf32", "benchmark", "deterministic", "enabled", "is_available", "version"]

enabled = allow_tf32 = True
benchmark = deterministic = False


def version() -> None:
    """Return None, which stands for no cuDNN."""
