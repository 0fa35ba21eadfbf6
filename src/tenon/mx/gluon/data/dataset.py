"""Data sets: anything with a length whose samples are read by index."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from tenon.mx.gluon.data.sampler import FilterSampler, Sampler
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.recordio import MXIndexedRecordIO


class Dataset:
    """The base of data sets. A subclass writes `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """Return the samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Return one of `num_shards` runs of samples. Where they cannot be equal, the first are one longer."""
        if not 0 <= index < num_shards:
            raise AssertionError(f"shard: index must be below num_shards, but they are {index} and {num_shards}")
        length, longer = divmod(len(self), num_shards)
        return _Selected(self, range(*(length * each + min(each, longer) for each in (index, index + 1))))

    def take(self, count: int | None) -> Dataset:
        """Return at most the first `count` samples."""
        return _Selected(self, range(len(self))[:count])

    def sample(self, sampler: Sampler) -> Dataset:
        """Return the samples that one pass of `sampler` names."""
        if not isinstance(sampler, Sampler):
            raise TypeError(f"sample: expected a Sampler, but got {type(sampler).__name__}")
        return _Selected(self, list(sampler))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """Return `fn` of each sample, with a tuple spread over its arguments: at each read, or unless `lazy` now."""
        mapped = _Mapped(self, fn)
        return mapped if lazy else SimpleDataset([mapped[index] for index in range(len(self))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """Return `transform`, of only the first part of each sample."""
        return self.transform(functools.partial(_on_first, fn), lazy)


class SimpleDataset(Dataset):
    """The items of a list or an array."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class ArrayDataset(Dataset):
    """Tuples of one item from each of several sequences of one length, or the items of a single one."""

    def __init__(self, *args: Any) -> None:
        if len(set(lengths := [len(each) for each in args])) != 1:
            raise AssertionError(f"ArrayDataset needs arrays of one length, but got the lengths {lengths}")
        # An item of a vector would be an array of shape (1,), and a batch of those a column.
        self._data = [each.asnumpy() if isinstance(each, NDArray) and each.ndim == 1 else each for each in args]

    def __getitem__(self, idx: Any) -> Any:
        return tuple(each[idx] for each in self._data) if len(self._data) > 1 else self._data[0][idx]

    def __len__(self) -> int:
        return len(self._data[0])


class RecordFileDataset(Dataset):
    """The records of a `.rec` file that has its `.idx` beside it."""

    def __init__(self, filename: Any) -> None:
        self.filename, self.idx_file = filename, os.path.splitext(filename)[0] + ".idx"
        self._record = MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)


class _Selected(SimpleDataset):
    def __init__(self, source: Dataset, indices: Sequence[int]) -> None:
        super().__init__(indices)
        self._source = source

    def __getitem__(self, idx: Any) -> Any:
        return self._source[self._data[idx]]


class _Mapped(SimpleDataset):
    def __init__(self, source: Dataset, function: Callable[..., Any]) -> None:
        super().__init__(source)
        self._function = function

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._function(*sample) if isinstance(sample, tuple) else self._function(sample)


def _on_first(function: Callable[[Any], Any], first: Any, *rest: Any) -> Any:
    return (function(first), *rest) if rest else function(first)
