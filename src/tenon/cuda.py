"""The questions that scripts ask before they choose a device. Tenon has no CUDA devices."""

__all__ = ["device_count", "is_available", "manual_seed", "manual_seed_all"]


def is_available() -> bool:
    """Return False."""
    return False


def device_count() -> int:
    """Return 0."""
    return 0


def manual_seed(seed: int) -> None:
    """Seed the current CUDA device. There is none, so as in PyTorch without CUDA, nothing happens."""


def manual_seed_all(seed: int) -> None:
    """Seed every CUDA device. There are none, so as in PyTorch without CUDA, nothing happens."""
