"""What every iterator shares: the description of an input, a batch, and the calls that produce one."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import numpy as np

from tenon.mx.base import MXNetError


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """The name and shape of an input, as a pair. `dtype` and `layout` ride along as attributes."""

    dtype: Any
    layout: str | None

    def __new__(cls, name: str, shape: Any, dtype: Any = np.float32, layout: str | None = "NCHW") -> DataDesc:
        """Return the pair, with its attributes set."""
        desc = super().__new__(cls, name, shape)
        desc.dtype, desc.layout = dtype, layout
        return desc

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Return where `N` stands in `layout`: 0 if there is no layout, and -1 if it has no batch axis."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Iterable[Any], types: Iterable[Any] | None) -> list[DataDesc]:
        """Return a description for each (name, shape) pair, with its dtype from the (name, dtype) pairs if given."""
        dtypes = None if types is None else dict(types)
        return [DataDesc(name, shape, np.float32 if dtypes is None else dtypes[name]) for name, shape in shapes]


class DataBatch:
    """Lists of data and label arrays. The last `pad` samples only fill the batch up."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if not isinstance(arrays, list | tuple | None):
                raise AssertionError(f"DataBatch: {name} must be a list of arrays, but is a {type(arrays).__name__}")
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key, self.provide_data, self.provide_label = bucket_key, provide_data, provide_label

    def __str__(self) -> str:
        labels = [array.shape for array in self.label] if self.label else None
        return f"{type(self).__name__}: data shapes: {[array.shape for array in self.data]} label shapes: {labels}"


class DataIter:
    """The base of iterators. A subclass writes `next`, or else `iter_next` and the `get` methods."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def reset(self) -> None:
        """Start the next pass over the data."""

    def next(self) -> DataBatch:
        """Return the next batch, or raise `StopIteration` at the end of a pass."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def iter_next(self) -> Any:
        """Move to the next batch, and return whether there is one."""

    def getdata(self) -> Any:
        """Return the data of the current batch."""

    def getlabel(self) -> Any:
        """Return the labels of the current batch."""

    def getindex(self) -> Any:
        """Return the numbers of the current batch's samples, where the source has any."""

    def getpad(self) -> Any:
        """Return how many samples of the current batch only fill it up."""


class Passes(DataIter):
    """An iterator that is written as a generator of one pass's batches, which `reset` starts."""

    current_batch: Any = None
    _batches: Iterator[DataBatch] = iter(())

    def _one_pass(self) -> Iterator[DataBatch]:
        raise NotImplementedError

    def reset(self) -> None:
        """Start the next pass over the data."""
        if isinstance(self._batches, Generator):
            self._batches.close()
        self._batches = self._one_pass()

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        self.current_batch = next(self._batches, None)
        return self.current_batch is not None

    def next(self) -> DataBatch:
        """Return the next batch, or raise `StopIteration` at the end of a pass."""
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        """Return the data of the current batch."""
        return self.current_batch.data

    def getlabel(self) -> Any:
        """Return the labels of the current batch."""
        return self.current_batch.label

    def getindex(self) -> Any:
        """Return the numbers of the current batch's samples, where the source has any."""
        return self.current_batch.index

    def getpad(self) -> Any:
        """Return how many samples of the current batch only fill it up."""
        return self.current_batch.pad


def share_of(samples: Any, part_index: int, num_parts: int) -> Any:
    """Return the run of `samples` that one of several workers reads."""
    if not 0 <= part_index < num_parts:
        raise MXNetError(f"part_index must be below num_parts, but they are {part_index} and {num_parts}")
    return samples[len(samples) * part_index // num_parts : len(samples) * (part_index + 1) // num_parts]
