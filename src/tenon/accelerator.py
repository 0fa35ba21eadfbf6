"""The questions that scripts ask about an accelerator of any kind. Tenon runs on none."""

from tenon.cuda import device_count, is_available, synchronize

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]


def current_accelerator(check_available: bool = False) -> None:
    """Return None, which stands for no accelerator."""
