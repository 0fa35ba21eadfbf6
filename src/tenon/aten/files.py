"""Tensors in files."""

from __future__ import annotations

import os

from tenon.aten.vocabulary import aten
from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.formats import checkpoints


@aten()
def save(input: Tensor | dict[str, Tensor], filename: str | os.PathLike[str]) -> None:
    """Write libtorch's archive, whatever the file's suffix. A tensor alone is named "0" in it."""
    if not isinstance(input, Tensor | dict | list | tuple):
        raise ArgumentTypeError(f"self must be a tensor, or a dict or list of them, but got {type(input).__name__}")
    checkpoints.save(input, filename, format="libtorch")
