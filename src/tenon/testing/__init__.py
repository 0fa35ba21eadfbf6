"""Helpers for tests of code that uses tensors."""

from tenon.testing.closeness import assert_close
from tenon.testing.samples import make_tensor

__all__ = ["assert_close", "make_tensor"]
