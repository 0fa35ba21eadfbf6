"""Sequences of different lengths, packed: the first step of each, then the second of those that have one, and so on.

The sequences are ordered longest first, and `batch_sizes` counts those that reach each step.
"""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.errors import OperationError, ShapeError
from tenon.core.promotion import Operand
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import as_element, owned
from tenon.prims.creation import full
from tenon.prims.indexing import Put, Take
from tenon.prims.views import permute, reshape


class Packing:
    """Where each row of packed data belongs: its step, and its sequence."""

    def __init__(self, batch_sizes: np.ndarray) -> None:
        self.steps, self.batch = len(batch_sizes), int(batch_sizes[0])
        self.sequence = np.arange(batch_sizes.sum()) - np.repeat(batch_sizes.cumsum() - batch_sizes, batch_sizes)
        self.step = np.repeat(np.arange(self.steps), batch_sizes)
        self.lengths = np.bincount(self.sequence).astype(np.int64)

    @staticmethod
    def of(data: Tensor, batch_sizes: Tensor) -> Packing:
        """Return the packing of `data`, having checked that `batch_sizes` describes it."""
        sizes = _descending("batch_sizes", batch_sizes)
        if data._spec.shape[:1] != (sizes.sum(),):
            raise ShapeError(f"batch_sizes add up to {sizes.sum()} rows, but the data is {data._spec.shape}")
        return Packing(sizes)

    def places(self, is_backward: bool = False) -> np.ndarray:
        """Return each row's position in a flattened `(time, batch)`, with each sequence reversed if `is_backward`."""
        step = self.lengths[self.sequence] - 1 - self.step if is_backward else self.step
        return step * self.batch + self.sequence


def pack(input: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    """Return the packed data and the batch sizes of `(time, batch, ...)`, whose `lengths` never rise."""
    counts, shape = _descending("lengths", lengths), input._spec.shape
    if len(shape) < 2 or 0 in shape:
        raise ShapeError(f"input needs a time and a batch dimension, and no empty one, but is {shape}")
    batch, time = shape[:2] if batch_first else shape[1::-1]
    if len(counts) != batch or counts[0] > time:
        raise ShapeError(f"input holds {batch} sequences of up to {time} steps, but lengths is {counts.tolist()}")
    batch_sizes = Packing(counts).lengths  # Counting sequences by step is the same sum as counting steps by sequence.
    packing = Packing(batch_sizes)
    places = packing.sequence * time + packing.step if batch_first else packing.places()
    return take_rows(input, places), from_array(batch_sizes)


def unpack(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding_value: Operand, total_length: int
) -> tuple[Tensor, Tensor]:
    """Return packed `data` as `(time, batch, ...)`, padded to `total_length` if that is positive, and the lengths."""
    packing, features = Packing.of(data, batch_sizes), data._spec.shape[1:]
    if 0 < total_length < packing.steps:
        raise OperationError(f"total_length is {total_length}, but the longest sequence has {packing.steps} steps")
    time = max(total_length, packing.steps)
    blank = full((time * packing.batch, *features), as_element(padding_value, data.dtype, "padding_value"), data.dtype)
    padded = reshape(
        Put(0, accumulate=False)(blank, from_array(packing.places()), data), (time, packing.batch, *features)
    )
    return owned(permute(padded, (1, 0, *range(2, padded.ndim))) if batch_first else padded), from_array(
        packing.lengths
    )


def take_rows(x: Tensor, places: np.ndarray) -> Tensor:
    """Return the entries of `x` at `places` in its first two axes, flattened."""
    first, second, *rest = x._spec.shape
    return Take(0)(reshape(x, (first * second, *rest)), from_array(places))


def _descending(name: str, counts: Tensor) -> np.ndarray:
    if counts.ndim != 1 or counts.dtype is not dtypes.int64 or counts.numel() == 0:
        raise OperationError(
            f"{name} must be a vector of tenon.int64, not empty, but is {counts._spec.shape} of {counts.dtype}"
        )
    values = np.array(counts.tolist(), np.int64)
    if values.min() < 1:
        raise OperationError(f"{name} must be positive, but got {values.tolist()}")
    if (np.diff(values) > 0).any():
        hint = "; pass enforce_sorted=False to have them sorted" if name == "lengths" else ""
        raise OperationError(f"{name} must be in decreasing order, but got {values.tolist()}{hint}")
    return values
