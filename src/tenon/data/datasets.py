"""Data sets, and the ways to join and divide them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from tenon.core.errors import ArgumentError, ArgumentTypeError, ExpectationError
from tenon.core.tensor import Tensor
from tenon.ops.generator import Generator
from tenon.ops.random import randperm

_Sample = TypeVar("_Sample", covariant=True)


class Dataset(Generic[_Sample]):
    """Samples by index. A subclass writes `__getitem__`, usually `__len__`, and perhaps `__getitems__` for a batch."""

    def __getitem__(self, index: Any) -> _Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Any) -> Any:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[_Sample], Iterable[_Sample]):
    """A stream of samples. Each worker runs all of `__iter__`, so that should take its share by `get_worker_info`."""

    def __add__(self, other: Any) -> Any:
        return ChainDataset([self, other])


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Samples that hold a row of each of `tensors`."""

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise ArgumentTypeError(f"TensorDataset takes tensors, but got {type(tensor).__name__}")
        if len(set(sizes := [tensor.size(0) for tensor in tensors])) > 1:
            raise ExpectationError(f"Size mismatch between tensors: TensorDataset got {sizes} rows")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return self.tensors[0].size(0)


class StackDataset(Dataset[Any]):
    """Samples that hold one from each data set: a tuple, or a dict if the data sets are given by name."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if bool(args) == bool(kwargs):
            raise ArgumentError("StackDataset takes at least one data set, and all by position or all by name")
        if len(set(sizes := [len(each) for each in args or kwargs.values()])) > 1:
            raise ArgumentError(f"Size mismatch between datasets: StackDataset got {sizes} samples")
        self.datasets: Any = args or kwargs
        self._length = sizes[0]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(self.datasets, dict):
            return {name: dataset[index] for name, dataset in self.datasets.items()}
        return tuple(dataset[index] for dataset in self.datasets)

    def __len__(self) -> int:
        return self._length


class ConcatDataset(Dataset[_Sample]):
    """Several data sets, end to end."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        if not self.datasets:
            raise ExpectationError("ConcatDataset needs at least one data set")
        if any(isinstance(each, IterableDataset) for each in self.datasets):
            raise ExpectationError("ConcatDataset does not take an IterableDataset; use ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: Any) -> _Sample:
        if idx < -len(self):
            raise ArgumentError(f"the index {idx} is out of range for a ConcatDataset of {len(self)} samples")
        idx = idx + len(self) if idx < 0 else idx
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        if part == len(self.datasets):
            raise IndexError(f"the index {idx} is out of range for a ConcatDataset of {len(self)} samples")
        return self.datasets[part][idx - self.cumulative_sizes[part - 1] if part else idx]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._streams())

    def __len__(self) -> int:
        return sum(map(len, self._streams()))

    def _streams(self) -> Iterator[Any]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise ExpectationError(f"ChainDataset takes only IterableDataset, but got {type(dataset).__name__}")
            yield dataset


class Subset(Dataset[_Sample]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Any) -> _Sample:
        return self.dataset[[self.indices[each] for each in idx] if isinstance(idx, list) else self.indices[idx]]

    @property
    def __getitems__(self) -> Any:
        """Batches go to the data set whole if it takes them so, unless a subclass has changed what a sample is."""
        if type(self).__getitem__ is not Subset.__getitem__ or not getattr(self.dataset, "__getitems__", None):
            return None
        return lambda indices: self.dataset.__getitems__([self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def random_split(dataset: Any, lengths: Sequence[float], generator: Generator | None = None) -> list[Subset[Any]]:
    """Deal the samples at random into subsets of these `lengths`, which are counts, or fractions that sum to 1."""
    total, counts = len(dataset), list[Any](lengths)
    if math.isclose(sum(lengths), 1) and sum(lengths) <= 1 + 1e-9:
        if not all(0 <= share <= 1 for share in lengths):
            raise ArgumentError(f"random_split: each fraction must be from 0 to 1, but lengths is {lengths}")
        counts = [math.floor(total * share) for share in lengths]
        for spare in range(total - sum(counts)):
            counts[spare % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"random_split: the subset at index {counts.index(0)} is empty", stacklevel=2)
    if sum(counts) != total or min(counts, default=0) < 0:
        raise ArgumentError(
            f"random_split: lengths must be counts that sum to the data set's {total}, or fractions that sum to 1, "
            f"but is {lengths}"
        )
    order, ends = randperm(total, generator=generator).tolist(), itertools.accumulate(counts)
    return [Subset(dataset, order[end - count : end]) for count, end in zip(counts, ends, strict=True)]
