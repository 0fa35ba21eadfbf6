"""`mx.nd.utils`: a second path to the functions that make, save and load arrays."""

from typing import Any

from tenon.mx.ndarray.creation import array, empty
from tenon.mx.ndarray.files import load, load_frombuffer, save

__all__ = ["array", "empty", "load", "load_frombuffer", "save", "zeros"]

zeros: Any
"""Given by `mx.nd`, once that has its operators."""
