"""The names that PyTorch code annotates its arguments with."""

import os
from collections.abc import Sequence
from typing import BinaryIO, TypeAlias

from tenon.core import device, dtypes
from tenon.core.tensor import Tensor

__all__ = ["Device", "FileLike", "Number"]

Number: TypeAlias = int | float | bool
Device: TypeAlias = device.Device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | BinaryIO

# Private by their spelling, yet widely imported.
_int, _float, _bool, _device, _dtype = int, float, bool, device.Device, dtypes.DType
_size: TypeAlias = list[int] | tuple[int, ...]
_TensorOrTensors: TypeAlias = Tensor | Sequence[Tensor]
