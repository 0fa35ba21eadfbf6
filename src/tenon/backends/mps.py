"""The questions that scripts ask about Apple's GPUs, on which Tenon does not run."""

from tenon.cuda import is_available

__all__ = ["is_available", "is_built"]

is_built = is_available
