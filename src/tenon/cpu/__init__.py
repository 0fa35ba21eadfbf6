"""The CPU's answers to what device-neutral scripts ask, and its older names for mixed precision."""

from tenon.cpu import amp

__all__ = ["amp", "current_device", "device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """Return True."""
    return True


def device_count() -> int:
    """Return 1, however many cores there are."""
    return 1


def current_device() -> str:
    """Return "cpu"."""
    return "cpu"


def synchronize(device: object = None) -> None:
    """Wait for queued work. There is none, since every operation has finished when it returns."""
